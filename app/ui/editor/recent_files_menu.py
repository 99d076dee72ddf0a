"""The menu of recently opened photos and directories."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from app.ui.support.preferences import Preferences

MAX_RECENT_PATH_COUNT = 10


class RecentFilesMenu(QMenu):
    """Lists `Preferences.recent_paths`, the newest first."""

    path_selected = Signal(Path)

    def __init__(self, preferences: Preferences, parent: QWidget) -> None:
        super().__init__("Open &Recent", parent)
        self._preferences = preferences
        self.aboutToShow.connect(self._rebuild_actions)

    def add_path(self, path: Path) -> None:
        """Move `path` to the top of the list."""
        paths = dict.fromkeys([str(path.absolute()), *self._preferences.recent_paths])
        self._preferences.recent_paths = list(paths)[:MAX_RECENT_PATH_COUNT]

    def _rebuild_actions(self) -> None:
        self.clear()
        paths = [Path(text) for text in self._preferences.recent_paths]
        for path in paths:
            # In a menu, "&" marks a mnemonic and a tab starts the shortcut column.
            text = f"{path.name}  ({path.parent})".replace("&", "&&").replace("\t", " ")
            action = self.addAction(text)
            action.triggered.connect(lambda _=False, path=path: self.path_selected.emit(path))
        self.addSeparator()
        clear_action = self.addAction("&Clear the List")
        clear_action.setEnabled(bool(paths))
        clear_action.triggered.connect(self._clear_paths)

    def _clear_paths(self) -> None:
        self._preferences.recent_paths = []
