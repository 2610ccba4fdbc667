"""The default model before its machine code is in the cache."""

import json
import os
import subprocess
import sys

import pytest

from tests.chat import EXAMPLE, random_chat, said
from tests.cli.command import unbraid
from unbraid.formats.finding import read_file
from unbraid.runtime.engine import link_all
from unbraid.scoring.default import compiled, model, passes, rows
from unbraid.scoring.models import load_model

#: With only this locator, Numba finds no folder to write to, as on a read-only system.
NOWHERE_TO_CACHE = {
    "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    "NUMBA_CACHE_DIR": "",
}
PROGRAM = """
import os, sys, time
from numba.core import compiler_lock
from unbraid import Disentangler
from unbraid.scoring.default import compiled, passes

compiled.START_AFTER, chat = 0, Disentangler()
is_compiled = lambda: bool(compiled._build(passes.rank, True).signatures)
for number in range(10_000):
    message = {"channel": "#a", "id": number, "speaker": "ana", "text": "hello", "time": number}
    print(chat.add(message)[-1].decided_by, is_compiled(), flush=True)
    if sys.argv[1] == "fork":
        time.sleep(1)
        if os.fork() == 0:
            print(compiler_lock.global_compiler_lock._lock.acquire(blocking=False), flush=True)
            os._exit(0)
        os.wait()
    if sys.argv[1] != "stay" or is_compiled():
        break
    time.sleep(1)
"""


@pytest.mark.parametrize("name", ["default", pytest.param("fast", marks=pytest.mark.slow)])
def test_plain_python_gives_the_links_of_machine_code(name, monkeypatch):
    texts = ["Привет, как дела?", "这个怎么用", "`x = 1` a_b", "", "é" * 1200]
    odd = [said(n, f"p{n % 2}", text, channel="#odd") for n, text in enumerate(texts)]
    chat, scorer = [*read_file(EXAMPLE), *random_chat(40), *odd], load_model(name)
    monkeypatch.setattr(compiled.first_run, "may_interpret", False)
    expected = link_all(chat, scorer, scorer.deadline)
    for module, function in (
        (model, passes.rank),
        (model, passes.shortlist),
        (rows, rows._fill_row),
    ):
        plain = lambda *args, f=function: compiled.FirstRun().interpret(f, args)  # noqa: E731
        monkeypatch.setattr(module, function.__name__, plain)
    found = link_all(chat, model.DefaultModel(scorer.weights, name), scorer.deadline)
    assert [(each.parent, each.stage) for each in found] == [(e.parent, e.stage) for e in expected]
    confidences = [each.confidence for each in expected]
    assert [each.confidence for each in found] == pytest.approx(confidences, abs=2e-4)


@pytest.mark.parametrize("is_writable", [True, False])
@pytest.mark.slow
def test_a_short_log_needs_no_machine_code(tmp_path, is_writable):
    def parents(env):
        lines = unbraid("replay", EXAMPLE, "--output", "jsonl", env=env).stdout.splitlines()
        return [json.loads(line)["parent"] for line in lines]

    env = {"NUMBA_CACHE_DIR": str(tmp_path)} if is_writable else NOWHERE_TO_CACHE
    assert parents(env) == parents({})
    assert not list(tmp_path.rglob("passes.rank*"))


def run_program(tmp_path, ending):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", PROGRAM, ending]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout.splitlines()


def test_a_program_that_ends_does_not_wait_for_the_compiler(tmp_path):
    assert run_program(tmp_path, "leave") == ["default False"]
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.slow
def test_a_process_that_is_forked_while_the_model_compiles_can_use_the_compiler(tmp_path):
    assert run_program(tmp_path, "fork") == ["default False", "True"]


@pytest.mark.slow
def test_messages_are_linked_while_the_model_compiles_and_the_next_run_finds_it(tmp_path):
    lines = run_program(tmp_path, "stay")
    assert (lines[0], lines[-1]) == ("default False", "default True")
    assert len(run_program(tmp_path, "stay")) < len(lines)
