"""Packing a channel, and filling its rows ahead, save memory and time and change no link."""

from itertools import chain

import numpy as np
import pytest

from tests.chat import random_chat
from unbraid.core.buffer import RecordBuffer
from unbraid.runtime import engine
from unbraid.scoring.default import compiled
from unbraid.scoring.default.packing import pack_rows, unpack_rows
from unbraid.scoring.default.rows import ROW, RowReader


def read(model, messages, clocks, is_preprocessed=False):
    reader = RowReader(model.weights.lexicon, 261)
    reader.preprocess(messages if is_preprocessed else [])
    for message, clock in zip(messages, clocks, strict=True):
        reader.read(message, clock)
    return reader.rows.records


def clocks_of(messages):
    return np.maximum.accumulate([each.time.timestamp() for each in messages]).tolist()


@pytest.mark.parametrize("run", [1, 45])
def test_channels_that_are_packed_between_their_turns_get_the_same_links(model, monkeypatch, run):
    chats = [list(random_chat(900, seed, f"#{seed}")) for seed in range(2)]

    def links(run, max_unpacked):
        monkeypatch.setattr(engine, "MAX_UNPACKED", max_unpacked)
        changes = []
        linker = engine.Engine(model, model.deadline, on_change=changes.extend)
        for start in range(0, 900, run):
            linker.add(chain(*(chat[start : start + run] for chat in chats)))
        linker.finish()
        return sorted(changes, key=lambda each: each.message.channel)

    assert links(run, max_unpacked=1) == links(900, max_unpacked=2)


def test_packed_rows_take_less_than_half_the_memory_and_keep_the_recent_ones_whole(model):
    messages = list(random_chat(400))
    rows = read(model, messages, clocks_of(messages))
    recent, unpacked = rows[-105:].tobytes(), RecordBuffer(ROW, 261, len(rows)).records
    packed = pack_rows(rows, 5)
    unpack_rows(np.frombuffer(packed.tobytes(), np.uint32), unpacked)
    assert packed.nbytes < rows.nbytes / 2
    assert unpacked.tobytes() == rows.tobytes()
    assert unpacked[-105:].tobytes() == recent


def test_plain_python_packs_as_machine_code_does(model):
    messages = list(random_chat(200))
    rows, other = (read(model, messages, clocks_of(messages)) for _ in range(2))
    packed = compiled.FirstRun().interpret(pack_rows, (rows, 5))
    assert packed[:-1].tolist() == pack_rows(other, 5)[:-1].tolist()
    unpacked = RecordBuffer(ROW, 261, len(rows)).records
    compiled.FirstRun().interpret(unpack_rows, (packed, unpacked))
    assert unpacked.tobytes() == other.tobytes()


def test_rows_that_were_filled_ahead_are_filled_again_if_the_clock_jumps(model):
    messages = list(random_chat(100))
    clocks = [clock + 600 * (place // 7) for place, clock in enumerate(clocks_of(messages))]
    assert read(model, messages, clocks, True).tobytes() == read(model, messages, clocks).tobytes()
