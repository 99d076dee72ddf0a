"""Listing the image files of a directory."""

import pytest

from app.common.errors import InputError, StorageError
from app.imaging.discovery import find_images_recursively, list_image_paths


@pytest.fixture
def image_directory(tmp_path):
    for name in ("b.JPG", "a.png", "._a.png", "notes.txt", "set.jpg/c.tif", ".cache/d.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def test_listing_skips_hidden_files_other_types_and_directories(image_directory):
    assert [path.name for path in list_image_paths(image_directory)] == ["a.png", "b.JPG"]


def test_listing_rejects_empty_and_missing_directory(tmp_path):
    with pytest.raises(InputError, match="No photos"):
        list_image_paths(tmp_path)
    with pytest.raises(StorageError, match="missing"):
        list_image_paths(tmp_path / "missing")


def test_recursive_search_skips_hidden_directories(image_directory):
    assert find_images_recursively(image_directory, 3) == ["a.png", "b.JPG", "set.jpg/c.tif"]


def test_recursive_search_rejects_more_than_max_count(image_directory):
    with pytest.raises(InputError, match="over 2 images"):
        find_images_recursively(image_directory, 2)
