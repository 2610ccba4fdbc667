from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from sqlalchemy import update

from tests.chat import said
from tests.databases import on_both
from tests.threads.shed import KEY, SHED, linked
from unbraid import InputError
from unbraid.config.threads import ThreadSettings
from unbraid.core.command import Command, ReplyStyle, Request, parse_command
from unbraid.core.delivery import Gap
from unbraid.questions import phrases
from unbraid.storage.intake import receive
from unbraid.storage.tables import messages
from unbraid.threads.queries import EVER, Threads
from unbraid.threads.replies import answer


@pytest.fixture
def threads(store):
    store.add(linked(SHED))
    store.add(linked([("zed", "the kiln is a secret?", None), ("yo", "kiln, yes", 0)], "#staff"))
    return Threads(store, ThreadSettings(ignore=["Oracle"], encoder="none"))


def ask(threads, text, speaker="ana", rows=5, page=8):
    channels, voice = {"#help": "#help"}, ReplyStyle("!", rows, page)
    request = Request(parse_command(text), "", channels, speaker, None, said(99).time, voice)
    return answer(threads, request)


@on_both
def test_only_conversations_are_listed(threads, store):
    (mugs,) = threads.active(KEY, 9)
    assert mugs.to_dict() == KEY._asdict() | {
        "number": 1,
        "thread": "0",
        "title": "why do my mugs have pinholes?",
        "participants": ["ana", "cy"],
        "size": 4,
        "first_time": "2026-03-01T10:00:00Z",
        "last_time": "2026-03-01T10:00:10Z",
        "finished": True,
        "question": "1",
        "status": "answered",
        "answer": "3",
        "marked": False,
    }
    assert [each.number for each in Threads(store, ThreadSettings()).active(KEY, 9)] == [1, 3]
    assert threads.find(11) == mugs
    assert threads.find(999) is None


@on_both
def test_open_questions_are_requests_that_no_other_person_has_answered(threads, store):
    found = [(q.stored.message.speaker, q.has_left) for q in threads.open_questions(KEY)]
    assert found == [("bo", False), ("di", True)]
    later = [
        ("gus", "how do I wedge clay?", None),
        ("gus", "never mind", 20),
        ("bo", SHED[2][1], None),
    ]
    store.add(linked(later, start=20))
    assert len(list(threads.open_questions(KEY))) == 2
    store.add(linked([("bo", "is now known as bob", None), ("bob", "has quit", None)], start=30))
    assert next(threads.open_questions(KEY)).has_left
    store.add(linked([("ivy", "which cone for stoneware?", None)], start=90_000))
    assert [each.stored.message.speaker for each in threads.open_questions(KEY)] == ["ivy"]
    assert threads.has_open_before(KEY, threads.open_since(KEY))
    assert len(list(threads.open_questions(KEY, EVER))) == 3


@on_both
def test_search_stems_words_keeps_to_its_channel_and_follows_edits(threads, store):
    def found(words):
        return [hit.stored.message.id for hit in threads.search(KEY, words, 9)]

    assert found("FIRED") == ["10", "8"]
    assert found("kiln the") == ["2"]
    assert found("kiln wheel") == found("joined") == found("secret") == []
    with store.database.writing() as connection:
        text = 'see /etc/Größe.conf, "OR" कुम्हार'
        connection.execute(update(messages).where(messages.c.id == "2").values(text=text))
    assert found("kiln") == []
    for words in (
        "größe",
        "/etc/größe.conf",
        "कुम्हार",
        '"OR',
        "see OR",
        "(conf*) -see:",
        "conf\0\ud800",
    ):
        assert found(words) == ["2"], words
    for words in ("text:see", "see NEAR(a b)", "see'); --x", "see | kiln", "se*"):
        assert found(words) == []
    for words, complaint in (("* ^", "some words"), ("a " * 13, "at most 12")):
        with pytest.raises(InputError, match=complaint):
            found(words)


@on_both
def test_lists_go_on_page_by_page_over_a_long_history(store):
    lines = [
        (f"nick{n % 2}", f"talk of {n // 2} glaze", n - 1 if n % 2 else None) for n in range(9000)
    ]
    store.add(linked(lines))
    threads = Threads(store, ThreadSettings())
    first = threads.active(KEY, 70)
    second = threads.active(KEY, 70, before=first[-1].last_number)
    assert [each.number for each in first + second] == list(range(8999, 8719, -2))
    assert [hit.thread for hit in threads.search(KEY, "glaze", 140)] == first + second
    assert [hit.thread.number for hit in threads.search(KEY, "3 glaze", 9)] == [7]


