import gzip
import io
import sys
import zipfile
from datetime import UTC, date, datetime, time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.chat import as_jsonl, random_chat
from tests.formats.reading import read
from unbraid import InputError
from unbraid.core.message import Assignment
from unbraid.formats import source
from unbraid.formats.finding import read_file

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
CHAT = {"time": [NOON, NOON], "speaker": ["ana", None], "text": [" hi\n", None]}


def parquet(columns, **options):
    pq.write_table(pa.table(columns), out := io.BytesIO(), **options)
    return out.getvalue()


def test_exported_assignments_read_back_as_the_same_messages():
    messages = read(as_jsonl(random_chat(1100)), "chat.jsonl")
    rows = [Assignment.pending(m).to_dict() | {"time": m.time} for m in messages]
    names = dict.fromkeys(name for row in rows for name in row)
    content = parquet({name: [row.get(name) for row in rows] for name in names}, row_group_size=700)
    assert read(content, "no-suffix") == messages


def test_rows_are_numbered_and_text_is_kept_exactly():
    found = [(m.channel, m.id, m.speaker, m.text) for m in read(parquet(CHAT), "shed.parquet")]
    assert found == [("shed", "0", "ana", " hi\n"), ("shed", "1", "", "")]


@pytest.mark.parametrize(
    "when",
    [
        {"Created At": pa.array([1772366400 * 10**9 + 1], pa.timestamp("ns", "Asia/Tokyo"))},
        {"ts": [1772366400000]},
        {"time": ["1 March 2026 12:00"]},
        {"date": [date(2026, 3, 1)], "time": pa.array([time(12)], pa.time64("ns"))},
    ],
)
def test_a_time_can_have_any_usual_type_and_heading(when):
    assert read(parquet({"Author": ["ana"], "Body": ["hi"]} | when))[0].time == NOON


def test_other_headings_can_be_named():
    content = parquet(CHAT | {"What": ["a", "b"], "id": [0, 2**63 - 1], "reply_to": [None, 0.0]})
    found = [(m.text, m.id, m.reply_to) for m in read(content, columns={"text": "what"})]
    assert found == [("a", "0", None), ("b", str(2**63 - 1), "0")]


def test_daily_files_are_found_in_a_zip_and_others_are_skipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("shed/2026-03-01.parquet", parquet(CHAT))
        packed.writestr("shed/2026-03-02.parquet.gz", gzip.compress(parquet(CHAT)))
        packed.writestr("prices.parquet", parquet({"price": [1]}))
    with pytest.warns(UserWarning, match="skipped 1 file.*expected headings.*prices.parquet"):
        assert [m.id for m in read_file(tmp_path)] == ["0", "1", "2026-03-02/0", "2026-03-02/1"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"reply_to": [None, 1.2e18]}, 'row 2: "reply_to" .* lost its last digits'),
        ({"text": [["a"], []]}, 'row 1: "text"'),
    ],
)
def test_a_bad_row_is_named(change, reason):
    with pytest.raises(InputError, match=reason):
        read(parquet(CHAT | change))


@pytest.mark.parametrize("times", [[NOON, None], pa.array([0, 10**15], pa.timestamp("ms"))])
def test_a_row_with_a_bad_time_is_skipped(times):
    with pytest.warns(UserWarning, match="skipped 1 row.* time.*row 2"):
        assert [each.id for each in read(parquet(CHAT | {"time": times}))] == ["0"]


@given(st.data())
def test_a_damaged_file_is_read_or_refused_in_one_line(data):
    content = bytearray(parquet(CHAT))
    at = data.draw(st.integers(1, len(content) - 1))
    with pytest.raises(InputError, match=r"^a\.parquet: it is cut short, damaged or not Parquet"):
        read(bytes(content[:at]), "a.parquet")
    content[at] ^= data.draw(st.integers(1, 255))
    try:
        outcome = str(len(read(bytes(content), "a.parquet")))
    except InputError as error:
        outcome = str(error)
    assert outcome == "2" or (outcome.startswith("a.parquet") and outcome.isprintable())


def test_a_text_log_can_start_with_the_same_letters():
    assert read("PAR1,time,nick,text\n1,10:00,ana,hi", "chat.csv")[0].text == "hi"


def test_a_gzip_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(source, "MAX_COPIED", 100)
    with pytest.raises(InputError, match="give it as a plain file"):
        read(gzip.compress(parquet(CHAT)))


def test_the_missing_extra_is_named(monkeypatch):
    content = parquet(CHAT)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="needs pyarrow, from the 'parquet' extra"):
        read(content)


def test_an_exported_csv_keeps_its_origin_and_loses_its_quotes_but_another_does_not():
    table = "origin,time,nick,text,in_thread,x\nwork,10:00,ana,'@bo hi,true\n,10:01,bo,'tis,"
    first, second = read(table, "chat.csv")
    assert (first.origin[:4], first.text, first.in_thread) == ("log-", "'@bo hi", False)
    table = table.replace(",x", ",decided_by")
    first, second = read(table, "chat.csv")
    assert (first.origin, first.in_thread) == ("work", True)
    assert (first.text, second.text) == ("@bo hi", "'tis")
    assert (second.origin[:4], second.in_thread) == ("log-", False)
