"""`facedial revert`: restore photos from the backups that in-place saves have kept."""

import argparse
import os
import sys
from pathlib import Path

from app.cli.options import add_input_arguments, add_overwrite_option
from app.common.errors import FacedialError, InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `facedial revert`."""
    add_input_arguments(parser)
    add_overwrite_option(parser, "also discard changes that other programs have made since")


def run_command(arguments: argparse.Namespace) -> int:
    """Revert each photo, and return 1 if any failed, or else 0."""
    from app.services.backups import revert_photo

    # A photo that is named twice must not be reverted by two backups.
    paths = {path.resolve(): path for name in arguments.inputs for path in _expand_input(name)}
    exit_code = 0
    for path in paths.values():
        try:
            revert_photo(path, overwrite=arguments.overwrite)
        except FacedialError as error:
            print(error, file=sys.stderr)
            exit_code = 1
        else:
            print(f"{path}: reverted")
    return exit_code


def _expand_input(name: str) -> list[Path]:
    """Return the named file, or the named directory's photos that have a backup."""
    from app.imaging.discovery import list_image_paths
    from app.services.backups import find_backup

    if not os.path.isdir(name):
        return [Path(name)]
    if paths := [path for path in list_image_paths(Path(name)) if find_backup(path)]:
        return paths
    raise InputError(f"No photo in {name} has a backup")
