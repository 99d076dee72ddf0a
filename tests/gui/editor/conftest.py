"""Fixtures for tests of the Edit page."""

import pytest


@pytest.fixture
def edited_driver(driver, portrait_path):
    """Return a driver whose window shows the portrait with an age target of 80."""
    driver.open_paths(portrait_path)
    driver.type_text(driver.cards["age"].target_box, "80")
    return driver


@pytest.fixture
def photo_directory(tmp_path, collins_image):
    """Return a directory with three portraits, 0.png to 2.png, and the unreadable 3.jpg."""
    directory = tmp_path / "photos"
    directory.mkdir()
    for index in range(3):
        collins_image.rotate(4 * index).save(directory / f"{index}.png", compress_level=1)
    (directory / "3.jpg").write_text("not an image")
    return directory
