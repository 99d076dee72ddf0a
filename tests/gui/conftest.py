"""Fixtures for tests of the real window, and checks for leaked threads, timers and widgets."""

import pytest
from PySide6.QtCore import QSettings

from app.ui.main_window import MainWindow
from app.ui.support.preferences import Preferences
from app.ui.support.qt_application import FacedialApplication
from tests.support.gui_driver import Button, WindowDriver
from tests.support.qt_leaks import LeakDetector, delete_pending_objects


@pytest.fixture(scope="session")
def qapp_cls():
    return FacedialApplication


@pytest.fixture(autouse=True)
def detect_leaks(qapp):
    """Fail a test that leaves a task queue's thread, an active timer or a top-level widget."""
    detector = LeakDetector()
    yield
    leaks = detector.find_leaks()
    assert not leaks, f"The test leaked {leaks}"


@pytest.fixture
def preferences(tmp_path):
    return Preferences(QSettings(str(tmp_path / "preferences.ini"), QSettings.Format.IniFormat))


@pytest.fixture
def start_window(qtbot, monkeypatch, preferences, model_set):
    """Return a function that shows a main window, and returns its driver.

    The window uses the session's models, unless it has extra packs or `share_models` is false.
    """
    drivers = []

    def start_window(*pack_directories, share_models=True):
        shared_model_set = model_set if share_models and not pack_directories else None
        window = MainWindow(preferences, pack_directories, shared_model_set)
        window.resize(1200, 800)
        driver = WindowDriver(qtbot, monkeypatch, window)
        drivers.append(driver)
        with qtbot.waitActive(window):
            window.show()
        driver.wait_until_idle()
        return driver

    yield start_window
    for driver in drivers:
        driver.stub_message_box(Button.Discard)
        driver.close_window()
        driver.delete_window()
    delete_pending_objects()


@pytest.fixture
def driver(start_window):
    return start_window()
