"""Replaces a photo's file with its edit, without losing the original.

The steps are ordered so that the process may end after any of them: the edit is encoded to a
temporary file, the backup is written, the sidecar is marked as obsolete for the new file, the
photo is replaced in one rename, and the sidecar is removed.
"""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from app.common.errors import FileChangedError, InputError, StorageError
from app.common.filesystem import compute_hash, is_same_file
from app.editing.document import Document
from app.editing.sidecar import write_sidecar
from app.editing.state import EditState
from app.imaging.encoding import ExportOptions, write_photo
from app.imaging.losses import find_in_place_losses
from app.imaging.photo import Photo
from app.services.backups import back_up_photo
from app.services.stored_edits import retire_sidecar


def is_source_file(document: Document, output_path: Path) -> bool:
    """Return whether writing `output_path` replaces the file that `document` was read from."""
    if document.file_signature is None or not is_same_file(document.path, output_path):
        return False
    # Replacing another hard link to the source makes a new file, and leaves the source as it is.
    if output_path.resolve() == document.path.resolve():
        return True
    return output_path.stat().st_nlink == 1


def list_in_place_losses(document: Document) -> list[str]:
    """Return noun phrases for the content of the photo's file that a save over it cannot keep."""
    losses = (*find_in_place_losses(document.path), *document.photo.conversion_losses)
    return list(dict.fromkeys(losses))


def save_in_place(
    document: Document,
    edit_state: EditState,
    rendered_photo: Photo,
    options: ExportOptions,
    *,
    allow_loss: bool,
) -> str:
    """Replace the photo's file with `rendered_photo`, and return the encoder's notice.

    The file is not being shared, so it keeps all metadata whatever `options` says, and its color
    space unless sRGB is requested.

    Raises:
        FileChangedError: If the file has changed since it was read.
        InputError: If content would be lost, and `allow_loss` is false.
        StorageError: If the file is read-only, or it or its backup cannot be written.
    """
    path = document.path
    _require_unchanged_file(document)
    if not os.access(path, os.W_OK):
        raise StorageError(f"Cannot save {path}: it is read-only")
    if not allow_loss and (losses := list_in_place_losses(document)):
        raise InputError(
            f"Saving over {path} would lose {', '.join(losses)}: choose another output, "
            "or accept that with --allow-loss (in Python, allow_loss=True)"
        )

    def prepare_replacement(new_path: Path) -> None:
        _require_unchanged_file(document)
        shutil.copystat(path, new_path)  # On Linux, that includes extended attributes.
        os.utime(new_path)
        saved_hash = compute_hash([new_path])
        back_up_photo(path, saved_hash)
        retire_sidecar(document, edit_state, saved_hash)
        _require_unchanged_file(document)

    if options.color_space == "auto":
        options = replace(options, color_space="source")
    notice = write_photo(
        rendered_photo, path, replace(options, metadata="all"), before_replace=prepare_replacement
    )
    write_sidecar(document, EditState())
    return notice


def _require_unchanged_file(document: Document) -> None:
    if document.has_file_changed():
        raise FileChangedError(
            f"{document.path} was not saved, because it has changed on disk since it was opened"
        )
