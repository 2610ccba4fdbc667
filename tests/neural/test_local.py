import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.chat import EXAMPLE, said, write_labelled
from tests.cli.command import unbraid
from unbraid import InputError
from unbraid.core.scorer import Prediction, ScoreRequest
from unbraid.core.window import Node, ScorerState, Window
from unbraid.evaluation.decoding import evaluate
from unbraid.formats.labels.annotations import read_labelled
from unbraid.scoring.hub import MULTILINGUAL
from unbraid.scoring.local.encoder import Encoder
from unbraid.scoring.local.excerpt import FEATURES, excerpt_around
from unbraid.scoring.local.reviewer import SHIPPED, WEIGHTS, LocalReviewer
from unbraid.scoring.models import load_model


def window_of(*lines):
    """Each line is a speaker, a text, and the distance to its parent."""
    window = Window(60, 60, 9, ScorerState())
    for number, (speaker, text, distance) in enumerate(lines):
        above = window[number - distance] if distance else None
        node = Node(
            said(number, speaker, text), 10.0 * number, above.thread if above else str(number)
        )
        node.parent, node.distance = above and above.message.id, distance
        window.append(node)
    return window


def test_an_excerpt_has_the_candidates_and_then_the_messages_on_both_sides():
    window = window_of(
        ("ana", "is the kiln on?", 0),
        ("bo", "ana: yes", 1),
        ("cy", "who has clay?", 0),
        ("bo", "I do", 1),
        ("ana", "thanks bo", 3),
    )
    texts, features = excerpt_around(window, 2, Prediction([0, 1], [0.6, 0.4], ""))
    assert texts == ["who has clay?", "yes", "is the kiln on?", "I do", "thanks"]
    by_name = dict(zip(FEATURES, features.T.tolist(), strict=True))
    assert by_name["is_itself"] == [1, 0, 0, 0, 0]
    assert by_name["is_later"] == [0, 0, 0, 1, 1]
    assert by_name["follows"] == [1, 0, 0, 1, 0]
    assert by_name["parent_share"] == [0, 1, 0, 0, 0]
    assert by_name["thread_share"] == [0, 1, 1, 0, 1]


def test_the_encoder_computes_what_transformers_does(torch, from_hub):
    from unbraid.scoring.neural.encoder import PairEncoder

    from_hub(MULTILINGUAL)
    texts = ["", "Is the kiln on? </s>", "Кто-нибудь знает, почему?", "窯は熱いですか " * 20]
    theirs, ours = PairEncoder(MULTILINGUAL, 24).eval(), Encoder(MULTILINGUAL, [3, 12], 24)
    for text, vectors in zip(texts, ours.encode(texts), strict=True):
        inputs = theirs.tokeniser(text, truncation=True, max_length=24, return_tensors="pt")
        with torch.no_grad():
            states = theirs.transformer(**inputs, output_hidden_states=True).hidden_states
        expected = np.stack([states[layer][0].mean(dim=0).numpy() for layer in (3, 12)])
        assert vectors == pytest.approx(expected, abs=0.01)
    assert np.isfinite(ours.encode(["half of an emoji: \ud83d"])).all()


@pytest.mark.parametrize(
    "lines",
    [
        (
            "My CSS grid collapses on small screens",
            "Did you set a minimum width on the columns?",
            "Yes, the columns have a minimum width of 200px",
            "Can anyone recommend a good book about learning Python?",
        ),
        (
            "Моя сетка CSS ломается на маленьких экранах",
            "Ты задал минимальную ширину колонок?",
            "Да, минимальная ширина колонок 200px",
            "Кто-нибудь может посоветовать хорошую книгу по Python?",
        ),
    ],
)
def test_the_shipped_reviewer_tells_a_new_subject_from_a_reply(from_hub, lines):
    from_hub(MULTILINGUAL)
    reviewer, (first, second, *endings) = LocalReviewer(SHIPPED, "local"), lines
    to_review, starts = Prediction([0, 1], [0.5, 0.5], ""), []
    for ending in endings:
        window = window_of(("ana", first, 0), ("bo", second, 1), ("ana", ending, 1))
        [prediction] = reviewer.review(ScoreRequest(window, [2], [to_review])).result()
        starts.append(prediction.probabilities[0])
    assert starts[0] < 0.5 < starts[1]


def test_the_shipped_reviewer_needs_no_torch(from_hub):
    from_hub(MULTILINGUAL)
    script = "import sys; sys.modules['torch'] = None; from unbraid.cli import main; main()"
    arguments = ["replay", EXAMPLE, "--review", "local", "--output", "jsonl"]
    result = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    deciders = {json.loads(line)["decided_by"] for line in result.stdout.splitlines()}
    assert deciders == {"default", "review:local"}, result.stderr


def test_a_reviewer_is_trained_and_its_folder_works(tiny, tmp_path):
    for seed in range(2):
        write_labelled(tmp_path / "data", f"day{seed}", seed=seed)
    settings = f"encoder={tiny}", "layers=1", "review_below=1", "epochs=8", "batch_size=16"
    changes = [word for each in settings for word in ("--set", each)]
    out = tmp_path / "mine"
    result = unbraid("train", tmp_path / "data", "--kind", "local-reviewer", "--out", out, *changes)
    assert f"--review {out}" in result.stderr
    assert sorted(path.name for path in out.iterdir()) == ["model.json", WEIGHTS]

    logs, plain, reviewed = read_labelled(tmp_path / "data"), load_model(), load_model(review=out)
    before, after = (evaluate(logs, each, plain.deadline) for each in (plain, reviewed))
    assert after["link_f1"] > before["link_f1"]
    with pytest.raises(InputError, match="for --review"):
        load_model(out)


def test_an_encoder_that_is_not_there_when_offline_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=f"{MULTILINGUAL}.*HF_HUB_OFFLINE"):
        load_model(review="local")


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda weights: weights.pop("pair"), "lacks 'pair'"),
        (lambda weights: weights.update(pair=weights["pair"][1:]), "cannot load"),
        (lambda weights: weights.update(pair=weights["pair"] * np.nan), "not finite"),
    ],
)
def test_a_damaged_reviewer_is_refused_with_the_reason(from_hub, tmp_path, damage, complaint):
    from_hub(MULTILINGUAL)
    folder = shutil.copytree(SHIPPED, tmp_path / "reviewer")
    weights = load_file(folder / WEIGHTS)
    damage(weights)
    save_file(weights, folder / WEIGHTS)
    with pytest.raises(InputError, match=complaint):
        load_model(review=folder)
