import json

import pytest

from tests.chat import as_jsonl, write_labelled
from tests.cli.command import unbraid
from tests.llm.asking import PAIR

pytestmark = pytest.mark.slow


def test_replay_estimates_then_pays_once_for_logs_side_by_side(llm, tmp_path):
    for seed in range(2):
        write_labelled(tmp_path / "logs", f"day{seed}", 10, seed)
    command = "replay", tmp_path / "logs", "--model", "llm:test", "--output", "jsonl"
    assert "20 messages would take about 18 calls" in unbraid(*command, "--dry-run").stdout
    assert not llm.requests
    paid = unbraid(*command, "--llm", "concurrency=4")
    assert "18 calls, 1,800 tokens in and 180 out; 0 answers from" in paid.stderr
    lines = [json.loads(line) for line in paid.stdout.splitlines()]
    assert [(each["channel"], each["id"]) for each in lines] == [
        (f"day{day}", str(number)) for day in range(2) for number in range(10)
    ]
    scored = unbraid("evaluate", tmp_path / "logs", "--model", "llm:test")
    assert "0 calls, 0 tokens in and 0 out; 18 answers from" in scored.stderr


def test_a_server_that_is_down_is_one_line(llm):
    llm.do(llm.close())
    result = unbraid("replay", "-", "--model", "llm:test", stdin=as_jsonl(PAIR), fails=True)
    assert f"the LLM at 127.0.0.1:{llm.port}: no connection" in result.stderr
