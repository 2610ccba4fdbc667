import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.optimize import linear_sum_assignment

from unbraid import InputError
from unbraid.evaluation.clusters import best_matching
from unbraid.evaluation.metrics import TITLES, score
from unbraid.formats.labels.labelled import LabelledLog

LINKS = {(0, 0), (0, 1), (2, 2), (2, 3), (4, 4), (4, 5)}


def scored(predicted, links=LINKS, questions=()):
    log = LabelledLog("log", [], links, questions=frozenset(questions))
    return score([log], {"log": predicted})


def test_a_perfect_prediction_scores_100_on_everything():
    assert scored(LINKS, questions=[2]) == dict.fromkeys(TITLES, 100) | {"buried": 0}


def test_a_merge_of_two_threads_scores_as_worked_by_hand():
    merged = LINKS - {(2, 2)} | {(1, 2)}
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
        "start_p": 1,
        "start_r": 2 / 3,
        "start_f1": 4 / 5,
    }
    assert scored(merged) == pytest.approx({k: 100 * v for k, v in expected.items()}, abs=0.01)


def test_a_question_is_buried_only_in_a_thread_that_another_conversation_began():
    merged, cut = LINKS - {(2, 2)} | {(1, 2)}, LINKS - {(2, 3)} | {(3, 3)}
    assert scored(merged, questions=[0, 2])["buried"] == 50
    assert scored(merged, questions=[3])["buried"] == 100  # it follows a greeting that was merged
    assert scored(cut, questions=[2, 3])["buried"] == 0


def test_links_into_context_join_threads_but_predictions_for_it_do_not():
    gold = {(0, 5), (0, 6), (1, 7)}
    figures = scored(gold | {(0, 1)}, gold)
    assert (figures["one_to_one"], figures["f1"], figures["link_p"]) == (100, 100, 100)


def test_a_missing_prediction_is_named():
    with pytest.raises(InputError, match=r"log: 1 labelled .* the first is 3"):
        scored(LINKS - {(2, 3)})


@given(
    arrays(np.int64, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 9))
)
def test_the_best_matching_is_as_large_as_scipys(table):
    assert best_matching(table) == table[linear_sum_assignment(table, maximize=True)].sum()


def test_one_thread_or_only_single_messages_on_both_sides_agree_fully():
    for links in ({(0, 0), (0, 1), (1, 2)}, {(0, 0), (1, 1)}, {(0, 0)}):
        figures = scored(links, links)
        assert (figures["ari"], figures["nmi"], figures["vi"]) == (100, 100, 100)
