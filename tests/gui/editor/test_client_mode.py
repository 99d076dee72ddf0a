"""Concealed scores and client mode."""

import pytest
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QWidget

from app.editing.state import SliderState
from app.inference.age_policy import Lock
from app.inference.rating import Rating
from app.ui.editor.attribute_card import AttributeCard
from app.ui.editor.client_mode import REDACTED_MESSAGE
from app.ui.editor.heatmap_controller import HeatmapKind

TEXT_KINDS = (QAccessible.Text.Name, QAccessible.Text.Value, QAccessible.Text.Description)


def list_texts(widgets):
    """Return the tooltip and the accessible texts of each of `widgets`."""
    texts = []
    for widget in widgets:
        interface = QAccessible.queryAccessibleInterface(widget)
        texts += [widget.toolTip(), *map(interface.text, TEXT_KINDS)]
    return texts


@pytest.mark.parametrize(("name", "is_client_mode"), [("attractiveness", False), ("age", True)])
@pytest.mark.parametrize("percent", [0, 37, -100, 100])
def test_concealed_card_is_identical_for_any_rating(
    qtbot, model_set, name, is_client_mode, percent
):
    manifest = model_set.packs[name].manifest
    appearances = []
    for start in (manifest.attribute.knots[1], manifest.attribute.knots[-2] + 0.3):
        card = AttributeCard(manifest)
        qtbot.addWidget(card)
        rating = Rating(start, start - 0.5, start + 0.5, start / 100)
        targets = [start]
        card.target_changed.connect(lambda _, target, targets=targets: targets.append(target))
        card.set_state(SliderState(start, start), rating, None, is_client_mode=is_client_mode)
        card.slider.setValue(percent)
        card.set_state(SliderState(start, targets[-1]), rating, None, is_client_mode=is_client_mode)
        end = manifest.attribute.max_value if percent > 0 else manifest.attribute.min_value
        assert targets[-1] == pytest.approx(start + (end - start) * abs(percent) / 100)
        assert card.slider.value() == percent
        appearances.append((card.grab().toImage(), list_texts(card.findChildren(QWidget))))
    assert appearances[0] == appearances[1]


@pytest.mark.slow
def test_score_is_shown_on_request_and_never_in_client_mode(driver, two_face_path, start_window):
    driver.open_paths(two_face_path)
    card = driver.cards["attractiveness"]
    assert not card.target_box.isVisible()
    driver.click_button(card.score_box)
    assert card.target_box.isVisible()
    assert card.target_box.value() == driver.session.slider_states["attractiveness"].start
    driver.trigger_action("next_face")
    assert not card.target_box.isVisible()

    driver.click_button(card.score_box)
    driver.click_button(driver.cards["age"].heatmap_buttons[HeatmapKind.GRAD_CAM])
    driver.trigger_action("client_mode")
    assert not driver.session.edit_state.sliders
    assert driver.editor_page.heatmap_controller.selection is None
    assert not driver.get_action("search_page").isEnabled()
    assert card.title_label.text() == "Refinement"
    driver.drag_slider("age", 10)
    assert not card.slider.isEnabled()
    visible_widgets = filter(QWidget.isVisible, driver.window.findChildren(QWidget))
    text = " ".join(list_texts(visible_widgets)).lower()
    for word in ("attractiv", "fullness", "years", "interval", "score", "under 18"):
        assert word not in text
    attribute = driver.editor_page.controller.packs["attractiveness"].attribute
    driver.window.notifier.report_error(f"a.jpg: {Lock.CHILD.format_reason(attribute)}")
    assert REDACTED_MESSAGE in list_texts(driver.window.banner.findChildren(QWidget))

    assert start_window().editor_page.controller.is_client_mode
