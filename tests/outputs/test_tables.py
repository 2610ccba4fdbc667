import csv
import io

import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.chat import START, said
from unbraid import Assignment, InputError
from unbraid.core.message import UNPRINTABLE
from unbraid.outputs import tables


def links(*texts):
    return [Assignment.pending(said(n, text, text)) for n, text in enumerate(texts)]


def as_csv(*texts):
    tables.write_csv(links(*texts), out := io.StringIO())
    return out.getvalue()


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def as_parquet(assignments, out=None):
    tables.write_parquet(assignments, out := out or io.TextIOWrapper(io.BytesIO()))
    return pyarrow.parquet.ParquetFile(io.BytesIO(out.buffer.getvalue()))


@given(st.text("=+-@\t\r\n ,;\"'a\x1b\x9b\x00\u202e", max_size=8))
@example("\r=1+1")
def test_no_cell_is_a_formula_or_has_a_control_code(text):
    (row,) = rows_of(printed := as_csv(text))
    assert not row["text"].startswith(("\t", "\r"))
    assert not row["text"].lstrip().startswith(tuple("=+-@"))
    assert row["speaker"] == row["text"]
    assert set(UNPRINTABLE.findall(printed)) <= {"\t", "\n"}


def test_ordinary_text_survives_csv():
    texts = ['say "hi", then;\n\tleave', "a=b", "窯 🔥"]
    assert [row["text"] for row in rows_of(as_csv(*texts, "=1+1"))] == [*texts, "'=1+1"]


@pytest.mark.parametrize("letter", ["a", "🔥"])
def test_a_cell_is_cut_to_what_a_spreadsheet_holds(letter):
    with pytest.warns(UserWarning, match="cut at 32,767"):
        (row,) = rows_of(as_csv("=" + letter * 40_000))
    assert len(row["text"].encode("utf-16-le")) == 2 * 32_767
    assert row["text"].endswith(f"{letter}…")


def test_tables_have_every_field_of_json_and_keep_their_columns_when_empty():
    full = Assignment(
        said(1, reply_to="0", in_thread=True), "0", "0", 1, "llm", "final", 0, 0, "as"
    )
    assert as_csv() == ",".join(full.to_dict()) + "\n"
    assert as_parquet([full]).read().to_pylist() == [full.to_dict() | {"time": full.message.time}]
    assert as_parquet([]).schema_arrow == as_parquet([full]).schema_arrow


def test_parquet_is_written_in_row_groups(monkeypatch):
    monkeypatch.setattr(tables, "_GROUP_MESSAGES", 3)
    monkeypatch.setattr(tables, "_GROUP_TEXT", 10)
    file = as_parquet(links(*"abc", "=a long one\x1b", "d"))
    assert [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)] == [3, 1, 1]
    assert file.read()["text"].to_pylist() == [*"abc", "=a long one\x1b", "d"]
    assert file.read()["time"][0].as_py() == START


def test_parquet_keeps_what_came_before_a_bad_line():
    def failing():
        yield from links("a", "b")
        raise InputError("a bad line")

    with pytest.raises(InputError):
        as_parquet(failing(), out := io.TextIOWrapper(io.BytesIO()))
    assert pyarrow.parquet.ParquetFile(out.buffer).metadata.num_rows == 2


def test_parquet_is_refused_on_a_terminal_and_without_its_extra(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    with pytest.raises(InputError, match="redirect"):
        as_parquet([], Terminal())
    monkeypatch.setattr("unbraid.extras.find_spec", lambda _: None)
    with pytest.raises(InputError, match="'parquet' extra"):
        as_parquet([])
