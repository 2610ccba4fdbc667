import math

import pytest

from unbraid import InputError
from unbraid.batch.metrics import TITLES, score

GOLD = {"log": {(0, 0), (0, 1), (2, 2), (2, 3), (4, 4), (4, 5)}}


def test_a_perfect_prediction_scores_100_on_everything():
    assert score(GOLD, GOLD) == dict.fromkeys(TITLES, 100)


def test_a_merge_of_two_threads_scores_as_worked_by_hand():
    merged = {"log": GOLD["log"] - {(2, 2)} | {(1, 2)}}
    true_entropy = math.log2(3)
    found_entropy = true_entropy - 4 / 6
    expected = {
        "vi": 1 - (4 / 6) / math.log2(6),
        "ari": (3 - 3 * 7 / 15) / (5 - 3 * 7 / 15),
        "one_to_one": 4 / 6,
        "nmi": 2 * found_entropy / (true_entropy + found_entropy),
        "local3": 8 / 12,
        "shen_f": (2 / 3 + 2 / 3 + 1) / 3,
        "p": 1 / 2,
        "r": 1 / 3,
        "f1": 2 / 5,
        **dict.fromkeys(("link_p", "link_r", "link_f1"), 5 / 6),
    }
    assert score(GOLD, merged) == pytest.approx({k: 100 * v for k, v in expected.items()}, abs=0.01)


def test_links_into_context_join_threads_but_predictions_for_it_do_not():
    gold = {"log": {(0, 5), (0, 6), (1, 7)}}
    figures = score(gold, {"log": gold["log"] | {(0, 1)}})
    assert (figures["one_to_one"], figures["f1"], figures["link_p"]) == (100, 100, 100)


def test_a_missing_prediction_is_named():
    with pytest.raises(InputError, match=r"log: 1 labelled .* the first is 3"):
        score(GOLD, {"log": GOLD["log"] - {(2, 3)}})
