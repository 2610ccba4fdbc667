"""Standard output can be closed by its reader, or run out of room."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.chat import as_jsonl, said
from tests.cli.command import COMMAND


@pytest.fixture
def replay(tmp_path):
    (log := tmp_path / "chat.jsonl").write_text(as_jsonl(map(said, range(1100))))
    command = [*COMMAND, "replay", log, "--model", "previous"]

    def run(out, *flags, errors=subprocess.PIPE, **options):
        return subprocess.run(
            [*command, *flags], stdout=out, stderr=errors, text=True, check=False, **options
        )

    return run


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_a_replay_stores_everything_though_its_reader_leaves(replay, closed_pipe, store, database):
    assert "the rest is stored" in replay(closed_pipe, "--db", database).stderr
    assert len(list(store.export())) == 1100


def test_so_does_an_import_whose_warnings_have_no_reader(replay, closed_pipe, store, database):
    flags = "--db", database, "--channel", "#help", "--origin", "irc"
    assert replay(closed_pipe, *flags, errors=closed_pipe).returncode == 0
    assert len(list(store.export())) == 1100


def test_without_a_database_it_stops_quietly(replay, closed_pipe):
    assert replay(closed_pipe).stderr == ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line(replay):
    with Path("/dev/full").open("w") as full:
        result = replay(full)
    assert result.returncode == 1
    assert result.stderr == "unbraid: error: standard output: No space left on device\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_with_a_database_that_line_says_that_not_all_is_stored(replay, database):
    with Path("/dev/full").open("w") as full:
        assert "run it again to store the rest" in replay(full, "--db", database).stderr


def test_a_replay_with_no_standard_output_stores_everything(replay, store, database):
    assert replay(None, "--db", database, preexec_fn=lambda: os.close(1)).stderr == ""
    assert len(list(store.export())) == 1100
