"""The corrections and erasures that people make during the fault run, in a quarter of the channels.

The people who are erased are invented. Their names and their messages hold a marker with their
number, which nothing else does, so any trace of them can be found by searching.
"""

import re
import time
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import inspect, select, text

from unbraid.core.errors import InputError
from unbraid.storage.corrections import set_parent
from unbraid.storage.erasure import forget
from unbraid.storage.rows import LINKED, in_channel
from unbraid.storage.tables import messages

MARKER = "qzxgone"
_PERSON = re.compile(rf"{MARKER}(\d+)".encode())


class Erasure(NamedTuple):
    finished: float
    #: How many messages it erased.
    count: int


def is_amended(channel):
    return int(channel.removeprefix("C")) % 4 == 0


def people_in(payload):
    return set(map(int, _PERSON.findall(payload)))


def with_people(chat, count, random):
    """Give some messages to `count` people. Each speaks before and after they are erased."""

    def rewrite(place, message):
        if not is_amended(message.channel) or message.kind == "system" or random.random() > 0.05:
            return message
        person = min(max(round(place * (count + 1) / len(chat)) - 1, 0), count - 1)
        question = f"does anyone know why my {MARKER}{person}word will not start?"
        return replace(message, speaker=f"{MARKER}{person}nick", text=question)

    return [rewrite(place, message) for place, message in enumerate(chat)]


def tables_with(store, word, channels=None):
    """Return the tables that hold `word` as text or bytes. An opt-out has to keep a name."""
    found = []
    with store.database.reading() as connection:
        schema = inspect(connection)
        for table in sorted(set(schema.get_table_names()) - {"optouts"}):
            columns = {each["name"] for each in schema.get_columns(table)}
            there = "channel = ANY(:channels) AND" if channels and "channel" in columns else ""
            query = f"SELECT 1 FROM {table} AS whole WHERE {there} whole::text ~ :pattern LIMIT 1"
            values = {"pattern": f"{word}|{word.encode().hex()}", "channels": channels}
            found += [table] if connection.scalar(text(query), values) else []
    return found


class Amendments:
    def __init__(self, store, keys, random):
        self._store, self._random = store, random
        self._keys = [key for key in keys if is_amended(key.channel)]
        #: The parent that each corrected (channel, id) was last given.
        self.corrections = {}
        #: The erasure of each person, in order of their numbers.
        self.erasures = []
        #: The tables that still held a person just after the erasure.
        self.traces = []

    def correct(self):
        """Relink one of a channel's latest messages, of which some are not yet final."""
        random, database = self._random, self._store.database
        key = random.choice(self._keys)
        query = select(messages.c.seq, messages.c.id).where(in_channel(key), LINKED.whereclause)
        latest = database.read(query.order_by(messages.c.seq.desc()).limit(120))
        if len(latest) > 1:
            place = random.randrange(min(random.choice((3, 120)), len(latest) - 1))
            child, parent = latest[place], random.choice([None, *latest[place + 1 :][:4]])
            with suppress(InputError):  # The parent is itself a reply to the child.
                set_parent(database, child.seq, parent and parent.seq)
                self.corrections[key.channel, child.id] = parent and parent.id

    def erase(self):
        person = f"{MARKER}{len(self.erasures)}"
        erased = forget(self._store.database, f"{person}nick", self._keys[0].origin)
        self.erasures.append(Erasure(time.time(), erased.messages))
        channels = [key.channel for key in self._keys]
        self.traces += tables_with(self._store, f"{person}nick", channels)
