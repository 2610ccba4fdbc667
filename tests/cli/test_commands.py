import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

from tests.chat import EXAMPLE, as_jsonl, random_chat, said, write_labelled
from tests.cli.command import COMMAND, unbraid


def on_terminal(*arguments, stream):
    """Return what the command draws when one of its streams is a terminal."""
    ours, theirs = pty.openpty()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: theirs}
    env = os.environ | {"TERM": "xterm-256color", "COLUMNS": "70", "NO_COLOR": ""}
    drawn = b""
    with subprocess.Popen([*COMMAND, *map(str, arguments)], env=env, **streams):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 1 << 16):
                drawn += chunk
    os.close(ours)
    return drawn.decode()


def test_the_docs_show_what_replay_really_prints():
    tutorial = (EXAMPLE.parents[1] / "docs/tutorial.md").read_text("utf-8")
    shown = [line for line in tutorial.splitlines() if re.match(r"\d\d:\d\d ", line)]
    assert shown
    assert set(shown) <= set(unbraid("replay", EXAMPLE).stdout.splitlines())


def test_the_docs_python_example_tells_its_two_threads_apart(capsys):
    page = (EXAMPLE.parents[1] / "docs/how-to/python.md").read_text("utf-8")
    exec(page.partition("```python")[2].partition("```")[0], {})
    assert [line[0] for line in capsys.readouterr().out.splitlines()[:3]] == ["0", "1", "0"]


def test_on_a_terminal_each_thread_has_its_colour_and_long_lines_wrap():
    drawn = on_terminal("replay", EXAMPLE, stream="stdout")
    colours = {text: colour for colour, text in re.findall(r"\x1b\[(38;5;\d+)m([^\x1b]+)", drawn)}
    assert colours["cone 08 I think"] != colours["noon is plenty, thanks"]
    assert colours["yes, very freely"] == colours["junipero: np"]
    assert max(map(len, re.sub(r"\x1b\[[\d;]*m", "", drawn).splitlines())) <= 70


@pytest.mark.slow
def test_long_input_gets_a_progress_bar(tmp_path):
    (tmp_path / "long.jsonl").write_text(as_jsonl(random_chat(2000)))
    assert "Threading" in on_terminal("replay", tmp_path / "long.jsonl", stream="stderr")
    assert unbraid("replay", tmp_path / "long.jsonl").stderr == ""


@pytest.mark.parametrize("output", ["text", "jsonl", "links"])
def test_chat_cannot_send_control_codes_to_the_terminal(output):
    evil = "\x1b]0;owned\x07\x9b2J\u202e\r\n[bold]"
    chat = as_jsonl([said(evil, evil, evil, seconds=0, channel=evil)])
    printed = unbraid("replay", "-", "--output", output, stdin=chat).stdout
    assert all(line.isprintable() for line in printed.split("\n"))
    assert "[bold]" in printed
    assert output != "jsonl" or json.loads(printed)["text"] == evil


def test_an_assignment_has_the_documented_fields():
    chat = '{"channel": "#help", "id": 17, "speaker": "ana", "text": "hi", "time": 1772359200}'
    assignment = json.loads(unbraid("replay", "-", "--output", "jsonl", stdin=chat).stdout)
    assert assignment.pop("origin").startswith("log-")
    assert assignment == {
        "channel": "#help",
        "id": "17",
        "speaker": "ana",
        "text": "hi",
        "kind": "message",
        "time": "2026-03-01T10:00:00Z",
        "parent": None,
        "thread": "17",
        "confidence": 1,
        "decided_by": "default",
        "revision": 0,
        "final": True,
    }


