"""Each graph, layer and loss of DiHRL, against a small case worked out from the paper."""

import math
from math import exp, log

import numpy as np
import pytest

from tests.chat import said
from unbraid.scoring.dihrl.clip import Clip, Relations
from unbraid.scoring.dihrl.settings import Architecture
from unbraid.training.chat import LabelledMessage

CHAT = [
    ("ana", "is the kiln free?"),
    ("Bo Lee", "ask cy"),
    ("ana", "bananas"),
    ("cy", "ANA: until noon"),
    ("dee", "@bo lee, hello"),
]


def edges(graph):
    assert (graph == graph.T).all()
    assert graph.diagonal().all()
    return {(int(i), int(j)) for i, j in np.argwhere(graph) if i < j}


def graphs(clip, distances):
    relations = Relations(window=2, size=9)
    for number, (speaker, text) in enumerate(CHAT):
        relations.read(said(number, speaker, text))
    return list(map(edges, relations.graphs(clip, np.array(distances))))


def test_the_speaker_graph_joins_the_messages_of_one_speaker():
    assert graphs(Clip(0, 2, 4), [0] * 5)[0] == {(0, 2)}


def test_the_mention_graph_joins_a_mention_to_all_that_the_person_says():
    assert graphs(Clip(0, 2, 4), [0] * 5)[1] == {(0, 3), (2, 3), (1, 3), (1, 4)}
    assert graphs(Clip(2, 3, 4), [0] * 3)[1] == {(0, 1)}


def test_the_reply_graph_has_the_links_that_lie_within_the_clip():
    assert graphs(Clip(1, 2, 4), [1, 0, 1, 3])[2] == {(1, 2), (0, 3)}


def test_a_clip_reaches_one_further_back_than_its_candidates():
    clip = Clip.around(at=7, window=3, later=9)
    assert (clip.first, clip.last) == (4, 10)
    assert [clip.first + node for node in clip.candidates(3)] == [7, 6, 5]
    assert list(Clip.around(at=1, window=3, later=0).candidates(3)) == [1, 0]


@pytest.mark.parametrize(
    ("lengths", "kept"), [((3, 4), (3, 4)), ((3, 30), (3, 7)), ((30, 4), (6, 4)), ((9, 30), (5, 5))]
)
def test_the_longer_message_is_cut_or_both_are_cut_to_half(tiny, lengths, kept):
    from unbraid.scoring.neural.encoder import PairEncoder

    encoder = PairEncoder(tiny, max_tokens=13)
    (pair,) = encoder.tokenise([("kiln " * lengths[0], "clay " * lengths[1])])
    words = ["[CLS]", *["kiln"] * kept[0], "[SEP]", *["clay"] * kept[1], "[SEP]"]
    assert encoder.tokeniser.convert_ids_to_tokens(pair.ids) == words
    assert pair.types == [0] * (kept[0] + 2) + [1] * (kept[1] + 1)


def test_chat_cannot_make_a_special_token(tiny):
    from unbraid.scoring.neural.encoder import PairEncoder

    encoder = PairEncoder(tiny, max_tokens=64)
    for pair in encoder.tokenise([("a [SEP] b \ud800", "[CLS]"), ("", "")]):
        assert encoder.tokeniser.convert_ids_to_tokens(pair.ids).count("[SEP]") == 2


def test_a_pairs_vector_is_its_cls_whatever_it_is_batched_with(torch, tiny):
    from unbraid.scoring.dihrl.pairs import TextPairs, TextState

    state, pairs = TextState(9), TextPairs(tiny, 64).eval()
    texts = ["kiln glaze wheel clay cone", "yes", "the shelf"]
    for text in texts:
        state.read(said(0, text=text), 0)
    for vector, text in zip(pairs([(state, Clip(0, 1, 2))]), texts, strict=True):
        alone = pairs.encoder.tokeniser(text, "yes", return_tensors="pt")
        cls = pairs.encoder.transformer(**alone).last_hidden_state[0, 0]
        assert torch.allclose(vector, cls, atol=1e-5)


def test_biaffine_attention_is_equation_1(torch):
    from unbraid.scoring.dihrl.layers import Biaffine

    layer = Biaffine(1)
    layer.weight.data = torch.tensor([[1.0, 2.0], [3.0, 4.0]])  # xy + 2x + 3y + 4
    assert layer(torch.tensor([[[1.0], [2.0]]])).tolist() == [[[10, 14], [13, 18]]]


def test_the_distance_graph_is_equation_3_with_nearer_stronger(torch):
    from unbraid.scoring.dihrl.layers import DistanceGraph

    graph, scale = DistanceGraph(1), 2 * math.sqrt(2 * math.pi)
    nodes = torch.tensor([[[1.0], [2.0], [3.0]]])
    near, far = exp(-1 / scale), exp(-4 / scale)
    expected = [1, near / (near + far), far / (near + far), 0.5, 1, 0.5]
    assert graph(nodes).exp().flatten()[:6].tolist() == pytest.approx(expected)

    graph.biaffine.weight.data = torch.tensor([[1.0, 0.0], [0.0, 0.0]])  # xy
    near, far = exp(-1 / scale + 1 * 2), exp(-4 / scale + 1 * 3 / math.sqrt(2))
    assert graph(nodes).exp()[0, 0, 2].item() == pytest.approx(far / (near + far))


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_an_egcn_layer_is_equations_7_to_9(torch, activation):
    from unbraid.scoring.dihrl.layers import Egcn

    egcn = Egcn(1, 1, 1, getattr(torch, activation), dropout=0)
    (layer,) = egcn.layers
    egcn.label.data = torch.tensor([0.5])
    # Biaf([r_i; a], [r_j; a]) = r_i r_j + 2 a r_j
    layer.biaffine.weight.data = torch.tensor([[1.0, 0, 0], [2, 0, 0], [0, 0, 0]])
    layer.linear.weight.data = torch.tensor([[1.0, -2.0, 4.0]])
    layer.linear.bias.data = torch.tensor([0.25])
    r, e = [1.0, 2.0, -1.0], [[1, 0.5, 0], [0.5, 1, 1], [0, 0, 1]]

    expected = []
    for i in range(3):
        weights = [e[i][j] * exp(r[i] * r[j] + r[j]) for j in range(3)]
        total = sum(w / sum(weights) * (r[i] - 2 * r[j] + 2 + 0.25) for j, w in enumerate(weights))
        expected.append(max(total, 0) if activation == "relu" else 1 / (1 + exp(-total)))
    found = egcn(torch.tensor([r]).unsqueeze(2), torch.tensor([e]).log())
    assert found.flatten().tolist() == pytest.approx(expected, abs=1e-6)


