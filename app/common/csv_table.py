"""CSV tables about images: tolerant reading, and writing that is safe for spreadsheets."""

import csv
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.common.errors import FileFormatError, StorageError, format_exception_summary
from app.common.filesystem import write_atomically

IMAGE_COLUMN = "image"
DELIMITERS = ",;\t|"
MAX_HEADER_LINE = 50
SPLITS = {"": "train", "train": "train", "extra": "train", "val": "val", "test": "test"}
BOOLEAN_WORDS = {"yes": "1", "true": "1", "no": "0", "false": "0"}
MAX_MAGNITUDE = float(np.finfo(np.float32).max)
# In a number of this form, the comma or point may be a decimal or a thousands separator.
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED_NUMBER = re.compile(r"[+-]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")
_SPLIT_NUMBER = re.compile(r"[+-]?\d+,\d+")


class NoHeaderError(FileFormatError):
    """No line of the file has the required columns, so it is another kind of table."""


@dataclass(frozen=True)
class CsvTable:
    """The rows of a CSV file.

    Attributes:
        path: The file, for error messages.
        rows: Each row's cells by lowercase column name. The key is the 1-based line number, or a
            negative number for a row that did not come from the file.
        header_line: The 1-based line number of the header, or 0 if there is none.
    """

    path: Path
    rows: dict[int, dict[str, str]]
    header_line: int = 0

    @property
    def columns(self) -> list[str]:
        """The non-empty column names, in file order."""
        return [*dict.fromkeys(column for row in self.rows.values() for column in row if column)]

    def get_texts(self, column: str) -> list[str]:
        """Return each row's cell in `column`, or an empty string where the row has none."""
        return [row.get(column, "") for row in self.rows.values()]

    def parse_numbers(self, column: str, *, optional: bool = False) -> NDArray[np.float32]:
        """Parse `column`, accepting decimal commas and the words in `BOOLEAN_WORDS`.

        Args:
            column: The lowercase column name.
            optional: Whether an empty cell becomes NaN. Otherwise it is an error.

        Returns:
            One number per row.
        """
        texts = self.get_texts(column)
        if not (optional or texts):
            raise self.create_error(self.header_line, "there is no row below the header")
        if not (optional or any(texts)):
            other_columns = ", ".join(name for name in self.columns if name != column)
            raise self.create_error(
                self.header_line, f"it needs a column '{column}', and has {other_columns}"
            )
        has_decimal_commas = any(
            "," in text and not _AMBIGUOUS_NUMBER.fullmatch(_normalize_number(text))
            for text in texts
        )
        numbers = (
            math.nan
            if optional and not text
            else self._parse_number(line, column, has_decimal_commas=has_decimal_commas)
            for line, text in zip(self.rows, texts, strict=True)
        )
        return np.fromiter(numbers, np.float32)

    def parse_splits(self) -> list[str]:
        """Return each row's dataset split: "train" (the default), "val" or "test"."""
        names = [name.lower() for name in self.get_texts("split")]
        for line, name in zip(self.rows, names, strict=True):
            if name not in SPLITS:
                raise self.create_error(line, f"the split is {name!r}, not train, val or test")
        return [SPLITS[name] for name in names]

    def create_error(self, line: int, message: str) -> FileFormatError:
        """Return an error that prefixes `message` with the path, and with `line` if positive."""
        if line > 0:
            return FileFormatError(f"{self.path}, line {line}: {message}")
        return FileFormatError(f"{self.path}: {message}")

    def _parse_number(self, line: int, column: str, *, has_decimal_commas: bool) -> float:
        cell = self.rows[line].get(column, "")
        text = _normalize_number(cell)
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if math.isnan(value) and _GROUPED_NUMBER.fullmatch(text):
            problem = "which has a thousands separator: remove it"
        elif not math.isfinite(value):
            problem = "not a number"
        elif abs(value) > MAX_MAGNITUDE:
            problem = f"but its magnitude must be at most {MAX_MAGNITUDE:.1e}"
        elif _AMBIGUOUS_NUMBER.fullmatch(text) and ("," in text) != has_decimal_commas:
            separator = "comma" if "," in text else "point"
            problem = (
                f"where the {separator} may be a decimal or thousands separator: "
                "use decimal points throughout the column, and no thousands separator"
            )
        else:
            return value
        raise self.create_error(line, f"'{column}' is {cell!r}, {problem}")


class _Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]
    named_column_count: int  # up to the last column that has a name
    image_columns: Sequence[str]


def normalize_image_name(name: str) -> str:
    """Return one spelling of a relative path: forward slashes, and no leading `./`."""
    return PurePosixPath(name.replace("\\", "/")).as_posix()


