"""CSV tables as users save them, typed names, and combined errors."""

import pytest

from app.common.csv_table import (
    NoHeaderError,
    escape_spreadsheet_cell,
    read_csv_table,
    write_csv_table,
)
from app.common.errors import FileFormatError, InputError, combine_errors
from app.common.text import normalize_name


@pytest.mark.parametrize(
    "text",
    [
        "image,age\na.jpg,1.5\nb.jpg,-2\n",
        "\ufeffMy labels\n\n Image ; AGE\na.jpg;1,5\n;\nimage;age\nb.jpg;−2\n",
        "image\tage\r\na.jpg\t1.5\r\nb.jpg\t-2\r\n",
        'image,age,note\na.jpg,"1,500","two\nlines"\n"b.jpg" ,"-2,0",5" high\n',
        "image,age,\na.jpg,1.500,a note\nb.jpg,-2,\n",
    ],
)
def test_spreadsheet_variants_give_same_table(tmp_path, text):
    path = tmp_path / "labels.csv"
    path.write_bytes(text.encode())
    table = read_csv_table(path)
    assert table.get_texts("image") == ["a.jpg", "b.jpg"]
    assert table.parse_numbers("age").tolist() == [1.5, -2]
    assert table.parse_splits() == ["train", "train"]


@pytest.mark.parametrize(
    ("content", "error_type", "cause"),
    [
        (b"file,age\na.jpg,1", NoHeaderError, "column 'image'"),
        (b"image,age,Age\na.jpg,1,2", FileFormatError, "two columns named 'age'"),
        (b"image,age\na.jpg,1,2", FileFormatError, "line 2: .*more cells"),
        (b"image,age\n,1", FileFormatError, "line 2: 'image'"),
        (b"image,age\na.jpg,old", FileFormatError, "line 2: 'age' is 'old'"),
        (b"image;age\na.jpg;1,000", FileFormatError, "line 2: 'age' is '1,000'"),
        (b'image,age,note\na.jpg,1,"x\nb.jpg,2,y\n', FileFormatError, "line 2: a quote"),
        (b'image,age,note\na.jpg,1,"x\nb.jpg,2,"y"\n', FileFormatError, "line 2: a quote"),
        (b'image,age\na.jpg,1\nb.jpg,"2', FileFormatError, "line 3: a quote"),
        (b'image,age\n"a.jpg,1\n' + b"b.jpg,2\n" * 20_000, FileFormatError, "line 2: a quote"),
        (b"image,age\na.jpg,1,5", FileFormatError, "line 2: .*1,5 .*decimal comma"),
        (b"image,age,\na.jpg,1,5", FileFormatError, "line 2: .*decimal comma"),
        (b"image;age\na.jpg;1,5\nb.jpg;1.234", FileFormatError, "line 3: .*thousands"),
        (b"image;age\na.jpg;1.234,5", FileFormatError, "line 2: .*thousands"),
        (b"image,age\na.jpg,nan", FileFormatError, "line 2: 'age' is 'nan'"),
        (b"image,age\na.jpg,1e39", FileFormatError, "line 2: .*magnitude"),
        (b"image,age\n\xe9.jpg,1", FileFormatError, "UTF-8"),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_invalid_table_error_names_cause(tmp_path, content, error_type, cause):
    path = tmp_path / "labels.csv"
    path.write_bytes(content)
    with pytest.raises(error_type, match=cause):
        read_csv_table(path).parse_numbers("age")


def test_written_table_has_byte_order_mark_and_quoted_text(tmp_path):
    path = tmp_path / "out.csv"
    write_csv_table(path, [{"name": escape_spreadsheet_cell("=1+1"), "age": 3}])
    assert path.read_bytes() == b'\xef\xbb\xbf"name","age"\r\n"\'=1+1",3\r\n'


def test_combined_error_counts_omitted_messages():
    lines = str(combine_errors([InputError(f"row {index}") for index in range(13)])).splitlines()
    assert lines[9:] == ["row 9", "There are 3 more errors."]


def test_name_whitespace_is_collapsed():
    assert normalize_name("  a \t b\n", "The rater", 3) == "a b"


@pytest.mark.parametrize("text", [" ", "abcd", "a\0b"])
def test_invalid_name_is_rejected(text):
    with pytest.raises(InputError, match="The rater"):
        normalize_name(text, "The rater", 3)
