"""The folders that pin past releases, and how today's output is compared with theirs."""

import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent
REPOSITORY = HERE.parents[1]
RELEASES = sorted(path.parent for path in HERE.glob("*/release.json"))
#: Confidences are rounded to four places, and the last of them can differ between CPUs.
CONFIDENCE_TOLERANCE = 5e-4

for_each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", "utf-8")


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def default_model(release):
    """The release's model of the default kind, which is stored with the other model formats."""
    return REPOSITORY / read_json(release / "release.json")["default_model"]


def without_new_keys(today, released):
    """Today's JSON without the keys that the release did not have, since keys may be added."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {k: without_new_keys(today[k], released[k]) for k in released if k in today}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return list(map(without_new_keys, today, released))
    return today


def with_tolerance(released):
    """The same JSON, in which each `confidence` also equals the numbers that are close to it."""
    if isinstance(released, list):
        return list(map(with_tolerance, released))
    if not isinstance(released, dict):
        return released
    return {
        key: pytest.approx(value, abs=CONFIDENCE_TOLERANCE)
        if key == "confidence"
        else with_tolerance(value)
        for key, value in released.items()
    }