def read_csv_table(path: Path, *column_sets: Sequence[str]) -> CsvTable:
    """Read a UTF-8 table with any of the `DELIMITERS`.

    Lines above the header, empty rows and repeated headers are skipped.

    Args:
        path: The file to read.
        *column_sets: Alternative sets of columns that name images. The header must contain one
            set, and every row must fill it. The default is `IMAGE_COLUMN` alone.

    Raises:
        StorageError: The file cannot be read.
        NoHeaderError: None of the first `MAX_HEADER_LINE` lines contains a column set.
        FileFormatError: The encoding or a row is invalid, or a quote is not closed.
    """
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
        header = _find_header(lines, path, column_sets or [[IMAGE_COLUMN]])
    except UnicodeDecodeError as error:
        raise FileFormatError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from error
    except csv.Error as error:
        raise FileFormatError(f"Cannot read {path}: {format_exception_summary(error)}") from error
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {format_exception_summary(error)}") from error

    table = CsvTable(path, {}, header.line)
    for line, cells in _iterate_records(table, lines[header.line :], header.delimiter):
        if any(cells[header.named_column_count :]):
            _validate_surplus_cells(table, line, cells, header)
        if not any(cells) or _normalize_column_names(cells) == header.columns:
            continue
        row = dict(zip(header.columns, cells, strict=False))
        for column in header.image_columns:
            if not row.get(column):
                raise table.create_error(line, f"'{column}' is empty, but must name an image")
        table.rows[line] = row
    return table


def escape_spreadsheet_cell(text: str) -> str:
    """Prefix an apostrophe unless `text` starts with a letter.

    Without it, a spreadsheet would evaluate `=1+1`, and convert `007` to 7.
    """
    return text if not text or text[0].isalpha() else f"'{text}"


def write_csv_table(
    path: Path, rows: Iterable[Mapping[str, object]], columns: Sequence[str] = ()
) -> None:
    """Write `rows` atomically, or raise `StorageError`.

    The header is `columns`, which a table without rows needs, or else the first row's keys.
    """
    try:
        # Excel detects UTF-8 only by a byte-order mark, and splits unquoted cells at semicolons.
        with (
            write_atomically(path) as temporary_path,
            temporary_path.open("w", encoding="utf-8-sig", newline="") as file,
        ):
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            if columns:
                writer.writerow(columns)
            for index, row in enumerate(rows):
                if index == 0 and not columns:
                    writer.writerow(row.keys())
                writer.writerow(row.values())
    except OSError as error:
        raise StorageError(f"Cannot save {path}: {format_exception_summary(error)}") from error


def _iterate_records(
    table: CsvTable, lines: list[str], delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the stripped cells of each record below the header."""
    # With a further line, an unclosed quote always makes its record span several lines.
    lines = [*lines, "\n"]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    while (start := reader.line_num) < len(lines):
        line = table.header_line + start + 1
        try:
            cells = next(reader)
            # Strict parsing of every record would also reject a space after a closing quote.
            if reader.line_num > start + 1:
                record_lines = lines[start : reader.line_num]
                next(csv.reader(record_lines, reader.dialect, strict=True))
        except csv.Error as error:
            if reader.line_num > start + 1:
                raise table.create_error(line, 'a quote (") is opened, but not closed') from error
            raise table.create_error(line, format_exception_summary(error)) from error
        yield line, [cell.strip() for cell in cells]


def _validate_surplus_cells(table: CsvTable, line: int, cells: list[str], header: _Header) -> None:
    """Reject a row with text after the last named column, unless it is an unnamed column's note."""
    column_count = header.named_column_count
    pairs = map(",".join, itertools.pairwise(cells)) if header.delimiter == "," else ()
    split_number = next(filter(_SPLIT_NUMBER.fullmatch, map(_normalize_number, pairs)), "")
    if not any(cells[len(header.columns) :]) and not (
        split_number and cells[column_count].isdecimal()
    ):
        return
    message = f"there are more cells ({len(cells)}) than columns ({column_count})"
    if split_number:
        message += (
            f". If {split_number} is one number, its decimal comma splits it: use a decimal point"
        )
    raise table.create_error(line, message)


def _normalize_number(text: str) -> str:
    return BOOLEAN_WORDS.get(text.lower(), text).replace("\N{MINUS SIGN}", "-")


def _find_header(lines: list[str], path: Path, column_sets: Sequence[Sequence[str]]) -> _Header:
    for line, text in enumerate(lines[:MAX_HEADER_LINE], 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
            columns = _normalize_column_names(cells)
            matching_sets = [names for names in column_sets if set(names) <= set(columns)]
            if not matching_sets:
                continue
            if duplicates := [
                name for name, count in Counter(columns).items() if name and count > 1
            ]:
                raise FileFormatError(f"{path} has two columns named '{duplicates[0]}'")
            named_column_count = max(number for number, name in enumerate(columns, 1) if name)
            return _Header(line, delimiter, columns, named_column_count, matching_sets[0])
    expected_columns = ", or ".join(
        " and ".join(f"a column '{name}'" for name in names) for names in column_sets
    )
    non_empty_lines = ((line, text.strip()) for line, text in enumerate(lines, 1) if text.strip())
    first_line, first_text = next(non_empty_lines, (1, ""))
    raise NoHeaderError(
        f"{path} needs a header with {expected_columns}. Line {first_line} is {first_text[:80]!r}"
    )


def _normalize_column_names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]
