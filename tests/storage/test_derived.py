"""The derived tables always equal what is worked out afresh from the messages and the marks."""

import zlib
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta
from random import Random

import pytest
from msgspec.structs import replace
from sqlalchemy import select, update

from tests.chat import START, random_chat, said
from tests.databases import on_both
from tests.storage.test_lease import lease_on
from tests.threads.shed import linked
from unbraid import InputError
from unbraid.config.threads import ThreadSettings
from unbraid.core.delivery import Delivery, Edit
from unbraid.core.message import Assignment, Stage
from unbraid.questions import evidence, model, search_text
from unbraid.questions.speech import is_shown, is_spoken
from unbraid.questions.summary import Summary
from unbraid.storage import tables
from unbraid.storage.corrections import set_parent
from unbraid.storage.derived import backlog, filling, pacing
from unbraid.storage.derived import questions as derived_questions
from unbraid.storage.derived import threads as derived_threads
from unbraid.storage.erasure import delete_before, forget
from unbraid.storage.intake import receive
from unbraid.storage.marks import Mark, set_mark
from unbraid.storage.rows import LINKED, to_stored
from unbraid.storage.store import Store
from unbraid.threads.queries import Threads


def digest(messages):
    facts = [(m.message, m.link.parent, m.link.thread, m.link.confidence) for m in messages]
    return zlib.crc32(repr(facts).encode())


