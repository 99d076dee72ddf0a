"""Recognizes the automatic key repeats that Qt reports as new presses."""

from typing import override

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QKeyEvent

MAX_REPEAT_INTERVAL_MS = 10  # No finger releases and presses a key again this quickly.


class KeyRepeatDetector(QObject):
    """An event filter for a `QWindow`, which receives each key before any shortcut does.

    X11 sends a repeat as a release and a press with the same timestamp. Qt sets `isAutoRepeat`
    only if that press is already queued when it handles the release, which often fails under load.

    Attributes:
        is_repeat: Whether the latest press immediately followed a release of the same key.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_repeat = False
        self._release_timestamps: dict[int, int] = {}

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent):
            return False
        if event.type() == QEvent.Type.KeyRelease:
            self._release_timestamps[event.key()] = event.timestamp()
        elif event.type() == QEvent.Type.ShortcutOverride:
            release_timestamp = self._release_timestamps.pop(event.key(), None)
            self.is_repeat = (
                release_timestamp is not None
                and 0 <= event.timestamp() - release_timestamp <= MAX_REPEAT_INTERVAL_MS
            )
        return False
