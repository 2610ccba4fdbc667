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
from unbraid.batch.evaluation import evaluate, stream
from unbraid.connectors.logs.annotations import read_labelled
from unbraid.connectors.logs.finding import read_file
from unbraid.scoring.default.weights import SHIPPED
from unbraid.scoring.models import load_model


def test_the_shipped_model_untangles_the_example(model):
    assignments = stream(read_file(EXAMPLE), model, model.deadline)
    threads = {each.message.text: each.thread for each in assignments if each.final}
    assert threads["cone 08 I think"] == "0"
    assert threads["noon is plenty, thanks"] == "1"
    assert threads["then the belt has probably slipped off"] == "8"


@pytest.mark.parametrize("folder", sorted(Path(__file__).with_name("formats").iterdir()))
def test_a_model_in_a_released_format_still_opens_and_threads(folder):
    model = load_model(folder)
    assignments = stream(read_file(EXAMPLE), model, model.deadline)
    threads = {each.message.text: each.thread for each in assignments if each.final}
    assert (threads["cone 08 I think"], threads["noon is plenty, thanks"]) == ("0", "1")


def test_the_shipped_model_scores_on_dev_what_its_description_says(model, corpus):
    figures = evaluate(read_labelled(corpus / "dev"), model, model.deadline)
    assert figures == pytest.approx(model.weights.about["validation"], abs=1)


def test_the_shipped_model_is_small_and_looks_ahead(model):
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 5_000_000
    assert model.deadline.lookahead >= 5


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
        (lambda folder: describe(folder, features={}), "other features"),
        (lambda folder: reweigh(folder, "ranker.fixed", lambda a: a[1:]), "wrong shape"),
        (lambda folder: reweigh(folder, "ranker.fixed", lambda a: a * np.nan), "not finite"),
    ],
)
def test_a_damaged_model_is_refused_with_the_reason(tmp_path, damage, complaint):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    damage(folder)
    with pytest.raises(InputError, match=complaint):
        load_model(folder)
