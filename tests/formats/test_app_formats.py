import warnings
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.reading import read
from unbraid import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RULE = "=" * 62
HEADER = f"{RULE}\nGuild: Shed\nChannel: Text / kiln\nTopic: firing\nand glazes\n{RULE}\n\n"


def summary(log, **options):
    return [(each.kind, each.speaker, each.text) for each in read(log, **options)]


@pytest.mark.parametrize(
    "stamp",
    [
        "24/03/2025, 21:05 - ",
        "3/24/25, 9:05\u202fPM - ",
        "24/3/25, 9:05\xa0p.\xa0m. - ",
        "24/3/2025 9:05 de la noche - ",
        "24.03.25, 9:05 nachm. - ",
        "24.03.25 um 21:05 - ",
        "24.3.2025 klo 21.05 - ",
        "24.03.2025 kl. 21.05 - ",
        "24/03/2025 à 21:05 - ",
        "24/03/25 às 21:05 - ",
        "24-03-2025 21:05 - ",
        "2025-03-24 9:05 em - ",
        "2025-03-24, 21 h 05 - ",
        "2025/3/24 晚上9:05 - ",
        "2025. 3. 24. 오후 9:05 - ",
        "21:05, 24/03/2025 - ",
        "\u200f٢٤\u200f/٣\u200f/٢٠٢٥، ٩:٠٥ م - ",  # noqa: RUF001
        "[24.03.25, 21:05:00] ",
        "[2025/3/24 下午9:05:00] ",
        "[9:05 PM, 3/24/2025] ",
        "24/03/25 21:05:00: ",
    ],
)
def test_whatsapp_is_read_in_each_locale(stamp):
    (message,) = read(f"{stamp}Ana L: free: now?\nor later")
    assert (f"{message.time:%F %R}", message.speaker, message.text) == (
        "2025-03-24 21:05",
        "Ana L",
        "free: now?\nor later",
    )


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('Ana created group "Kiln: 2"', ("system", "", 'Ana created group "Kiln: 2"')),
        ("Kiln: \u200eAna hat Bo hinzugefügt.", ("system", "Kiln", "Ana hat Bo hinzugefügt.")),
        ("Bo: This message was deleted", ("system", "Bo", "This message was deleted")),
        ("\u202a+44\xa07700 900123\u202c: hi", ("message", "+44 7700 900123", "hi")),
        ("~\u202fBo: hi \u200e<This message was edited>", ("message", "Bo", "hi")),
        ('Bo "B" L: <Media omitted>', ("message", 'Bo "B" L', "<Media omitted>")),
        ("Bo: \u200e<attached: 1.jpg>", ("message", "Bo", "<attached: 1.jpg>")),
        ("Bo: \u200ePOLL:\n\u200eOPTION: six", ("message", "Bo", "POLL:\nOPTION: six")),
        ("\u200eKiln: Ana added Bo", ("system", "Kiln", "Ana added Bo")),
        ("Bo:", ("message", "Bo", "")),
    ],
)
def test_whatsapps_notices_are_events_and_its_marks_are_dropped(line, expected):
    assert summary(f"[24/03/25, 21:05:00] {line}\n[24/03/25, 21:06:00] Cy: hi")[0] == expected


def test_an_iphones_file_is_speech_in_any_language():
    log = "\u200e[24.3.2025 21.05.00] Bo: \u200ekuva jätetty pois"
    assert summary(log) == [("message", "Bo", "kuva jätetty pois")]


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (["03/04/25"] * 300 + ["03/13/25"], "2025-03-04"),
        (["03/04/25", "13/04/25"], "2025-04-03"),
        (["03/04/25", "04/01/25"], "2025-03-04"),
        (["03.04.25"], "2025-04-03"),
        (["25/03/30", "25/03/31", "25/04/01"], "2025-03-30"),
    ],
)
def test_the_order_of_day_and_month_comes_from_the_whole_file(dates, first):
    messages = read("".join(f"{date}, 10:00 - Bo: hi\n" for date in dates))
    assert f"{messages[0].time:%F}" == first


def test_ambiguous_dates_are_reported_unless_a_time_format_is_given():
    log = "3/4/25, 9:05 PM - Bo: hi"
    with pytest.warns(UserWarning, match="month first.*--time-format '%d/%m/%y'"):
        assert read(log)[0].time.month == 3
    assert read(log, time_format="%d/%m/%y")[0].time.month == 4


@pytest.mark.parametrize("pasted", ["[10:00] <cy> hi\n" * 50, "[09:00, 23/03/2025] Cy: hi\n"])
def test_a_chat_that_is_pasted_into_a_message_stays_in_it(pasted):
    log = f"24/03/2025, 10:00 - Bo: see\n{pasted}24/03/2025, 10:01 - Ana: ok"
    assert summary(log) == [("message", "Bo", f"see\n{pasted}".strip()), ("message", "Ana", "ok")]


