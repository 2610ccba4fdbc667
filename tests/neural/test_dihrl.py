"""DiHRL from training to decoding."""

import json
import math
from collections import Counter
from dataclasses import replace

import pytest
from msgspec import structs

from tests.chat import EXAMPLE, random_chat, said, write_labelled
from tests.cli.command import unbraid
from tests.daemon.test_service import Source, serving, until
from tests.engine import Stepper
from tests.scoring.reviewers import SecondChoiceReviewer
from unbraid import InputError
from unbraid.core.deadline import Deadline
from unbraid.evaluation.decoding import evaluate
from unbraid.formats.labels.annotations import read_labelled
from unbraid.runtime.engine import link_all
from unbraid.scoring.cascade import Cascade
from unbraid.scoring.models import load_model
from unbraid.storage.temporary import TemporaryStore

pytestmark = pytest.mark.filterwarnings("ignore:torch sees no GPU")

SMALL = {"window": 8, "lookahead": 2, "scorer_width": 16, "epochs": 1, "batch_size": 8}


def train(logs, folder, stop_at=math.inf, seed=0, **settings):
    from unbraid.training.dihrl import DihrlRecipe, train_dihrl
    from unbraid.training.loop import Run

    folder.mkdir(exist_ok=True)
    losses = []
    run = Run(folder, seed, stop_at, lambda _, __, loss: losses.append(loss))
    train_dihrl(logs, DihrlRecipe(**SMALL | settings), run)
    return losses


def finals(messages, scorer):
    return [each for each in link_all(messages, scorer, scorer.deadline) if each.final]


@pytest.fixture(params=["features", "text"])
def encoder(request, tiny):
    return tiny if request.param == "text" else "features"


def test_with_a_small_encoder_it_overfits_a_log(tiny, tmp_path, device):
    rates = {"learning_rate": 5e-3, "encoder_learning_rate": 2e-3, "precision": "fp32"}
    plain = {"dropout": 0, "recurrent_dropout": 0, "as_streamed": True, "noise": 0}
    plain |= {"batch_size": 16, "scorer_width": 64}
    write_labelled(tmp_path / "short", "day", count=16)
    logs = read_labelled(tmp_path / "short")
    losses = train(logs, tmp_path / "m", encoder=tiny, epochs=150, window=16, **rates, **plain)
    assert sum(losses[-5:]) < sum(losses[:5]) / 10
    scorer = load_model(tmp_path / "m")
    assert evaluate(logs, scorer, scorer.deadline)["link_f1"] == 100


def test_the_papers_preset_takes_a_step_and_decodes_with_real_bert(
    torch, logs, tmp_path, from_hub, device
):
    from safetensors.torch import load_file
    from transformers import AutoModel

    from unbraid.training.dihrl import DihrlRecipe, train_dihrl
    from unbraid.training.loop import Run

    recipe, steps = DihrlRecipe(epochs=1), []
    from_hub(recipe.encoder)
    short = replace(logs[0], messages=logs[0].messages[:5], links={(1, 3), (4, 4)})
    assert train_dihrl([short], recipe, Run(tmp_path, on_step=lambda *step: steps.append(step)))
    assert [step[:2] for step in steps] == [(1, 1)]

    name = "encoder.layer.0.output.dense.weight"
    before = AutoModel.from_pretrained(recipe.encoder).state_dict()[name]
    after = load_file(tmp_path / "encoder" / "model.safetensors")[name]
    assert after.shape == (768, 3072)
    assert 0 < (after - before).abs().max() < 1.1 * recipe.encoder_learning_rate
    decided = finals(short.messages, load_model(tmp_path))
    assert [each.message for each in decided] == short.messages
    assert {each.decided_by for each in decided} == {f"model:{tmp_path.name}"}


