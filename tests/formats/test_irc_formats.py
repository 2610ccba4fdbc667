from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.reading import read
from unbraid import InputError
from unbraid.core import presence
from unbraid.formats.lines.format import parse
from unbraid.formats.lines.irc import IRC_FORMATS

START = datetime(2025, 3, 14, 23, 51, tzinfo=UTC)
CTIME = "Fri Mar 14 23:50:04 2025"
#: A banner, the `strftime` format of a stamp, and the form of a message.
LAYOUTS = [
    (f"Session Start: {CTIME}\nSession Ident: #shed", "[%H:%M] ", "<@{}> {}"),
    (f"Session Start: {CTIME}", "03[%H:%M:%S] ", "<{}> {}"),
    (f"Session Start: {CTIME}", "(%I:%M %p) ", "<{}> {}"),
    (f"Session Start: {CTIME}", "%H:%M:%S ", "<{}> {}"),
    ("[00:00] --- Fri Mar 14 2025", "[%H:%M] ", "<{}> {}"),
    (f"--- Log opened {CTIME}", "%H:%M", "<{}>{}"),
    (f"--- Log opened {CTIME}", "%Y-%m-%d %H:%M ", "< {}> {}"),
    (f"--- Log opened {CTIME}", "%H:%M:%S ", "{:>12} | {}"),
    ("--- Log opened Fr Mär 14 23:50:04 2025", "%H:%M ", "< {}> {}"),
    ("--- Journal ouvert ven. mars 14 23:50:04 2025", "%H:%M ", "< {}> {}"),
    (f"**** BEGIN LOGGING AT {CTIME}", "maalis %d %H:%M:%S ", "<{}>\t{}"),
    (f"**** BEGIN LOGGING AT {CTIME}", "%b %d %H:%M:%S ", "{}\t{}"),
    (f"**** BEGIN LOGGING AT {CTIME}", "[%H:%M:%S] ", "<{}> {}"),
    ("", "%d-%m-%Y %H:%M:%S ", "< {}> {}"),
    ("", "[%m/%d/%y %I:%M %p] ", "<{}> {}"),
    ("", "@EPOCH ", "<{}!~u@example.org> {}"),
    ("", "[%d %b %Y %H:%M] ", "<{}!n=u@example.org> +{}"),
    ("", "%Y-%m-%dT%H:%M:%SZ ", "<{}> {}"),
    ("", "[%Y/%m/%d %H:%M] ", "<{}> {}"),
    ("", "[%Y-%m-%dT%H:%M:%S+0000] ", "<{}> {}"),
    ("", "[%a %b %d %Y] [%H:%M:%S] ", "<{}>\t{}"),
    ("", "[%A, %B %d, %Y] [%I:%M:%S %p UTC] ", "<{}>\t{}"),
    ("", "[%A %d %B %Y] [%H:%M:%S] ", "<{}>\t{}"),
]


def written(layout, chat):
    banner, stamp, form = layout
    lines = [banner]
    for minutes, line in enumerate(chat):
        time = START + timedelta(minutes=5 * minutes)
        before = time.strftime(stamp).replace("EPOCH", f"{time.timestamp():.0f}")
        lines.append(before + (line if isinstance(line, str) else form.format(*line)))
    return "\n".join(lines)


nicks = st.sampled_from(["ana", "bo_", "[cy]", "dee|away", "Éva", "x-1"])
words = st.sampled_from(["kiln", "has joined", "<b>", "a: b", "*", "-->", "é", "x@y", "|", "(no)"])
texts = st.lists(words, min_size=1, max_size=4).map(lambda some: " ".join(["so", *some]))


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=5)
@given(st.lists(st.tuples(nicks, texts), min_size=1, max_size=4))
def test_chat_that_opens_with_an_event_reads_back_the_same(layout, chat):
    join, *said = read(written(layout, ["* wick (~w@h) has joined #shed", *chat]), "a.log")
    assert (join.speaker, presence.says_joined(join), join.time) == ("wick", True, START)
    assert [(each.speaker, each.text) for each in said] == chat
    assert said[-1].time == START + timedelta(minutes=5 * len(chat))


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150)
@given(st.sampled_from(LAYOUTS), st.integers(0, 150), st.integers(0, 3), st.text("09 \n\t<*:[²月"))
def test_a_damaged_log_gives_messages_or_an_input_error(layout, place, lost, added):
    log = written(layout, [("ana", "hi"), "* bo waves", ("bo", "yes")])
    with suppress(InputError):
        messages = read(log[:place] + added + log[place + lost :], "a.log")
        assert len({each.id for each in messages}) == len(messages)


def line(text):
    return read(f"[10:00] <ana> hi\n[10:01] {text}", "a.log")[1]