@pytest.mark.parametrize(
    "head",
    [
        "10:01:07\t From Ana L : ",
        "10:01:07 From Ana L to Everyone : ",
        "10:01:07\t From  Ana L  to  Bo(Direct Message) : ",
        "10:01:07\t From Ana L to Bo (Privately) : ",
        "10:01:07 From Ana L To Everyone:\n\t",
        "2025-03-04 10:01:07 From Ana L to Hosts and panelists:\n\t",
        "10:01:07 Von Ana L an Alle:\n\t",
        "10:01:07 De Ana L à tout le monde :\n\t",
        "10:01:07 발신자 Ana L 수신자 모두에게:\n\t",
        "10:01:07  Ana L 對 所有人:\n\t",
        "10:01:07\tAna L:\t",
    ],
)
def test_each_of_zooms_shapes_is_read(head):
    (message,) = read(f"{head}go to this : page\n\t  now:")
    assert (f"{message.time:%T}", message.speaker, message.text) == (
        "10:01:07",
        "Ana L",
        "go to this : page\n  now:",
    )


def test_zooms_replies_are_stated_and_its_reactions_are_events():
    said = [
        "is the kiln free this evening?",
        'Reacted to "is the kiln free thi..." with 👍',
        'Replying to "is the kiln free thi..."\n\t\n\tuntil noon',
        'Replying to "unsaved"\n\tyes',
    ]
    messages = read("".join(f"10:01:07 From Ana to Everyone:\n\t{text}\n" for text in said))
    assert messages[1].kind == "system"
    assert [(m.text, m.reply_to) for m in messages[2:]] == [("until noon", "0"), ("yes", None)]


@pytest.mark.parametrize("stamp", ["24-Mar-25 09:05 PM", "3/24/2025 9:05 PM", "24.03.2025 21:05"])
def test_discords_header_sections_and_notices_are_not_speech(stamp):
    said = [
        "ana#0042 (pinned)\nsee\n[2025-01-02 10:00:00] Started\n\n{Reactions}\nfire (2)",
        "bo\n\n\n{Attachments}\nhttps://example.org/1/crack.png?ex=1\n\n{Reactions}\nsad",
        "Kiln bot\n\n\n{Embed}\nFiring rota",
        "cy\nJoined the server.",
    ]
    log = HEADER + "".join(f"[{stamp}] {each}\n\n\n" for each in said)
    log += f"{RULE}\nExported 4 message(s)\n{RULE}\n"
    assert summary(log) == [
        ("message", "ana", "see\n[2025-01-02 10:00:00] Started"),
        ("message", "bo", "crack.png"),
        ("message", "Kiln bot", "Firing rota"),
        ("system", "cy", "Joined the server."),
    ]
    assert {(m.channel, f"{m.time:%F %R}") for m in read(log)} == {("kiln", "2025-03-24 21:05")}


def test_a_discord_export_is_empty_only_if_it_has_no_messages():
    assert read(f"{HEADER}{RULE}\nExported 0 message(s)\n{RULE}\n") == []
    with pytest.raises(InputError, match="line 8"):
        read(f"{HEADER}[last Tuesday] ana\nhi\n")


def test_names_and_colons_are_read_with_their_banner_and_events():
    log = (
        "# Start logging at 2025-03-04 10:00:00 CET\n[10:00:01]  Ana L: see: this\n"
        "[10:00:02] bo left the room (quit: bye).\n[10:00:03] ***cy waves"
    )
    assert summary(log) == [
        ("message", "Ana L", "see: this"),
        ("system", "bo", "has quit (quit: bye)."),
        ("action", "cy", "waves"),
    ]
    assert f"{read(log)[0].time:%F}" == "2025-03-04"


@pytest.mark.parametrize("stamp", ["[10:00]", "[2025-03-04 10:00:00]"])
def test_an_irc_log_that_opens_with_a_name_and_a_colon_is_still_irc(stamp):
    with warnings.catch_warnings(action="ignore"):
        said = summary(f"{stamp} Topic: kilns\n{stamp} <ana> bo: hi\n{stamp} <bo> ana: hi")
    assert [speaker for _, speaker, _ in said] == ["", "ana", "bo"]


def test_a_programs_log_is_not_taken_for_notices():
    with pytest.raises(InputError, match="line 1: most lines"):
        read("2025-03-04 10:00:00 - started\n2025-03-04 10:00:01 - stopped")


