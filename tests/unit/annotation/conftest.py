"""A directory of 20 small images to annotate."""

import shutil

import pytest


@pytest.fixture
def image_directory(stroke_dataset_directory, tmp_path):
    directory = tmp_path / "images"
    directory.mkdir()
    for index in range(20):
        shutil.copy(stroke_dataset_directory / f"{index}.png", directory)
    return directory
