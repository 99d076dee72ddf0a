"""The question for a person's age, which unlocks adults-only sliders."""

from PySide6.QtGui import QIntValidator
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QLineEdit,
    QVBoxLayout,
    QWidget,
)

from app.models.manifest import Attribute
from app.ui.widgets.factories import create_label

Button = QDialogButtonBox.StandardButton
DIALOG_WIDTH = 440
FIELD_WIDTH = 72


class AgeDialog(QDialog):
    """Asks for an age in the range of `age_attribute`, and gives the `reason` for asking.

    The field starts empty, so that pressing Enter cannot confirm the rating unread.
    """

    def __init__(self, parent: QWidget, age_attribute: Attribute, reason: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("State age")
        self.setMinimumWidth(DIALOG_WIDTH)
        self._age_attribute = age_attribute
        self.age_field = QLineEdit()
        self.age_field.setAccessibleName("The person's age")
        self.age_field.setFixedWidth(FIELD_WIDTH)
        self.age_field.setValidator(QIntValidator(self))
        self.buttons = QDialogButtonBox(Button.Ok | Button.Cancel)

        field_row = QHBoxLayout()
        field_row.addWidget(self.age_field)
        field_row.addWidget(create_label(age_attribute.unit), 1)
        scope = "Your answer is stored with this photo's edit, for this face only."
        column = QVBoxLayout(self)
        column.setSpacing(12)
        column.addWidget(create_label("How old is this person in the photo?", "title"))
        column.addWidget(create_label(reason, word_wrap=True))
        column.addLayout(field_row)
        column.addWidget(create_label(scope, "muted", word_wrap=True))
        column.addWidget(self.buttons)

        self.age_field.textChanged.connect(self._update_buttons)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self._update_buttons()

    @property
    def age(self) -> float | None:
        """The entered age in years, or None if the field is empty or out of range."""
        text = self.age_field.text()
        attribute = self._age_attribute
        if text.isdecimal() and attribute.min_value <= int(text) <= attribute.max_value:
            return float(text)
        return None

    def _update_buttons(self) -> None:
        self.buttons.button(Button.Ok).setEnabled(self.age is not None)
