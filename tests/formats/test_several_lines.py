import os
import shlex
import warnings
from contextlib import closing
from pathlib import PurePath

import pytest

from tests.formats.reading import read
from unbraid import InputError
from unbraid.core.message import MAX_TEXT
from unbraid.formats.detection import read_log
from unbraid.formats.reading import Options, Reading
from unbraid.formats.source import MAX_LINE, Source

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def texts(log, **options):
    return [(each.id, each.text) for each in read(log, **options)]


@pytest.mark.parametrize(
    ("head", "pattern"),
    [
        ("[10:00] <ana> ", None),
        ("10:00 <ana> ", None),
        ("2025-03-04 10:00:00\tana\t", None),
        ("[2025-03-04 10:00:00] <ana> ", None),
        ("(10:00:00) Ana L: ", None),
        ("10:00|ana|", r"(?P<time>.+?)\|(?P<speaker>.+?)\|(?P<text>.*)"),
    ],
)
def test_lines_with_no_stamp_continue_a_message_with_their_indentation(head, pattern):
    log = f"{head}it says:\nError: cone 6\n\n  at shelf 2\n\n{head}odd"
    assert texts(log, pattern=pattern) == [
        ("0", "it says:\nError: cone 6\n\n  at shelf 2"),
        ("5", "odd"),
    ]


@pytest.mark.parametrize(
    "note",
    [
        "**** BEGIN LOGGING",
        "--- Day changed",
        "Session Close: Tue",
        "[25:61] <cy> late",
        "10:00 <cy> from another client",
    ],
)
def test_a_note_or_an_unknown_stamp_continues_nothing(note):
    with warnings.catch_warnings(action="ignore"):
        said = read(f"[10:00:00] <ana> one\n{note}\n[10:01:00] <bo> two", format="znc")
    assert [each.text for each in said if each.kind == "message"] == ["one", "two"]


@pytest.mark.parametrize("head", ["[10:00] <ana> ", "(10:00) <ana> ", "[10:00] ana: "])
def test_a_list_in_a_message_is_not_taken_for_actions(head):
    text = "to do\n* buy clay\n* fire it\n* glaze it"
    assert texts(f"{head}{text}\n{head}done") == [("0", text), ("4", "done")]


@pytest.mark.parametrize(
    "prose",
    ["Notes\n* buy clay\n* fire it", "Diary\n" + ("[10:00] Note: rain\n" + "more rain\n" * 30) * 2],
    ids=["list", "diary"],
)
def test_prose_with_a_few_lines_like_chat_is_refused(prose):
    with pytest.raises(InputError, match="line 1: most lines"):
        read(prose)


def test_a_log_can_open_with_a_long_message():
    assert len(read("[10:00] <ana> see\n" + "a line\n" * 500 + "[10:01] <bo> no")) == 2


def test_a_line_with_a_bad_date_is_skipped_with_the_rest_of_its_message():
    log = "[2025-02-30 10:00] <ana> one\nmore\n[2025-03-01 10:00] <bo> two"
    with pytest.warns(UserWarning, match="skipped 1 record.*date.*line 1"):
        assert texts(log) == [("2", "two")]


@pytest.mark.parametrize("long", ["x" * 3 * MAX_LINE, "xxx\n" * MAX_TEXT], ids=["line", "lines"])
def test_too_long_a_message_is_cut_and_costs_no_other(long):
    with pytest.warns(UserWarning, match="all but the first 100,000 characters.*line 1"):
        first, second = read(f"[10:00] <ana> {long}\n[10:01] <bo> two")
    assert (len(first.text), second.text, int(second.id)) == (MAX_TEXT, "two", long.count("\n") + 1)


@pytest.mark.parametrize("head", [b"[10:00] <ana> ", b"24/03/2025, 10:00 - ana: "])
def test_a_live_pipe_gives_a_message_without_waiting_for_the_next(head, monkeypatch):
    monkeypatch.setattr("unbraid.formats.files.pipe._PAUSE", 0)
    out, into = os.pipe()
    with os.fdopen(out, "rb") as stream, os.fdopen(into, "wb", buffering=0) as writer:
        writer.write(head + b"one\n  two\n\n")
        with closing(Source(PurePath("stdin"), stream)) as source:
            messages = iter(read_log(source, Reading(Options(), "live")))
            assert next(messages).text == "one\n  two"
            writer.write(b"late\n")
            late = next(messages)
            assert (late.id, late.speaker, late.text) == ("3", "ana", "late")


@pytest.mark.parametrize(
    "line",
    [
        "2025-03-04 10:0{0}:00 | {1} | {2}",
        "10:0{0}:00 {1}: {2}",
        "04/03/2025 10:0{0} PM;{1};{2}",
        "{1} (10:0{0}): {2}",
        "{1} [Mar 4, 2025 10:0{0} AM] {2}",
        "174113234{0}\t{1}\t{2}",
        "Tue Mar 4 2025 10:0{0} ' \x1b\u202e {1} >> {2}",
        "#shed 2025-03-04T10:0{0}:00Z {1}: {2}",
    ],
)
def test_the_suggested_pattern_reads_a_file_of_no_known_format(line):
    chat = [("Ana L", "is it free: now?"), ("bo", "until noon"), ("Ana L", "good")]
    log = "\n".join(line.format(number, *said) for number, said in enumerate(chat))
    with pytest.raises(InputError, match="line 1: most lines") as caught:
        read(log)
    assert str(caught.value).isprintable()
    words = shlex.split(str(caught.value).partition("start from ")[2])
    options = {
        flag[2:].replace("-", "_"): value
        for flag, value in zip(words[::2], words[1::2], strict=True)
    }
    messages = read(log, **options)
    assert [(each.speaker, each.text) for each in messages] == chat
    assert messages[0].time < messages[1].time


def test_a_pattern_is_suggested_for_a_line_of_spaces_and_tabs():
    with pytest.raises(InputError, match="--pattern"):
        read("10:01:07" + "\t " * 20_000 + "x")
