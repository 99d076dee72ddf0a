"""Validates and atomically writes the directory of a pack."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from app.common.errors import InputError
from app.common.filesystem import replace_directory_atomically, write_atomically
from app.common.versioned_json import Versioned


def validate_pack_directory(directory: Path, manifest_name: str) -> None:
    """Raise InputError unless `directory` is missing, is empty, or holds `manifest_name`."""
    if directory.exists() and any(directory.iterdir()) and not (directory / manifest_name).exists():
        raise InputError(
            f"{directory} holds files but no {manifest_name}: choose another output directory"
        )


@contextlib.contextmanager
def stage_pack_directory(
    directory: Path, manifest_name: str, manifest: Versioned
) -> Iterator[Path]:
    """Yield a staging directory with the manifest, which replaces `directory` on success.

    Files of the previous pack that are not networks, such as a user's notes, are preserved.
    """
    with replace_directory_atomically(directory.resolve()) as staging_directory:
        if directory.exists():
            shutil.copytree(
                directory,
                staging_directory,
                symlinks=True,
                ignore=lambda parent, names: (
                    _find_pack_files(names, manifest_name) if Path(parent) == directory else []
                ),
                dirs_exist_ok=True,
            )
        write_manifest(staging_directory / manifest_name, manifest)
        yield staging_directory


def write_manifest(path: Path, manifest: Versioned) -> None:
    """Write `manifest` atomically, as indented JSON."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def _find_pack_files(names: list[str], manifest_name: str) -> list[str]:
    return [
        name for name in names if name.endswith(".onnx") or name in (manifest_name, "README.md")
    ]
