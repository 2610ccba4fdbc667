import csv
import io
import json
import warnings
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.reading import read
from unbraid import InputError
from unbraid.formats.finding import read_file
from unbraid.formats.labels.annotations import read_labelled

START = datetime(2025, 3, 4, 23, 52, tzinfo=UTC)
TEXTS = st.text(st.sampled_from('ab ,;"\t\né<'), min_size=1).map(lambda text: f"x{text}x")
CHAT = st.lists(st.tuples(st.sampled_from(["ana", "Bo B"]), TEXTS), min_size=1, max_size=4)
DISCORD = "AuthorID,Author,Date,Content,Attachments,Reactions\n"
LABELLED = {
    "a.annot": "T1 60 ana :  one\nT2 70 bo *  waves\nT1 80 cy :  two\n",
    "b.txt": "[2017-01-01 10:00:00] <ana> one\nmore\n[2017-01-01 10:02:00] <cy> two\n"
    f"{'-' * 70}\n[2017-01-01 10:01:00] <bo> waves\n",
    "c.json": json.dumps([[{"speaker": "a", "utterance": "one", "label": 0}] * 2] * 2, indent=1),
}


def as_gitter(chat):
    rows = [
        ("a" * 24, "org/shed", f"{START + timedelta(seconds=n):%FT%T}.000Z", "u", who, n, text)
        for n, (who, text) in enumerate(chat)
    ]
    csv.writer(table := io.StringIO(), delimiter="\t").writerows(rows[::-1] + rows[:1])
    return table.getvalue()


def test_a_nul_in_a_rooms_id_is_replaced():
    table = as_gitter([("ana", "one"), ("bo", "two")]).replace("\naaa", "\naa\0", 1)
    assert {each.origin[:10] for each in read(table, "a.tsv")} == {"gitter-aaa", "gitter-aa\ufffd"}


def as_discord(chat):
    rows = [(1, who, "2025-03-04T23:52:20.1610000+00:00", text, "", "") for who, text in chat]
    csv.writer(table := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    return DISCORD + table.getvalue()


@pytest.mark.parametrize("write", [as_gitter, as_discord])
@given(chat=CHAT)
def test_any_chat_reads_back_in_order_and_once(write, chat):
    assert [(each.speaker, each.text) for each in read(write(chat), "a.txt")] == chat


@given(
    st.sampled_from(
        [
            *LABELLED.items(),
            *(("a.tsv", write([("a", "b\nc")] * 3)) for write in (as_gitter, as_discord)),
        ]
    ),
    st.integers(0, 300),
    st.sampled_from([b'"', b"\t", b"\n", b"\0", b"\xff", b"9" * 12, b""]),
)
def test_a_damaged_file_is_read_or_refused_cleanly(sample, at, piece):
    name, content = sample[0], sample[1].encode()
    at %= len(content)
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        for message in read(content[:at] + piece + content[at + 1 :], name):
            assert "\0" not in message.speaker + message.id


def test_a_gitter_row_that_is_cut_short_costs_no_other():
    with pytest.warns(UserWarning, match="seven cells.*line 3"):
        (message,) = read(as_gitter([("ana", "hi")]) + "a" * 24, "shed.tsv")
    assert (message.channel, message.time) == ("org/shed", START)


def test_spaces_and_an_empty_column_change_no_gitter_row():
    table = as_gitter([("ana", "hi")])
    assert read(table.replace("ana", "ana ").replace("\r", "\t"), "a.tsv") == read(table, "a.tsv")


def test_gitter_with_headings_is_put_in_order():
    rows = (f"A,ana,m{n},2017-01-0{n}T10:00:00.000Z,{n}\n" for n in (3, 2, 1, 2))
    table = "fromUser.displayName,fromUser.username,id,sent,text\n" + "".join(rows)
    assert [(m.speaker, m.text) for m in read(table, "a.csv")] == [("ana", n) for n in "123"]


@pytest.mark.parametrize(
    "when",
    ["04-Mar-25 11:52 PM", "04-mars-25 23:52", "04-mar.-25 11:52 p. m.", "04.03.2025 23:52"],
)
def test_an_old_discord_table_has_its_dates_events_and_attachments(when):
    table = (
        "Author;Date;Content;Attachments;\n"
        f'"ana";"{when}";"Joined the server.";"";\n'
        f'"ana";"{when}";"";"https://example.org/1/a%20b.png?ex=1,files\\c.txt";\n'
    )
    assert [(m.kind, m.text, m.time) for m in read(table, "a.csv")] == [
        ("system", "Joined the server.", START),
        ("message", "a b.png c.txt", START),
    ]


@pytest.mark.parametrize("name", LABELLED)
def test_labelled_data_is_replayed_as_it_is_evaluated(tmp_path, name):
    def summary(messages):
        return [(m.channel, m.id, m.speaker, m.text, m.time, m.kind) for m in messages]

    (tmp_path / name).write_text(LABELLED[name])
    evaluated = [m for log in read_labelled(tmp_path / name) for m in log.messages]
    assert summary(read_file(tmp_path)) == summary(read_file(tmp_path / name)) == summary(evaluated)