def lstm_by_hand(inputs, w, u, b):
    """Eq. 11 for one unit whose four gates share their weights."""
    hidden = cell = 0.0
    for x in inputs:
        gate = 1 / (1 + exp(-(w * x + u * hidden + b)))
        cell = gate * cell + gate * math.tanh(w * x + u * hidden + b)
        yield (hidden := gate * math.tanh(cell))


def test_the_bilstm_is_equation_11_and_drops_only_recurrent_weights(torch):
    from unbraid.scoring.dihrl.layers import WeightDropLstm

    layer, inputs = WeightDropLstm(2, 1, dropout=0, recurrent_dropout=1.0), [1.0, -2.0, 3.0]
    values = {"weight_ih": 0.5, "weight_hh": 2.0, "bias_ih": 0.1, "bias_hh": 0.0}
    for name, parameter in layer.lstm.named_parameters():
        parameter.data.fill_(values[name.split("_l0")[0]])
    nodes = torch.tensor([[[x, 0.0] for x in inputs]])
    for training, u in ((False, 2.0), (True, 0.0), (False, 2.0)):
        forward, backward = layer.train(training)(nodes)[0].T.tolist()
        assert forward == pytest.approx([*lstm_by_hand(inputs, 0.5, u, 0.1)], abs=1e-6)
        assert backward[::-1] == pytest.approx([*lstm_by_hand(inputs[::-1], 0.5, u, 0.1)], abs=1e-6)


def test_recurrent_weights_learn_just_where_they_were_kept(torch):
    from unbraid.scoring.dihrl.layers import WeightDropLstm

    torch.manual_seed(0)
    layer = WeightDropLstm(64, 1, dropout=0, recurrent_dropout=0.2)
    layer(torch.randn(2, 5, 64)).sum().backward()
    assert (layer.lstm.weight_hh_l0.grad == 0).float().mean() == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("kept", [("speaker", "mention", "distance", "reply"), ("reply",), ()])
def test_the_network_sums_its_graphs_and_adds_the_residual(torch, kept):
    from unbraid.scoring.dihrl.network import Network

    torch.manual_seed(0)
    network = Network(Architecture(encoder="features", width=4, graphs=kept)).eval()
    v = torch.randn(1, 5, 4)
    given = (torch.rand(1, 3, 5, 5) < 0.4) | torch.eye(5, dtype=torch.bool)
    logs = dict(zip(("speaker", "mention", "reply"), given.float().log()[0, :, None], strict=True))
    logs["distance"] = network.distance(v) if "distance" in kept else None
    r = sum(network.egcns[graph](v, logs[graph]) for graph in kept) if kept else v  # Eq. 10
    first, _, _, second = network.scorer
    expected = second(first(network.lstm(r) + v).relu())  # Eq. 12 and 13
    assert torch.allclose(network(v, given), expected.squeeze(2), atol=1e-6)


def test_the_loss_is_equations_15_to_18(torch):
    from unbraid.training.dihrl import hierarchical_loss

    scores = torch.tensor([[1.0, 2, 3, 4, 5, 99]] * 3).log()
    levels = torch.tensor([[1, 2, 3, 3, 4, 0], [4, 1, 4, 4, 4, 0], [4, 4, 3, 4, 4, 0]])
    whole = -log(1 / 15) - 0.1 * log(2 / 14) - 0.05 * log(7 / 12)
    expected = [whole, -log(2 / 15), -0.05 * log(3 / 15)]
    assert hierarchical_loss(scores, levels, (1, 0.1, 0.05)).tolist() == pytest.approx(expected)


def test_candidates_fall_into_the_four_levels(torch):
    from unbraid.training.dihrl import levels_of

    parents, threads = [0, 0, 2, 1, 1, 3], [0, 0, 2, 0, 0, 0]
    chat = [LabelledMessage(said(n), frozenset({str(parents[n])}), threads[n]) for n in range(6)]
    assert levels_of(chat, 5, 6)[::-1] == [3, 2, 4, 1, 3, 4]
    assert levels_of(chat, 2, 3) == [1, 4, 4]


def test_the_training_graph_has_15_percent_noise_and_never_the_answer(torch):
    from unbraid.training.dihrl import DihrlRecipe, PreparedLog, noisy_links

    torch.manual_seed(0)
    log, clip = PreparedLog([], None, np.array([-1] * 60 + [3] * 140)), Clip.around(100, 50, 50)
    drawn = np.array([noisy_links(log, clip, DihrlRecipe()) for _ in range(200)])
    assert not drawn[:, 50].any()
    assert not drawn[:, :10].any()  # nobody labelled these
    others = np.delete(drawn, 50, axis=1)[:, 10:]
    assert (others != 3).mean() == pytest.approx(0.15, abs=0.01)
    assert set(others.ravel()) == set(range(50))
