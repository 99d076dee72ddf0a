"""Reading and writing comparison files. Release 0.4.0 wrote those in RELEASE_DIRECTORY."""

import pytest

from app.annotation.comparisons import Comparison, filter_by_attribute
from app.annotation.csv_format import write_comparisons_csv
from app.annotation.database import COMPARISONS_FILE_NAME, ComparisonDatabase
from app.annotation.loading import read_comparisons
from app.annotation.session import AnnotationSession
from app.common.errors import FacedialError
from tests.support.paths import FIXTURE_DIRECTORY
from tests.support.sqlite_dump import dump_database

RELEASE_DIRECTORY = FIXTURE_DIRECTORY / "release-0.4.0/annotation"
RELEASED_DATABASE_PATH = RELEASE_DIRECTORY / "facedial.comparisons"


@pytest.mark.parametrize(
    "text",
    [
        "a,b,winner\na.jpg,b/1.jpg,a\na.jpg,c.jpg,tie\nc.jpg,b/1.jpg,b\n",
        "\ufeffMy pairs;;\r\n;;\r\nA;B;Winner\r\na.jpg;b\\1.jpg;Left\r\n"
        ";;\r\na.jpg;c.jpg;TIE\r\nc.jpg;b/1.jpg;B",
        "winner\tb\ta\na.jpg\t./b/1.jpg\ta.jpg\n=\tc.jpg\ta.jpg\nb/1.jpg\tb/1.jpg\tc.jpg\n",
    ],
)
def test_csv_dialects_give_the_same_comparisons(tmp_path, text):
    path = tmp_path / "pairs.csv"
    path.write_text(text, encoding="utf-8", newline="")
    assert read_comparisons(path) == [
        Comparison(("a.jpg", "b/1.jpg"), 1, rater="pairs"),
        Comparison(("a.jpg", "c.jpg"), 0.5, rater="pairs"),
        Comparison(("c.jpg", "b/1.jpg"), 0, rater="pairs"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\na,b,winer\n1.png,2.png,a", "line 2: the column 'winer' is unknown"),
        (
            "a,b,winner\n1.png,./1.png,a\n1.png,2.png,1",
            r"line 2: '1.png' .* with itself\n.*line 3: the winner is '1'",
        ),
        ("a,b,winner\n1.png,,a", "line 2: .*'b'"),
        ("left,right\n1.png,2.png", "'a'.*'left,right'"),
    ],
)
def test_invalid_comparison_error_names_its_line(tmp_path, text, cause):
    path = tmp_path / "pairs.csv"
    path.write_text(text)
    with pytest.raises(FacedialError, match=cause):
        read_comparisons(path)


def test_database_of_format_1_opens():
    pair, triplet = read_comparisons(FIXTURE_DIRECTORY / "format-1.comparisons")
    assert pair == Comparison(
        ("a.jpg", "b.jpg"), 0.5, "tired", "first", "2027-01-04T12:00:00+00:00"
    )
    assert triplet.image_names == ("c.jpg", "a.jpg", "b.jpg")
    assert triplet.score == 0


def test_database_is_written_exactly_as_by_0_4_0(tmp_path):
    database = ComparisonDatabase(tmp_path / COMPARISONS_FILE_NAME, create=True)
    database.add_comparisons(read_comparisons(RELEASED_DATABASE_PATH))
    assert dump_database(database.path) == dump_database(RELEASED_DATABASE_PATH)


@pytest.mark.parametrize(("name", "image_count"), [("pairs.csv", 2), ("triplets.csv", 3)])
def test_csv_is_written_exactly_as_by_0_4_0(tmp_path, name, image_count):
    comparisons = filter_by_attribute(read_comparisons(RELEASED_DATABASE_PATH), "bold", image_count)
    write_comparisons_csv(tmp_path / name, comparisons)
    assert (tmp_path / name).read_bytes() == (RELEASE_DIRECTORY / name).read_bytes()


@pytest.mark.parametrize("image_count", [2, 3])
def test_session_asks_the_same_questions_as_0_4_0(image_directory, image_count):
    """Raters who use different releases must get the same shared questions."""
    comparisons = filter_by_attribute(read_comparisons(RELEASED_DATABASE_PATH), "bold", image_count)
    session = AnnotationSession(image_directory, "bold", "=Zoë", image_count)
    for expected in comparisons:
        question = session.select_question()
        assert question.image_names == expected.image_names
        session.record_answer(question, expected.score)
    assert session.progress.answer_count == 9


def test_column_of_remarks_is_ignored(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("a,b,winner,remarks\n1.png,2.png,b,close call\n")
    assert [comparison.score for comparison in read_comparisons(path)] == [0]
