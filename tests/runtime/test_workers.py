import multiprocessing
import os
import signal
import struct
import warnings
from contextlib import closing
from itertools import chain
from multiprocessing.connection import Connection

import pytest

from tests.chat import random_chat, said
from tests.core.scorers import HashScorer
from unbraid import InputError
from unbraid.runtime import workers
from unbraid.runtime.replay import Replay


def replay(scorer, logs, jobs):
    """Return all that a user would see: the assignments, the warnings and the error."""
    assignments, error = [], None
    with (
        warnings.catch_warnings(record=True, action="always", category=UserWarning) as warned,
        closing(Replay(scorer, scorer.deadline, jobs=jobs)) as replayer,
    ):
        assert len(multiprocessing.active_children()) == (jobs if jobs > 1 else 0)
        try:
            for number, log in enumerate(logs, 1):
                batches = replayer.play(f"log {number}", log, last=number == len(logs))
                assignments.extend(chain.from_iterable(batches))
        except InputError as raised:
            error = str(raised)
    assert not multiprocessing.active_children()
    return assignments, [str(w.message) for w in warned if w.category is UserWarning], error


def mixed(count, channels):
    chats = (random_chat(count, seed, f"#{seed}") for seed in range(channels))
    return list(chain.from_iterable(zip(*chats, strict=True)))


@pytest.fixture(autouse=True)
def _short_blocks(monkeypatch):
    """Make blocks so small that even a short log goes through the spool file."""
    monkeypatch.setattr(workers, "_BLOCK", 70)


@pytest.mark.parametrize("method", sorted({workers.START_METHOD, "spawn"}))
def test_workers_give_the_links_of_one_process_in_the_same_order(model, monkeypatch, method):
    monkeypatch.setattr(workers, "START_METHOD", method)
    logs = [list(random_chat(700, 7, "#long")), [], mixed(150, 4), [said(0, channel="#short")]]
    assignments, *complaints = replay(model, logs, 2)
    assert [each.message for each in assignments] == list(chain(*logs))
    assert (assignments, *complaints) == replay(model, logs, 1)


def test_a_channel_goes_on_from_one_log_into_a_later_one():
    chat = mixed(400, 3)
    logs = [chat[:500], list(random_chat(100, 9, "#between")), chat[500:]]
    assert replay(HashScorer(), logs, 3) == replay(HashScorer(), logs, 1)


def test_a_silent_channel_keeps_its_place_while_a_worker_evicts_it(monkeypatch):
    logs = [[said(0, channel="#quiet"), said(0, channel="#still"), *mixed(700, 2)]]
    expected = replay(HashScorer(), logs, 1)
    monkeypatch.setattr("unbraid.runtime.engine.IDLE_AFTER", 100)
    assert replay(HashScorer(), logs, 2) == expected


def test_repeats_and_a_clash_of_logs_are_handled_as_in_one_process():
    chat = mixed(300, 3)
    clash = said(5, "impostor", channel="#1")
    logs = [[*chat[:600], chat[3], chat[598]], [*chat[600:800], clash, *chat[800:]]]
    assignments, warned, error = replay(HashScorer(), logs, 2)
    assert len(assignments) == 800
    assert "skipped 2 message(s)" in warned[0]
    assert "another message '5'" in error
    assert (assignments, warned, error) == replay(HashScorer(), logs, 1)


@pytest.mark.parametrize(
    "logs", [[mixed(50, 4)], [list(random_chat(50, 0, name)) for name in "abcd"]]
)
def test_channels_are_shared_evenly(logs):
    class Signing(HashScorer):
        def prediction(self, window, position):
            prediction = super().prediction(window, position)
            name = multiprocessing.current_process().name
            return type(prediction)(prediction.distances, prediction.probabilities, name)

    channels = {}
    for each in replay(Signing(), logs, 2)[0]:
        if each.decided_by != "platform":
            channels.setdefault(each.decided_by, set()).add(each.message.channel)
    assert list(map(len, channels.values())) == [2, 2]


forks = pytest.mark.skipif(workers.START_METHOD != "fork", reason="workers must inherit a change")


@forks
def test_a_worker_that_dies_in_the_middle_of_an_answer_is_an_error(monkeypatch):
    send = Connection._send_bytes

    def send_half(pipe, data):
        if not multiprocessing.parent_process():
            return send(pipe, data)
        os.write(pipe.fileno(), struct.pack("!i", len(data)) + bytes(data)[: len(data) // 2])
        return os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(Connection, "_send_bytes", send_half)
    with pytest.raises(ChildProcessError, match="a worker process was killed"):
        replay(HashScorer(), [mixed(100, 2)], 2)
    assert not multiprocessing.active_children()


@forks
def test_an_error_in_a_worker_reaches_the_caller_with_its_traceback():
    class Failing(HashScorer):
        def prediction(self, window, position):
            if multiprocessing.parent_process():
                raise ValueError("no such weight")
            return super().prediction(window, position)

    with pytest.raises(ValueError, match="no such weight") as raised:
        replay(Failing(), [mixed(100, 2)], 2)
    assert "in prediction" in raised.value.__notes__[0]
