"""The console handler, the rotating log file and the exception hooks."""

import logging
import sys
import threading

import numpy as np

from app.common import logging_config
from app.common.logging_config import configure_logging, get_log_path

logger = logging.getLogger("app.example")


def raise_example_error():
    raise RuntimeError("example failure")


def test_traceback_goes_to_file_and_message_to_console(capsys):
    configure_logging()
    configure_logging()
    logger.info("detail")
    try:
        raise_example_error()
    except RuntimeError:
        logger.exception("Export failed")
    assert capsys.readouterr().err == "Export failed\n"
    log_text = get_log_path().read_text("utf-8")
    assert "detail" in log_text
    assert log_text.count("in raise_example_error") == 1


def test_uncaught_exceptions_are_logged_once_and_forwarded(monkeypatch):
    forwarded_calls = []
    monkeypatch.setattr(sys, "excepthook", lambda *_: forwarded_calls.append("main"))
    monkeypatch.setattr(threading, "excepthook", lambda _: forwarded_calls.append("thread"))
    configure_logging()
    configure_logging()
    sys.excepthook(ValueError, ValueError("main failure"), None)
    thread = threading.Thread(target=raise_example_error)
    thread.start()
    thread.join()
    assert forwarded_calls == ["main", "thread"]
    log_text = get_log_path().read_text("utf-8")
    assert log_text.count("ValueError: main failure") == 1
    assert log_text.count("RuntimeError: example failure") == 1


def test_log_omits_pixels_and_other_libraries():
    configure_logging()
    logger.info("%s and %r", np.full((2, 2, 3), 201, np.uint8), b"pixels")
    logging.getLogger("pyvips").error("operation arguments")
    [line] = get_log_path().read_text("utf-8").splitlines()
    assert line.endswith("<array of shape (2, 2, 3)> and '<6 bytes>'")


def test_rotation_bounds_log_size(monkeypatch):
    monkeypatch.setattr(logging_config, "MAX_LOG_BYTES", 500)
    configure_logging()
    for index in range(100):
        logger.info("record %d", index)
    file_sizes = [path.stat().st_size for path in get_log_path().parent.iterdir()]
    assert len(file_sizes) == logging_config.BACKUP_COUNT + 1
    assert max(file_sizes) <= 500
    assert "record 99" in get_log_path().read_text("utf-8")


def test_unwritable_log_directory_leaves_console_working(capsys):
    get_log_path().parent.write_text("a file instead of the directory")
    configure_logging()
    logger.warning("still running")
    assert capsys.readouterr().err == "still running\n"
