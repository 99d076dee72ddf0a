"""The declarative action tables."""

import pytest
from PySide6.QtWidgets import QMainWindow

from app.ui.actions import ActionRegistry, ActionSpec, MenuSection


@pytest.fixture
def registry(qtbot):
    window = QMainWindow()
    qtbot.addWidget(window)
    return ActionRegistry(window)


def test_handler_and_predicate_receive_context(registry):
    items = ["item"]
    spec = ActionSpec(name="clear", text="Clear", handler=list.clear, is_enabled=bool)
    registry.add_actions([spec], items)
    registry.update_enabled()
    registry["clear"].trigger()
    assert items == []
    registry.update_enabled()
    assert not registry["clear"].isEnabled()


def test_repeated_shortcut_is_bound_once(registry):
    registry.add_actions([ActionSpec(name="redo", text="Redo", shortcuts=("Y", "Y"))], None)
    assert len(registry["redo"].shortcuts()) == 1


def test_duplicate_name_is_rejected(registry):
    spec = ActionSpec(name="about", text="About", menu=MenuSection.HELP)
    with pytest.raises(ValueError, match="'about'"):
        registry.add_actions([spec, spec], None)


@pytest.mark.parametrize("is_optional", [False, True])
def test_only_optional_group_can_be_unchecked(registry, is_optional):
    spec = ActionSpec(name="brush", text="Brush", group="tools", is_group_optional=is_optional)
    registry.add_actions([spec], None)
    registry["brush"].trigger()
    registry["brush"].trigger()
    assert registry["brush"].isChecked() != is_optional
