import json
from dataclasses import replace

import pytest

from tests.chat import EXAMPLE, said, write_labelled
from tests.cli.command import unbraid
from unbraid import Disentangler, InputError
from unbraid.core.scorer import Prediction
from unbraid.core.window import Node, ScorerState, Window
from unbraid.evaluation.decoding import evaluate
from unbraid.formats.labels.annotations import read_labelled
from unbraid.scoring.bert.pairs import Role, pairs_to_review, revise
from unbraid.scoring.models import load_model

BASE = "sentence-transformers/all-MiniLM-L6-v2"


def test_the_likeliest_candidates_are_shown_without_nicks():
    chat = [("cy", "hi"), ("Ana", "cy: is bo in? a box"), ("bo", "brb"), ("bo", "@ana yes, ANA")]
    window = Window(9, 9, 0, ScorerState())
    for number, (speaker, text) in enumerate(chat):
        window.append(Node(said(number, speaker, text), 0, ""))
    shown = pairs_to_review(window, 3, Prediction([0, 1, 2, 3], [0.2, 0.29, 0.5, 0.01], ""))
    assert shown.slots == [2, 1, 0]
    assert shown.pairs == [("is in? a box", "yes,"), ("brb", "yes,"), ("", "yes,")]
    assert shown.roles == [Role.OTHERS, Role.OWN, Role.NEW_THREAD]


def test_an_untrained_cross_encoder_is_a_cosine_but_for_cross_attention(torch, tiny, monkeypatch):
    from unbraid.scoring.bert import network

    reader, pairs = network.CrossEncoder(tiny, 32).eval(), [("kiln glaze", "the clay"), ("", "a")]

    def alone(text):
        inputs = reader.encoder.tokeniser(text, return_tensors="pt")
        return reader.encoder.transformer(**inputs).last_hidden_state.mean(dim=1)

    cosines = torch.cat([torch.cosine_similarity(*map(alone, pair)) for pair in pairs])
    assert not torch.allclose(reader(reader.tokenise(pairs))[:, 0], 2 * cosines, atol=1e-4)
    monkeypatch.setattr(network, "_DAMPING", -1e4)
    assert torch.allclose(reader(reader.tokenise(pairs))[:, 0], 2 * cosines, atol=1e-4)


def test_a_review_moves_probability_only_among_those_reviewed():
    revised = revise(Prediction([0, 1, 2], [0.2, 0.6, 0.2], "a"), [1, 2], [0.0, 2.1972246], "b")
    assert revised.probabilities == pytest.approx([0.2, 0.2, 0.6])
    assert revised.decided_by == "b"


def test_the_shipped_reviewer_sees_only_uncertain_links_and_no_provisional_one(from_hub, device):
    from unbraid.formats.finding import read_file
    from unbraid.scoring.bert.reviewer import SHIPPED

    from_hub(BASE)
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 5e6
    disentangler, final = Disentangler(review="bert", review_below=0.9), []
    for message in read_file(EXAMPLE):
        changes = disentangler.add(message)
        assert changes[-1].stage != "provisional" or changes[-1].decided_by == "default"
        final += [each for each in changes if each.final]
    reviewed = [each for each in final if each.decided_by == "review:bert"]
    assert 0 < len(reviewed) < len(final) / 2
    assert all(each.confidence >= 0.85 for each in final if each not in reviewed)


def test_the_shipped_reviewer_improves_links_on_dev(from_hub, corpus, model):
    from_hub(BASE)
    logs = [replace(log, messages=log.messages[950:]) for log in read_labelled(corpus / "dev")[:4]]
    plain, reviewed = (
        evaluate(logs, scorer, model.deadline) for scorer in (model, load_model(review="bert"))
    )
    assert reviewed["link_f1"] > plain["link_f1"] + 0.5


def test_replay_says_how_much_was_reviewed(from_hub):
    from_hub(BASE)
    result = unbraid(
        "replay", EXAMPLE, "--review", "bert", "--review-below", 0.9, "--output", "jsonl"
    )
    deciders = [json.loads(line)["decided_by"] for line in result.stdout.splitlines()]
    assert f"review:bert {deciders.count('review:bert')} (" in result.stderr
    assert "fallback 0 (0%)" in result.stderr


def test_a_reviewer_is_trained_on_models_that_never_saw_its_logs(tiny, tmp_path, monkeypatch):
    from unbraid.training import bert, folds, trainer
    from unbraid.training.loop import Run

    for seed in range(2):
        write_labelled(tmp_path / "data", f"day{seed}", seed=seed)
    logs, events = read_labelled(tmp_path / "data"), []
    real_train, real_link_all = trainer.train, folds.link_all

    def train(logs, recipe, seed):
        events.append(("learns", {log.name for log in logs}))
        return real_train(logs, recipe.model_copy(update={"epochs": 2}), seed)

    def link_all(messages, *rest):
        messages = list(messages)
        events.append(("decodes", {message.channel for message in messages}))
        return real_link_all(messages, *rest)

    monkeypatch.setattr(trainer, "train", train)
    monkeypatch.setattr(folds, "link_all", link_all)
    recipe, losses = bert.ReviewRecipe(encoder=tiny, folds=2, epochs=4, rank=2), []
    run = Run(tmp_path / "r", on_step=lambda _, __, loss: losses.append(loss))
    assert bert.train_reviewer(logs, recipe, run, print)
    assert events == [
        *[("learns", {"day1"}), ("decodes", {"day0"}), ("decodes", {"day0"})],
        *[("learns", {"day0"}), ("decodes", {"day1"}), ("decodes", {"day1"})],
    ]
    quarter = len(losses) // 4
    assert sum(losses[-quarter:]) < sum(losses[:quarter])

    plain, reviewed = load_model(), load_model(review=run.folder, review_below=1)
    assert evaluate(logs, reviewed, plain.deadline) != evaluate(logs, plain, plain.deadline)
    with pytest.raises(InputError, match="for --review"):
        load_model(run.folder)
    (run.folder / "adapter_model.safetensors").unlink()
    with pytest.raises(InputError, match="lacks adapter_model"):
        load_model(review=run.folder)


def test_an_encoder_that_cannot_be_loaded_is_named(tmp_path):
    from unbraid.scoring.neural.encoder import PairEncoder

    with pytest.raises(InputError, match="cannot load the encoder"):
        PairEncoder(tmp_path, 16)
