"""Reads a database with its own driver, so that none of Unbraid's code is involved."""

import sqlite3
from contextlib import closing

import psycopg

#: These belong to Alembic and to SQLite's full-text indexes, and a migration may change them.
_NOT_OURS = ("unbraid_version", "sqlite_", "messages_search", "similar_search")


def query(database, statement):
    """The rows, as dictionaries."""
    if database.startswith("sqlite:///"):
        connection = sqlite3.connect(database.removeprefix("sqlite:///"))
    else:
        connection = psycopg.connect(database)
    with closing(connection):
        cursor = connection.execute(statement)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def read_tables(database):
    if database.startswith("sqlite:///"):
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
    else:
        listing = "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'"
    names = [row["name"] for row in query(database, listing)]
    ours = (name for name in names if not name.startswith(_NOT_OURS))
    return {name: query(database, f"SELECT * FROM {name}") for name in ours}


def unfinished(database):
    return query(database, "SELECT * FROM messages WHERE stage != 'final' ORDER BY seq")
