"""The window's own behavior: start-up, pages, menus, the log file and file-open events."""

import subprocess
import sys
from collections import Counter

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import QAction, QDesktopServices, QFileOpenEvent

from app.common.logging_config import get_log_path
from app.ui import application
from tests.support.paths import REPOSITORY_ROOT


def test_pages_are_created_when_first_shown(driver):
    window = driver.window
    assert window.search_page is None
    assert window.annotation_page is None
    driver.trigger_action("search_page")
    assert window.search_page.isVisible()
    assert not window.editor_page.isVisible()
    driver.trigger_action("compare_page")
    assert window.annotation_page.isVisible()
    driver.trigger_action("edit_page")
    assert window.editor_page.isVisible()


@pytest.mark.slow
def test_creating_window_imports_no_slow_library(tmp_path):
    code = f"""
import os, sys
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication
from app.ui.main_window import MainWindow
from app.ui.support.preferences import Preferences

application = QApplication([])
settings = QSettings({str(tmp_path / "preferences.ini")!r}, QSettings.Format.IniFormat)
window = MainWindow(Preferences(settings))
print(*sys.modules, flush=True)
os._exit(0)
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=REPOSITORY_ROOT, text=True)
    slow_modules = {"app.annotation", "app.search", "emcee", "onnxruntime", "scipy", "skimage"}
    assert not slow_modules & set(output.split())


def test_editor_actions_are_disabled_on_other_pages(driver, portrait_path):
    driver.open_paths(portrait_path)
    assert driver.get_action("save").isEnabled()
    driver.trigger_action("compare_page")
    assert not driver.get_action("save").isEnabled()
    assert not driver.window.zoom_label.isVisible()


def test_no_shortcut_is_bound_twice(driver):
    actions = driver.window.findChildren(QAction)
    counts = Counter(key.toString() for action in actions for key in action.shortcuts())
    assert "Ctrl+Z" in counts
    assert [key for key, count in counts.items() if count > 1] == []


def test_help_menu_opens_log_file(driver, monkeypatch):
    opened_urls = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened_urls.append)
    log_path = get_log_path()
    log_path.parent.mkdir(parents=True, exist_ok=True)
    log_path.touch()
    help_menu = driver.window.menuBar().actions()[-1].menu()
    assert driver.get_action("show_log") in help_menu.actions()
    driver.trigger_action("show_log")
    assert opened_urls == [QUrl.fromLocalFile(log_path)]
    assert str(log_path) in driver.window.status_label.text()


def test_file_open_event_opens_photo(qapp, driver, monkeypatch, portrait_path):
    monkeypatch.setattr(application, "_create_application", lambda: qapp)
    monkeypatch.setattr("app.ui.main_window.MainWindow", lambda *_: driver.window)
    monkeypatch.setattr("app.ui.support.preferences.Preferences", lambda: None)
    monkeypatch.setattr(qapp, "exec", lambda: 0)
    application.run_main_window()
    qapp.sendEvent(qapp, QFileOpenEvent(str(portrait_path)))
    driver.wait_until_idle()
    assert driver.session.document.path == portrait_path


def test_theme_is_applied_and_restored(driver, start_window):
    driver.trigger_action("theme_dark")
    second_driver = start_window()
    assert second_driver.get_action("theme_dark").isChecked()
    assert second_driver.window.palette().window().color().lightness() < 100
    second_driver.trigger_action("theme_light")
    third_driver = start_window()
    assert third_driver.get_action("theme_light").isChecked()
    assert third_driver.window.palette().window().color().lightness() >= 100
