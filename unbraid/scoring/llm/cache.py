"""Caches the LLM's answers on disk, by a hash of the prompt, so that nothing is paid for twice.

No prompt is stored, but a reason can quote chat. So each answer lists its speakers, for erasure.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from platformdirs import user_cache_path

from unbraid.core.errors import StorageError
from unbraid.core.message import fold

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS answers (question BLOB PRIMARY KEY, answer, speakers, time);
"""


def cache_file(setting: str | None) -> Path | None:
    if setting is None:
        return user_cache_path("unbraid") / "llm.db"
    return Path(setting).expanduser() if setting else None


class Cache:
    def __init__(self, file: Path) -> None:
        self._file = file
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        if not (file.is_file() and os.access(file, os.W_OK)):
            raise StorageError(f"{file}: the cache of LLM answers must be a file that we can write")
        self._database = sqlite3.connect(file, timeout=30, check_same_thread=False)
        with self._transaction():
            self._database.executescript(_SCHEMA)

    def __del__(self) -> None:
        if hasattr(self, "_database"):
            self._database.close()

    def get(self, key: bytes) -> str | None:
        with self._transaction():
            query = "SELECT answer FROM answers WHERE question = ?"
            row = self._database.execute(query, (key,)).fetchone()
        return row[0] if row else None

    def put(self, key: bytes, answer: str, speakers: Iterable[str]) -> None:
        row = key, answer, json.dumps(sorted(speakers)), time.time()
        with self._transaction():
            self._database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", row)

    def forget(self, speakers: Iterable[str]) -> None:
        folded = {fold(speaker) for speaker in speakers}
        self._database.create_function(
            "saw", 1, lambda names: any(fold(name) in folded for name in json.loads(names))
        )
        self._delete("saw(speakers)")

    def forget_before(self, horizon: datetime) -> None:
        self._delete(f"time < {horizon.timestamp()}")

    def _delete(self, condition: str) -> None:
        with self._transaction():
            self._database.execute(f"DELETE FROM answers WHERE {condition}")
            self._database.commit()
            self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._database:
                yield
        except sqlite3.Error as error:
            raise StorageError(f"{self._file}: the cache of LLM answers: {error}") from None
