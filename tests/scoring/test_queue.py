from concurrent.futures import wait
from threading import Event, current_thread

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unbraid.core.errors import BusyError, NoAnswerError
from unbraid.scoring.neural.queue import BatchQueue, Limits, batches

NEVER = 3600


class Encoder:
    """A fake encoder of strings. Each character is a token, and the result is the upper case."""

    def __init__(self, memory=1000):
        self.batches, self.memory = [], memory
        self.started, self.go = Event(), Event()
        self.go.set()

    def __call__(self, batch):
        self.started.set()
        self.go.wait()
        self.batches.append(batch)
        if len(batch) * max(map(len, batch)) > self.memory:
            raise MemoryError
        if "bug" in batch:
            raise ZeroDivisionError
        return [pair.upper() for pair in batch]

    def hold(self, queue):
        """Keep the queue's thread busy until `go` is set."""
        self.go.clear()
        queue.submit(["."], list)
        self.started.wait()


@given(st.lists(st.text("a", min_size=1, max_size=30)), st.integers(1, 100))
def test_batches_hold_each_pair_once_in_order_of_length_within_the_budget(pairs, budget):
    groups = list(batches(pairs, budget))
    order = [index for group in groups for index in group]
    assert sorted(order) == list(range(len(pairs)))
    assert [len(pairs[index]) for index in order] == sorted(map(len, pairs))
    assert all(len(g) == 1 or len(g) * len(pairs[g[-1]]) <= budget for g in groups)


@given(st.lists(st.lists(st.text("abc", min_size=1, max_size=9), max_size=9)), st.integers(9, 50))
def test_each_request_gets_its_own_results_in_its_own_order(requests, memory):
    queue = BatchQueue(Encoder(memory), Limits(40, 10_000, delay=0))
    answers = [queue.submit(pairs, list) for pairs in requests]
    assert [each.result() for each in answers] == [[*map(str.upper, pairs)] for pairs in requests]


def test_requests_wait_for_each_other_until_the_budget_is_reached():
    queue = BatchQueue(encoder := Encoder(), Limits(12, 100, delay=NEVER))
    first = queue.submit(["aaaaa", "b"], list)
    second = queue.submit(["c", "ddddd"], lambda _: current_thread())
    assert first.result() == ["AAAAA", "B"]
    assert second.result() is not current_thread()
    assert encoder.batches == [["b", "c"], ["aaaaa", "ddddd"]]


def test_a_batch_that_never_fills_goes_after_the_delay():
    assert BatchQueue(Encoder(), Limits(99, 99, delay=0.01)).submit(["a"], list).result() == ["A"]


def test_a_batch_that_runs_out_of_memory_is_halved_and_later_ones_are_smaller_for_a_while():
    queue = BatchQueue(encoder := Encoder(memory=4), Limits(16, 100, delay=0))
    assert queue.submit(["ab"] * 8, list).result() == ["AB"] * 8
    assert list(map(len, encoder.batches)) == [8, 4, 2, 2, 4, 2, 2]
    encoder.batches.clear()
    queue.submit(["ab"] * 8, list).result()
    assert list(map(len, encoder.batches)) == [2] * 4
    encoder.memory = 16
    for _ in range(100):
        queue.submit(["ab"] * 8, list).result()
    assert len(encoder.batches[-1]) == 8


def test_a_pair_too_large_for_memory_fails_only_its_own_request():
    queue = BatchQueue(Encoder(memory=4), Limits(12, 100, delay=NEVER))
    small, large = queue.submit(["a"], list), queue.submit(["b" * 5, "c" * 6], list)
    assert small.result() == ["A"]
    assert isinstance(large.exception(), NoAnswerError)


def test_any_other_error_reaches_the_caller_and_the_queue_goes_on():
    queue = BatchQueue(Encoder(), Limits(9, 9, delay=0))
    with pytest.raises(ZeroDivisionError):
        queue.submit(["bug"], list).result()
    assert queue.submit(["a" * 50], list).result() == ["A" * 50]


def test_a_full_queue_refuses_at_once_and_a_cancelled_request_costs_nothing():
    queue = BatchQueue(encoder := Encoder(), Limits(4, 6, delay=0))
    encoder.hold(queue)
    dropped, kept, refused = (queue.submit([pair], list) for pair in ("aaa", "bbb", "c"))
    assert isinstance(refused.exception(timeout=0), BusyError)
    dropped.cancel()
    encoder.go.set()
    wait([kept])
    assert encoder.batches == [["."], ["bbb"]]
