"""A text field for a path, with a button that opens a file dialog."""

import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QPushButton, QWidget


class PathField(QWidget):
    """A path that the user types or selects in a dialog.

    Args:
        name: The accessible name.
        ask_for_path: Shows the dialog over the given parent, and returns None if it is canceled.
    """

    def __init__(self, name: str, ask_for_path: Callable[[QWidget], Path | None]) -> None:
        super().__init__()
        self._ask_for_path = ask_for_path
        self.line_edit = QLineEdit(clearButtonEnabled=True)
        self.line_edit.setAccessibleName(name)
        self.setFocusProxy(self.line_edit)
        browse_button = QPushButton("Choose…", autoDefault=False)
        browse_button.setAccessibleName(f"Choose the {name.lower()}")
        browse_button.clicked.connect(self._browse_for_path)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.line_edit, 1)
        row.addWidget(browse_button)

    @property
    def path(self) -> Path | None:
        """The absolute path, or None if the field is empty."""
        text = self.line_edit.text().strip().strip('"')  # File managers copy paths in quotes.
        return Path(os.path.abspath(os.path.expanduser(text))) if text else None

    def _browse_for_path(self) -> None:
        if path := self._ask_for_path(self):
            self.line_edit.setText(str(path))
