"""File paths in dropped or pasted data."""

from pathlib import Path

from PySide6.QtCore import QMimeData


def get_local_paths(mime_data: QMimeData) -> list[Path]:
    """Return the paths of the `file:` URLs in `mime_data`, ignoring all other URLs."""
    return [Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()]