def test_with_a_pipe_each_link_is_printed_as_it_becomes_final():
    command = [*COMMAND, "replay", "-", "--output", "links", "--lookahead", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"[10:00] <ana> hi\n[10:00] <bo> hello\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"stdin:0 0 -\n"


@pytest.mark.slow
def test_export_gives_back_what_replay_printed(database):
    printed = unbraid("replay", EXAMPLE, "--output", "jsonl", "--db", database).stdout
    unbraid("replay", EXAMPLE, "-", "--db", database, stdin=as_jsonl([said(0)]))
    assert unbraid("export", "--db", database, "--channel", "Pottery").stdout == printed
    assert len(unbraid("export", "--db", database).stdout.splitlines()) == printed.count("\n") + 1
    refusal = unbraid("export", "--db", database, "--channel", "#no", fails=True).stderr
    assert "it has #help, pottery" in refusal


@pytest.mark.slow
def test_evaluate_scores_replays_links_as_it_scores_the_model(tmp_path):
    write_labelled(tmp_path / "dev", "day")
    (tmp_path / "links").write_text(unbraid("replay", tmp_path / "dev", "--output", "links").stdout)
    direct = unbraid("evaluate", tmp_path / "dev", "--json").stdout
    assert 0 < json.loads(direct)["link_f1"] < 100
    (tmp_path / "dev" / "day.ascii.txt").unlink()  # Predictions need only the labels.
    from_file = unbraid("evaluate", tmp_path / "dev", "--json", "--predictions", tmp_path / "links")
    assert from_file.stdout == direct


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["replay", "absent.log"], "absent.log: No such file"),
        (["replay", EXAMPLE, "--format", "jsonl"], "line 1: not a JSON object"),
        (["replay", EXAMPLE, "--lookahead", "-1"], "lookahead must be from 0 to 100"),
        (["replay", EXAMPLE, "--model", "bert"], "unknown model 'bert'"),
        (["replay", EXAMPLE, "--db", "no/such/folder.db"], "unable to open"),
        (["export", "--db", EXAMPLE], "not a database"),
        (["evaluate", EXAMPLE], "no NAME.annotation.txt"),
        (["forget", "ana", "--opt-in", "--origin", "work"], "--opt-in is for every origin"),
        (["run"], "nothing to listen to"),
    ],
)
@pytest.mark.slow
def test_a_mistake_gets_one_line_that_names_it(tmp_path, arguments, complaint):
    result = unbraid(*arguments, fails=True, cwd=tmp_path)
    assert complaint in result.stderr
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


def test_a_file_in_a_folder_that_is_not_a_log_gets_one_warning(tmp_path):
    (tmp_path / "pottery.log").write_bytes(EXAMPLE.read_bytes())
    (tmp_path / "shopping.txt").write_text("shopping list\nmilk\neggs\n")
    [warning] = unbraid("replay", tmp_path).stderr.splitlines()
    assert "skipped" in warning
    assert "shopping.txt" in warning


def test_a_folder_with_no_log_in_it_is_an_error(tmp_path):
    (tmp_path / "shopping.txt").write_text("shopping list\nmilk\neggs\n")
    assert "none of those files is a log" in unbraid("replay", tmp_path, fails=True).stderr


@pytest.mark.slow
def test_two_logs_channels_of_one_name_are_told_apart(tmp_path):
    for name, text in (("a.log", EXAMPLE.read_text()), ("a.log.1", EXAMPLE.read_text()[200:])):
        (tmp_path / name).write_text(text[text.index("\n") + 1 :])
    replayed = unbraid("replay", ".", "--db", "unbraid.db", cwd=tmp_path)
    warning, of_repeats = replayed.stderr.splitlines()
    assert "repeats chat that is stored" in of_repeats
    assert "a.log: its channel a is threaded separately from that of a.log.1" in warning
    headings = re.findall(r"^a \(log-\w+\)$", unbraid("threads", cwd=tmp_path).stdout, re.M)
    assert len(set(headings)) == 2


@pytest.mark.slow
def test_one_labelled_log_scores_as_a_folder_of_it_does(tmp_path):
    write_labelled(tmp_path / "one", "day")
    write_labelled(tmp_path / "two", "day")
    write_labelled(tmp_path / "two", "night", seed=1)
    log = tmp_path / "two" / "day.ascii.txt"
    assert unbraid("evaluate", log).stdout == unbraid("evaluate", tmp_path / "one").stdout
