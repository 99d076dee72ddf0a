"""Copying an edit by person, and undoing it, from the real window."""

import pytest
from PySide6.QtCore import Qt

from app.ui.editor.transfer_dialog import TransferDialog

pytestmark = pytest.mark.slow


@pytest.fixture
def shoot_driver(driver, photo_directory, hopper_image):
    """Return a driver with 0.png aged by 25 years and all photos selected. 4.png is Hopper."""
    hopper_image.save(photo_directory / "4.png", compress_level=0)
    driver.open_paths(photo_directory)
    driver.session.set_target("age", driver.session.slider_states["age"].start + 25)
    driver.trigger_action("select_all")
    return driver


def list_copied_names(directory):
    return sorted(path.name[:5] for path in directory.glob("[1-9].png.facedial"))


def test_copy_is_one_undo_step_from_any_photo(shoot_driver, photo_directory):
    driver = shoot_driver
    driver.trigger_action("copy_edit")
    assert list_copied_names(photo_directory) == ["1.png", "2.png"]
    driver.session.set_target("smile", 5)
    driver.trigger_action("undo")
    assert list_copied_names(photo_directory) == ["1.png", "2.png"]
    driver.trigger_action("undo")
    assert list_copied_names(photo_directory) == []
    assert driver.session.slider_states["age"].change == 25
    driver.trigger_action("redo")
    assert list_copied_names(photo_directory) == ["1.png", "2.png"]

    driver.trigger_action("next_photo")
    assert driver.session.slider_states["age"].change == 25
    driver.trigger_action("undo")
    assert list_copied_names(photo_directory) == []
    assert driver.session.slider_states["age"].change == 0
    driver.trigger_action("redo")
    assert driver.session.slider_states["age"].change == 25


def test_dialog_can_cancel_or_exclude_faces(shoot_driver, photo_directory, monkeypatch):
    monkeypatch.setattr(TransferDialog, "exec", lambda _: False)
    shoot_driver.trigger_action("copy_edit")
    assert list_copied_names(photo_directory) == []

    def uncheck_first_face(dialog):
        assert "2 of 4 photos" in dialog.summary_label.text()
        dialog.face_list.item(0).setCheckState(Qt.CheckState.Unchecked)
        return True

    monkeypatch.setattr(TransferDialog, "exec", uncheck_first_face)
    shoot_driver.trigger_action("copy_edit")
    assert list_copied_names(photo_directory) == ["2.png"]
