"""Reads everything that defines the format of an SQLite file."""

import contextlib
import sqlite3


def dump_database(path):
    """Return the application ID, the format version, and the SQL of all tables and rows."""
    with contextlib.closing(sqlite3.connect(path)) as connection:
        pragmas = [
            connection.execute(f"PRAGMA {name}").fetchone()
            for name in ("application_id", "user_version")
        ]
        return [*pragmas, *connection.iterdump()]
