import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.chat import EXAMPLE, as_jsonl, random_chat
from tests.cli.command import COMMAND, unbraid
from unbraid.cli.replay import _jobs
from unbraid.scoring.models import load_model

pytestmark = pytest.mark.slow

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc or affinity")


def write_logs(folder, count):
    folder.mkdir()
    for seed, name in enumerate("ab"):
        (folder / f"{name}.jsonl").write_text(as_jsonl(random_chat(count, seed, f"#{name}")))
    return folder


def children(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return sorted(found)


@pytest.fixture
def running(tmp_path):
    """Start a replay with two workers. It blocks part of the way, as nobody reads its output."""
    logs, temporary = write_logs(tmp_path / "logs", 10_000), tmp_path / "temporary"
    temporary.mkdir()
    with subprocess.Popen(
        [*COMMAND, "replay", logs, "--jobs", "2", "--model", "previous", "--output", "jsonl"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(temporary)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # A shell's `&` ignores it.
    ) as process:
        try:
            assert process.stdout.readline()
            process.workers = children(process.pid)
            assert len(process.workers) == 2
            yield process
        finally:
            process.kill()
    assert not list(temporary.iterdir())


def wait_for_exit(process):
    """Return the exit status and standard error. Workers share that, so this waits for them too."""
    complaint = process.communicate(timeout=120)[1]
    return process.returncode, complaint


@pytest.mark.parametrize("output", ["text", "jsonl", "links", "html"])
def test_the_output_is_that_of_one_process_with_a_bad_line(tmp_path, output):
    logs = write_logs(tmp_path / "logs", 300)
    with (logs / "b.jsonl").open("a") as file:
        file.write("{broken\n")
    one, two = (
        unbraid("replay", EXAMPLE, logs, "--output", output, "--jobs", jobs) for jobs in (1, 2)
    )
    assert (two.stdout, two.stderr) == (one.stdout, one.stderr)
    assert "#b" in two.stdout
    assert "b.jsonl, line 301" in two.stderr


@linux_only
def test_ctrl_c_ends_every_process_quietly(running):
    os.killpg(running.pid, signal.SIGINT)
    assert wait_for_exit(running) == (130, "")


@linux_only
def test_a_closed_output_ends_every_process_quietly(running):
    running.stdout.close()
    assert wait_for_exit(running) == (1, "")


@linux_only
def test_workers_end_when_the_main_process_is_killed(running):
    running.kill()
    assert wait_for_exit(running) == (-signal.SIGKILL, "")


@linux_only
def test_a_dead_worker_is_an_error_of_one_line(running):
    os.kill(running.workers[0], signal.SIGKILL)
    status, complaint = wait_for_exit(running)
    assert status == 1
    assert complaint.startswith("unbraid: error: a worker process was killed;")
    assert complaint.count("\n") == 1


def test_a_replay_that_cannot_use_workers_warns_and_runs_in_one_process(database):
    piped = unbraid("replay", "-", "--jobs", 2, stdin=EXAMPLE.read_text("utf-8"))
    assert "--jobs is ignored, as a replay with a pipe" in piped.stderr
    stored = unbraid("replay", EXAMPLE, "--jobs", 2, "--db", database)
    assert "--jobs is ignored, as a replay with --db" in stored.stderr
    assert piped.stdout.count("\n") == stored.stdout.count("\n") > 20


def test_an_invalid_number_of_jobs_is_refused():
    assert "from 1 to 64, not 0" in unbraid("replay", EXAMPLE, "--jobs", 0, fails=True).stderr


def test_a_short_replay_imports_nothing_for_workers():
    imports = unbraid("replay", EXAMPLE, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "unbraid.runtime.replay" in imports
    assert "unbraid.runtime.workers" not in imports


@linux_only
@pytest.mark.parametrize(
    ("name", "cores", "megabytes", "jobs"),
    [
        ("default", 4, 0.9, 1),
        ("default", 4, 1.5, 3),
        ("default", 4, 100, 4),
        ("default", 1, 100, 1),
        ("default", 64, 100, 6),
        ("previous", 4, 100, 1),
    ],
)
def test_default_jobs_depend_on_cores_and_input_size(monkeypatch, name, cores, megabytes, jobs):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    log = SimpleNamespace(size=int(megabytes * 1e6), is_pipe=False)
    assert _jobs(None, [log], load_model(name), None, False) == jobs
