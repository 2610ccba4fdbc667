"""A name is the same whether an accent is part of its letter (NFC) or follows it (NFD)."""

import json
from datetime import UTC, datetime
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from sqlalchemy import select

from tests.assistant.test_tools import caller
from tests.chat import START, said
from tests.cli.test_history import call
from tests.databases import on_both
from tests.runtime.test_replay import replay
from tests.threads.shed import KEY, linked
from tests.threads.test_privacy import hear, texts
from tests.web.test_read_only import client_of
from unbraid.config.threads import ThreadSettings
from unbraid.core.delivery import Delivery, Reject
from unbraid.core.message import fold
from unbraid.core.privacy import has_name
from unbraid.runtime.destination import Destination
from unbraid.runtime.importing import Import
from unbraid.storage import erasure, privacy, schema
from unbraid.storage.database import Database
from unbraid.storage.intake import receive
from unbraid.storage.store import Store
from unbraid.storage.tables import optouts, rejects
from unbraid.threads.queries import Threads

pytestmark = pytest.mark.usefixtures("llm")  # It gives each test its own cache folder.
NFC, NFD = "Zo\u00eb", "Zoe\u0308"
in_either_form = pytest.mark.parametrize("typed", [NFC, NFD], ids=["nfc", "nfd"])


@given(
    st.text('aZ "\\\n\u00eb\u0308\u0323\u00df\u0130\u1f88\ud55c\U0001f3fa', min_size=1),
    st.booleans(),
)
def test_a_name_is_found_in_a_payload_in_any_form(name, is_ascii):
    assert fold(normalize("NFD", name)) == fold(normalize("NFC", name)) == fold(fold(name))
    payload = json.dumps({'a"\\': normalize("NFD", name)}, ensure_ascii=is_ascii).encode()
    assert has_name(payload, [name])
    assert not has_name(payload, [f"{name} and more"])


@on_both
@in_either_form
def test_forgetting_erases_both_forms_and_stores_neither_again(database, store, typed):
    renamed = [(NFD, "is now known as \u00c9a", None), ("e\u0301A", "renamed", None)]
    store.add(linked([(NFC, "one", None), (NFD, "two", 0), ("Zoe", "another", 1), *renamed]))
    names = [NFC, NFD.upper(), "Zoe"]
    bad = [Reject(str(n), "", json.dumps({"by": each}).encode()) for n, each in enumerate(names)]
    receive(store.database, [Delivery("", rejects=bad)])
    call("forget", typed, "--db", database)
    receive(store.database, [Delivery("", rejects=bad)])
    assert texts(store) == ["", "", "another", "", ""]
    assert store.database.read(select(rejects.c.place)) == [("2",)]
    assert hear(store, (NFC, "a"), (NFD, "b"), ("Zoe", "c")) == ["", "", "c"]
    assert privacy.opt_in(store.database, typed)
    assert hear(store, (NFC, "a"), (NFD, "b")) == ["a", "b"]


@in_either_form
def test_forgetme_covers_both_forms_of_a_nick_and_of_an_account(store, typed):
    receive(store.database, [Delivery("", messages=[said(0, account=NFC), said(1, account=NFD)])])
    assert erasure.forget(store.database, typed, "", only_account=True).messages == 2
    erasure.opt_out_nick(store.database, "", typed, START)
    assert hear(store, (NFC, "a"), (NFD, "b")) == ["", ""]


@on_both
def test_an_opt_out_that_an_older_version_stored_covers_both_forms(database):
    old = Database(database)
    with old.writing() as connection:
        schema.migrate(connection, "0009")
        ends = {NFD.casefold(): None, NFC.casefold(): START, "e\u0301": START, "bo": START}
        rows = [{"origin": "*", "name": n, "is_account": False, "until": ends[n]} for n in ends]
        connection.execute(optouts.insert(), rows)
    old.close()
    with Store(database) as store:
        assert hear(store, (NFC, "a"), (NFD, "b"), ("bo", "c")) == ["", "", "c"]
        opted_out = {person.name: until for person, until in store.rules().opted_out.items()}
        assert opted_out == {NFC.lower(): None, "\u00e9": START, "bo": START}
        assert privacy.opt_in(store.database, NFC)
        later = replace(said(9, NFD), time=datetime.now(UTC))
        assert not store.rules().apply_opt_outs(later).is_erased


@in_either_form
def test_an_ignored_nick_is_ignored_in_both_forms(store, typed):
    store.add(linked([(name, f"how do I fire pot {name}?", None) for name in (NFC, NFD, "bo")]))
    found = Threads(store, ThreadSettings(ignore=[typed])).open_questions(KEY)
    assert [each.stored.message.speaker for each in found] == ["bo"]


@pytest.mark.parametrize("name", [NFC, "\uc9c0\ubbfc", "\u3058\u3085\u3093"])
def test_anonymising_gives_both_forms_one_pseudonym(database, store, capsys, name):
    other = normalize("NFD", name)
    store.add(linked([(name, f"{other}: kiln", None), (other, f"{name}: kiln", 0)]))
    call("export", "--anonymise", "--db", database)
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    ((speaker, text),) = {(each["speaker"], each["text"]) for each in lines}
    assert text == f"{speaker}: kiln"
    assert text.isascii()


@pytest.mark.parametrize(("stored", "typed"), [(NFC, NFD), (NFD, NFC)], ids=["nfc", "nfd"])
async def test_a_channel_is_found_by_its_other_form(database, store, capsys, stored, typed):
    store.add(linked([("ana", "how do I fire a pot?", None)], stored))
    call("open", "--json", "--channel", typed, "--db", database)
    assert json.loads(capsys.readouterr().out)["channel"] == stored
    with client_of(store) as client:
        for path in ("messages", "questions", "stats", "changes", "events"):
            query = {"channel": typed, "cursor": 0, "follow": False}
            answer = client.get(f"/api/v1/{path}", params=query).raise_for_status().text
            assert stored in answer or json.dumps(stored) in answer
    assert (await caller(store)("list_channels", channel=typed))["total"] == 1
    assert (await caller(store)("search", words="pot", channel=typed))["threads"]


def test_dropping_a_channel_takes_both_forms_and_renaming_takes_the_one_given(database, store):
    for name in (NFC, NFD):
        store.add(linked([("ana", name, None)], name) + linked([("ana", "x", None)], f"{name}2"))
    call("channels", "drop", f"{NFD}2", "--yes", "--db", database)
    call("channels", "rename", NFD, "other", "--yes", "--db", database)
    assert [key.channel for key in store.channels()] == [NFC, "other"]


@pytest.mark.parametrize("way", ["replay", "import", "daemon"])
@pytest.mark.parametrize("names", [(NFC, NFD), (NFD, NFC)], ids=["nfc", "nfd"])
def test_a_channel_that_comes_in_both_forms_is_stored_in_the_first(store, model, rows, way, names):
    chat = [said(n, text=f"line {n}", channel=names[n > 0], origin="shed") for n in range(4)]
    for part in (chat[:2], chat[2:]):
        if way == "replay":
            replay(model, part, store)
        elif way == "import":
            destination = Destination("shed", None, dict.fromkeys(store.channels(), ""), [])
            list(Import(model, model.deadline, store, destination, False, print).play("log", part))
        else:
            receive(store.database, [Delivery("shed", messages=part)])
    assert [row.channel for row in rows()] == [names[0]] * 4
