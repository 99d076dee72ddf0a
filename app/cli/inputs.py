"""Expands the INPUT arguments of a command."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from app.imaging.discovery import list_image_paths, list_skipped_paths


def expand_inputs(inputs: Sequence[str]) -> list[str]:
    """Return each file as it was typed, and each directory's visible photos in its position.

    Each other file of a directory gets a line on standard error.
    """
    file_names: list[str] = []
    for name in inputs:
        if os.path.isdir(name):
            for path in list_skipped_paths(Path(name)):
                print(f"Skipped {path}: its suffix names no supported format", file=sys.stderr)
            file_names += map(str, list_image_paths(Path(name)))
        else:
            file_names.append(name)
    return file_names
