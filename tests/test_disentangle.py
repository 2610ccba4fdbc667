"""Gives `disentangle` and `Disentangler` the tables and values that analysts have."""

import json
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.chat import as_jsonl, random_chat
from tests.formats.reading import read
from unbraid import Disentangler, InputError, Message, disentangle
from unbraid.runtime.replay import Replay

# An unclosed socket of an earlier test can be collected at any time, so that is no error here.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::DeprecationWarning")

#: The third message answers the first.
CHAT = {
    "speaker": ["ana", "bo", "cy"],
    "text": [
        "is the big kiln free on saturday?",
        "hi, does anybody have a recipe for a blue glaze?",
        "ana: until noon",
    ],
    "time": [1772359200, 1772359201, 1772359202],
}
NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.string(): pd.StringDtype()}
KINDS = {
    "records": lambda columns: pa.table(columns).to_pylist(),
    "pandas": pd.DataFrame,
    "pandas-nullable": lambda columns: pa.table(columns).to_pandas(types_mapper=NULLABLE.get),
    "pandas-arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
}
each_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
BIG = 1201680000000000001
UUIDS = [UUID(int=n) for n in (7, 8, 9)]


def column(table, name):
    if isinstance(table, list):
        return [row[name] for row in table]
    table = table.collect() if isinstance(table, pl.LazyFrame) else table
    cells = table[name].to_pylist() if hasattr(table, "num_rows") else table[name].to_list()
    return [None if pd.isna(cell) else cell for cell in cells]


