"""The `QApplication` subclass."""

from pathlib import Path
from typing import override

from PySide6.QtCore import QEvent, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication


class FacedialApplication(QApplication):
    """Publishes the files that macOS asks it to open, as after a drop on the Dock icon."""

    file_open_requested = Signal(object)  # A `Path`.

    @override
    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and event.file():
            self.file_open_requested.emit(Path(event.file()))
            return True
        return super().event(event)
