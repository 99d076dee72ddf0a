"""Version checks and error types of JSON files and SQLite databases."""

import pytest

from app.common.errors import FileFormatError, NewerFormatError, StorageError
from app.common.sqlite import DatabaseSchema, open_transaction
from app.common.versioned_json import Versioned, read_versioned_json

SCHEMA = DatabaseSchema("notes", b"Test", 2, ("notes (text TEXT)",))


class Note(Versioned, frozen=True):
    text: str


@pytest.fixture
def database_path(tmp_path):
    path = tmp_path / "notes.db"
    with open_transaction(path, write=True) as connection:
        SCHEMA.create_if_empty(connection)
    return path


def test_json_of_earlier_format_is_read(tmp_path):
    path = tmp_path / "note.json"
    path.write_text('{"format": 1, "text": "a"}')
    assert read_versioned_json(path, Note, 2) == Note(1, "a")


@pytest.mark.parametrize(
    ("content", "error_type", "cause"),
    [
        (b'{"format": 3, "text": []}', NewerFormatError, "format 3.*format 2"),
        (b'{"format": 2, "text": []}', FileFormatError, r"\$\.text"),
        (b'{"format": 2, "text": "\xff"}', FileFormatError, "damaged"),
        (b'{"format": 2', FileFormatError, "damaged"),
        (b" " * 101, FileFormatError, "101 bytes"),
    ],
)
def test_invalid_json_error_names_cause(tmp_path, content, error_type, cause):
    path = tmp_path / "note.json"
    path.write_bytes(content)
    with pytest.raises(error_type, match=cause):
        read_versioned_json(path, Note, 2, max_bytes=100)


def test_missing_json_raises_storage_error(tmp_path):
    with pytest.raises(StorageError, match=r"note\.json"):
        read_versioned_json(tmp_path / "note.json", Note, 2)


def test_database_of_other_kind_or_newer_format_is_rejected(database_path):
    with open_transaction(database_path) as connection:
        SCHEMA.validate_database(connection, database_path)
        with pytest.raises(FileFormatError, match="does not hold notes"):
            SCHEMA._replace(application_id=b"Else").validate_database(connection, database_path)
        with pytest.raises(NewerFormatError, match="format 2"):
            SCHEMA._replace(version=1).validate_database(connection, database_path)


def test_failed_transaction_is_rolled_back(database_path):
    def insert_then_fail():
        with open_transaction(database_path, write=True) as connection:
            connection.execute("INSERT INTO notes VALUES ('a')")
            connection.execute("INSERT INTO missing VALUES ('b')")

    with pytest.raises(StorageError, match="missing"):
        insert_then_fail()
    with open_transaction(database_path) as connection:
        assert connection.execute("SELECT * FROM notes").fetchall() == []


def test_file_that_is_not_database_raises_file_format_error(tmp_path):
    path = tmp_path / "notes.db"
    path.write_text("plain text " * 100)
    with pytest.raises(FileFormatError, match=r"notes\.db"), open_transaction(path) as connection:
        SCHEMA.validate_database(connection, path)
