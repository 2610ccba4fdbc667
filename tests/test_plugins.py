"""Plug-ins of each kind, found through the entry points of a package that the tests lay out."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unbraid as package
from tests.chat import EXAMPLE
from tests.cli.command import unbraid
from tests.servers.process import eventually

CONNECTOR = """
import asyncio
from datetime import UTC, datetime

from unbraid import Message
from unbraid.plugins import Connector, ConnectorSettings, Delivery


class EchoSettings(ConnectorSettings):
    lines: list[str]

    @property
    def origin(self):
        return self.name or "echo"

    def connector(self):
        return Echo(self)


class Echo(Connector):
    def __init__(self, settings):
        self.origin, self.lines = settings.origin, settings.lines

    async def run(self, daemon):
        now = datetime.now(UTC)
        messages = [
            Message("#echo", str(number), "ana", text, now)
            for number, text in enumerate(self.lines)
        ]
        await daemon.inbox.put(Delivery(self.origin, messages=messages))
        await asyncio.Future()

    async def check(self):
        return f"{len(self.lines)} lines"

    def is_connected(self):
        return True
"""
OTHERS = """
from unbraid.plugins import LogFormat


def read(source, reading):
    for number, line in source.lines():
        seconds, speaker, text = line.split("~")
        time = datetime.fromtimestamp(int(seconds), UTC)
        origin = reading.identify(line)
        yield Message(reading.channel, str(number), speaker, text, time, origin=origin)


TILDES = LogFormat(read, lambda source: next(source.peek(1)).count("~") == 2)


def shout(assignments, out):
    for each in assignments:
        print(each.message.text.upper(), each.parent, file=out)
"""
ENTRY_POINTS = """
[unbraid.connectors]
echo = extra:EchoSettings
[unbraid.formats]
Tildes = extra:TILDES
broken = absent:FORMAT
[unbraid.outputs]
shout = extra:shout
jsonl = extra:shout
[unbraid.scoring]
mentions = unbraid_example_plugin:Mentions
broken = absent:Scorer
"""


@pytest.fixture
def env(tmp_path):
    (info := tmp_path / "site" / "extra-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (info.parent / "extra.py").write_text(CONNECTOR + OTHERS)
    return {"PYTHONPATH": os.pathsep.join(map(str, [info.parent, EXAMPLE.with_name("plugin")]))}


def test_a_format_a_scorer_and_an_output_from_another_package_work_together(env):
    chat = "0~ana~is the kiln free?\n5~cy~hello\n9~bo~ana: until noon\n"
    done = unbraid("replay", "-", "--model", "mentions", "--output", "shout", stdin=chat, env=env)
    assert done.stdout == "IS THE KILN FREE? None\nHELLO None\nANA: UNTIL NOON 0\n"


def test_a_broken_format_only_warns_and_a_format_is_named_in_its_own_case(env):
    done = unbraid("replay", EXAMPLE, "--model", "previous", env=env)
    assert "warning: cannot load the plug-in broken" in done.stderr
    assert "kiln" in done.stdout
    named = ["--model", "previous", "--format", "Tildes"]
    assert "hello" in unbraid("replay", "-", *named, stdin="0~ana~hello", env=env).stdout


def test_a_connector_can_be_configured_by_the_environment_alone(env, tmp_path):
    env |= {"UNBRAID_ECHO": '[{"lines": ["a"]}]', "UNBRAID_DECODING__MODEL": "gap"}
    assert "ok   echo: 1 lines" in unbraid("check", env=env, cwd=tmp_path).stdout


def test_a_plugin_cannot_replace_a_built_in_output(env):
    done = unbraid("replay", EXAMPLE, "--model", "previous", "--output", "jsonl", env=env)
    assert json.loads(done.stdout.splitlines()[0])["speaker"] == "tobiah"


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        ("broken", "cannot load the plug-in broken from absent:Scorer"),
        ("mentions:5", "give mentions, with no colon"),
        ("mention", "broken, mentions, llm:NAME"),
    ],
)
def test_a_scorer_that_cannot_be_loaded_is_explained(env, model, complaint):
    assert complaint in unbraid("replay", EXAMPLE, "--model", model, env=env, fails=True).stderr


@pytest.mark.slow
def test_models_are_compared_side_by_side_with_the_figures_that_each_has_alone(env):
    def evaluate(*arguments):
        return unbraid("evaluate", EXAMPLE.with_name("labelled"), *arguments, env=env).stdout

    both = ["--model", "previous", "--model", "mentions"]
    alone = {name: json.loads(evaluate("--model", name, "--json")) for name in both[1::2]}
    assert json.loads(evaluate(*both, "--json")) == alone
    heading, first, *_ = map(str.split, evaluate(*both).splitlines())
    assert heading == ["previous", "mentions"]
    assert first == ["VI", *(f"{figures['vi']:.2f}" for figures in alone.values())]
    assert alone["mentions"]["link_f1"] > alone["previous"]["link_f1"]


def test_a_connector_from_another_package_is_configured_and_run(env, run, rows):
    daemon = run("--max-wait", 0.1, "--model", "previous", env=env, echo=[{"lines": ["a", "b"]}])
    daemon.logged("started")
    eventually(lambda: [row.stage for row in rows()] == ["final"] * 2)
    assert [(row.origin, row.parent) for row in rows()] == [("echo", None), ("echo", "0")]
    assert "echo[1].lnes: unknown key" in run(env=env, echo=[{"lnes": []}]).last_error()


def test_a_built_in_connector_is_one_new_module(tmp_path):
    unwanted = shutil.ignore_patterns("__pycache__", "shipped", "everyday_labels")
    copy = shutil.copytree(Path(package.__file__).parent, tmp_path / "unbraid", ignore=unwanted)
    registered = '@CONNECTORS.register("echo")\nclass EchoSettings'
    module = CONNECTOR.replace("class EchoSettings", registered)
    (copy / "connectors" / "echo.py").write_text("from . import CONNECTORS\n" + module)
    (tmp_path / "unbraid.toml").write_text('[decoding]\nmodel = "gap"\n[[echo]]\nlines = ["a"]')
    command = [sys.executable, "-m", "unbraid", "check"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "ok   echo: 1 lines" in done.stdout
