from datetime import timedelta

import pytest

from tests.chat import START, random_chat, said
from tests.databases import on_both
from tests.threads.shed import KEY, SHED, linked
from unbraid import Assignment
from unbraid.config.threads import ThreadSettings
from unbraid.core.message import ChannelKey
from unbraid.core.privacy import EVERYWHERE
from unbraid.questions.speech import is_shown
from unbraid.runtime.engine import link_all
from unbraid.scoring.models import load_model
from unbraid.storage import erasure, exporting, marks
from unbraid.storage.corrections import set_parent
from unbraid.threads import whole
from unbraid.threads.queries import Threads


def read(store, on_progress=lambda _: None):
    queries = Threads(store, ThreadSettings())
    return list(whole.whole_threads(queries, KEY, lambda _: True, on_progress))


@on_both
def test_every_exported_message_is_in_exactly_one_thread(store, monkeypatch):
    monkeypatch.setattr(exporting, "_PAGE", 37)
    monkeypatch.setattr(whole, "_BATCH", 10)
    scorer = load_model("gap:1")
    store.add(link_all(random_chat(300), scorer, scorer.deadline))
    store.add(linked(SHED, origin="elsewhere"))
    changes = [
        lambda: store.add([Assignment.pending(said(300, seconds=10**6))]),
        lambda: [set_parent(store.database, *each) for each in ((90, 3), (50, None), (200, 120))],
        lambda: erasure.forget(store.database, "quilloa", EVERYWHERE),
        lambda: erasure.delete_before(store.database, START + timedelta(hours=1)),
    ]
    for change in changes:
        change()
        expected, pages = {}, []
        for each in store.export([KEY]):
            expected.setdefault(each.thread, []).append(each)
        found = read(store, pages.append)
        threads = [(each.thread.id, [m.link for m in each.messages]) for each in found]
        assert threads == list(expected.items())
        assert sum(pages) == sum(map(len, expected.values())) > 100
        for each in found:
            assert each.thread.size == sum(is_shown(m.message) for m in each.messages)


def test_an_answer_in_another_thread_is_found(store):
    store.add(linked(SHED))
    marks.set_mark(store.database, 6, marks.Mark("solved", 12))
    (wheel,) = (each for each in read(store) if each.thread.id == "5")
    assert (wheel.question.message.speaker, wheel.answer.message.speaker) == ("di", "fay")


@pytest.mark.parametrize("origins", [[], ["a"], ["a", "b"]])
def test_messages_are_chosen_by_origin_channel_and_time(store, origins):
    keys = [ChannelKey(origin, f"#{origin}") for origin in origins]
    for origin in "ab":
        store.add(linked(SHED, "#a", origin=origin) + linked(SHED, "#b", origin=origin))
    found = store.export(keys, said(2).time, said(4).time)
    assert [(a.message.key, a.message.id) for a in found] == [(k, n) for k in keys for n in "23"]
