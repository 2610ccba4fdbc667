import json
import math
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from tests.chat import write_labelled
from tests.cli.command import unbraid
from unbraid.core.deadline import Deadline
from unbraid.core.decoder import Decoder
from unbraid.formats.labels.annotations import read_labelled
from unbraid.runtime.engine import decide
from unbraid.scoring.default.features import FEATURES
from unbraid.scoring.default.model import DefaultModel
from unbraid.scoring.default.pairs import describe_pairs
from unbraid.scoring.default.passes import MAX_SHORTLIST, describe_shortlist
from unbraid.scoring.default.rows import RowReader
from unbraid.scoring.default.scales import as_matrix
from unbraid.scoring.default.traits import STEP
from unbraid.scoring.default.weights import Decoding
from unbraid.training.augmentation import CROWDED, ORDINARY, small_group
from unbraid.training.chat import as_chat, in_pieces
from unbraid.training.examples import Example, graph_examples, pair_examples, record


@pytest.fixture
def data(tmp_path):
    for seed in range(4):
        write_labelled(tmp_path / "train", f"day{seed}", seed=seed)
    write_labelled(tmp_path / "dev", "day", seed=9)
    return tmp_path


@pytest.mark.parametrize("reshape", CROWDED | ORDINARY)
def test_augmentation_keeps_each_thread_whole_and_in_order(data, reshape):
    chat = as_chat(read_labelled(data / "dev")[0])
    reshaped, seen = reshape(chat, Random(0)), set()
    assert reshaped
    for item in reshaped:
        seen.add(item.message.id)
        assert item.parents <= seen
    times = [item.message.time for item in reshaped]
    assert times == sorted(times)


def test_the_loss_rewards_the_parent_and_its_thread(torch):
    from unbraid.training.fit import ranking_loss

    scores = torch.tensor([[0.1, 0.2, 0.3, 0.4]] * 2).log()
    is_parent = torch.tensor([[False, True, False, False], [False] * 4])
    in_thread = torch.tensor([[False, True, True, False]] * 2)
    expected = [-math.log(0.2) - 0.5 * math.log(0.5), -0.5 * math.log(0.5)]
    assert ranking_loss(scores, is_parent, in_thread, 0.5).tolist() == pytest.approx(expected)


def test_a_question_that_starts_a_thread_counts_for_more(torch, model, data):
    from unbraid.training.fit import Learner, collate

    chat = [item._replace(is_question=True) for item in as_chat(read_labelled(data / "dev")[0])]
    examples, start_odds = graph_examples(chat, model.weights, Random(0)), []
    assert all(each.opens_question == each.is_parent[0] for each in examples)
    for weight in (1, 50):
        torch.manual_seed(0)
        learner = Learner(examples[0].features.shape[1], (16, 8))
        learner.learn(examples.copy(), 0, 1, Random(0), 1.5, weight)
        start_odds.append(learner(collate(examples)).softmax(dim=1)[:, 0].mean())
    assert start_odds[0] < start_odds[1]


def test_every_feature_fires_on_real_chat(model, corpus):
    random = Random(0)
    chats = [as_chat(log) for log in read_labelled(corpus / "dev")]
    chats += [small_group(chat, random) for chat in chats[:3]]  # the corpus itself shows no seconds
    examples = [each for chat in chats for each in graph_examples(chat, model.weights, random)]
    fired = np.concatenate([each.features for each in examples]).any(axis=0)
    names = [name for group in FEATURES.values() for name in group]
    assert [name for name, fires in zip(names, fired, strict=True) if not fires] == []


def test_a_chat_in_pieces_has_each_label_once(tmp_path):
    write_labelled(tmp_path, "long", count=4500)
    chat = as_chat(read_labelled(tmp_path)[0])
    pieces = list(in_pieces(chat))
    assert len(pieces) == 3
    assert [item for piece in pieces for item in piece if item.parents] == chat


def test_the_served_network_computes_what_the_trained_one_does(torch, model, data):
    from unbraid.training.fit import Learner, collate

    chat = as_chat(read_labelled(data / "dev")[0])
    examples = list(graph_examples(chat, model.weights, Random(0)))
    learner = Learner(examples[0].features.shape[1], (16, 8), weight_decay=0.1, dropout=0.2)
    learner.learn(examples, 0, 1, Random(0), 1.5)
    weights = replace(model.weights, ranker=learner.export(), decoding=Decoding(0.5, 0))
    resumed = Learner.of(weights.ranker, examples)

    messages, at_once, served = [item.message for item in chat], Deadline(0, math.inf), []
    scorer = DefaultModel(weights, "new")
    decoder = Decoder(
        scorer, at_once, lambda _, prediction, __: served.append(prediction.probabilities)
    )
    for message in messages:
        decide(decoder.receive(message), scorer)
    for seen, odds in zip(record(messages, weights, at_once).values(), served, strict=True):
        unlabelled = np.zeros(len(odds), bool)
        batch = collate([Example(seen.traits, seen.features(-1), unlabelled, unlabelled)])
        for each in (learner, resumed):
            scores = each(batch)[0].detach()
            scores[0] += math.log(0.5)
            assert odds == pytest.approx(scores.softmax(0).tolist(), abs=1e-5)
    assert max(map(len, served)) > 2


def test_the_served_shortlister_keeps_the_trained_ones_favourites(torch, model, data):
    from unbraid.training.fit import Learner, collate

    chat, lexicon = as_chat(read_labelled(data / "dev")[0]), model.weights.lexicon
    examples = list(pair_examples(chat, lexicon))
    learner = Learner(examples[0].features.shape[1], [8])
    learner.learn(examples, 0, 1, Random(0), 1.5)
    reader, shortlister = RowReader(lexicon, len(chat)), learner.export()
    for item in chat:
        reader.read(item.message, item.message.time.timestamp())
    rows, at = reader.rows.records, len(chat) - 1
    distances, pairs, _ = describe_pairs(rows, at)
    unlabelled, traits = np.zeros(len(pairs), bool), rows["traits"][at] * np.float32(STEP)
    scores = learner(collate([Example(traits, as_matrix(pairs), unlabelled, unlabelled)]))[0]
    favourites = distances[1:][scores[1:].topk(MAX_SHORTLIST - 1).indices]
    assert len(distances) > MAX_SHORTLIST
    assert describe_shortlist(rows, at, shortlister, 0.005)[0].tolist() == [0, *sorted(favourites)]


def test_training_repeats_from_its_seed(torch, data):
    from unbraid.training.trainer import Recipe, train

    logs = read_labelled(data / "train")
    brief = Recipe(shortlister_epochs=1, epochs=1)
    one, two, other = (train(logs, brief, seed) for seed in (0, 0, 1))
    assert one.ranker.tobytes() == two.ranker.tobytes() != other.ranker.tobytes()


def test_training_learns_and_its_folder_works_as_a_model(torch, data):
    unbraid("train", data / "train", "--out", data / "one", "--validation", data / "dev")
    scored = json.loads(unbraid("evaluate", data / "dev", "--model", data / "one", "--json").stdout)
    assert scored == json.loads((data / "one" / "model.json").read_text())["about"]["validation"]
    assert scored["link_f1"] > 90
    assert "--force" in unbraid("train", data / "train", "--out", data / "one", fails=True).stderr
