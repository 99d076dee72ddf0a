"""Properties of every CSV table and comparisons file."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.annotation.comparisons import FIRST_WINS, SECOND_WINS, TIE, Comparison
from app.annotation.csv_format import read_comparisons_csv, write_comparisons_csv
from app.common.csv_table import DELIMITERS, read_csv_table
from app.common.errors import FacedialError
from tests.support.edits import SEEDED_SETTINGS

PRINTABLE_CHARACTERS = st.characters(exclude_categories=["C", "Zl", "Zp"])
WORDS = st.text(PRINTABLE_CHARACTERS, min_size=1, max_size=12).map(str.strip).filter(bool)


@pytest.fixture(scope="module")
def table_path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


@SEEDED_SETTINGS
@given(
    rows=st.lists(st.tuples(WORDS, st.integers(-9999, 9999)), min_size=1, max_size=5),
    delimiter=st.sampled_from(DELIMITERS),
    convert_case=st.sampled_from([str.lower, str.upper, str.title]),
    title=st.sampled_from(["", "Ratings of May\n", "\n\n"]),
    line_ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_table_content_is_independent_of_dialect(
    table_path, rows, delimiter, convert_case, title, line_ending, encoding
):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator=line_ending)
    writer.writerow(map(convert_case, ["image", "age"]))
    writer.writerows((name, tenths / 10) for name, tenths in rows)
    table_path.write_bytes((title + buffer.getvalue()).encode(encoding))
    table = read_csv_table(table_path)
    assert table.get_texts("image") == [name for name, _ in rows]
    assert table.parse_numbers("age") == pytest.approx([tenths / 10 for _, tenths in rows])


@settings(SEEDED_SETTINGS, max_examples=200)
@given(st.text('ab,;\t"\n\r\0 1winer=', max_size=40))
def test_any_text_gives_comparisons_or_error_with_path(table_path, text):
    table_path.write_text("a,b,winner\n" + text)
    try:
        comparisons = read_comparisons_csv(table_path)
    except FacedialError as error:
        message = str(error)
    else:
        assert all(len(set(comparison.image_names)) == 2 for comparison in comparisons)
        return
    assert str(table_path) in message


@SEEDED_SETTINGS
@given(name=WORDS.filter(lambda word: not set(word) & set("/\\")), rater=WORDS, attribute=WORDS)
def test_comparisons_round_trip_without_formula_cells(table_path, name, rater, attribute):
    image_names = (f"{name}.jpg", f"{name}.png")
    comparisons = [
        Comparison(image_names=image_names, score=score, attribute=attribute, rater=rater)
        for score in (FIRST_WINS, TIE, SECOND_WINS)
    ]
    write_comparisons_csv(table_path, comparisons)
    assert read_comparisons_csv(table_path) == comparisons
    with table_path.open(encoding="utf-8-sig", newline="") as file:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
