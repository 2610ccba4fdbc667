import json
import math
from random import Random

import numpy as np
import pytest

from tests.chat import write_labelled
from tests.cli.command import unbraid
from unbraid.batch.training.augmentation import MIX
from unbraid.batch.training.chat import as_chat
from unbraid.batch.training.examples import graph_examples
from unbraid.connectors.logs.annotations import read_labelled
from unbraid.scoring.default.network import begin, finish


@pytest.fixture
def data(tmp_path):
    for seed in range(4):
        write_labelled(tmp_path / "train", f"day{seed}", seed=seed)
    write_labelled(tmp_path / "dev", "day", seed=9)
    return tmp_path


@pytest.mark.parametrize("reshape", dict.fromkeys(MIX))
def test_augmentation_keeps_each_thread_whole_and_in_order(data, reshape):
    chat = as_chat(read_labelled(data / "dev")[0])
    reshaped, seen = reshape(chat, Random(0)), set()
    assert reshaped
    for turn in reshaped:
        seen.add(turn.message.id)
        assert turn.parents <= seen
    times = [turn.message.time for turn in reshaped]
    assert times == sorted(times)


def test_the_loss_rewards_the_parent_and_its_thread(torch):
    from unbraid.batch.training.fit import ranking_loss

    scores = torch.tensor([[0.1, 0.2, 0.3, 0.4]] * 2).log()
    is_parent = torch.tensor([[False, True, False, False], [False] * 4])
    in_thread = torch.tensor([[False, True, True, False]] * 2)
    expected = [-math.log(0.2) - 0.5 * math.log(0.5), -0.5 * math.log(0.5)]
    assert ranking_loss(scores, is_parent, in_thread).tolist() == pytest.approx(expected)


def test_the_served_network_computes_what_the_trained_one_does(torch, model, data):
    from unbraid.batch.training.fit import Learner, collate

    chat = as_chat(read_labelled(data / "dev")[0])
    examples = list(graph_examples(chat, model.weights, True, Random(0)))
    shipped = model.weights.ranker
    learner = Learner(len(shipped.graph), (16, 8), weight_decay=0.1, dropout=0.2)
    learner.learn(examples, 0, 1, Random(0))
    network = learner.export()
    example = max(examples, key=lambda each: len(each.features))
    features, present, _, _ = collate([example])
    cuts = np.cumsum([len(network.candidate), len(network.pair)])
    traits, pairs, graph = (part.copy() for part in np.split(features.numpy(), cuts, axis=1))
    distances = np.arange(len(traits), dtype=np.int32)
    sums = begin(traits[::-1].copy(), len(traits) - 1, distances, pairs, network)
    served = finish(sums, graph, network)
    assert served == pytest.approx(learner(features, present).softmax(1)[0].tolist(), abs=1e-5)


def test_training_learns_and_repeats_from_its_seed_and_its_folder_works_as_a_model(torch, data):
    for name in ("one", "two"):
        unbraid("train", data / "train", "--out", data / name, "--validation", data / "dev")
    weights = [(data / name / "weights.safetensors").read_bytes() for name in ("one", "two")]
    assert weights[0] == weights[1]
    scored = json.loads(unbraid("evaluate", data / "dev", "--model", data / "one", "--json").stdout)
    assert scored == json.loads((data / "one" / "model.json").read_text())["about"]["validation"]
    assert scored["link_f1"] > 90
    assert "--force" in unbraid("train", data / "train", "--out", data / "one", fails=True).stderr
