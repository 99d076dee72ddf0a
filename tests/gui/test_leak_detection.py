"""The leak checks of the GUI tests detect each kind of leak."""

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from app.ui.support.task_queue import TaskQueue
from tests.support.qt_leaks import LeakDetector


def test_detector_finds_running_worker_thread():
    detector = LeakDetector()
    owner = QObject()
    queue = TaskQueue(owner, "leaked")
    queue.submit_task(int)
    leaks = detector.find_leaks()
    queue.shut_down()
    assert len(leaks) == 1
    assert "leaked" in leaks[0]


def test_detector_finds_active_timer(qapp):
    detector = LeakDetector()
    timer = QTimer(qapp)
    timer.start(60_000)
    leaks = detector.find_leaks()
    timer.deleteLater()
    assert len(leaks) == 1
    assert "QTimer" in leaks[0]


def test_detector_finds_top_level_widget():
    detector = LeakDetector()
    widget = QWidget()
    leaks = detector.find_leaks()
    widget.deleteLater()
    assert len(leaks) == 1
    assert "QWidget" in leaks[0]
