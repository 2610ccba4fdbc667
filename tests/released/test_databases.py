import shutil
import subprocess
from collections import Counter

import pytest

from tests.cli.command import unbraid
from tests.released.observe import command_output, http_answer, post, serving
from tests.released.releases import for_each_release, read_json, without_new_keys
from tests.released.sql import query, read_tables, unfinished
from tests.servers.process import eventually, program

pytestmark = [for_each_release, pytest.mark.slow]


@pytest.fixture(params=["sqlite", "postgresql"])
def engine(request):
    return request.param


@pytest.fixture
def database(release, engine, request, tmp_path):
    """A copy of the release's database, which today's code has not opened yet."""
    if engine == "sqlite":
        shutil.copy(release / "databases" / "chat.sqlite3", tmp_path / "chat.db")
        return f"sqlite:///{tmp_path / 'chat.db'}"
    url = request.getfixturevalue("postgres").new_database()
    dump = release / "databases" / "chat.sql"
    options = "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={dump}"
    subprocess.run([program("psql", "postgresql"), *options, url], check=True)
    return url


@pytest.fixture
def released(release, engine):
    """What the release read from that database."""
    return read_json(release / "databases" / f"{engine}.json")


def test_opening_it_keeps_every_row_and_export_gives_the_same_records(database, released):
    before = read_tables(database)
    exported = command_output("export", database)
    after = read_tables(database)
    assert before.keys() <= after.keys()
    for table, rows in before.items():
        columns = list(rows[0])
        assert _values(after[table], columns) == _values(rows, columns), table
    assert exported == released["export"]


def test_threads_open_and_search_print_what_they_printed(database, released):
    printed = {command: command_output(command, database) for command in released["commands"]}
    _keep_true_questions(printed["open --json"], released["commands"]["open --json"])
    assert without_new_keys(printed, released["commands"]) == released["commands"]


def test_the_http_api_answers_what_it_answered(run, released):
    with serving(run, command="serve") as client:
        answers = {path: http_answer(client, path) for path in released["http"]}
    path = "/api/v1/questions?channel=pottery"
    _keep_true_questions(answers[path]["questions"], released["http"][path]["questions"])
    assert without_new_keys(answers, released["http"]) == released["http"]


def test_replaying_a_grown_log_adds_only_its_new_lines(release, database, released, tmp_path):
    shutil.copytree(release / "databases" / "pottery", tmp_path / "pottery")
    (log,) = (tmp_path / "pottery").iterdir()
    with log.open("a") as file:
        file.write("[09:29] <marit> bettany: dry them slowly under polythene\n")
        file.write("[09:29] <pell> I asked to be forgotten\n")
    unbraid("replay", log.parent, "--db", database)

    *old, answer, opted_out = command_output("export", database)
    assert old == released["export"]
    assert (answer["speaker"], answer["parent"], answer["final"]) == ("marit", "28", True)
    assert (opted_out["speaker"], opted_out["text"]) == ("", "")
    (hit,) = command_output("search polythene --json", database)
    assert hit["thread"] == "28"


def test_the_daemon_finishes_waiting_links_and_keeps_to_the_privacy_rules(run, database):
    columns = "seq, channel, id, speaker, text, parent, thread, decided_by, revision"
    finals = query(database, f"SELECT {columns} FROM messages WHERE stage = 'final' ORDER BY seq")
    waiting = unfinished(database)
    assert {row["stage"] for row in waiting} == {"guessed", "provisional", "settled"}

    with serving(run, "--max-wait", 1) as client:
        later = {"time": "2026-03-01T10:05:00Z"}
        messages = [
            {"id": "expired", "speaker": "ana", "text": "hi", "time": "2025-06-01T10:00:00Z"},
            later | {"id": "0", "speaker": "ana", "text": "this id is stored already"},
            later | {"id": "opted out", "speaker": "Pell", "text": "I asked to be forgotten"},
            later | {"id": "new", "speaker": "ana", "text": "dov: I did", "reply_to": "6"},
        ]
        post(client, "shed", messages)
        eventually(lambda: not unfinished(database), "every link to be final")

    rows = query(database, f"SELECT {columns} FROM messages ORDER BY seq")
    *old, opted_out, new = rows
    assert [row["seq"] for row in old] == sorted(row["seq"] for row in finals + waiting)
    assert [row for row in finals if row not in old] == []
    by_number = {row["seq"]: row for row in old}
    for row in waiting:
        if row["stage"] == "settled":
            assert by_number[row["seq"]]["parent"] == row["parent"]
    assert (opted_out["id"], opted_out["speaker"], opted_out["text"]) == ("opted out", "", "")
    (parent,) = (row for row in old if (row["channel"], row["id"]) == ("shed", "6"))
    assert (new["id"], new["parent"], new["thread"]) == ("new", "6", parent["thread"])


def _keep_true_questions(today, released):
    """A better model may list more questions, and may drop what was wrongly taken for one."""
    released[:] = [each for each in released if each["title"] != "goes looking for a spanner"]
    numbers = {each["number"] for each in released}
    today[:] = [each for each in today if each["number"] in numbers]


def _values(rows, columns):
    return Counter(tuple(row.get(name, f"no column {name}") for name in columns) for row in rows)
