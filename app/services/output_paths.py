"""Chooses output paths: name patterns, collisions, and protection of the inputs."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from app.common.errors import InputError
from app.common.filesystem import get_file_id, is_same_file
from app.imaging.formats import get_export_suffix

DEFAULT_NAME_PATTERN = "{name}"
MIN_NUMBER_DIGITS = 3
_PLACEHOLDER = re.compile(r"\{(name|n)\}", re.IGNORECASE)
_INVALID_NAME_PART = re.compile(r'[{}/\\:*?"<>|\0-\x1f]|^\.')


def require_no_input_collision(source_paths: Sequence[Path], output_paths: Sequence[Path]) -> None:
    """Raise `InputError` if the output of one source would replace another source."""
    source_ids = {get_file_id(path) for path in source_paths} - {None}
    for source_path, output_path in zip(source_paths, output_paths, strict=True):
        if get_file_id(output_path) in source_ids and not is_same_file(source_path, output_path):
            raise InputError(
                f"The edit of {source_path} would replace another input, {output_path}"
            )


def validate_name_pattern(pattern: str) -> None:
    """Raise `InputError` unless `pattern` yields a visible file name on every platform."""
    if not pattern.strip() or _INVALID_NAME_PART.search(_PLACEHOLDER.sub("x", pattern)):
        raise InputError(
            f"The name pattern {pattern!r} gives no valid file name: "
            "use {name}, {n} and ordinary characters"
        )


def generate_output_paths(
    output_directory: Path,
    source_paths: Sequence[Path],
    pattern: str,
    suffix: str = "",
    reserved_names: Iterable[str] = (),
) -> list[Path]:
    """Return one output path for each source, all distinct even on a case-insensitive disk.

    Args:
        output_directory: The parent of every returned path.
        source_paths: The input photos.
        pattern: The file stem, in which `{name}` is the source's stem and `{n}` its number from 1.
        suffix: The file suffix with its dot, or an empty string for each source's default.
        reserved_names: File names to avoid. A name that is taken gets `-2`, `-3` and so on.
    """
    validate_name_pattern(pattern)
    used_names = {*map(_fold_name, reserved_names)}
    digit_count = max(MIN_NUMBER_DIGITS, len(str(len(source_paths))))
    # One iterator for each name keeps the cost linear when all sources share that name.
    copy_numbers_by_name: dict[str, Iterator[int]] = {}
    output_paths = []
    for number, source_path in enumerate(source_paths, 1):
        stem = _expand_pattern(pattern, {"name": source_path.stem, "n": f"{number:0{digit_count}}"})
        output_suffix = suffix or get_export_suffix(source_path)
        name = stem + output_suffix
        copy_numbers = copy_numbers_by_name.setdefault(_fold_name(name), itertools.count(2))
        while _fold_name(name) in used_names:
            name = f"{stem}-{next(copy_numbers)}{output_suffix}"
        used_names.add(_fold_name(name))
        output_paths.append(output_directory / name)
    return output_paths


def generate_unused_output_paths(
    output_directory: Path, source_paths: Sequence[Path], pattern: str, suffix: str = ""
) -> list[Path]:
    """Return paths as `generate_output_paths` does, none of which names an existing file."""
    existing_names = (path.name for path in output_directory.glob("*"))
    return generate_output_paths(output_directory, source_paths, pattern, suffix, existing_names)


def _expand_pattern(pattern: str, values: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: values[match[1].lower()], pattern)


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
