import math
from random import Random

import pytest

from tests.chat import random_chat, said
from tests.daemon.test_service import Source, serving, until
from tests.databases import on_both
from tests.scoring.reviewers import SecondChoiceReviewer
from tests.threads.shed import SHED, linked
from unbraid import InputError
from unbraid.core.deadline import Deadline
from unbraid.core.delivery import Claim, Delivery
from unbraid.scoring.cascade import Cascade
from unbraid.storage import changes
from unbraid.storage.corrections import set_parent
from unbraid.storage.intake import receive
from unbraid.storage.lease import ShardLease


def assert_threads_follow_parents(store):
    stored = {each.message.id: each for each in store.export()}
    for name, each in stored.items():
        assert each.thread == (stored[each.parent].thread if each.parent else name)


@on_both
def test_descendants_follow_and_each_changed_assignment_is_sent_again(store):
    store.add(linked(SHED))
    (lease := ShardLease(store)).claim(Claim("", publishing=True))
    before = changes.Cursor(changes.latest(store.database))
    assert set_parent(store.database, 4, 3) == 2
    sent = list(lease.unsent("", 9).values())
    assert [(a.message.id, a.parent, a.thread, a.revision, a.decided_by) for a in sent] == [
        ("3", "2", "2", 1, "person"),
        ("10", "3", "2", 1, "test"),
    ]
    assert [each.link for _, each in changes.since(store.database, before, "", "#help", 9)] == sent


def test_after_any_corrections_every_message_is_in_its_parents_thread(store):
    store.add(linked(SHED))
    random = Random(0)
    for _ in range(60):
        number = random.randint(1, len(SHED))
        set_parent(store.database, number, random.randrange(number) or None)
        assert_threads_follow_parents(store)


@pytest.mark.parametrize(
    ("number", "parent", "complaint"),
    [
        (2, 2, "earlier message"),
        (1, 2, "earlier message"),
        (3, 1, "same channel"),
        (4, 3, "itself a reply"),
        (5, 1, "still being linked"),
        (9, None, "no message 9"),
        (2, 9, "no message 9"),
    ],
)
def test_an_invalid_correction_changes_nothing(store, number, parent, complaint):
    store.add(linked(SHED[:2]))
    store.add(linked([("bo", "early", 1), ("cy", "late", None)], "#other"))
    receive(store.database, [Delivery("", messages=[said(7)])])
    before = list(store.export())
    with pytest.raises(InputError, match=complaint):
        set_parent(store.database, number, parent)
    assert list(store.export()) == before


@on_both
@pytest.mark.parametrize("is_slow", [False, True])
async def test_a_live_channel_keeps_corrections_and_builds_on_them(model, store, rows, is_slow):
    reviewer, random, corrected = SecondChoiceReviewer(at_once=False), Random(1), {}
    scorer = Cascade(model, model, reviewer) if is_slow else model
    async with serving(Source(), scorer, store, Deadline(4, math.inf), timeout=600) as daemon:
        for count, message in enumerate(random_chat(60, replies=False), 1):
            daemon.inbox.offer(message)
            if count % 6 == 0:
                await until(lambda n=count: reviewer.answer() or len(seen(rows)) >= n - 2)
                child, parent = sorted(random.sample(seen(rows)[-6:], 2), reverse=True)
                set_parent(store.database, child.seq, parent.seq)
                corrected[child.id] = parent.id
        await until(lambda: reviewer.answer() or len(seen(rows)) == 60)
    assert {row.id: row.parent for row in rows() if row.decided_by == "person"} == corrected
    assert sum(row.stage == "final" for row in rows()) == 56
    assert_threads_follow_parents(store)


def seen(rows):
    return [row for row in rows() if row.stage not in ("received", "guessed")]
