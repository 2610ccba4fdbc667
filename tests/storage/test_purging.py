"""Removed words leave SQLite's files, and other writers get in while that happens."""

import sqlite3
from contextlib import closing
from itertools import count

import pytest

from tests.chat import START, said
from tests.threads.shed import KEY, linked
from tests.threads.test_privacy import on_disk
from unbraid.core.delivery import Delivery
from unbraid.core.privacy import EVERYWHERE
from unbraid.storage import erasure, purging
from unbraid.storage.intake import receive

REMOVALS = {
    "retention": lambda database: erasure.delete_before(database, START.replace(second=10)),
    "forget": lambda database: erasure.forget(database, "ana", EVERYWHERE),
    "drop": lambda database: erasure.drop(database, [KEY], lambda *_: None),
}


@pytest.mark.parametrize("removal", REMOVALS)
def test_others_write_during_a_merge_and_no_removed_word_is_left(
    store, tmp_path, monkeypatch, removal
):
    database, numbers = store.database, count(1000)
    database.maintain("INSERT INTO messages_search (messages_search, rank) VALUES ('pgsz', 64)")
    store.add(linked([("ana", "is zzirconium safe?", None)]))
    for n in range(20, 23):
        text = " ".join(f"w{n}x{word}" for word in range(700))
        receive(database, [Delivery("", messages=[said(n, "bo", text, channel="#other")])])

    def write(every):
        if every == purging._TURN:  # This would wait for ever if the merge still held the lock.
            for _ in range(3):
                receive(
                    database, [Delivery("", messages=[said(next(numbers), "bo", channel="#other")])]
                )

    monkeypatch.setattr(purging, "_PAGES", 20)
    monkeypatch.setattr(database, "let_others_write", write)
    assert b"irconium" in on_disk(tmp_path)
    REMOVALS[removal](database)
    assert next(numbers) > 1010
    assert b"irconium" not in on_disk(tmp_path)


def test_others_write_while_a_reader_keeps_the_log_from_being_emptied(store, tmp_path, monkeypatch):
    store.add(linked([("ana", "is zirconium safe?", None)]))
    with closing(sqlite3.connect(store.database.file)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM messages").fetchall()

        def write(every):
            receive(store.database, [Delivery("", messages=[said(1, "bo")])])
            reader.rollback()

        monkeypatch.setattr(store.database, "let_others_write", write)
        erasure.forget(store.database, "ana", EVERYWHERE)
        assert not reader.in_transaction
    assert b"irconium" not in on_disk(tmp_path)
