"""`python -m training merge` on the files of two raters."""

import re
import shutil

import pytest

from app.annotation.database import COMPARISONS_FILE_NAME
from app.annotation.loading import read_comparisons
from app.annotation.session import AnnotationSession
from tests.support.annotation import answer_questions
from training.__main__ import main


def test_merge_counts_answers_once_and_does_not_overwrite(
    stroke_dataset_directory, tmp_path, capsys
):
    sessions = []
    for rater in ("first", "=second"):
        directory = shutil.copytree(stroke_dataset_directory, tmp_path / rater)
        sessions.append(AnnotationSession(directory, "bold", rater))
        answer_questions(sessions[-1], 24)
    csv_path = tmp_path / "second.csv"
    sessions[1].export_csv(csv_path)
    sessions[0].merge_files([csv_path])

    database_path = sessions[0].directory / COMPARISONS_FILE_NAME
    output_path = tmp_path / "all.csv"
    arguments = ["merge", str(database_path), str(csv_path), "-o", str(output_path)]
    assert main(arguments) == 0
    assert "48 answers. 2 raters agree 100%" in capsys.readouterr().out
    assert len(read_comparisons(output_path)) == 48
    assert main(arguments) == 1
    assert main([*arguments, "--overwrite"]) == 0
    assert main(["merge", str(output_path), "-o", str(output_path), "--overwrite"]) == 1
    assert "is an input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("names", "expected_count"),
    [("ann ann", 3), ("ann copy", 3), ("ann both", 4), ("both ann", 4), ("ann later", 5)],
)
def test_answers_without_a_time_count_once(tmp_path, capsys, names, expected_count):
    ann_rows = "x,y,a,Ann\nx,y,a,Ann\nx,z,b,Ann\n"
    rows_by_name = {
        "ann": ann_rows,
        "copy": ann_rows,
        "both": f"x,y,a,Bob\n{ann_rows}",
        "later": "x,y,a,Ann\ny,z,a,Ann\n",
    }
    for name, rows in rows_by_name.items():
        (tmp_path / f"{name}.csv").write_text(f"a,b,winner,rater\n{rows}")
    assert main(["merge", *(str(tmp_path / f"{name}.csv") for name in names.split())]) == 0
    assert capsys.readouterr().out.startswith(f"{expected_count} answers")


@pytest.mark.parametrize("last_rater", ["Ann", 'Ann"'])
def test_unclosed_quote_is_an_error_that_names_its_line(tmp_path, capsys, last_rater):
    path = tmp_path / "answers.csv"
    path.write_text(f'a,b,winner,rater\nx,y,a,"Ann\nx,z,b,Ann\nq,z,b,{last_rater}\n')
    assert main(["merge", str(path)]) == 1
    assert re.search("line 2: .*quote", capsys.readouterr().err)
