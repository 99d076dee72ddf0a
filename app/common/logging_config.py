"""Logging for the entry points: messages on the console, and tracebacks in a rotating file.

The log must never hold pixels or a participant's answers. Therefore only Facedial's own loggers
get the handlers (pyvips logs the arguments of its operations), tracebacks omit local variables,
and array or byte arguments are replaced by their size. Callers must not log answers.
"""

import contextlib
import io
import logging
import sys
import threading
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType
from typing import override

from app.common import paths

LOGGER_NAMES = ("app", "facedial", "training")
MAX_LOG_BYTES = 1_000_000
BACKUP_COUNT = 3
_FILE_FORMAT = "%(asctime)s %(levelname)s %(process)d %(threadName)s %(name)s: %(message)s"

logger = logging.getLogger(__name__)


class _ConsoleHandler(logging.Handler):
    """Writes messages without tracebacks to the current `sys.stderr`."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        # A windowed executable has no standard error stream.
        if sys.stderr is None or getattr(record, "is_file_only", False):
            return
        try:
            sys.stderr.write(f"{record.getMessage()}\n")
        except Exception:
            self.handleError(record)


class _LogFileHandler(RotatingFileHandler):
    """Creates the log directory with the first record, and tolerates an unwritable file."""

    @override
    def _open(self) -> io.TextIOWrapper:
        Path(self.baseFilename).parent.mkdir(parents=True, exist_ok=True)
        return super()._open()

    @override
    def handleError(self, record: logging.LogRecord) -> None:
        # A full or read-only disk must not add tracebacks to a command's output.
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)


def get_log_path() -> Path:
    """Return the path of the current log file, which exists once a record has been written."""
    return paths.get_log_directory() / "facedial.log"


def configure_logging(console_level: int = logging.WARNING) -> None:
    """Attach the console and file handlers, and log uncaught exceptions of all threads.

    Only an entry point may call this. A repeated call replaces the handlers.

    Args:
        console_level: The minimum level written to standard error. The file gets INFO and above.
    """
    file_handler = _LogFileHandler(
        get_log_path(),
        maxBytes=MAX_LOG_BYTES,
        backupCount=BACKUP_COUNT,
        encoding="utf-8",
        errors="backslashreplace",
        delay=True,
    )
    file_handler.setLevel(logging.INFO)
    file_handler.setFormatter(logging.Formatter(_FILE_FORMAT))
    handlers: list[logging.Handler] = [file_handler, _ConsoleHandler(console_level)]
    for handler in handlers:
        handler.addFilter(_redact_binary_arguments)
    for name in LOGGER_NAMES:
        package_logger = logging.getLogger(name)
        package_logger.setLevel(min(console_level, logging.INFO))
        for handler in list(package_logger.handlers):
            if isinstance(handler, _LogFileHandler | _ConsoleHandler):
                package_logger.removeHandler(handler)
                with contextlib.suppress(OSError):
                    handler.close()
        for handler in handlers:
            package_logger.addHandler(handler)
    _install_exception_hooks()


def _redact_binary_arguments(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(_redact_argument(argument) for argument in record.args)
    return True


def _redact_argument(argument: object) -> object:
    if isinstance(argument, bytes | bytearray):
        return f"<{len(argument)} bytes>"
    if shape := getattr(argument, "shape", None):
        return f"<array of shape {tuple(shape)}>"
    return argument


def _install_exception_hooks() -> None:
    """Wrap the current hooks once. They still print the traceback to the console."""
    previous_main_hook = sys.excepthook
    previous_thread_hook = threading.excepthook

    def handle_main_exception(
        error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        _log_uncaught_exception(error)
        previous_main_hook(error_type, error, traceback)

    def handle_thread_exception(arguments: threading.ExceptHookArgs) -> None:
        _log_uncaught_exception(arguments.exc_value)
        previous_thread_hook(arguments)

    if getattr(previous_main_hook, "__module__", None) != __name__:
        sys.excepthook = handle_main_exception
    if getattr(previous_thread_hook, "__module__", None) != __name__:
        threading.excepthook = handle_thread_exception


def _log_uncaught_exception(error: BaseException | None) -> None:
    if isinstance(error, Exception):  # KeyboardInterrupt and SystemExit are not failures.
        logger.critical("Uncaught exception", exc_info=error, extra={"is_file_only": True})
