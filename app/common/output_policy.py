"""The rule for every output: it replaces no input, and no other file without permission."""

import os
from collections.abc import Iterable
from pathlib import Path

from app.common.errors import InputError, OutputExistsError
from app.common.filesystem import is_same_file

OVERWRITE_REMEDY = "--overwrite (in Python, overwrite=True)"


def validate_output_path(
    output_path: Path, input_paths: Iterable[Path] = (), *, overwrite: bool
) -> None:
    """Check that `output_path` may be written.

    Raises:
        InputError: It is one of `input_paths`, whatever `overwrite` says.
        OutputExistsError: It exists, and `overwrite` is false.
    """
    if any(is_same_file(path, output_path) for path in input_paths):
        raise InputError(f"{output_path} is an input of this run: choose another output")
    if not overwrite and os.path.lexists(output_path):
        raise OutputExistsError(
            f"{output_path} exists: choose another output, or replace it with {OVERWRITE_REMEDY}"
        )
