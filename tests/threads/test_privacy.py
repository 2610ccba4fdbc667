from datetime import UTC, datetime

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
from unbraid.storage import erasure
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

    assert Forgetter(store, LlmSettings()).forget("åNA", EVERYWHERE) == 1
    kept = [(a.message.speaker, a.message.text, a.parent, a.reason) for a in store.export()]
    assert kept == [("", "", None, None), ("bo", PAIR[1].text, "0", None)]
    receive(store.database, [Delivery("", rejects=bad)])
    assert store.database.read(select(rejects.c.place)) == [("2",)]
    assert Threads(store, ThreadSettings()).search(KEY, "zirconium", 9) == []
    assert b"irconium" not in on_disk(tmp_path)


@on_both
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

    assert erasure.opt_in(store.database, "Ana")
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
    erasure.opt_out_nick(store.database, "", "mallory")
    today = replace(said(9, "ana_", account="mallory"), time=datetime.now(UTC))
    receive(store.database, [Delivery("", messages=[today])])
    assert texts(store)[-2:] == ["", "hello"]


def test_a_question_whose_answer_was_erased_is_not_open_again(store):
    store.add(linked(SHED[:4]))
    erasure.forget(store.database, "cy", EVERYWHERE)
    (still_open,) = Threads(store, ThreadSettings()).open_questions(KEY)
    assert still_open.stored.message.speaker == "bo"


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
        "[1] why do my mugs have pinholes? — ana, cy · 4 messages · 2026-03-01 10:00",
    ]
    assert lines("open", "--channel", "HELP")[1:] == [
        "[6] di (has left), 2026-03-01 10:00: my wheel hums but won't turn",
        "[14] gus, 2026-03-01 10:00: why is \ufffd[2Jthe wheel so loud?",
    ]
    assert '"match": {"number": 4,' in lines("search", "bisque", "--json")[0]
    assert lines("forget", "CY") == ["Erased 1 message of CY, who will not be logged again."]
    assert len(lines("threads", 4)) == 1 + 3
