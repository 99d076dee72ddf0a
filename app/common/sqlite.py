"""Schema checks and durable transactions for SQLite files."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from app.common.errors import FileFormatError, StorageError, format_exception_summary
from app.common.versioned_json import require_supported_format

LOCK_TIMEOUT_SECONDS = 10
_DAMAGED_FILE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DatabaseSchema(NamedTuple):
    """The identity and the tables of one kind of database file.

    Attributes:
        description: What the file holds, as a noun phrase for error messages.
        application_id: Four bytes that identify the kind of file.
        version: The format version that this release writes.
        tables: Table definitions, without the leading `CREATE TABLE`.
    """

    description: str
    application_id: bytes
    version: int
    tables: tuple[str, ...]

    def create_if_empty(self, connection: sqlite3.Connection) -> None:
        """Write the header and create the tables if the database has no table yet."""
        if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            return
        connection.execute(f"PRAGMA application_id = {int.from_bytes(self.application_id)}")
        connection.execute(f"PRAGMA user_version = {self.version}")
        for table in self.tables:
            connection.execute(f"CREATE TABLE {table}")

    def validate_database(self, connection: sqlite3.Connection, path: Path) -> None:
        """Raise `FileFormatError` if the database is of another kind or has a newer format."""
        [application_id] = connection.execute("PRAGMA application_id").fetchone()
        if application_id != int.from_bytes(self.application_id):
            raise FileFormatError(f"{path} does not hold {self.description}")
        [version] = connection.execute("PRAGMA user_version").fetchone()
        require_supported_format(path, version, self.version)


@contextlib.contextmanager
def open_transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a connection inside a transaction, which commits if the block raises no exception.

    Args:
        path: The database file.
        write: Whether to take the write lock at the start of the transaction.

    Raises:
        FileFormatError: The file is not a database, is corrupt, or holds invalid JSON.
        StorageError: SQLite reported any other error, such as a lock timeout or a full disk.
    """
    try:
        connection = sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None)
        with contextlib.closing(connection):  # Closing rolls back an unfinished transaction.
            connection.execute("PRAGMA synchronous = EXTRA")  # A commit survives a power failure.
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection
            connection.execute("COMMIT")
    except (sqlite3.Error, msgspec.DecodeError) as error:
        is_damaged = (
            isinstance(error, msgspec.DecodeError)
            or getattr(error, "sqlite_errorcode", None) in _DAMAGED_FILE_CODES
        )
        error_type = FileFormatError if is_damaged else StorageError
        operation = "write to" if write else "read"
        raise error_type(f"Cannot {operation} {path}: {format_exception_summary(error)}") from error
