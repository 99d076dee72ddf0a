"""The Compare page."""

import shutil

import pytest
from PySide6.QtCore import Qt

from app.annotation.database import COMPARISONS_FILE_NAME
from app.annotation.loading import read_comparisons
from app.common.choice import Choice
from app.common.errors import FacedialError

Key = Qt.Key


@pytest.fixture
def image_directory(stroke_dataset_directory, tmp_path):
    directory = tmp_path / "my images"
    directory.mkdir()
    for index in range(6):
        shutil.copy(stroke_dataset_directory / f"{index}.png", directory)
    return directory


@pytest.fixture
def page(driver, image_directory):
    driver.trigger_action("compare_page")
    page = driver.window.annotation_page
    page.setup_form.directory_field.line_edit.setText(str(image_directory))
    page.setup_form.attribute_edit.setText("bold")
    page.setup_form.rater_edit.setText("simulated")
    return page


def test_keys_store_answers_and_undo_deletes_the_last(driver, page, image_directory):
    driver.click_button(page.setup_form.start_button)
    assert page.choice_view.heading_label.text() == "Which looks more bold?"
    displayed_names = []
    for key in (Key.Key_Left, Key.Key_Down, Key.Key_Right, Key.Key_Left):
        displayed_names.append(page.controller.state.question.image_names)
        driver.press_key(key)
    driver.press_key(Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert page.controller.state.question.image_names == displayed_names[3]
    assert page.progress_panel.count_label.text() == "3 of about 12"
    assert "--attribute=bold" in page.progress_panel.command_edit.toPlainText()

    driver.stub_save_dialog(image_directory / "bold.csv")
    driver.click_button(page.progress_panel.export_button)
    for file_name in (COMPARISONS_FILE_NAME, "bold.csv"):
        comparisons = read_comparisons(image_directory / file_name)
        assert [comparison.image_names for comparison in comparisons] == displayed_names[:3]
        assert [comparison.score for comparison in comparisons] == [1, 0.5, 0]


def test_next_question_is_prefetched(driver, page, monkeypatch):
    driver.click_button(page.setup_form.start_button)
    select_question = page.controller.session.select_question
    events = []
    monkeypatch.setattr(
        page.controller.session,
        "select_question",
        lambda pending=None: events.append("selected") or select_question(pending),
    )
    page.controller.view_model_changed.connect(lambda _: events.append("displayed"))
    driver.click_button(page.choice_view.left_image)
    assert events == ["displayed", "selected"]


def test_triplets_show_anchor_until_questions_are_exhausted(driver, page, image_directory):
    for index in range(3, 6):
        (image_directory / f"{index}.png").unlink()
    page.setup_form.question_type_box.setCurrentIndex(1)
    driver.click_button(page.setup_form.start_button)
    for _ in range(3):
        assert page.choice_view.reference_image.isVisible()
        driver.click_button(page.choice_view.left_image)
    assert page.choice_view.heading_label.text() == "No questions are left"
    assert not page.choice_view.buttons[Choice.LEFT].isVisible()
    driver.click_button(page.progress_panel.undo_button)
    assert page.choice_view.buttons[Choice.LEFT].isVisible()


def test_merge_adds_another_raters_answers(driver, page, tmp_path):
    csv_path = tmp_path / "second.csv"
    csv_path.write_text("a,b,winner\n0.png,1.png,a\n2.png,3.png,b\n")
    driver.click_button(page.setup_form.start_button)
    driver.stub_open_dialog(csv_path)
    driver.click_button(page.progress_panel.merge_button)
    assert driver.window.status_label.text() == "New answers: 2"
    assert page.progress_panel.count_label.text() == "2 of about 12"


def test_missing_directory_is_reported(driver, page, tmp_path):
    page.setup_form.directory_field.line_edit.setText(str(tmp_path / "missing"))
    driver.click_button(page.setup_form.start_button)
    assert isinstance(driver.errors[-1].exception, FacedialError)
    assert str(tmp_path / "missing") in driver.window.banner.message_label.text()
    assert page.setup_form.isVisible()


def test_form_is_restored_in_next_window(driver, page, start_window, image_directory):
    driver.click_button(page.setup_form.start_button)
    next_driver = start_window()
    next_driver.trigger_action("compare_page")
    settings = next_driver.window.annotation_page.setup_form.get_settings()
    assert settings.directory == image_directory
    assert settings.attribute == "bold"
    assert settings.rater == "simulated"
