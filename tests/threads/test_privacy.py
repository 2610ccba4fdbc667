from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest
from msgspec.structs import replace
from sqlalchemy import select

from tests.chat import START, said
from tests.cli.command import unbraid
from tests.daemon.test_service import Source, serving, until
from tests.databases import on_both
from tests.llm.asking import PAIR, scorer, thread
from tests.runtime.test_replay import replay
from tests.threads.shed import KEY, SHED, linked
from unbraid.config.llm import LlmSettings
from unbraid.config.threads import ThreadSettings
from unbraid.core.deadline import Deadline
from unbraid.core.delivery import Delivery, Edit, Reject
from unbraid.core.privacy import EVERYWHERE
from unbraid.daemon.forgetting import Forgetter
from unbraid.scoring.models import load_model
from unbraid.storage import erasure, nicks, privacy
from unbraid.storage.intake import receive
from unbraid.storage.tables import rejects
from unbraid.threads.queries import Threads

pytestmark = pytest.mark.usefixtures("llm")  # It gives each test its own cache folder.


def texts(store):
    return [each.message.text for each in store.export()]


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*.db*"))


@on_both
def test_forgetting_leaves_no_word_in_rows_reasons_rejects_index_or_cache(store, llm, tmp_path):
    llm.script = lambda request: request.choose("1", "it is about zirconium")
    chat = [replace(PAIR[0], speaker="Åna", text="is zirconium safe?"), PAIR[1]]
    store.add(thread(chat, cache=None))
    bad = [Reject("1", "no time", rb'{"by": "\u00c5na", "zirconium": 1}'), Reject("2", "", b"bo")]
    receive(store.database, [Delivery("", rejects=bad)])
    assert b"zirconium" in on_disk(tmp_path / "cache")

    assert Forgetter(store, LlmSettings()).forget("åNA", EVERYWHERE).messages == 1
    kept = [(a.message.speaker, a.message.text, a.parent, a.reason) for a in store.export()]
    assert kept == [("", "", None, None), ("bo", PAIR[1].text, "0", None)]
    receive(store.database, [Delivery("", rejects=bad)])
    assert store.database.read(select(rejects.c.place)) == [("2",)]
    assert Threads(store, ThreadSettings()).search(KEY, "zirconium", 9) == []
    assert b"irconium" not in on_disk(tmp_path)


@on_both
@pytest.mark.filterwarnings("ignore:.*repeats chat")
def test_no_redelivery_edit_or_replay_restores_an_erased_message(model, store):
    replay(model, PAIR, store)
    erasure.forget(store.database, "ana", EVERYWHERE)
    again = [*PAIR, said(2, "ANA", "more")]
    receive(store.database, [Delivery("", messages=again, edits=[Edit("#help", "0", "back", 9e9)])])
    assert texts(store) == ["", PAIR[1].text, ""]
    elsewhere = [replace(message, origin="a copy") for message in PAIR]
    assert [a.message.text for a in replay(model, PAIR + elsewhere, store)] == [
        "",
        PAIR[1].text,
    ] * 2

    assert privacy.opt_in(store.database, "Ana")
    today = replace(said(4), time=datetime.now(UTC))
    receive(store.database, [Delivery("", messages=[said(3, text="from before"), today])])
    assert texts(store)[-2:] == ["", "hello"]


def test_forgetting_an_account_erases_only_that_accounts_messages(store):
    people = [("ana", "ana"), ("ana_", "ana"), ("ana", None), ("ana", "mallory"), ("bo", None)]
    chat = [said(n, nick, account=account) for n, (nick, account) in enumerate(people)]
    other = said(0, account="ana", origin="other")
    receive(store.database, [Delivery("", messages=chat), Delivery("other", messages=[other])])
    erasure.forget(store.database, "ana", "", only_account=True)
    assert texts(store) == ["", "", "hello", "hello", "hello", "hello"]
    store.add(linked([("ana_", "from a client's log", None)], origin="log"))
    erasure.opt_out_nick(store.database, "", "mallory", START)
    today = replace(said(9, "ana_", account="mallory"), time=datetime.now(UTC))
    receive(store.database, [Delivery("", messages=[today])])
    assert texts(store)[-2:] == ["", "hello"]


@on_both
def test_an_erased_answer_leaves_its_thread_and_its_question_is_open_again(store, tmp_path):
    store.add(linked([*SHED[:3], ("cyprian", SHED[3][1], 1)]))
    threads = Threads(store, ThreadSettings())
    assert (threads.find(2).participants, threads.find(2).outcome.answer) == (
        ["ana", "cyprian"],
        "3",
    )
    erasure.forget(store.database, "cyprian", EVERYWHERE)
    assert [each.stored.message.speaker for each in threads.open_questions(KEY)] == ["ana", "bo"]
    assert threads.find(2).participants == ["ana"]
    erasure.forget(store.database, "ana", EVERYWHERE)
    assert (threads.find(2).title, threads.find(2).outcome) == ("", None)
    assert b"pinhole" not in on_disk(tmp_path)


