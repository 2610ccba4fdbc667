import json
import math
import re

import pytest

from tests.chat import said, write_labelled
from tests.cli.command import unbraid
from tests.core.scorers import Scripted
from unbraid.core.deadline import Deadline
from unbraid.evaluation.decoding import Decision, decode, link_of, links_of
from unbraid.evaluation.report import analyses
from unbraid.formats.labels.annotations import read_labelled
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.runtime.engine import link_all


def links(*parents):
    return {(parent, child) for child, parent in enumerate(parents)}


def log(gold, name="a"):
    return LabelledLog(name, [said(number) for number in sorted({c for _, c in gold})], gold)


def test_logs_decoded_together_get_the_links_that_they_get_alone(model, tmp_path):
    for seed in range(20):
        write_labelled(tmp_path, f"day{seed}", count=10 + seed, seed=seed)
    logs = read_labelled(tmp_path)
    assert links_of(decode(logs, model, model.deadline)) == {
        each.name: {link_of(a) for a in link_all(each.messages, model, model.deadline) if a.final}
        for each in logs
    }


@pytest.mark.parametrize(("easy_first", "order"), [(True, [2, 0, 1]), (False, [0, 1, 2])])
def test_decisions_come_in_the_order_of_settling(easy_first, order):
    scorer = Scripted({"0": {0: 0.9}, "1": {0: 0.5, 1: 0.5}, "2": {1: 1.0}})
    made = decode([log(links(0, 0, 1))], scorer, Deadline(9, math.inf, easy_first))["a"]
    assert [each.link[1] for each in made] == order
    assert [each.step for each in made] == [1, 2, 3]
    assert made[order.index(1)].entropy == pytest.approx(math.log(2))


def test_accuracy_goes_by_the_nearest_true_parent():
    gold = links(0, 0, 0, 3, 1) | {(3, 4)}
    rows = analyses.accuracy_by_distance([log(gold)], {"a": links(0, 1, 0, 2, 1)})
    assert rows == [("0", 2, 50), ("1", 2, 50), ("2-5", 1, 100)]


def test_partial_ari_takes_whole_the_found_threads_that_touch_those_of_a_size():
    gold = links(0, 0, 1, 3, 3, 5, 5, 6, 7, 8, 9, 11)  # threads of 3, 2, 6 and 1
    found = links(0, 0, 2, 2, 3, 4, 5, 6, 7, 8, 9, 10)
    # The found threads bring in all twelve messages. Of their 66 pairs, 4 are together in the
    # two true threads, 1 + 45 in the found ones, and 2 in both.
    chance = 4 * 46 / 66
    ari = pytest.approx(100 * (2 - chance) / ((4 + 46) / 2 - chance))
    assert analyses.partial_ari_by_size([log(gold)], {"a": found}) == [("2-5", 2, ari)]


def test_calibration_and_entropy_count_only_labelled_messages():
    rows = [((0, 0), 1.0, 0.0, 1), ((0, 1), 0.9, 0.2, 2), ((2, 2), 0.35, 1.0, 1), ((2, 3), 0, 9, 1)]
    made = {"a": [Decision(link, odds, "", entropy, step) for link, odds, entropy, step in rows]}
    logs = [log(links(0, 1, 2))]
    assert analyses.calibration(logs, made) == {
        "Mean confidence": [("30-39", 1, 35), ("90+", 2, 95)],
        "Right parent": [("30-39", 1, 100), ("90+", 2, 50)],
    }
    assert analyses.entropy_by_step(logs, made) == [("1", 2, 0.5), ("2", 1, 0.2)]
    assert [row.bin for row in analyses.entropy_by_progress(logs, made)] == [
        "0-9",
        "30-39",
        "60-69",
    ]


def test_the_bootstrap_draws_whole_logs(monkeypatch):
    monkeypatch.setattr(analyses, "_RESAMPLES", 100)
    gold = links(0, 0, 1, 2)
    found = {"a": gold, "b": links(0, 1, 2, 2)}
    assert analyses.intervals([log(gold), log(gold, "b")], found)["link_f1"] == (50, 100)
    assert analyses.intervals([log(gold)], found) == {}


def test_a_report_has_each_analysis_with_its_plot(torch, tmp_path):
    for seed in range(2):
        write_labelled(tmp_path / "dev", f"day{seed}", seed=seed)
    result = unbraid("evaluate", tmp_path / "dev", "--json", "--report", out := tmp_path / "out")
    report = json.loads((out / "report.json").read_text())
    assert report["measured"]["This model"] == json.loads(result.stdout)
    assert report["measured"]["Previous message"]["ari"] < report["intervals"]["ari"][0]
    assert list(report["analyses"]["entropy-round"]) == ["Easy-first", "Left to right"]
    plots = re.findall(r"\]\((.+)\)", (out / "report.md").read_text())
    assert len(plots) == 6
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in plots)
