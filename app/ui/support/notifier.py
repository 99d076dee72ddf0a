"""Status and error messages, routed from any controller to the window that displays them."""

import logging
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from app.common.errors import FacedialError, format_exception_summary

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ErrorNotification:
    """An error message for the user, and the exception that caused it, if there is one."""

    message: str
    exception: BaseException | None = None

    @property
    def is_unexpected(self) -> bool:
        """Whether the exception indicates a bug rather than invalid input."""
        return self.exception is not None and not isinstance(self.exception, FacedialError)


class Notifier(QObject):
    """Publishes messages for the user. Its methods are safe to call from any thread."""

    status_reported = Signal(str)
    error_reported = Signal(ErrorNotification)

    def report_status(self, text: str) -> None:
        """Publish a status line, which also dismisses the current error."""
        self.status_reported.emit(text)

    def report_error(self, text: str) -> None:
        """Publish an error message that has no exception."""
        self.error_reported.emit(ErrorNotification(text))

    def report_exception(self, error: BaseException, message: str | None = None) -> None:
        """Log `error` with its traceback, and publish it.

        Args:
            error: The exception, which the notification retains.
            message: The text to display. The default is the message of `error`.
        """
        log_exception(error)
        self.error_reported.emit(ErrorNotification(message or _describe_exception(error), error))


def log_exception(error: BaseException) -> None:
    """Log `error` with its traceback: at INFO if it is a `FacedialError`, otherwise at ERROR."""
    level = logging.INFO if isinstance(error, FacedialError) else logging.ERROR
    logger.log(level, "An operation failed with %s", type(error).__name__, exc_info=error)


def _describe_exception(error: BaseException) -> str:
    if isinstance(error, FacedialError):
        return str(error)
    return (
        f"Unexpected {type(error).__name__}: {format_exception_summary(error)} "
        "(the traceback is in the log file)"
    )
