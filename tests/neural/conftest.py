"""These tests import torch as they run, so that without it they skip and say why."""

import string

import pytest

from tests.chat import VOCABULARY, write_labelled
from tests.servers.process import missing
from unbraid.formats.labels.annotations import read_labelled


@pytest.fixture(autouse=True)
def _needs_torch(torch):
    pass


@pytest.fixture(scope="session")
def tiny(torch, tmp_path_factory):
    """A folder with a BERT of one narrow layer, and random weights."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("tiny")
    letters = string.ascii_lowercase + string.digits + string.punctuation
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    words += [*map(str.lower, VOCABULARY), *(f"topic{number}" for number in range(20))]
    vocabulary = {word: number for number, word in enumerate(dict.fromkeys(words))}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(vocabulary), intermediate_size=64, **shape)
    config.update({"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0})
    config.initializer_range = 0.2  # at the usual 0.02, [CLS] hardly depends on the text
    BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def from_hub(torch):
    """A function that downloads a model, or reports it as missing."""
    from huggingface_hub import hf_hub_download

    def fetch(name):
        try:
            hf_hub_download(name, "model.safetensors")
        except OSError as error:
            missing(f"{name} cannot be downloaded: {type(error).__name__}")

    return fetch


@pytest.fixture(params=["cpu", "cuda"])
def device(request, torch, monkeypatch):
    if request.param == "cpu":
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    elif not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param


@pytest.fixture
def logs(tmp_path):
    """One short labelled log, in the folder `data`."""
    write_labelled(tmp_path / "data", "day", count=40)
    return read_labelled(tmp_path / "data")
