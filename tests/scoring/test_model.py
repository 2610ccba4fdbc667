import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.chat import EXAMPLE
from unbraid import InputError
from unbraid.evaluation.decoding import evaluate
from unbraid.formats.finding import read_file
from unbraid.formats.labels.annotations import read_labelled
from unbraid.runtime.engine import link_all
from unbraid.scoring.default.weights import SHIPPED, Weights
from unbraid.scoring.models import load_model

#: A model in each format, beside the links that the release that trained it gave in the example.
FORMATS = Path(__file__).with_name("formats")


def test_the_shipped_model_untangles_the_example(model):
    assignments = link_all(read_file(EXAMPLE), model, model.deadline)
    threads = {each.message.text: each.thread for each in assignments if each.final}
    assert threads["cone 08 I think"] == "0"
    assert threads["noon is plenty, thanks"] == "1"
    assert threads["then the belt has probably slipped off"] == "8"


@pytest.mark.parametrize("folder", sorted(FORMATS.iterdir()))
@pytest.mark.slow
def test_a_model_in_a_released_format_gives_the_links_that_it_gave_then(folder):
    parents, confidences = zip(*json.loads((folder / "links.json").read_text()), strict=True)
    links = links_in_the_example(folder)
    assert [parent for parent, _ in links] == list(parents)
    assert [confidence for _, confidence in links] == pytest.approx(confidences, abs=2e-4)


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_scores_on_dev_what_its_description_says(name, corpus):
    model = load_model(name)
    figures = evaluate(read_labelled(corpus / "dev"), model, model.deadline)
    assert figures == pytest.approx(model.weights.about["validation"], abs=1)


def test_the_shipped_models_are_small_and_look_ahead():
    files = [file for folder in SHIPPED.values() for file in folder.iterdir()]
    assert sum(file.stat().st_size for file in files) < 20_000_000
    assert all(load_model(name).deadline.lookahead >= 5 for name in SHIPPED)


def links_in_the_example(folder):
    model = load_model(folder)
    assignments = link_all(read_file(EXAMPLE), model, model.deadline)
    return [(each.parent, each.confidence) for each in assignments if each.final]


@pytest.mark.slow
def test_a_models_folder_decides_its_odds_of_a_new_thread(tmp_path):
    folder = shutil.copytree(SHIPPED["fast"], tmp_path / "model")
    starts = []
    for odds in (0.001, 1, 1000):
        describe(folder, decoding={"new_thread_odds": odds, "size_power": 0})
        starts.append(sum(parent is None for parent, _ in links_in_the_example(folder)))
    assert starts[0] < starts[1] < starts[2]


@pytest.mark.slow
def test_a_model_of_format_1_that_is_saved_again_gives_the_same_links(tmp_path):
    Weights.load(FORMATS / "1").save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["format"] == 2
    assert links_in_the_example(tmp_path) == links_in_the_example(FORMATS / "1")


def test_a_users_own_folder_named_fast_is_not_hidden_by_the_shipped_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_model("fast").name == "fast"
    shutil.copytree(FORMATS / "1", "fast")
    assert load_model("fast").name == "model:fast"


@pytest.mark.slow
def test_weights_are_matched_to_features_by_name(tmp_path):
    folder = shutil.copytree(SHIPPED["fast"], tmp_path / "model")
    features = json.loads((folder / "model.json").read_text())["features"]
    describe(folder, features=features | {"graph": features["graph"][::-1]})
    reweigh(folder, "ranker.graph", lambda rows: rows[::-1].copy())
    assert links_in_the_example(folder) == links_in_the_example(SHIPPED["fast"])


@pytest.mark.slow
def test_serving_loads_no_torch():
    script = (
        "import sys, unbraid;"
        "unbraid.Disentangler().add(dict(channel='c', id=1, speaker='a', text='hi', time=0));"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def describe(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def rename_feature(folder, old, new):
    path = folder / "model.json"
    path.write_text(path.read_text().replace(f'"{old}"', f'"{new}"'))


def reweigh(folder, name, change):
    tensors = load_file(folder / "weights.safetensors")
    save_file(tensors | {name: change(tensors[name])}, folder / "weights.safetensors")


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda folder: (folder / "model.json").unlink(), "unknown model"),
        (lambda folder: (folder / "model.json").write_text("[]"), "cannot load"),
        (lambda folder: (folder / "weights.safetensors").write_text("?"), "cannot load"),
        (lambda folder: describe(folder, format=99), "format"),
        (lambda folder: describe(folder, features={}), "lacks 'traits'"),
        (lambda folder: describe(folder, decoding={"new_thread_odds": 0}), "new_thread_odds"),
        (lambda folder: describe(folder, decoding={"new_thread_odds": 1}), "size_power"),
        (lambda folder: rename_feature(folder, "size", "mood"), "version lacks.*mood"),
        (
            lambda folder: reweigh(folder, "lexicon.vectors", lambda a: a[:, 1:].copy()),
            "wrong shape",
        ),
        (lambda folder: reweigh(folder, "ranker.fixed", lambda a: a[1:]), "wrong shape"),
        (lambda folder: reweigh(folder, "ranker.fixed", lambda a: a * np.nan), "not finite"),
    ],
)
def test_a_damaged_model_is_refused_with_the_reason(tmp_path, damage, complaint):
    folder = shutil.copytree(SHIPPED["fast"], tmp_path / "model")
    damage(folder)
    with pytest.raises(InputError, match=complaint):
        load_model(folder)
