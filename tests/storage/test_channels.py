"""Renaming and renumbering name their tables one by one, so a new table must not be forgotten."""

from unbraid.storage import channels, tables


def having(*names):
    return {name for name, table in tables.metadata.tables.items() if {*names} & {*table.c.keys()}}


def test_renaming_covers_every_table_that_names_a_channel():
    assert having("channel") == {table.name for table in channels._BY_CHANNEL} | {"channels"}


def test_no_table_holds_message_numbers_that_numbering_py_does_not_know_of():
    known = {"threads", "questions", "similar_texts", "marks", "events", "outbox"}
    assert having("number", "message") == known
