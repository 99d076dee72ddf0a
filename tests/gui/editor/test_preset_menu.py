"""Saving, exporting, importing and applying presets in the real window."""

import pytest
from PySide6.QtWidgets import QInputDialog

from app.editing.state import EditState
from app.services.preset_library import list_user_preset_paths
from tests.support.gui_driver import Button

pytestmark = pytest.mark.slow


def trigger_item(driver, text, submenu=None):
    menu = driver.editor_page.preset_menu
    menu.aboutToShow.emit()
    next(item for item in (submenu or menu).actions() if item.text().startswith(text)).trigger()
    driver.wait_until_idle()


def test_preset_is_stored_and_applied_as_one_undo_step(
    driver, portrait_path, two_face_path, tmp_path, monkeypatch
):
    driver.open_paths(portrait_path, two_face_path)
    session = driver.session
    menu = driver.editor_page.preset_menu
    trigger_item(driver, "Rested")
    assert session.slider_states["age"].change == -5
    assert session.edit_state.get_strengths(0).shape == 0.25
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("A & B", True))
    trigger_item(driver, "&Save")
    driver.trigger_action("undo")
    assert session.edit_state == EditState()

    driver.stub_message_box(Button.Yes)
    driver.stub_save_dialog(tmp_path / "Shared.preset")
    trigger_item(driver, "A && B", menu.export_menu)
    trigger_item(driver, "A && B", menu.delete_menu)
    driver.stub_open_dialog(tmp_path / "Shared.preset")
    trigger_item(driver, "&Import")
    assert [path.stem for path in list_user_preset_paths()] == ["Shared"]

    session.set_target("smile", 10)
    previous_state = session.edit_state
    driver.trigger_action("select_all")
    trigger_item(driver, "Shared")
    assert driver.window.status_label.text() == "Applied Shared to 2 of 2 photos"
    assert session.slider_states["age"].change == -5
    assert session.slider_states["smile"].change == 0
    assert sum(path.read_text().count('"age"') for path in tmp_path.glob("*.facedial")) == 3
    driver.trigger_action("undo")
    assert session.edit_state == previous_state
    assert len([*tmp_path.glob("*.facedial")]) == 1
    driver.trigger_action("redo")
    assert session.slider_states["age"].change == -5
    assert driver.errors == []
