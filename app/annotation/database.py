"""The SQLite file, in an image directory, that holds every answer given on the Compare page."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from app.annotation.comparisons import Comparison
from app.common.errors import StorageError
from app.common.sqlite import DatabaseSchema, open_transaction

COMPARISONS_SUFFIX = ".comparisons"
COMPARISONS_FILE_NAME = f"facedial{COMPARISONS_SUFFIX}"

_COLUMNS = "pictures, score, attribute, rater, time"
_SCHEMA = DatabaseSchema(
    description="comparisons",
    application_id=b"Fcmp",
    version=1,
    tables=(
        "answers (pictures TEXT NOT NULL, score REAL NOT NULL CHECK (score IN (0, 0.5, 1)), "
        "attribute TEXT NOT NULL, rater TEXT NOT NULL, time TEXT NOT NULL, "
        f"UNIQUE ({_COLUMNS}))",
    ),
)


class ComparisonDatabase:
    """A comparisons file. Several processes can write to one concurrently."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        if not (create or path.is_file()):
            raise StorageError(f"Cannot read {path}: there is no such file")
        with open_transaction(path, write=create) as connection:
            if create:
                _SCHEMA.create_if_empty(connection)
            _SCHEMA.validate_database(connection, path)

    def read_comparisons(self) -> list[Comparison]:
        """Return all comparisons, oldest first."""
        with open_transaction(self.path) as connection:
            rows = connection.execute(f"SELECT rowid, {_COLUMNS} FROM answers ORDER BY rowid")
            return [
                Comparison(
                    image_names=msgspec.json.decode(image_names, type=tuple[str, ...]),
                    score=score,
                    attribute=attribute,
                    rater=rater,
                    time=time,
                    source=f"{self.path}, answer {row_id}",
                )
                for row_id, image_names, score, attribute, rater, time in rows
            ]

    def add_comparisons(self, comparisons: Iterable[Comparison]) -> None:
        """Store the comparisons that the file does not hold yet, in one transaction."""
        with open_transaction(self.path, write=True) as connection:
            query = "INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?, ?)"
            connection.executemany(query, map(_convert_to_row, comparisons))

    def remove_comparison(self, comparison: Comparison) -> None:
        """Delete a comparison, if the file holds it."""
        with open_transaction(self.path, write=True) as connection:
            query = f"DELETE FROM answers WHERE ({_COLUMNS}) = (?, ?, ?, ?, ?)"
            connection.execute(query, _convert_to_row(comparison))


def _convert_to_row(comparison: Comparison) -> tuple[str, float, str, str, str]:
    image_names = msgspec.json.encode(comparison.image_names).decode()
    return image_names, comparison.score, comparison.attribute, comparison.rater, comparison.time
