"""Listing of the image files in a directory, by name alone."""

import os
import re
from pathlib import Path

from app.common.errors import InputError, StorageError, format_exception_summary
from app.imaging.formats import OPEN_SUFFIXES

MAX_IMAGE_COUNT = 250_000
# Files that accompany a photo, or that a file manager writes, are not reported as skipped.
_COMPANION_FILE_NAME = re.compile(r"\..*|.*\.(facedial(\..*)?|xmp)|thumbs\.db|desktop\.ini", re.I)


def is_image_path(path: Path) -> bool:
    """Return whether `path` has a supported suffix and is not hidden.

    Hidden files are excluded because macOS writes a `._name.jpg` beside each photo.
    """
    return path.suffix.lower() in OPEN_SUFFIXES and not path.name.startswith(".")


def list_image_paths(directory: Path) -> list[Path]:
    """Return the sorted image files directly in `directory`.

    Raises:
        StorageError: The directory cannot be read.
        InputError: It contains no image.
    """
    image_paths = list(filter(is_image_path, _list_files(directory)))
    if not image_paths:
        raise InputError(f"No photos in {directory}")
    return image_paths


def list_skipped_paths(directory: Path) -> list[Path]:
    """Return the sorted files that `list_image_paths` omits, apart from sidecars and hidden ones.

    Raises:
        StorageError: The directory cannot be read.
    """
    return [
        path
        for path in _list_files(directory)
        if not is_image_path(path) and not _COMPANION_FILE_NAME.fullmatch(path.name)
    ]


def _list_files(directory: Path) -> list[Path]:
    try:
        with os.scandir(directory) as entries:
            return sorted(directory / entry.name for entry in entries if not entry.is_dir())
    except OSError as error:
        raise StorageError(f"Cannot open {directory}: {format_exception_summary(error)}") from error


def find_images_recursively(directory: Path, max_count: int = MAX_IMAGE_COUNT) -> list[str]:
    """Return the sorted POSIX paths, relative to `directory`, of the images at any depth in it.

    Hidden subdirectories are skipped.

    Raises:
        InputError: There are more than `max_count` images. The scan stops at that point.
    """
    image_names: list[str] = []
    for parent, subdirectory_names, file_names in os.walk(directory):
        subdirectory_names[:] = [name for name in subdirectory_names if not name.startswith(".")]
        for file_name in file_names:
            path = Path(parent, file_name)
            if is_image_path(path) and path.is_file():
                image_names.append(path.relative_to(directory).as_posix())
            if len(image_names) > max_count:
                raise InputError(
                    f"{directory} holds over {max_count:,} images: choose a smaller directory"
                )
    return sorted(image_names)
