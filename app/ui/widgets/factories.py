"""Factories for standard widgets in the application's style."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QLabel,
    QLayout,
    QProgressBar,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.ui.widgets.theme import load_icon

CARD_WIDTH = 620


def create_label(text: str = "", role: str = "", *, word_wrap: bool = False) -> QLabel:
    """Create a plain-text label, so that file names and pack titles are never parsed as HTML.

    Args:
        text: The initial text.
        role: A `QLabel[role=...]` selector of `style.qss`, such as "muted" or "headline".
        word_wrap: Whether long text wraps.
    """
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=word_wrap)
    label.setProperty("role", role)
    return label


def set_optional_text(label: QLabel, text: str | None) -> None:
    """Set the text of `label`, and hide the label while the text is empty."""
    label.setText(text or "")
    label.setVisible(bool(text))


def escape_mnemonics(text: str) -> str:
    """Return `text` as a button label that displays each ampersand and defines no shortcut."""
    return text.replace("&", "&&")


def create_primary_button(text: str = "") -> QPushButton:
    """Create the accent-colored button for the main action of a form."""
    button = QPushButton(text, autoDefault=True)
    button.setObjectName("primary")
    return button


def create_icon_button(icon_name: str, accessible_name: str) -> QToolButton:
    """Create an icon-only button whose tooltip is `accessible_name`."""
    button = QToolButton()
    button.setIcon(load_icon(icon_name))
    button.setToolTip(accessible_name)
    button.setAccessibleName(accessible_name)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


def create_combo_box(titles: Mapping[str, str]) -> QComboBox:
    """Create a combo box from a mapping of item data to titles. Long titles do not widen it."""
    combo_box = QComboBox(
        sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
    )
    for value, title in titles.items():
        combo_box.addItem(title, value)
    return combo_box


def create_wide_progress_bar() -> QProgressBar:
    """Create a progress bar that has no text and no maximum width."""
    progress_bar = QProgressBar(textVisible=False)
    progress_bar.setObjectName("wide")
    return progress_bar


def add_centered_cards(page: QWidget, *layouts: QLayout) -> None:
    """Lay out `page` as a centered column with one card for each of `layouts`."""
    column = QVBoxLayout(page)
    column.addStretch(2)
    for layout in layouts:
        card = QFrame()
        card.setObjectName("card")
        card.setFixedWidth(CARD_WIDTH)
        card.setLayout(layout)
        layout.setContentsMargins(28, 22, 28, 22)
        column.addWidget(card, alignment=Qt.AlignmentFlag.AlignHCenter)
    column.addStretch(3)