def test_a_pair_is_encoded_once_and_scores_as_it_does_in_training(
    torch, logs, tiny, tmp_path, monkeypatch, model
):
    from unbraid.scoring.dihrl.model import Dihrl, TextDihrl, load

    train(logs, tmp_path / "m", encoder=tiny, learning_rate=1e-2)
    encoded, real = Counter(), TextDihrl.encode

    def encode(self, batch):
        encoded.update(tuple(pair.ids) for pair in batch)
        return real(self, batch)

    monkeypatch.setattr(TextDihrl, "encode", encode)
    scorer = load(tmp_path / "m", "m")
    messages = [said(number, f"nick{number % 3}", f"kiln {number}") for number in range(30)]
    through_the_queue = finals(messages, Cascade(scorer, model))
    assert set(encoded.values()) == {1}
    assert len(encoded) > 30 * 8
    afresh = finals(messages, Dihrl(scorer.network, "m"))
    assert [each.parent for each in afresh] == [each.parent for each in through_the_queue]
    confidences = [each.confidence for each in through_the_queue]
    assert [each.confidence for each in afresh] == pytest.approx(confidences, abs=2e-3)


def test_a_rebuilt_channel_decides_the_same(logs, encoder, tmp_path):
    train(logs, tmp_path / "m", encoder=encoder, learning_rate=1e-2)
    scorer, messages = load_model(tmp_path / "m"), list(random_chat(70))
    kept = TemporaryStore()
    first, second = Stepper(scorer, scorer.deadline), Stepper(scorer, scorer.deadline, kept)
    for message in messages[:50]:
        kept.save(first.receive(message))
    for message in messages[50:]:
        one, other = first.receive(message), second.receive(message)
        assert [(a.parent, a.stage) for a in one] == [(a.parent, a.stage) for a in other]


async def test_the_daemon_decides_as_replay_does(logs, encoder, tmp_path, store):
    train(logs, tmp_path / "m", encoder=encoder, learning_rate=1e-2)
    scorer, deadline = load_model(tmp_path / "m"), Deadline(2, math.inf)
    messages = list(random_chat(30, replies=False))
    async with serving(Source(), scorer, store, deadline, timeout=600) as daemon:
        for message in messages:
            daemon.inbox.offer(message)
        await until(lambda: sum(each.final for each in store.export()) == 28)
    replayed = [each for each in link_all(messages, scorer, deadline) if each.final]
    links = [[(a.parent, a.decided_by) for a in made][:28] for made in (store.export(), replayed)]
    assert links[0] == links[1]


def test_a_run_that_is_stopped_and_resumed_ends_with_the_same_weights(logs, encoder, tmp_path):
    settings = {"encoder": encoder, "epochs": 2, "batch_size": 16}
    whole = train(logs, tmp_path / "whole", **settings)
    in_parts = [train(logs, tmp_path / "parts", stop_at=0, **settings) for _ in range(4)]
    assert list(map(len, in_parts)) == [1] * 4
    with pytest.raises(InputError, match="settings have changed"):
        train(logs, tmp_path / "parts", seed=1, **settings)
    other = [
        replace(logs[0], messages=[structs.replace(each, text="") for each in logs[0].messages])
    ]
    with pytest.raises(InputError, match="settings have changed"):
        train(other, tmp_path / "parts", **settings)
    in_parts.append(train(logs, tmp_path / "parts", **settings))
    assert [loss for part in in_parts for loss in part] == pytest.approx(whole, rel=1e-5)
    assert not [*(tmp_path / "parts").rglob("*.bin"), *(tmp_path / "parts").rglob("*.pt")]


def test_ctrl_c_leaves_a_checkpoint(logs, tmp_path):
    from unbraid.training.dihrl import DihrlRecipe, train_dihrl
    from unbraid.training.loop import Run

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_dihrl(
            logs, DihrlRecipe(**SMALL, encoder="features"), Run(tmp_path, on_step=interrupt)
        )
    assert len(train(logs, tmp_path, encoder="features")) == 4


