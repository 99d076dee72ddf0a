"""The exceptions that the interfaces report to users."""

from collections.abc import Sequence

MAX_LISTED_ERRORS = 10


class FacedialError(Exception):
    """The base class of all errors that the user can correct. The message names the cause."""


class InputError(FacedialError):
    """An argument, an option or a request is invalid."""


class OutputExistsError(InputError):
    """An output would replace an existing file, and the user has not allowed that."""


class FileChangedError(FacedialError):
    """A file was changed by another program since Facedial read or wrote it."""


class FileFormatError(FacedialError):
    """A file is readable, but its content is damaged or has an unsupported format."""


class NewerFormatError(FileFormatError):
    """A file has a format version that only a later release can read."""


class ModelError(FacedialError):
    """A model is missing, cannot be loaded or run, or does not match its manifest."""


class StorageError(FacedialError):
    """The operating system or SQLite failed to read or write a path."""


def format_exception_summary(error: BaseException) -> str:
    """Return the first line of an exception's message, or its type name if it has no message."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0]


def combine_errors(errors: Sequence[FacedialError]) -> InputError:
    """Return one error that lists the first `MAX_LISTED_ERRORS` messages, one per line."""
    lines = [str(error) for error in errors[:MAX_LISTED_ERRORS]]
    if len(errors) > MAX_LISTED_ERRORS:
        lines.append(f"There are {len(errors) - MAX_LISTED_ERRORS:,} more errors.")
    return InputError("\n".join(lines))
