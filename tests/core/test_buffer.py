import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unbraid.core.buffer import SLACK, RecordBuffer


@given(st.integers(1, 80), st.integers(0, 300))
def test_it_holds_the_latest_records_and_each_new_one_is_blank(size, count):
    buffer = RecordBuffer(np.dtype([("number", np.int32)]), size)
    for number in range(1, count + 1):
        numbers = buffer.extend()["number"]
        assert numbers.tolist() == [*range(max(number - size + 1, 1), number), 0]
        numbers[-1] = number


@given(st.integers(1, 80), st.lists(st.integers(1, SLACK), max_size=12))
def test_records_that_are_filled_early_appear_as_they_are_added(size, runs):
    buffer, count = RecordBuffer(np.dtype([("number", np.int32)]), size), 0
    for run in runs:
        buffer.with_next(run)["number"][-run:] = range(count, count + run)
        for _ in range(run):
            count += 1
            assert buffer.extend()["number"].tolist() == [*range(max(count - size, 0), count)]
