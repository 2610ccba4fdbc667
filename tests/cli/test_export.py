import csv
import io
import json
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

import pyarrow.parquet
import pytest

from tests.chat import EXAMPLE
from tests.threads.shed import SHED, linked
from unbraid import InputError
from unbraid.cli import app
from unbraid.storage import marks


def run(*arguments):
    with redirect_stdout(out := io.TextIOWrapper(io.BytesIO(), "utf-8")):
        app(list(arguments), standalone_mode=False)
    return out.buffer.getvalue()


@pytest.fixture
def export(store, database):
    store.add(linked(SHED))
    marks.set_mark(store.database, 2, marks.Mark("solved", 4))
    marks.set_mark(store.database, 3, marks.Mark("answered", 10))
    return lambda flags="": run("export", "--db", database, *flags.split())


def records(printed):
    return list(map(json.loads, printed.splitlines()))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", [0, 2, 4, 5, 6, 8, 11, 12]),
        ("--min-size 2", [0, 2, 6]),
        ("--status solved --status answered", [0, 2]),
        ("--since 2026-03-01T10:00:09 --until 2026-03-01T10:00:12", [0, 2, 11]),
    ],
)
def test_threads_are_filtered(export, flags, expected):
    assert [int(each["thread"]) for each in records(export(f"--threads {flags}"))] == expected


def test_an_origin_is_told_from_another_with_the_same_channel(export, store):
    store.add(linked(SHED[:2], origin="logs"))
    (thread,) = records(export("--threads --origin logs --channel #help"))
    assert [each["id"] for each in thread["messages"]] == ["0", "1"]
    assert thread["messages"] == records(export("--origin logs"))


def test_tables_of_threads_have_the_keys_of_json_and_the_answer(export):
    first = records(export("--threads"))[0]
    sheet = next(csv.DictReader(io.StringIO(export("--threads --output csv").decode())))
    table = pyarrow.parquet.ParquetFile(io.BytesIO(export("--threads --output parquet")))
    row = table.read().to_pylist()[0]
    assert set(first) <= set(row) == {*sheet, "messages"} - {"transcript"}
    for each in (sheet, row):
        assert (each["question_speaker"], each["question_text"]) == SHED[1][:2]
        assert (each["answer_speaker"], each["answer_text"]) == SHED[3][:2]
    assert [each["text"] for each in row["messages"]] == [m["text"] for m in first["messages"]]
    assert sheet["transcript"].splitlines()[2] == "<cy> ana: fire the bisque hotter"


@pytest.mark.parametrize(
    "output", ["jsonl", "csv", "text", *(f"{o} --threads" for o in ("jsonl", "csv", "markdown"))]
)
def test_no_output_keeps_a_name(export, output):
    names = re.compile(rf"\b(?:{'|'.join(line[0] for line in SHED)})\b".encode())
    assert names.search(export(f"--output {output}"))
    assert not names.search(export(f"--output {output} --anonymise"))


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--status open", "--status needs --threads"),
        ("--min-size 0", "--min-size needs --threads"),
        ("--output markdown", "--output markdown needs --threads"),
        ("--threads --output links", "one of jsonl, markdown, csv, parquet"),
        ("--since 2026-02-01 --until 2026-01-01", "must be before"),
    ],
)
def test_flags_that_make_no_sense_together_are_refused(flags, error):
    with pytest.raises(InputError, match=error):
        run("export", "--db", "unopened.db", *flags.split())


@pytest.mark.parametrize("flags", ["", "--threads"])
def test_a_long_export_reports_its_progress(export, flags, monkeypatch, capsys):
    monkeypatch.setattr("unbraid.cli.terminal.monotonic", iter(range(0, 1000, 10)).__next__)
    export(flags)
    assert capsys.readouterr().err.endswith("messages: 13 of 13\n")


def test_the_recipe_in_the_docs_works(tmp_path, monkeypatch):
    page = (EXAMPLE.parents[1] / "docs/how-to/export.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    for line in re.search(r"```sh\n(.+?)```", page, re.DOTALL)[1].splitlines():
        _, *arguments, _, name = shlex.split(line)
        Path(name).write_bytes(run(*(str(EXAMPLE) if "/" in a else a for a in arguments)))
        assert Path(name).read_bytes().count(b"\n") > 1
    table = pyarrow.parquet.read_table("threads.parquet")
    assert table.num_rows == len(records(Path("threads.jsonl").read_bytes()))
    assert all(f"`{name}`" in page for name in table.column_names)
