import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.databases import on_both
from tests.threads.shed import linked
from tests.threads.test_whole import read
from unbraid.core.privacy import EVERYWHERE
from unbraid.storage import erasure
from unbraid.storage.store import Store
from unbraid.threads.anonymise import Anonymiser
from unbraid.threads.names import NameFinder, fold_loosely

NAMES = [
    "ana",
    "Bo Lindqvist",
    "[cy]^",
    "dora|away",
    "田中",
    "민수",
    "Éloïse",
    "राम",
    "don",
    "Иван",
]
WORDS = ["the", "help", "Will", "kiln", "7"]


def lines(*pairs, **place):
    return linked([(speaker, text, None) for speaker, text in pairs], **place)


def changed(link, **fields):
    return replace(link, message=replace(link.message, **fields))


def anonymised(store):
    found = map(Anonymiser(store).assignment, store.export())
    return [(each.message.speaker, each.message.text) for each in found]


@pytest.fixture(scope="module")
def hide(tmp_path_factory):
    """Anonymises a line in #kiln, and shows each known person's pseudonym as <their index>."""
    with Store(str(tmp_path_factory.mktemp("names") / "chat.db")) as store:
        store.add(known := lines(*((name, "hi") for name in NAMES + WORDS), channel="#kiln"))
        anonymiser = Anonymiser(store)
    shown = {anonymiser.assignment(a).message.speaker: f"<{n}>" for n, a in enumerate(known)}

    def hide(text, **fields):
        hidden = anonymiser.assignment(changed(known[0], text=text, **fields)).message.text
        return re.sub(r"person\d+", lambda match: shown.get(match[0], "<new>"), hidden)

    return hide


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ana: @Ana, ANA's banana is in /home/ana", "<0>: @<0>, <0>'s banana is in /home/<0>"),
        ("_ana_ and bo lindqvist, or Lindqvist", "_<0>_ and <1>, or <1>"),
        ("[CY]^: ask dora|away or Dora", "<2>: ask <3> or <3>"),
        ("田中さんとanaさん 민수님 @田中さん", "<4>さんと<0>さん <5>님 @<4>さん"),
        ("E\u0301LOÏSE राम रामायण ИВАН", "<6> <7> रामायण <9>"),
        ("don, don't", "<8>, don't"),
        ("@stranger @here @angular/core react@16.2", "@<new> @here @angular/core react@16.2"),
        ("mail josé.p@example.org. or x@10.0.0.1", "mail [address]. or [address]"),
        ("help me: the kiln will take 7 hours", "help me: the kiln will take 7 hours"),
        ("Will it crack? Will you help?", "Will it crack? Will you help?"),
        ("the: ask Will or @help, thanks will!", "<10>: ask <12> or @<11>, thanks <12>!"),
        ("will, is it on?", "<12>, is it on?"),
    ],
)
def test_names_are_replaced_and_words_are_not(hide, text, expected):
    assert hide(text) == expected


def test_a_word_is_left_alone_where_its_owner_is_absent(hide):
    assert hide("help, it is stuck, @will", channel="#other") == "help, it is stuck, @<12>"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[n=zed@cloak/zed]  has joined #kiln", "has joined #kiln"),
        ("[zed] (Zed Real) (~z@example.org) has joined #kiln", "has joined #kiln"),
        ("(~z@2001:db8::1) hat den Raum betreten", "([address]) hat den Raum betreten"),
        ("is now known as the", "is now known as <10>"),
        ("is now shown as Zed Real", "is now shown as <new>"),
        ("was kicked by will (ask ana)", "was kicked by <12> (ask <0>)"),
        ("mode/#kiln [+o help]  by zed", "mode/#kiln [+o <11>]  by <new>"),
        ("mode/#kiln [+b zed!*@*] by [cy]^", "mode/#kiln [+b [address]] by <2>"),
        ("has quit (Connection reset by peer)", "has quit (Connection reset by peer)"),
    ],
)
def test_system_lines_lose_their_nicks_and_masks(hide, text, expected):
    assert hide(text, kind="system") == expected


@on_both
def test_use_shows_which_nicks_are_words(store):
    talk = [(f"potter{n}", "la arcilla, dice marta") for n in range(7)]
    store.add(lines(("arcilla", "hola"), *[("marta", "hola")] * 3, *talk, ("bo", "arcilla: hola")))
    assert [text for _, text in anonymised(store)[-2:]] == [
        "la arcilla, dice person2",
        "person1: hola",
    ]


def test_names_are_known_from_later_from_elsewhere_and_after_an_erasure(store):
    store.add(lines(("ana", "ask bo, cyril or dora"), ("bo", "yes"), ("dora", "no")))
    store.add(lines(("cyril", "hi"), channel="#other", origin="elsewhere"))
    erasure.forget(store.database, "dora", EVERYWHERE)
    assert anonymised(store) == [
        *(("person1", "ask person2, person3 or person4"), ("person2", "yes")),
        *(("", ""), ("person3", "hi")),
    ]


def test_a_person_keeps_one_pseudonym_but_a_shared_nick_joins_nobody(store):
    renames = [("ana", "zzz"), *(("visitor", name) for name in ("bo", "cy", "di"))]
    chat = lines(*((old, f"is now known as {new}") for old, new in renames))
    later = lines(*((name, "U42?") for name in ("ZZZ", "bo", "cy", "Ed", "Edward")), start=10)
    store.add([*chat, *later[:3], *(changed(each, account="U42") for each in later[3:])])
    found = anonymised(store)
    assert found[0] == ("person1", "is now known as person1")
    assert found[4:] == [(f"person{n}", "person6?") for n in (1, 3, 4, 6, 6)]


def test_titles_and_reasons_hold_no_part_of_a_name(store):
    question = (
        "how do I fix the cracked glaze on the big bowl that I got from Maximiliana Featherstone?"
    )
    chat = linked([("ana", question, None), ("Maximiliana Featherstone", "refire it", 0)])
    store.add([chat[0], replace(chat[1], reason="Maximiliana answers ana")])
    (whole,) = read(store)
    assert whole.thread.title.endswith("Maximiliana…")
    hidden = Anonymiser(store).thread(whole)
    assert hidden.thread.title.endswith("from person2?")
    assert hidden.thread.participants == ["person1", "person2"]
    assert hidden.answer.link.reason == "person2 answers person1"
    assert not re.search("ana|Max|Feath", repr(hidden))


@given(
    st.text("aB1_[|é田ßİ -", min_size=1, max_size=6).map(str.strip).filter(bool), st.text(".,\n")
)
def test_any_name_is_found_between_punctuation(name, around):
    text = f"{around}{name}{around}"
    (found,) = NameFinder([fold_loosely(name)]).find(text)
    assert text[found.start : found.end] == name