def test_a_catch_up_starts_where_the_asker_left_off_with_their_own_thread(threads, store):
    busy = [("fay", "who has the blue glaze?", None), ("gus", "me", 20), ("fay", "may I?", 21)]
    store.add(linked([*busy, ("ed", "and wipe off the dust", 0), ("Ana", "hi", None)], start=20))
    heading, mine, other = ask(threads, "catchup")
    assert heading.startswith("2 conversations in #help since you last spoke")
    assert mine.startswith("[19] yours: why do my mugs have pinholes? — ana, cy, ed · 1 new of 5")
    assert other.startswith("[16] who has the blue glaze? — fay, gus · 3 new ·")
    assert ask(threads, "thread 19")[1:] == ["<ed> and wipe off the dust"]
    assert ask(threads, "catchup", rows=1)[0].endswith("!catchup 2")
    assert ask(threads, "catchup 2", rows=1)[1:] == [other]
    assert "not seen you speak" in ask(threads, "catchup", "stranger")[0]
    assert ask(threads, "catchup", "ed") == ["Nothing to catch up on in #help."]


def test_a_long_answer_says_how_to_get_the_rest(threads, store):
    assert ask(threads, "thread 1", page=2)[1:] == [
        "<ana> hi all",
        "<ana> hello, why do my mugs have pinholes?",
        "More: !thread 4",
    ]
    store.add(linked([("ivy", "which cone for stoneware?", None)], start=20))
    heading, _ = ask(threads, "open", rows=1)
    assert heading.endswith(
        "(and 1 from people who have left), oldest first. For newer ones, !open 16"
    )
    assert "stoneware" in ask(threads, "open 16", rows=1)[1]


def test_another_channels_thread_gets_the_same_answer_as_an_unknown_one(threads):
    assert threads.find(14).key.channel == "#staff"
    assert ask(threads, "thread 14") == [ask(threads, "thread 99")[0].replace("99", "14")]


def test_two_accounts_with_one_name_are_two_people(store):
    chat = linked(
        [("Sam", "which cone for stoneware?", None), ("Sam", "you should fire it to cone six", 0)]
    )
    store.add([replace(a, message=replace(a.message, account=a.message.id)) for a in chat])
    assert Threads(store, ThreadSettings()).find(1).outcome.status == "answered"


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("how do I print?", True),
        ("can anyone help with grub", True),
        ("the installer freezes at 40%", True),
        ("¿dónde está el horno?", True),
        ("窯はどこですか\uff1f", True),
        ("ໄປໃສມາ?", True),
        ("नमस्ते?", False),
        ("what\u2019s up ana?", False),
        ("hi all, how are you?", False),
        ("anyone here?", False),
        ("dabar, you there?", False),
        ("can I ask a question?", False),
        ("!help printer sharing", False),
        ("nice pots at https://example.org/?page=2", False),
        ("i need to go to sleep", False),
    ],
)
def test_a_request_for_help_is_told_from_small_talk(text, asks):
    assert phrases.asks_for_help(text) == asks


@given(st.lists(st.text(max_size=30) | st.sampled_from(["hi", ",", "so ", "\n", "http://x/y"])))
def test_a_title_is_one_short_line_and_never_empty(parts):
    title = phrases.as_title(text := "".join(parts))
    assert len(title) <= phrases.TITLE_LENGTH
    assert len(title.splitlines()) == bool(text.split())


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("THREADS ", Command("threads")),
        ("thread [12]", Command("thread", None, 12)),
        ("thread #12", Command("thread", None, 12)),
        ("open #help 7", Command("open", "#help", 7)),
        ("search #c++ a\nb", Command("search", "#c++", None, "a\nb")),
        ("solved 3 [5]", Command("solved", None, 3, answer=5)),
        ("reopen 3 5", None),
        ("open the kiln", None),
        ("help | ana", None),
        ("forgetme please", Command("help")),
        ("threadsafe", None),
        ("thread " + "9" * 30, None),
    ],
)
def test_text_is_a_command_only_if_all_of_it_parses(text, command):
    assert parse_command(text) == command


