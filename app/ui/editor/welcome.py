"""The screen that is shown before a photo is open."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.common.paths import APP_ICON_PATH
from app.ui.widgets.factories import create_label, create_primary_button

LOGO_SIZE = 72


class WelcomeScreen(QWidget):
    """A drop target, with buttons that open a photo or the sample."""

    def __init__(self) -> None:
        super().__init__()
        self.open_button = create_primary_button("Open a photo…")
        self.sample_button = QPushButton("Try the sample")
        logo_label = create_label()
        logo_label.setPixmap(QIcon(str(APP_ICON_PATH)).pixmap(LOGO_SIZE))
        button_row = QHBoxLayout()
        button_row.addWidget(self.open_button)
        button_row.addWidget(self.sample_button)

        drop_target = QFrame()
        drop_target.setObjectName("dropTarget")
        column = QVBoxLayout(drop_target)
        column.setContentsMargins(96, 64, 96, 64)
        column.setSpacing(12)
        for label in (
            logo_label,
            create_label("Drop a photo or a folder here", "headline"),
            create_label("It is edited on this computer, and never leaves it.", "muted"),
        ):
            column.addWidget(label, alignment=Qt.AlignmentFlag.AlignCenter)
        column.addSpacing(12)
        column.addLayout(button_row)
        QVBoxLayout(self).addWidget(drop_target, alignment=Qt.AlignmentFlag.AlignCenter)
