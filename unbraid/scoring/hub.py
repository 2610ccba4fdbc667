"""The pretrained models that Unbraid downloads from the Hugging Face hub, each at a fixed revision.

A model's main branch can change, and weights that were trained on top of it would then go wrong.
"""

from pathlib import Path

from unbraid.core.errors import InputError

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SENTENCES = "ibm-granite/granite-embedding-107m-multilingual"
REVISIONS = {
    SENTENCES: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google/bert_uncased_L-2_H-128_A-2": "30b0a37ccaaa32f332884b96992754e246e48c5f",
}


def saved_name(model: str) -> str:
    """Return a folder's absolute path, which works from anywhere, or else the name on the hub."""
    return str(path.resolve()) if (path := Path(model)).is_dir() else model


def file_of(model: str, name: str) -> Path:
    """Return the path of a file of a local or hub model. A hub file is downloaded only once."""
    if Path(model).is_dir():
        return Path(model, name)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, name, revision=REVISIONS.get(model)))
    except OSError as error:
        raise InputError(
            f"cannot download {name} of '{model}' from the Hugging Face hub, and it is not in "
            f"HF_HOME ({type(error).__name__}); the first run needs the network, and "
            "HF_HUB_OFFLINE unset"
        ) from None