EVENTS = {
    presence.says_joined: """* cy (~c@h) has joined #shed
        * cy joined #shed
        * cy (~c@h) has joined
        * Joins: cy (c@h)
        *** cy <cy!~c@h> has joined #shed
        -!- cy(~c@h) has joined #shed
        --> cy has joined this channel (~c@h).
        -->| cy (c@h) has joined #shed
        Join\tcy has joined this channel (c@h).
        → cy joined (c@h)
        cy (c@h) joined #shed.
        cy [c@h] entered the room.
        cy has joined #shed
        -dircproxy- cy (c@h) joined the channel
        -irc.example.org- cy (c@h) joined the channel
        * cy (~c@ ) has joined #shed
        <cy> cy has joined #shed
        * cy (c@h) ist beigetreten.
        --> cy (c@h) hat #shed betreten""",
    presence.says_quit: """* cy has quit (Ping timeout: 240 seconds)
        * cy (c@h) Quit (Quit: bye)
        * cy has quit IRC
        * cy has disconnected (bye)
        * cy hat die Verbindung getrennt (bye).
        * cy a quitté (bye)
        *** Signoff: cy (bye)
        <-- cy has left this server (a > b).
        |<-- cy has left examplenet (Quit: bye)
        ⇐ cy quit (c@h): Read error
        cy (c@h) left irc: Quit: bye
        cy (c@h) got netsplit.
        cy left the room (quit: bye).
        cy has quit [Client Quit]""",
    presence.says_left: """* cy (c@h) has left #shed
        * cy was kicked by bo (out)
        * cy has been kicked by bo (out)
        <--\tbo has kicked cy from #shed (out)
        <--| cy has left #shed
        ← cy left (c@h)
        cy (c@h) left #shed (bye).
        cy kicked from #shed by bo: out""",
    lambda event: presence.new_nick(event) == "dee": """* cy is now known as dee
        <-> cy is now known as dee
        =-= cy is now known as dee
        |Nick| cy is now known as dee.
        * cy → dee
        * cy heißt jetzt dee
        Nick change: cy -> dee
        --- cy (c@h) changed nickname to dee""",
    lambda event: event.kind == "system": """* cy sets mode: +o bo
        * cy changes topic to 'clay'
        * cy gives channel operator status to bo
        * cy set +v bo
        * cy (c@h) hat die Verbindung getrennt
        cy changed the topic of #shed to: clay""",
}


def test_an_event_keeps_its_speaker_and_gets_a_known_wording():
    for says_so, texts in EVENTS.items():
        for text in map(str.strip, texts.splitlines()):
            event = line(text)
            assert (event.speaker, says_so(event)) == ("cy", True), text


def test_what_a_server_or_client_says_has_no_speaker():
    for text in (
        "* Now talking in #shed",
        "* Topic is 'clay'",
        "* Set by bo!b@h on Tue Mar 04 10:00:00",
        "* Disconnected",
        "* Cannot join #shed (You are banned).",
        "* Unable to join channel (invite only)",
        "* Connect retry #1 irc.example.org (6667)",
        "* DCC SEND clay.png to bo aborted.",
        "* Notify: bo is online (examplenet).",
        "* [bo] (b@h): Bo",
        "* [bo] End of WHOIS list.",
        "* Sie sprechen jetzt in #shed",
        "[msg(bo)] hello",
        "* Users on #shed: ana bo",
        "-!- Netsplit a.net <-> b.net quits: cy",
        "=== #shed was created long ago",
        "#shed: mode change '+o cy' by bo!b@h",
        "-ChanServ- [#shed] Welcome",
        "-irc.example.org- *** Looking up your hostname",
        "<***> Buffer Playback...",
    ):
        assert (line(text).kind, line(text).speaker) == ("system", ""), text


def test_an_action_that_starts_like_an_event_stays_an_action():
    for text in (
        "* cy has left the kiln on",
        "* cy has quit smoking",
        "* cy joined a band",
        "* cy has disconnected the kiln",
        "* cy a quitté la ville",
        "* cy sets the table",
        "* cy was kicked in the shin",
        " * cy has left",
        "Action: cy has left",
        "-*- cy waves",
        "— cy waves",
        "• cy: waves",
        "[cy!c@h] ACTION waves",
    ):
        assert (line(text).kind, line(text).speaker) == ("action", "cy"), text


def test_a_private_message_in_irssi_has_its_senders_nick():
    assert (line("[bo(~b@h)] psst").speaker, line("[bo(~b@h)] psst").text) == ("bo", "psst")


def test_a_log_of_names_and_colons_has_the_same_events():
    join, *_, gone = read(
        "(10:00) cy [c@h] entered the room.\n(10:01) cy: hi\n(10:02) * cy has quit (bye)"
    )
    assert (presence.says_joined(join), presence.says_quit(gone)) == (True, True)


def test_the_time_may_follow_the_nick():
    log = "-dircproxy- [10:00] cy (c@h) joined the channel\n<ana!a@h> [10:01] hi"
    assert [(each.speaker, each.text, each.time.minute) for each in read(log)] == [
        ("cy", "has joined the channel", 0),
        ("ana", "hi", 1),
    ]


def test_a_log_with_no_times_takes_its_banners():
    log = f"Session Start: {CTIME}\n* Now talking in #shed\n<ana> hi\n* bo waves\n<bo> yes"
    assert [(each.id, each.kind, f"{each.time:%F %R}") for each in read(log, "a.log")] == [
        (str(number), kind, "2025-03-14 23:50")
        for number, kind in enumerate(["system", "message", "action", "message"], 1)
    ]


@pytest.mark.parametrize("text", ["* milk\n* eggs", "--- a.py\n+++ b.py", "<html>\n<p> hi</p>"])
def test_a_list_a_patch_and_a_web_page_are_no_chat(text):
    with pytest.raises(InputError):
        read(text, "a.txt")


def test_a_month_in_an_unknown_language_costs_only_the_date():
    (message,) = read("--- Log opened Ij Zzz 14 23:50:04 2025\n23:51 < ana> hi", "a.log")
    assert f"{message.time:%F %R}" == "1970-01-01 23:51"


def test_no_format_mistakes_a_programs_log_for_chat():
    assert not any(parse("2025-03-14 10:00:00 INFO | up", form) for form in IRC_FORMATS.values())


def test_a_log_whose_spaces_are_all_no_break_spaces_reads_the_same():
    log = "[23:51] <ana> is it free?\n[23:52] * bo is now known as cy\n"
    assert read(log.replace(" ", "\xa0")) == read(log)