def test_a_catch_up_puts_mentions_first_and_says_what_the_bot_missed(threads, store):
    busy = [("fay", "who has the blue glaze?", None), ("gus", "me", 20), ("fay", "may I?", 21)]
    others = [("ed", "and wipe off the dust", 0), ("hal", "I think Ana has the key", None)]
    store.add(linked([*busy, *others, ("ivy", "bananas, anyone?", None)], start=20))
    gaps = [Gap(KEY, said(n).time, said(n + 300).time, "disconnected") for n in (-400, 15)]
    receive(store.database, [], gaps)
    heading, warning, mention, mine, other = ask(threads, "catchup")
    assert heading.startswith("3 conversations")
    assert warning.startswith("I missed part of that time in #help, 5 min in 1 gap;")
    assert mention.startswith("[20] mentions you")
    assert mention.endswith("<hal> I think Ana has the key")
    assert (mine[:11], other[:4]) == ("[19] yours:", "[16]")


def test_no_query_stops_at_some_number_of_messages(threads, store):
    store.add(linked([("joiner", "has joined", None)] * 6000, start=20))
    assert [each.stored.number for each in threads.open_questions(KEY)] == [3, 6]
    assert "since you last spoke" in ask(threads, "catchup", "bo")[0]


def test_a_thread_is_finished_after_a_silence_and_a_late_reply_reopens_it(store):
    threads = Threads(store, ThreadSettings(finish_minutes=10))
    for number, minutes, is_finished in ((0, 11, True), (1, 9, False)):
        (each,) = linked([("ana", "the kiln is cold", 0 if number else None)], start=number)
        time = datetime.now(UTC) - timedelta(minutes=minutes)
        store.add([replace(each, message=replace(each.message, time=time))])
        assert threads.find(1).finished == is_finished


@on_both
def test_a_persons_mark_wins_over_the_model_until_it_is_removed(threads, store):
    def outcome(number):
        found = threads.find(number).outcome
        return found and (found.status, found.answer, found.marked)

    by_model = outcome(1)
    assert "Message 2 is now marked as open" in ask(threads, "reopen 1")[0]
    store.add(linked([("ana", "thanks cy, that fixed it!", 3)], start=20))
    assert outcome(1) == ("open", None, True)
    assert [each.stored.number for each in threads.open_questions(KEY)] == [2, 3, 6]
    assert "solved, by message 12" in ask(threads, "solved 3 12")[0]
    assert outcome(3) == ("solved", "11", True)
    ask(threads, "noquestion 6")
    ask(threads, "answered 12")
    assert (outcome(6), outcome(12)[0]) == (None, "answered")
    for number in (2, 6):
        ask(threads, f"unmark {number}")
    assert (outcome(1)[1:], outcome(6)) == (by_model[1:], ("open", None, False))

    ask(threads, "answered 3")
    assert outcome(3) == ("answered", "11", True)
    ask(threads, "reopen 11")  # It becomes a question of its own.
    assert 11 in [each.stored.number for each in threads.open_questions(KEY)]
    assert outcome(1)[1:] == by_model[1:]

    assert "must come after the question" in ask(threads, "solved 6 4")[0]
    for text in ("solved 14", "solved 6 15"):  # These numbers are in a private channel.
        assert ask(threads, text)[0].startswith("There is no conversation")
    assert not threads.find(6).outcome.marked


def test_a_similar_question_comes_with_its_own_answer_and_not_its_threads_first(threads, store):
    buried = [("gus", "how do I recycle dried clay?", 10), ("hal", "soak it in a bucket", 20)]
    later = linked(buried, start=20)
    store.add([replace(each, thread="0") for each in later])
    _, first, answer_line, *_ = ask(threads, "similar recycling dried clay")
    assert first.startswith("[16] how do I recycle dried clay? —")
    assert answer_line == "  Answer [17]: <hal> soak it in a bucket"
    assert ask(threads, "similar secret kiln")[1].startswith("[3] ")  # Nothing from #staff.
    ask(threads, "noquestion 16")
    assert "no question like that" in ask(threads, "similar recycling dried clay")[0]
