"""Reads comparisons from any mix of CSV files and comparison databases."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from pathlib import Path

from app.annotation.comparisons import Comparison, deduplicate_comparisons
from app.annotation.csv_format import read_comparisons_csv
from app.annotation.database import COMPARISONS_SUFFIX, ComparisonDatabase
from app.common.errors import InputError, combine_errors

type _Entry = tuple[bool, Comparison]  # whether it comes from a database, and the answer


def read_comparisons(path: Path) -> list[Comparison]:
    """Read one CSV file or comparison database."""
    if _is_database(path):
        return ComparisonDatabase(path).read_comparisons()
    return read_comparisons_csv(path)


def read_comparison_files(paths: Iterable[Path]) -> list[Comparison]:
    """Read several files. An answer that was copied or merged into another of them counts once."""
    entries = _remove_copied_answers(
        [(_is_database(path), comparison) for comparison in read_comparisons(path)]
        for path in paths
    )
    # A merge fills in the attribute of rows that name none, so such rows match any attribute.
    stored_keys = {
        _create_key(comparison, attribute)
        for is_stored, comparison in entries
        if is_stored
        for attribute in ("", comparison.attribute)
    }
    return deduplicate_comparisons(
        comparison
        for is_stored, comparison in entries
        if is_stored or _create_key(comparison, comparison.attribute) not in stored_keys
    )


def validate_image_names(
    comparisons: Iterable[Comparison], image_names: Container[str], directory: Path
) -> None:
    """Raise `InputError` if a comparison names an image that is not in `image_names`."""
    errors = [
        InputError(f"{comparison.source}: {name!r} is not an image in {directory}")
        for comparison in comparisons
        for name in comparison.image_names
        if name not in image_names
    ]
    if errors:
        raise combine_errors(errors)


def _remove_copied_answers(files: Iterable[list[_Entry]]) -> list[_Entry]:
    """Join `files`, omitting a rater's answers in one file if another file holds all of them.

    An answer without a time has no identity of its own: two sessions may repeat one answer, and
    raters without a name share the stem of their files' names.
    """
    files = list(files)
    counts_by_rater: defaultdict[str, defaultdict[int, Counter[object]]] = defaultdict(
        lambda: defaultdict(Counter)
    )
    for index, entries in enumerate(files):
        for _, comparison in entries:
            key = _create_key(comparison, comparison.attribute)
            counts_by_rater[comparison.rater][index][key] += 1
    copies = {
        (rater, index)
        for rater, counts_by_file in counts_by_rater.items()
        for index, counts in counts_by_file.items()
        if any(
            counts < other_counts or (other_index < index and counts == other_counts)
            for other_index, other_counts in counts_by_file.items()
        )
    }
    return [
        (is_stored, comparison)
        for index, entries in enumerate(files)
        for is_stored, comparison in entries
        if (comparison.rater, index) not in copies
    ]


def _is_database(path: Path) -> bool:
    return path.suffix.lower() == COMPARISONS_SUFFIX


def _create_key(comparison: Comparison, attribute: str) -> tuple[object, ...]:
    return comparison.get_canonical_order(), comparison.rater, comparison.time, attribute.casefold()
