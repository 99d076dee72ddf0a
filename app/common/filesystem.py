"""Atomic writes, file identity and content hashes."""

import contextlib
import ctypes
import hashlib
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from app.common.errors import StorageError, format_exception_summary

_AT_FDCWD = -100  # Linux: resolve a relative path against the working directory
_RENAME_EXCHANGE = 2  # Linux's flag, and also the value of macOS's RENAME_SWAP


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary path, which replaces `path` if the block raises no exception.

    A symbolic link is followed, and the permissions of an existing file are preserved.
    """
    path = path.resolve()
    temporary_path = _create_hidden_name(path, path.suffix)
    try:
        yield temporary_path
        _flush_file(temporary_path)
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextlib.contextmanager
def replace_directory_atomically(path: Path) -> Iterator[Path]:
    """Yield an empty directory, which replaces `path` if the block raises no exception.

    All previous content of `path` is deleted. A reader never sees a mixture of old and new files.
    On Linux and macOS, the replacement is one system call. Where the platform or the file system
    has no such call, it is two renames, and the first is reverted if the second fails.
    """
    path = path.absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as staging_directory:
        # A subdirectory gets the usual permissions; the temporary directory itself is private.
        new_directory = Path(staging_directory, "new")
        new_directory.mkdir()
        yield new_directory
        for file_path in new_directory.rglob("*"):
            if file_path.is_file():
                _flush_file(file_path)
        if not os.path.lexists(path):
            new_directory.rename(path)
        elif not exchange_paths(new_directory, path):
            # The backup stays outside the staging directory until the new directory is installed,
            # so that the cleanup cannot delete the only copy.
            backup_path = path.rename(_create_hidden_name(path, ".old"))
            try:
                new_directory.rename(path)
            except BaseException:
                backup_path.rename(path)
                raise
            backup_path.rename(Path(staging_directory, "old"))


def exchange_paths(first_path: Path, second_path: Path) -> bool:
    """Swap two existing paths in one system call. Return False, changing nothing, if it fails."""
    first_name = os.fsencode(first_path)
    second_name = os.fsencode(second_path)
    library = ctypes.CDLL(None) if os.name == "posix" else None
    if sys.platform == "linux" and (rename := getattr(library, "renameat2", None)):
        return rename(_AT_FDCWD, first_name, _AT_FDCWD, second_name, _RENAME_EXCHANGE) == 0
    if rename := getattr(library, "renamex_np", None):
        return rename(first_name, second_name, _RENAME_EXCHANGE) == 0
    return False


def create_directory(directory: Path) -> None:
    """Create `directory` and its parents unless they exist, or raise `StorageError`."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(
            f"Cannot create the directory {directory}: {format_exception_summary(error)}"
        ) from error


def get_file_id(path: Path) -> tuple[int, int] | None:
    """Return (device, inode), which all links to a file share, or None if `path` is missing."""
    status = _get_file_status(path)
    return None if status is None else (status.st_dev, status.st_ino)


def get_file_signature(path: Path) -> tuple[int, int] | None:
    """Return (size in bytes, modification time in ns), or None if `path` is missing."""
    status = _get_file_status(path)
    return None if status is None else (status.st_size, status.st_mtime_ns)


def is_same_file(first_path: Path, second_path: Path) -> bool:
    """Return whether two paths name one file, through links or any other spelling.

    If a file does not exist, the resolved paths are compared.
    """
    try:
        return first_path.samefile(second_path)
    except OSError:
        return first_path.resolve() == second_path.resolve()


def compute_hash(parts: Iterable[Path | bytes]) -> str:
    """Return 16 hex digits of the SHA-256 of the concatenated file contents and byte strings."""
    hasher = hashlib.sha256()
    try:
        for part in parts:
            hasher.update(part.read_bytes() if isinstance(part, Path) else part)
    except OSError as error:
        raise StorageError(
            f"Cannot read {error.filename}: {format_exception_summary(error)}"
        ) from error
    return hasher.hexdigest()[:16]


def _create_hidden_name(sibling_path: Path, suffix: str) -> Path:
    return sibling_path.with_name(f".{uuid.uuid4().hex[:12]}{suffix}")


def _flush_file(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _get_file_status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None
