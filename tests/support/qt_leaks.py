"""Detection of the threads, timers and widgets that a test leaves behind."""

import gc
import threading

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QApplication
from shiboken6.Shiboken import createdByPython

from app.ui.support.task_queue import THREAD_NAME_PREFIX


def delete_pending_objects():
    """Delete the objects whose `deleteLater` was called."""
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def find_active_timers(root):
    """Return the active timers under `root` that the application, not Qt itself, has created."""
    return [
        timer for timer in root.findChildren(QTimer) if timer.isActive() and createdByPython(timer)
    ]


class LeakDetector:
    """Reports what was created after its own construction, and is still alive."""

    def __init__(self):
        self._initial_objects = self._list_objects()

    def find_leaks(self):
        """Return a description of each leaked object."""
        delete_pending_objects()
        if self._list_objects() - self._initial_objects:
            gc.collect()  # This is slow, so it runs only if there is a candidate.
        return sorted(self._list_objects() - self._initial_objects)

    def _list_objects(self):
        threads = [
            f"{thread.name} ({thread.ident})"
            for thread in threading.enumerate()
            if thread.name.startswith(THREAD_NAME_PREFIX)
        ]
        widgets = [widget for widget in QApplication.topLevelWidgets() if not widget.parent()]
        timers = find_active_timers(QApplication.instance())
        # Descriptions hold no reference, which would keep the objects alive.
        return {*threads, *map(repr, widgets), *map(repr, timers)}