def test_the_notebook_recipe_prints_what_the_docs_show(capsys):
    page = (Path(__file__).parents[1] / "docs/how-to/python.md").read_text("utf-8")
    code, shown = re.findall(r"```\w+\n(.*?)```", page.partition("in a notebook")[2], re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out == shown


@each_kind
def test_the_same_kind_comes_back_with_the_links_of_replay(make, model):
    lines = as_jsonl(random_chat(600))
    batches = Replay(model, model.deadline).play("chat", read(lines, "chat.jsonl"))
    expected = [each for batch in batches for each in batch]
    rows = [json.loads(line) for line in lines.splitlines()]
    names = "channel", "id", "speaker", "text", "time", "kind", "reply_to", "in_thread"
    table = make({name: [row.get(name) for row in rows] for name in names})
    linked = disentangle(table)
    assert type(linked) is type(table)
    for name in ("parent", "thread", "confidence"):
        assert column(linked, name) == [getattr(each, name) for each in expected]


@each_kind
def test_large_ids_stay_exact_even_for_a_parent_outside_the_table(make):
    ids = [BIG, BIG + 2**22, BIG + 2**23]
    linked = disentangle(make(CHAT | {"id": ids, "reply_to": [5, None, BIG + 2**22]}))
    assert column(linked, "parent") == [5, None, ids[1]]
    assert column(linked, "thread") == [5, ids[1], ids[1]]


@each_kind
def test_an_empty_table_gets_empty_columns(make):
    assert column(disentangle(make({"speaker": [], "text": [], "id": []})), "thread") == []


@each_kind
def test_links_of_an_earlier_run_are_replaced_and_options_apply(make):
    first = disentangle(make(CHAT))
    assert column(disentangle(first, model="previous"), "parent") == [None, 0, 1]
    assert column(first, "parent") == [None, None, 0]


@pytest.mark.parametrize(
    "ids",
    [
        *(pd.Series([7, 8, 9], dtype=t) for t in ("int8", "float64", "category", "int64[pyarrow]")),
        *(pd.Series([*"abc"], dtype=t) for t in ("object", "string", "category")),
        pd.Series([2**64 - 3, 2**64 - 2, 2**64 - 1], dtype="uint64"),
        pd.Series(UUIDS),
        pd.Series([Decimal("1.5"), Decimal("2.00"), Decimal(3)]),
        *(pl.Series([*"abc"], dtype=t) for t in (pl.Categorical, pl.Enum([*"abc"]))),
        pl.Series([7, 8, 9], dtype=pl.UInt32),
        pl.Series([Decimal("1.50"), Decimal("2.00"), Decimal("3.00")]),
        pa.array([*"abc"]).dictionary_encode(),
        pa.array([*"abc"], pa.large_string()),
        pa.array([each.bytes for each in UUIDS], pa.uuid()),
    ],
    ids=lambda ids: f"{type(ids).__module__[:6]}-{getattr(ids, 'dtype', None) or ids.type}",
)
def test_parents_join_against_ids_of_any_type(ids):
    make = {pd.Series: pd.DataFrame, pl.Series: pl.DataFrame}.get(type(ids), pa.table)
    linked = disentangle(make(CHAT | {"id": ids}))
    own = column(linked, "id")
    assert column(linked, "thread") == [own[0], own[1], own[0]]
    if make is pa.table:
        assert linked["parent"].type == ids.type
    else:
        frame = nw.from_native(linked)
        assert frame.join(frame, left_on="parent", right_on="id")["speaker"].to_list() == ["cy"]


def test_a_pandas_frame_keeps_its_index_and_types_and_is_not_changed():
    others = {0: pd.Categorical([*"xyx"]), "score": np.float32([1, 2, 3])}
    chat = pd.DataFrame(CHAT | others, index=["b", "a", "b"]).astype({"speaker": "category"})
    chat.attrs["source"] = "shed"
    before = chat.copy()
    linked = disentangle(chat)
    pd.testing.assert_frame_equal(chat, before)
    pd.testing.assert_frame_equal(linked.iloc[:, :-3], before)
    assert (linked["thread"].to_list(), linked.attrs) == ([0, 1, 0], chat.attrs)


def test_a_named_index_counts_as_columns():
    chat = pd.DataFrame(CHAT | {"id": [7, 8, 9]}).set_index(["id", "time"])
    linked = disentangle(chat)
    assert linked.index.equals(chat.index)
    assert linked["thread"].to_list() == [7, 8, 7]


def test_records_come_from_any_iterable_and_are_not_changed():
    rows = KINDS["records"](CHAT | {"_id": [1, 2, 3], "id": UUIDS})
    assert column(disentangle(iter(rows)), "parent") == [None, None, UUIDS[0]]
    assert "parent" not in rows[0]


@each_kind
def test_usual_headings_and_a_separate_date_are_read(make):
    days, times = [date(2026, 3, 1)] * 3, [time(10, 0, second) for second in range(3)]
    table = make({"Author": CHAT["speaker"], "TEXT": CHAT["text"], "Date": days, "Time": times})
    assert column(disentangle(table), "confidence") == column(disentangle(make(CHAT)), "confidence")


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_timestamps_can_have_nanoseconds(convert, zone):
    times = pd.date_range("2026-03-01 10:00:00.000000001", periods=3, freq="s", tz=zone)
    linked = disentangle(convert(pd.DataFrame(CHAT | {"time": times})))
    assert column(linked, "thread") == [0, 1, 0]


def test_rows_that_are_newest_first_are_threaded_from_the_end():
    with pytest.warns(UserWarning, match="newest first") as caught:
        linked = disentangle(pd.DataFrame(CHAT | {"id": [7, 8, 9]})[::-1])
    assert column(linked, "parent") == [7, None, None]
    assert caught[0].filename == __file__


def test_unsorted_rows_get_a_warning():
    with pytest.warns(UserWarning, match="not in order of time"):
        disentangle({"speaker": "ana", "text": "hi", "time": n} for n in (5, 1, 6, 2, 7))


def test_a_repeated_id_gets_the_link_of_its_first_row():
    chat = pd.DataFrame(CHAT | {"id": [7, 8, 9]})
    with pytest.warns(UserWarning, match="3 row.* the first repeat is row 3"):
        assert column(disentangle(pd.concat([chat, chat])), "thread") == [7, 8, 7] * 2


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"time": pd.to_datetime([0, None, 2])}, 'row 1 .*"time" is missing'),
        ({"time": [0, 1, "soon"]}, "row 2 .*'soon'"),
        ({"time": np.array([0, 10**12, 2], "M8[s]")}, "row 1 .*time"),
        ({"speaker": ["ana", pd.NA, "cy"]}, 'row 1 .*"speaker" is missing'),
        ({"text": ["hi", ["a"], "ho"]}, 'row 1 .*"text"'),
        ({"id": [1, None, 3]}, 'row 1 .*"id" is missing'),
        ({"id": [1.0, 2.0, 1e18]}, "row 2 .*lost its last digits"),
        ({"id": [BIG, BIG + 1, BIG + 2], "reply_to": [None, None, BIG]}, "row 2 .*lost its last"),
        ({"id": [1, 2, 3], "reply_to": [None, "x", None]}, "row 1 .*replies to 'x'"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(change, reason):
    with pytest.raises(InputError, match=reason):
        disentangle(pd.DataFrame(CHAT | change))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ("chat.csv", "not a str"),
        (CHAT, "not a dict"),
        (None, "not a NoneType"),
        ([("ana", "hi")], "row 0 .*a tuple"),
        (pl.DataFrame(CHAT).drop("text"), "\"text\" is missing; the columns are .'speaker'"),
        (pl.DataFrame(CHAT | {"time": np.array([0, 10**15, 2], "M8[ms]")}), "row 1 .*33658"),
        (pd.DataFrame([[1, 2]], columns=["text", "text"]), "the same name"),
    ],
)
def test_what_is_not_a_table_of_chat_is_refused(data, reason):
    with pytest.raises(InputError, match=reason):
        disentangle(data)


@pytest.mark.parametrize("make", [dict, Message])
@pytest.mark.parametrize(
    "when",
    [
        pd.Timestamp("2026-10-25 01:30:00.000001999"),
        pd.Timestamp("2026-10-25 01:30:00.000001Z").tz_convert("Europe/Berlin"),  # a repeated hour
        np.datetime64("2026-10-25T01:30:00.000001999"),
    ],
)
def test_add_takes_the_values_of_a_data_frame(make, when):
    disentangler = Disentangler()
    cells = {"channel": np.str_("#shed"), "speaker": UUIDS[0], "text": np.float32("nan")}
    cells |= {"time": when, "reply_to": pd.NA, "kind": pd.NaT, "in_thread": np.False_}
    for number in range(300):  # This is enough for some to be saved.
        last = disentangler.add(make(id=np.int64(BIG + number), **cells))[-1].message
    expected = datetime(2026, 10, 25, 1, 30, 0, 1, UTC)
    assert last == Message("#shed", str(BIG + 299), str(UUIDS[0]), "", expected)