RENAMES = [
    ("guest7", "somebody else's words", None),
    ("guest7", "has quit", None),
    ("guest7", "has joined #help", None),
    ("guest7", "before the rename", None),
    ("guest7", "is now known as Ana", None),
    ("Ana", "as herself", None),
    ("Ana", "is now known as bo", None),
    ("bo", "in a borrowed nick", None),
    ("bo", "is now known as ana_", None),
    ("bo", "has joined #help", None),
    ("bo", "the real bo", None),
    ("ana_", "after two renames", None),
]


def hear(store, *lines):
    """Deliver new messages, and return the texts that were stored for them."""
    start, now = len(texts(store)) + 100, datetime.now(UTC)
    chat = linked([(*line, None) for line in lines], start=start)
    receive(store.database, [Delivery("", messages=[replace(e.message, time=now) for e in chat])])
    return texts(store)[-len(lines) :]


@on_both
def test_forgetting_follows_changes_of_nick_and_spares_others_who_used_those_nicks(store):
    store.add(linked(RENAMES))
    erased = erasure.forget(store.database, "ana", EVERYWHERE)
    assert erased == (8, {"guest7", "Ana", "bo", "ana_"})
    kept = ["somebody else's words", "has quit", "has joined #help", "the real bo"]
    assert list(filter(None, texts(store))) == kept
    assert hear(store, ("ana_", "a"), ("bo", "b"), ("guest7", "c")) == ["", "b", "c"]
    assert privacy.opt_in(store.database, "ana")
    assert hear(store, ("ana_", "a")) == ["a"]


def test_an_erasure_and_an_opt_out_follow_a_nick_whose_case_changes(store):
    lines = [
        ("guest", "first"),
        ("guest", "is now known as Guest"),
        ("Guest", "is now known as ana"),
        ("ana", "is now known as bo"),
        ("bo", "is now known as Bo"),
        ("Bo", "last"),
    ]
    hear(store, ("cy", "hello"), *lines)
    assert erasure.forget(store.database, "ana", EVERYWHERE).messages == len(lines)
    hear(store, ("Bo", "is now known as BO"))
    later = replace(said(0, "BO"), time=datetime.now(UTC) + timedelta(hours=1))
    assert store.rules().apply_opt_outs(later).is_erased


def test_an_erasure_looks_at_each_change_of_nick_only_a_few_times(store, monkeypatch):
    trip = [("ana", "bye"), ("ana", "is now known as away"), ("away", "is now known as ana")]
    hear(store, *trip * 100)
    monkeypatch.setattr(nicks, "new_nick", look := Mock(wraps=nicks.new_nick))
    assert erasure.forget(store.database, "ana", EVERYWHERE).messages == 300
    assert 200 <= look.call_count <= 3000


@on_both
def test_an_opt_out_follows_changes_of_nick_until_the_person_opts_in(store):
    hear(store, ("ana", "is now known as ana_"))  # It was stored before the bot got to the request.
    erasure.opt_out_nick(store.database, "", "ana", START)
    assert hear(store, ("ana_", "is now known as Away"), ("away", "a"), ("bo", "b")) == [
        "",
        "",
        "b",
    ]
    assert hear(store, ("away", "a"), ("ana_", "b")) == ["", ""]
    assert not privacy.opt_in_self(store.database, said(0, "bo"))
    assert privacy.opt_in_self(store.database, said(0, "Away"))
    assert hear(store, ("ana", "a"), ("ana_", "b"), ("away", "c")) == ["", "", "c"]
    assert privacy.opt_in_self(store.database, said(0, "ana"))
    assert hear(store, ("ana", "a"), ("ana_", "b")) == ["a", "b"]


@on_both
@pytest.mark.parametrize("line", ["has quit (bye)", "is now known as ana"])
def test_a_borrowed_nick_is_logged_again_once_it_is_given_up(store, line):
    erasure.forget(store.database, "ana", EVERYWHERE)
    for nick in ("guest", "ana|away"):
        store.add(linked([("ana", f"is now known as {nick}", None)], start=len(texts(store))))
        assert not privacy.opt_in_self(store.database, said(0, nick))
        store.add(linked([(nick, "words", None), (nick, line, None)], start=len(texts(store))))
    assert not any(texts(store))
    assert hear(store, ("guest", "a"), ("ana|away", "b"), ("ana", "c")) == ["a", "", ""]


