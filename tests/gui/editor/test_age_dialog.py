"""The question for a person's age, and the locked card."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from app.editing.state import SliderState
from app.ui.editor.age_dialog import AgeDialog
from tests.support.age_ratings import CHILD_RATING, POSSIBLE_MINOR_RATING, patch_age_rating


def find_dialog(driver):
    return next(filter(AgeDialog.isVisible, driver.window.findChildren(AgeDialog)), None)


def click_slider(driver, card):
    """Click through the window, so that Qt routes the event as it does for a disabled widget."""
    position = card.slider.mapTo(driver.window, card.slider.rect().center())
    QTest.mouseClick(driver.window.windowHandle(), Qt.MouseButton.LeftButton, pos=position)


def test_age_is_asked_once_per_face_and_unlocks_only_that_face(driver, two_face_path, monkeypatch):
    patch_age_rating(monkeypatch, POSSIBLE_MINOR_RATING)
    driver.open_paths(two_face_path)
    card = driver.cards["attractiveness"]
    assert find_dialog(driver) is None
    assert not card.interval_label.isVisible()
    assert "age" not in driver.session.start_values
    click_slider(driver, card)
    find_dialog(driver).reject()
    click_slider(driver, card)
    assert find_dialog(driver) is None

    card.state_age_button.click()
    dialog = find_dialog(driver)
    QTest.keyClick(dialog.age_field, Qt.Key.Key_Return)
    assert dialog.isVisible()  # An empty field states nothing.
    QTest.keyClicks(dialog.age_field, "22")  # The rated age, so only `is_stated` changes.
    QTest.keyClick(dialog.age_field, Qt.Key.Key_Return)
    driver.wait_until_idle()
    assert card.slider.isEnabled()
    assert not card.state_age_button.isVisible()
    driver.type_text(driver.cards["age"].target_box, "40")
    assert driver.session.slider_states["age"] == SliderState(22, 40, is_stated=True)
    assert card.slider.isEnabled()

    driver.session.select_adjacent_region(1)
    driver.wait_until_idle()
    assert not card.slider.isEnabled()
    click_slider(driver, card)
    find_dialog(driver).reject()


def test_child_is_not_asked_and_stays_locked(driver, portrait_path, monkeypatch):
    patch_age_rating(monkeypatch, CHILD_RATING)
    driver.open_paths(portrait_path)
    card = driver.cards["attractiveness"]
    click_slider(driver, card)
    assert find_dialog(driver) is None
    driver.type_text(driver.cards["age"].start_box, "30")
    assert not card.slider.isEnabled()
    assert "attractiveness" not in driver.session.ratings
    assert "clearly a child" in card.lock_reason_label.text()


def test_locked_edit_is_kept_until_it_is_reset(driver, portrait_path):
    driver.open_paths(portrait_path)
    card = driver.cards["attractiveness"]
    driver.drag_slider("attractiveness", 4.9)
    driver.type_text(driver.cards["age"].start_box, "15")
    assert "kept, but not applied" in card.lock_reason_label.text()
    assert card.reset_button.isVisible()
    card.reset_button.click()
    assert not driver.session.edit_state.changes_pixels
