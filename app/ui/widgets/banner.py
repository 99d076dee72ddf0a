"""A non-modal error message."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QSizePolicy

from app.ui.widgets.factories import create_icon_button, create_label


class Banner(QFrame):
    """Displays an error until it is dismissed, without blocking the window."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.hide()
        self.message_label = create_label(word_wrap=True)
        self.message_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.message_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        dismiss_button = create_icon_button("close", "Dismiss")
        dismiss_button.clicked.connect(self.hide)
        row = QHBoxLayout(self)
        row.setContentsMargins(16, 6, 8, 6)
        row.addWidget(self.message_label, 1)
        row.addWidget(dismiss_button)

    def show_message(self, text: str) -> None:
        """Display `text`, replacing the previous message."""
        self.message_label.setText(text)
        self.show()