def test_forgetting_follows_a_nick_into_other_channels_and_spares_a_silent_borrower(store):
    lines = [
        ("#a", "eve", "eve's words"),
        ("#a", "eve", "is now known as cy"),
        ("#a", "cy", "is now known as eve"),
        ("#a", "eve", "more of eve's"),
        ("#a", "cy", "is now known as work"),
        ("#b", "work", "has joined #b"),
        ("#a", "work", "has left #a"),
        ("#b", "work", "a secret"),
        ("#b", "work", "has left #b"),
        ("#b", "work", "a stranger's"),
    ]
    for number, (channel, nick, text) in enumerate(lines):
        store.add(linked([(nick, text, None)], channel, number))
    erasure.forget(store.database, "cy", EVERYWHERE)
    assert list(filter(None, texts(store))) == [lines[n][2] for n in (0, 1, 3, 9)]


def test_an_opt_out_follows_a_change_of_nick_in_a_replayed_log(model, store):
    erasure.forget(store.database, "ana", EVERYWHERE)
    replay(model, [said(0, "ana", "is now known as ana_", kind="system"), said(1, "ana_")], store)
    replay(model, [said(2, "ana_"), said(3, "bo")], store)
    assert texts(store) == ["", "", "", "hello"]


def test_taking_a_nick_does_not_end_the_opt_out_of_an_account_or_one_for_every_origin(store):
    erasure.forget(store.database, "ana", "", only_account=True)
    erasure.forget(store.database, "bo", EVERYWHERE)
    for name in ("ana", "bo"):
        assert not privacy.opt_in_self(store.database, said(0, name))
        assert privacy.opt_in_self(store.database, said(0, "any", account=name))
    assert hear(store, ("bo", "b")) == ["b"]


async def test_an_erased_message_is_no_parent_for_a_later_one(store, rows):
    replay(previous := load_model("previous"), [said(0, "ana"), said(1, "bo")], store)
    erasure.forget(store.database, "bo", EVERYWHERE)
    async with serving(Source(), previous, store) as daemon:
        daemon.inbox.offer(said(2, "cy"))
    assert [row.parent for row in rows()] == [None, "0", "0"]


async def test_a_running_daemon_stops_using_text_that_another_process_erased(store, llm):
    async with serving(Source(), scorer(), store, Deadline(0, 0)) as daemon:
        daemon.inbox.offer(PAIR[0])
        await until(lambda: [each.final for each in store.export()] == [True])
        erasure.forget(store.database, "ana", EVERYWHERE)
        await until(lambda: store.find(KEY, "0"))
        daemon.inbox.offer(PAIR[1])
        await until(lambda: [each.final for each in store.export()] == [True, True])
    assert "kiln" not in llm.requests[-1].chat


@on_both
@pytest.mark.filterwarnings("ignore:.*the last message is dated")
async def test_retention_deletes_old_messages_and_refuses_them_afterwards(model, store, tmp_path):
    old, new = said(0, text="zirconium"), replace(said(1), time=datetime.now(UTC))
    replay(model, [old, new], store)
    days = (datetime.now(UTC) - START).days - 1
    async with serving(Source(), model, store, privacy={"retention_days": days}) as daemon:
        await until(lambda: texts(store) == ["hello"] and b"irconium" not in on_disk(tmp_path))
        await daemon.inbox.put(Delivery("", messages=[old]))
    with pytest.warns(UserWarning, match="1 message.s. were not stored"):
        replay(model, [old, new], store)
    assert texts(store) == ["hello"]


@pytest.mark.slow
def test_the_terminal_lists_reads_searches_and_forgets(store, database):
    store.add(linked([*SHED, ("gus", "why is \x1b[2Jthe\nwheel so loud?", None)]))

    def lines(*arguments):
        return unbraid(*arguments, "--db", database).stdout.splitlines()

    assert lines("threads", "--limit", 1) == [
        "#help",
        "[1] why do my mugs have pinholes? — ana, cy · 4 messages · 2026-03-01 10:00 · answered",
    ]
    assert lines("open", "--channel", "HELP")[1:] == [
        "[6] di (has left), 2026-03-01 10:00: my wheel hums but won't turn",
        "[14] gus, 2026-03-01 10:00: why is \ufffd[2Jthe wheel so loud?",
    ]
    assert '"match": {"number": 4,' in lines("search", "bisque", "--json")[0]
    assert lines("forget", "CY") == ["Erased 1 message of CY, who will not be logged again."]
    assert len(lines("threads", 4, "--json")) == 3