#: For each format: what starts a file, a message, and each further line of a message.
WRITERS = {
    "whatsapp": ("", "{0:%d/%m/%Y, %H:%M} - {1}: {2}\n", "\n"),
    "zoom": ("", "{0:%F %T} From {1} to Everyone:\n\t{2}\n", "\n\t"),
    "discord-text": (HEADER, "[{0:%m/%d/%Y %I:%M %p}] {1}\n{2}\n\n\n", "\n"),
    "name-colon": ("# Start logging at 2025-03-24\n", "[{0:%T}] {1}: {2}\n", "\n"),
}
WORD = st.text("abzÉ語7", min_size=1, max_size=5)
NAME = st.lists(WORD, min_size=1, max_size=3).map(" ".join)
TEXT = st.lists(st.tuples(WORD, st.sampled_from([" ", ": ", "\n", "\n\n  ", " - "])), max_size=4)
CHAT = st.lists(st.tuples(st.integers(0, 600), NAME, TEXT), min_size=2, max_size=5)


def written(name, chat):
    log, message, newline = WRITERS[name]
    time, said = datetime(2025, 3, 24, 13, tzinfo=UTC), []
    for minutes, speaker, pieces in chat:
        text = "".join(map("".join, pieces)) + "end"
        log += message.format(time, speaker, text.replace("\n", newline))
        said.append((time, speaker, text))
        time += timedelta(minutes=minutes)
    return log, said


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(chat=CHAT)
def test_any_chat_reads_back_the_same(name, chat):
    log, said = written(name, chat)
    assert [(each.time, each.speaker, each.text) for each in read(log)] == said


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=40)
@given(damage=st.lists(st.tuples(st.integers(0, 400), st.text("09:/.[] \t\n\u200e٣M", max_size=3))))
def test_a_damaged_chat_is_read_or_refused_cleanly(name, damage):
    log, _ = written(name, [(5, "Ana L", [("one", "\n")])] * 3)
    for at, text in damage:
        log = log[: at % len(log)] + text + log[at % len(log) + 1 :]
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        numbers = [int(message.id) for message in read(log)]
        assert numbers == sorted(set(numbers))


@pytest.mark.parametrize("inner", ["27/03/2025 19:00 - Match: away", "27/03/25, 19:00 - Training"])
def test_a_schedule_stays_in_its_message(inner):
    log = f"24/03/2025, 10:00 - Bo: see\n{inner}\n24/03/2025, 10:01 - Ana: ok"
    assert [each.text for each in read(log)] == [f"see\n{inner}", "ok"]


def test_joined_exports_in_several_styles_are_all_read():
    log = "24/03/25, 10:00 - Bo: a\n[25/03/2025 10:00:00] Cy: b\n23.03.25, 10:00 - Di: c"
    assert [each.text for each in read(log)] == ["a", "b", "c"]


def test_a_dated_line_that_may_be_a_message_is_reported():
    with pytest.warns(UserWarning, match="line 2 has a date in another style"):
        assert len(read("24/03/25, 10:00 - Bo: a\n23.03.25, 10:00 - Di: c")) == 1


def test_a_line_of_unknown_form_with_the_apps_own_stamp_is_reported():
    with pytest.warns(UserWarning, match="1 line.s. of unknown form"):
        assert len(read("10:00:01 From Bo to All:\n\thi\n" * 2 + "10:00:09 Cy waves")) == 3


@pytest.mark.parametrize(
    ("log", "text"),
    [
        ("10:00:01 From Bo to All:\n\t{}", "Removed a typo from the slides"),
        ("10:00:01 From Bo to All:\n\t{}", "Reacted to the news with shock"),
        ("10:00:01\t Kimden Bo : {}", "selam"),
        ("[3/13/2012 10:00:05 AM | Edited 10:00:30 AM] Bo: {}", "hi"),
        ("(11:22:34) @Bo: {}", "hi"),
        ("[10:00] Bo: {}\n[10:01] Cy: ok", "try\n--- a\n*** note"),
    ],
)
def test_speech_in_rarer_shapes_is_speech(log, text):
    assert summary(log.format(text))[0] == ("message", "Bo", text)


@pytest.mark.parametrize("name", ['Jo "JJ', 'Tom 6ft 2"'])
def test_a_name_may_have_one_quotation_mark(name):
    assert summary(f"24/03/2025, 10:00 - {name}: hi") == [("message", name, "hi")]


def test_a_change_of_subject_is_an_event():
    log = "[10:00] Bo: hi\n[10:02] Ana changed the subject to: glazes"
    assert summary(log)[1][:2] == ("system", "Ana")


@pytest.mark.parametrize(
    "log",
    [
        "Session Start: Fri Mar 13 09:00:00 2020\n(10:00:01) ana: hi",
        "Conversation with #x at Fri 13 Mar 2020 09:00:00 AM CET on me\n(10:00:01 AM) ana: hi",
        "Mar 13, 2020, 3:00 PM - Ana: hi",
        f"{HEADER}[Friday, March 13, 2020 11:52 PM] ana\nhi",
        "13/3/2563 15:00 - Ana: hi",
        "[13/3/63 BE 15:00:00] Ana: hi",
    ],
)
def test_the_date_comes_from_a_banner_a_months_name_or_a_buddhist_year(log):
    assert f"{read(log)[0].time:%F}" == "2020-03-13"
