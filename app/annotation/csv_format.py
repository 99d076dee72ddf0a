"""The CSV formats of pairwise comparisons (a, b, winner) and of triplets."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from app.annotation.comparisons import FIRST_WINS, SECOND_WINS, TIE, Comparison
from app.common.csv_table import (
    CsvTable,
    escape_spreadsheet_cell,
    normalize_image_name,
    read_csv_table,
    write_csv_table,
)
from app.common.errors import FacedialError, InputError, combine_errors

PAIR_COLUMNS = ("a", "b")
TRIPLET_COLUMNS = ("anchor", "positive", "negative")
WINNER_COLUMN = "winner"
OPTIONAL_COLUMNS = ("attribute", "rater", "time")
MISSPELLING_SIMILARITY = 0.7

# The first spelling of each score is the one that is written.
_WINNER_SPELLINGS = {
    FIRST_WINS: ("a", "left", "first"),
    TIE: ("tie", "draw", "equal", "same", "="),
    SECOND_WINS: ("b", "right", "second"),
}
_SCORES_BY_WINNER = {name: score for score, names in _WINNER_SPELLINGS.items() for name in names}


def read_comparisons_csv(path: Path) -> list[Comparison]:
    """Read a file of pairs or of triplets. The default rater is the stem of the file's name.

    Raises:
        FacedialError: If the file is invalid. The message names the first few invalid lines.
    """
    table = read_csv_table(path, PAIR_COLUMNS, TRIPLET_COLUMNS)
    image_columns = PAIR_COLUMNS if set(PAIR_COLUMNS) <= set(table.columns) else TRIPLET_COLUMNS
    if image_columns == PAIR_COLUMNS:
        _validate_pair_columns(table)
    comparisons = []
    errors = []
    for line_number, split in zip(table.rows, table.parse_splits(), strict=True):
        try:
            comparisons.append(_parse_row(table, line_number, image_columns, split))
        except FacedialError as error:
            errors.append(error)
    if errors:
        raise combine_errors(errors)
    return comparisons


def write_comparisons_csv(path: Path, comparisons: Sequence[Comparison]) -> int:
    """Write the comparisons and return the row count. The format cannot hold a tied triplet."""
    if len({len(comparison.image_names) for comparison in comparisons}) > 1:
        raise InputError(f"Cannot save {path}: comparisons and triplets cannot share one file")
    rows = [
        _format_row(comparison)
        for comparison in comparisons
        if len(comparison.image_names) == len(PAIR_COLUMNS) or comparison.score != TIE
    ]
    if not rows:
        raise InputError(f"Cannot save {path}: there are no answers")
    write_csv_table(path, rows)
    return len(rows)


def _validate_pair_columns(table: CsvTable) -> None:
    """Reject a column that would be ignored by mistake: a misspelled one, or a triplet's split."""
    known_columns = [*PAIR_COLUMNS, WINNER_COLUMN, *OPTIONAL_COLUMNS]
    columns = table.columns
    missing_columns = [column for column in known_columns if column not in columns]
    for column in columns:
        if column == "split" or (
            column not in known_columns
            and difflib.get_close_matches(column, missing_columns, cutoff=MISSPELLING_SIMILARITY)
        ):
            message = f"the column {column!r} is unknown: expected {', '.join(known_columns)}"
            raise table.create_error(table.header_line, message)


def _parse_row(
    table: CsvTable, line_number: int, image_columns: Sequence[str], split: str
) -> Comparison:
    cells = table.rows[line_number]
    for column in (*image_columns, *OPTIONAL_COLUMNS):
        if "\n" in cells.get(column, ""):
            message = f"'{column}' spans several lines: a quote (\") is not closed on this line"
            raise table.create_error(line_number, message)
    image_names = tuple(normalize_image_name(cells[column]) for column in image_columns)
    if len(set(image_names)) < len(image_names):
        repeated_name = max(image_names, key=image_names.count)
        raise table.create_error(line_number, f"{repeated_name!r} is compared with itself")
    score = FIRST_WINS
    if image_columns == PAIR_COLUMNS:
        score = _parse_winner(table, line_number, image_names)
    attribute, rater, time = (cells.get(name, "").removeprefix("'") for name in OPTIONAL_COLUMNS)
    return Comparison(
        image_names=image_names,
        score=score,
        attribute=attribute,
        rater=rater or table.path.stem,
        time=time,
        source=f"{table.path}, line {line_number}",
        split=split,
    )


def _parse_winner(table: CsvTable, line_number: int, image_names: Sequence[str]) -> float:
    winner = table.rows[line_number].get(WINNER_COLUMN, "")
    scores_by_name = dict(zip(image_names, (FIRST_WINS, SECOND_WINS), strict=True))
    score = _SCORES_BY_WINNER.get(winner.lower(), scores_by_name.get(normalize_image_name(winner)))
    if score is None:
        message = f"the {WINNER_COLUMN} is {winner!r}: expected a, b or tie"
        raise table.create_error(line_number, message)
    return score


def _format_row(comparison: Comparison) -> dict[str, str]:
    # With the prefix ./ a name such as =1.jpg stays text in a spreadsheet, and is still a path.
    names = [name if name[0].isalpha() else f"./{name}" for name in comparison.image_names]
    if len(names) == len(PAIR_COLUMNS):
        cells = dict(zip(PAIR_COLUMNS, names, strict=True))
        cells[WINNER_COLUMN] = _WINNER_SPELLINGS[comparison.score][0]
    else:
        anchor, left, right = names
        sides = (left, right) if comparison.score == FIRST_WINS else (right, left)
        cells = dict(zip(TRIPLET_COLUMNS, (anchor, *sides), strict=True))
    optional_values = comparison.attribute, comparison.rater, comparison.time
    return cells | dict(
        zip(OPTIONAL_COLUMNS, map(escape_spreadsheet_cell, optional_values), strict=True)
    )