def test_scores_that_are_not_finite_fall_back_unreviewed(logs, tiny, tmp_path, model):
    from unbraid.scoring.dihrl.model import load

    train(logs, tmp_path / "m", encoder=tiny)
    broken = load(tmp_path / "m", "m")
    broken.network.scorer[-1].bias.data.fill_(math.inf)
    decided = finals(
        logs[0].messages, Cascade(broken, model, SecondChoiceReviewer(), review_below=1)
    )
    assert {each.decided_by for each in decided} == {"fallback"}
    unaided = [a for a in link_all(logs[0].messages, model, broken.deadline) if a.final]
    assert [each.parent for each in decided] == [each.parent for each in unaided]


def test_accumulated_batches_make_the_step_of_one_large_batch(logs, tmp_path):
    plain = {"encoder": "features", "dropout": 0, "recurrent_dropout": 0, "noise": 0}
    plain |= {"learning_rate": 1e-2, "precision": "fp32"}
    large = train(logs, tmp_path / "a", **plain)
    assert train(logs, tmp_path / "b", batch_size=2, accumulate=4, **plain) == pytest.approx(
        large, rel=1e-3
    )


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_stays_close_to_full(logs, tiny, tmp_path, precision, device):
    settings = {"encoder": tiny, "learning_rate": 1e-3, "batch_size": 20}
    full = train(logs, tmp_path / "a", precision="fp32", **settings)
    mixed = train(logs, tmp_path / "b", precision=precision, **settings)
    assert mixed != full
    assert mixed == pytest.approx(full, rel=0.03)


def test_a_damaged_folder_is_refused_with_its_name(logs, tmp_path):
    train(logs, tmp_path / "m", encoder="features")
    path = tmp_path / "m" / "model.json"
    description = json.loads(path.read_text())
    for change in ({"width": 8}, {"graphs": []}, {"window": -1}, {"encoder": "other"}):
        architecture = description["architecture"] | change
        path.write_text(json.dumps(description | {"architecture": architecture}))
        with pytest.raises(InputError, match="m: cannot load the model"):
            load_model(tmp_path / "m")


def test_the_command_trains_in_instalments_and_replay_takes_the_result(logs, tmp_path):
    out = tmp_path / "m"
    command = ["train", tmp_path / "data", "--out", out, "--kind", "dihrl-narrow"]
    command += ["--set", "graphs=speaker, reply", "--set", "loss-weights=1,0,0"]
    assert "--resume" in unbraid(*command, "--time-limit", 0).stderr
    assert "a run to --resume" in unbraid(*command, fails=True).stderr
    assert "step 2 of 2" in unbraid(*command, "--resume", "--validation", tmp_path / "data").stderr
    assert sorted(path.name for path in out.iterdir()) == ["model.json", "weights.safetensors"]
    description = json.loads((out / "model.json").read_text())
    assert description["architecture"]["graphs"] == ["speaker", "reply"]
    assert "link_f1" in description["about"]["validation"]
    assert '"model:m"' in unbraid("replay", EXAMPLE, "--model", out, "--output", "jsonl").stdout


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("epoch=2", "unknown key; try epochs"),
        ("epochs", "KEY=VALUE"),
        ("noise=2", "noise: Input should be less"),
        ("learning_rate=nan", "learning_rate"),
        ("graphs=speaker,time", r"graphs\[2\]"),
        ("loss_weights=1,0.1", "give three"),
        ("loss_weights=1,-1,0", r"loss_weights\[2\]"),
    ],
)
def test_a_bad_setting_is_named(change, reason):
    from unbraid.config.changes import with_changes
    from unbraid.training.dihrl import DihrlRecipe

    with pytest.raises(InputError, match=reason):
        with_changes(DihrlRecipe, {}, [change])


def test_running_out_of_memory_is_told_from_other_errors(torch, device):
    from unbraid.scoring.neural.device import serving

    with pytest.raises(MemoryError), serving(torch.device(device)):
        torch.empty(1 << 50, device=device)
    with pytest.raises(RuntimeError), serving(torch.device(device)):
        torch.ones(2, device=device) @ torch.ones(3, device=device)
