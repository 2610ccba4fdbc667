"""A replay that is killed leaves the start of its output in the database, and goes on from it."""

import pytest

from tests.chat import random_chat, said
from tests.core.scorers import HashScorer
from tests.runtime.test_replay import replay
from unbraid.storage.corrections import set_parent


@pytest.mark.parametrize("stored", [7, 130, 271])
def test_it_goes_on_with_the_links_of_an_unbroken_run(model, store, stored):
    channels = (random_chat(170, seed, f"#{seed}") for seed in range(2))
    messages = [each for pair in zip(*channels, strict=True) for each in pair]
    unbroken = replay(model, messages)
    store.add(unbroken[:stored])
    assert replay(model, messages, store) == list(store.export()) == unbroken


def test_stored_links_and_corrections_stay_and_new_replies_follow_them(model, store):
    messages = [said(n, f"nick{n % 3}", f"nick{(n + 1) % 3}: yes") for n in range(90)]
    replay(HashScorer(), messages[:60], store)
    set_parent(store.database, 58, None)
    before = list(store.export())
    after = replay(model, messages, store)
    assert after[:60] == before
    assert after == list(store.export())
    threads = {each.message.id: each.thread for each in after}
    assert any(int(each.parent or 60) < 60 for each in after[60:])
    assert all(each.thread == threads[each.parent or each.thread] for each in after)