@pytest.fixture
def touchy_model(monkeypatch):
    """A model whose results change with anything that it may read, and limits that chat reaches."""

    def probabilities(chat, wanted):
        windows = (chat[max(at - model.BEFORE, 0) : at + model.AFTER + 1] for at in wanted)
        return [float(digest(window) % 4 == 0) for window in windows]

    def judge(cases):
        verdicts = []
        for question, found, _ in cases:
            dice = digest([question, *found])
            answers = [found[dice // n % len(found)] if found else None for n in (3, 99)]
            verdicts.append(model.Verdict(("open", "answered", "solved")[dice % 3], *answers))
        return verdicts

    for module, values in {
        model: {"probabilities": probabilities, "judge": judge, "BEFORE": 3, "AFTER": 2},
        evidence: {"NEXT_IN_CHANNEL": 2, "NEXT_IN_THREAD": 4, "NEXT_WITH_ASKER": 3, "REACH": 25},
        derived_threads: {"_TAIL": 2},
        derived_questions: {"_MAX_PASSAGE": 15},
        backlog: {"PAGE": 17},
        pacing: {"_QUIET": -1, "_ALLOWANCE": 1000},
        search_text: {"AFTER": 2},
    }.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)


def stored_tables(store):
    def read(table, *names):
        return {tuple(map(str, row)) for row in store.database.read(select(*table.c[*names]))}

    facts = "last_number", "title", "participants", "size", "spoken", "first_time", "last_time"
    return (
        read(tables.threads, "channel", "thread", "number", *facts),
        read(tables.questions, "number", "thread", "asker", "status", "answer", "marked"),
        read(tables.activity, "channel", "hour", "messages"),
    )


def every_column(store):
    """The checkpoints are left out, since they depend on how the messages were batched."""
    found = []
    for table in (tables.threads, tables.questions, tables.activity, tables.similar_texts):
        query = select(*(column for column in table.c if column.name != "checkpoint"))
        found.append(store.database.read(query.order_by(*table.primary_key)))
    return found


def worked_out(store):
    """Work the tables out in the plainest way, with every message in memory."""
    marks = {row.number: row for row in store.database.read(select(tables.marks))}
    channels, threads, questions, hours = defaultdict(list), [], [], Counter()
    for row in store.database.read(LINKED.order_by("seq")):
        channels[row.channel].append(to_stored(row))
    for channel, chat in channels.items():
        for thread in {each.link.thread for each in chat}:
            members = [each for each in chat if each.link.thread == thread]
            shown = [each.message for each in members if is_shown(each.message)]
            spoken = list(filter(is_spoken, shown))
            times = [each.time for each in shown or [members[0].message]]
            summary = Summary.starting_at(members[0])
            for each in members:
                summary.add(each)
            people = list(dict.fromkeys(each.speaker for each in spoken))
            facts = summary.title, people, len(shown), len(spoken), min(times), max(times)
            if shown or members[1:]:
                threads.append((channel, thread, members[0].number, members[-1].number, *facts))
        speech = [each for each in chat if is_spoken(each.message)]
        hours.update((channel, int(each.message.time.timestamp() // 3600)) for each in speech)
        for asked, odds in zip(
            speech, model.probabilities(speech, range(len(speech))), strict=True
        ):
            mark = marks.get(asked.number)
            if mark.status if mark else odds >= model.THRESHOLD:
                later = [each for each in chat if each.number > asked.number]
                replies = [each for each in later if each.link.thread == asked.link.thread]
                ((status, answer, _),) = model.judge([evidence.gather(asked, later, replies)])
                if mark:
                    named = (m for m in later if m.number == mark.answer and is_shown(m.message))
                    status = mark.status
                    answer = None if status == "open" else next(named, answer)
                who = asked.number, asked.link.thread, asked.message.speaker
                questions.append((*who, status, answer and answer.message.id, bool(mark)))
    activity = [(*place, count) for place, count in hours.items()]
    return tuple({tuple(map(str, row)) for row in rows} for rows in (threads, questions, activity))


def change_at_random(store, seed, steps, lags=False):
    """Yield after each commit of the kinds that the daemon, replay and people make."""
    random, database, lease = Random(seed), store.database, lease_on(store, [""], [""])
    chats = {
        name: random_chat(10**4, seed + n, name) for n, name in enumerate(("#a", "#b", "#log"))
    }
    links, waiting, prepared = {}, [], None

    def arrivals(channel, count):
        for _ in range(count):
            message = next(chats[channel])
            speaker = random.choice([message.speaker] * 9 + ["KilnBot", "ZOË", "Zoë"])
            text = message.text + random.choice(["", "", "", " zoë", " how do I glaze a mug?"])
            account = random.choice([None, None, None, "one", "other"])
            yield replace(message, speaker=speaker, text=text, account=account)

    def link(message, stage):
        back = str(int(message.id) - random.choice((1, 1, 1, 2, 5, 40, 10**5)))
        parent = links.get((message.channel, back))
        place = (back, parent.thread) if parent else (None, message.id)
        made = Assignment(message, *place, random.random(), "test", stage, message.time.timestamp())
        links[message.channel, message.id] = made
        return made

    for step in range(steps):
        rows = database.read(LINKED.order_by("seq"))
        one, other = sorted(random.choices(rows, k=2), key=lambda row: row.seq) if rows else (0, 0)
        count = random.choice((1, 1, 3, 30))
        with suppress(InputError):
            match random.choice("l" * 9 * lags + "lllrrrceemmfd") if rows else "l":
                case "l":
                    new = [*arrivals("#a", count), *arrivals("#b", random.randrange(3))]
                    receive(database, [Delivery("", messages=new)])
                    lease.reset()
                    still = {(e.message.channel, e.message.id) for e in lease.recent(new[0].key, 0)}
                    again = [each for each in waiting if (each.channel, each.id) in still]
                    waiting = lease.undecided(None)
                    settled = [link(each, Stage.FINAL) for each in again]
                    lease.pacer.is_busy = lags and random.random() < 0.8
                    lease.save(settled + [link(each, Stage.PROVISIONAL) for each in waiting])
                case "r":
                    store.add([link(each, Stage.FINAL) for each in arrivals("#log", count)])
                case "c":
                    set_parent(database, other.seq, random.choice((None, one.seq)))
                case "e":
                    text = random.choice(("", f"{other.speaker}: how do I fire it?", "thanks"))
                    receive(database, [Delivery("", edits=[Edit(one.channel, one.id, text, step)])])
                case "m":
                    marks = (
                        None,
                        Mark(None),
                        Mark("open"),
                        Mark("solved"),
                        Mark("answered", other.seq),
                    )
                    set_mark(database, one.seq, random.choice(marks))
                case "f":
                    forget(database, one.speaker or "nobody", "*")
                case "d":
                    delete_before(database, min(one.time, START + timedelta(seconds=20 * step)))
        if lags and random.random() < 0.6:  # Other commits come between the halves of a step.
            with database.writing() as connection:
                if prepared and backlog.is_current(connection, prepared):
                    backlog.apply(connection, prepared)
            with database.snapshot() as connection:
                limit = random.choice((1, 5, 99))
                prepared = backlog.prepare(connection, said(0, channel="#a").key, limit)
        yield


def refill(store):
    with store.database.writing() as connection:
        connection.execute(update(tables.derivation).values(version=0))
        connection.execute(tables.similar_texts.delete())
    filling.fill(store.database, lambda *_: None)


@on_both
@pytest.mark.parametrize("seed", range(3))
def test_the_tables_always_equal_ones_that_are_worked_out_afresh(store, touchy_model, seed):
    for _ in change_at_random(store, seed, steps=70):
        for stored, expected in zip(stored_tables(store), worked_out(store), strict=True):
            assert (stored - expected, expected - stored) == (set(), set())
    assert all(stored_tables(store))
    kept = every_column(store)
    refill(store)
    assert every_column(store) == kept


@on_both
@pytest.mark.parametrize("seed", range(2))
def test_so_they_do_once_a_backlog_is_worked_off(store, touchy_model, seed):
    lagged = 0
    for step, _ in enumerate(change_at_random(store, seed, steps=90, lags=True)):
        if step % 15 == 14:
            lagged += stored_tables(store) != worked_out(store)
            filling.fill(store.database, lambda *_: None)
            assert stored_tables(store) == worked_out(store)
    assert lagged
    kept = every_column(store)
    refill(store)
    assert every_column(store) == kept


def test_an_erasure_reaches_a_thread_that_the_message_has_left_during_a_lag(store):
    lease, chat = (
        lease_on(store, [""], [""]),
        [said(0, "bo", "hi"), said(1, text="my secret glaze")],
    )
    receive(store.database, [Delivery("", messages=chat)])
    first, second = (
        Assignment(each, None, "0", 0.5, "test", Stage.PROVISIONAL, 0)
        for each in lease.undecided(9)
    )
    lease.save([first, replace(second, parent="0")])
    assert "secret" in str(every_column(store))
    lease.pacer.is_busy = True
    lease.save([replace(second, thread="1")])
    forget(store.database, "ana", "*")
    assert "secret" not in str(every_column(store))


def test_so_they_do_with_the_shipped_model(store, monkeypatch):
    monkeypatch.setattr(pacing, "_QUIET", -1)
    monkeypatch.setattr(pacing, "_ALLOWANCE", 1000)
    for step, _ in enumerate(change_at_random(store, seed=9, steps=60)):
        if step % 4 == 3:
            assert stored_tables(store) == worked_out(store)
    assert all(stored_tables(store))


def test_a_filling_that_was_cut_off_goes_on_where_it_stopped(database, touchy_model):
    with Store(database) as store:
        store.add(
            linked([(f"nick{n % 5}", f"text {n}", n - 1 or None) for n in range(1, 60)], start=1)
        )
        whole = every_column(store)
        with store.database.writing() as connection:
            connection.execute(update(tables.derivation).values(version=0))

    def interrupt(done, total):
        if done > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Store(database, on_progress=interrupt)
    reports = []
    with Store(database, on_progress=lambda *report: reports.append(report)) as store:
        assert every_column(store) == whole
    assert reports == [(17, 25), (25, 25)]


def test_a_reply_to_a_long_thread_reads_only_its_latest_messages(store, monkeypatch):
    chat = linked([(f"nick{n % 7}", f"more glaze {n}", n - 1 if n else None) for n in range(901)])
    store.add(chat[:900])
    added, add = [], Summary.add
    monkeypatch.setattr(Summary, "add", lambda self, each: (added.append(each), add(self, each)))
    store.add(chat[900:])
    assert len(added) < 70
    (thread,) = Threads(store, ThreadSettings()).active(said(0).key, 5)
    assert (thread.size, len(thread.participants), thread.title) == (901, 7, "more glaze 0")
