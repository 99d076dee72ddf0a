"""Atomic writes, file identity and hashes."""

import hashlib
import sys
from pathlib import Path

import pytest

from app.common import filesystem
from app.common.errors import StorageError


@pytest.fixture
def target_directory(tmp_path):
    directory = tmp_path / "target"
    directory.mkdir()
    (directory / "old.txt").write_text("old")
    return directory


def list_tree(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*"))


def replace_with_new_file(directory, error=None):
    with filesystem.replace_directory_atomically(directory) as new_directory:
        (new_directory / "new.txt").write_text("new")
        if error:
            raise error


def test_atomic_write_follows_link_and_preserves_permissions(tmp_path):
    path = tmp_path / "file.txt"
    path.write_text("old")
    path.chmod(0o640)
    expected_mode = path.stat().st_mode
    (tmp_path / "link.txt").symlink_to(path)
    with filesystem.write_atomically(tmp_path / "link.txt") as temporary_path:
        temporary_path.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert path.stat().st_mode == expected_mode
    assert list_tree(tmp_path) == ["file.txt", "link.txt"]


@pytest.mark.parametrize("supports_exchange", [True, False])
def test_directory_replacement_leaves_only_new_files(
    target_directory, tmp_path, monkeypatch, supports_exchange
):
    if not supports_exchange:
        monkeypatch.setattr(filesystem, "exchange_paths", lambda *_: False)
    replace_with_new_file(target_directory)
    assert list_tree(tmp_path) == ["target", "target/new.txt"]


def test_directory_replacement_creates_missing_parents(tmp_path):
    replace_with_new_file(tmp_path / "a" / "b")
    assert list_tree(tmp_path) == ["a", "a/b", "a/b/new.txt"]


def test_exception_in_block_preserves_directory(target_directory, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        replace_with_new_file(target_directory, KeyboardInterrupt())
    assert list_tree(tmp_path) == ["target", "target/old.txt"]


def test_failed_second_rename_restores_directory(target_directory, tmp_path, monkeypatch):
    original_rename = Path.rename

    def rename_unless_new(path, target):
        if (path / "new.txt").exists():
            raise PermissionError
        return original_rename(path, target)

    monkeypatch.setattr(filesystem, "exchange_paths", lambda *_: False)
    monkeypatch.setattr(Path, "rename", rename_unless_new)
    with pytest.raises(PermissionError):
        replace_with_new_file(target_directory)
    assert list_tree(tmp_path) == ["target", "target/old.txt"]


def test_replacing_link_preserves_its_target(target_directory, tmp_path):
    (tmp_path / "link").symlink_to(target_directory)
    replace_with_new_file(tmp_path / "link")
    assert list_tree(tmp_path) == ["link", "link/new.txt", "target", "target/old.txt"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot exchange two paths")
def test_exchange_swaps_directories(target_directory, tmp_path):
    (tmp_path / "other").mkdir()
    if not filesystem.exchange_paths(target_directory, tmp_path / "other"):
        pytest.skip("this file system cannot exchange two paths")
    assert list_tree(tmp_path) == ["other", "other/old.txt", "target"]


def test_is_same_file_recognizes_links_but_not_copies(tmp_path):
    path = tmp_path / "a.jpg"
    path.touch()
    (tmp_path / "copy.jpg").touch()
    (tmp_path / "hard.jpg").hardlink_to(path)
    (tmp_path / "symbolic.jpg").symlink_to(path)
    assert filesystem.is_same_file(path, tmp_path / "hard.jpg")
    assert filesystem.is_same_file(path, tmp_path / "symbolic.jpg")
    assert not filesystem.is_same_file(path, tmp_path / "copy.jpg")


def test_is_same_file_compares_missing_files_by_resolved_path(tmp_path):
    assert filesystem.is_same_file(tmp_path / "a.jpg", tmp_path / "sub" / ".." / "a.jpg")
    assert not filesystem.is_same_file(tmp_path / "a.jpg", tmp_path / "b.jpg")


def test_hash_covers_files_and_bytes_in_order(target_directory):
    expected_hash = hashlib.sha256(b"old!").hexdigest()[:16]
    assert filesystem.compute_hash([target_directory / "old.txt", b"!"]) == expected_hash
    with pytest.raises(StorageError, match="missing"):
        filesystem.compute_hash([target_directory / "missing"])
