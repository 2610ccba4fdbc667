"""A trained model is a folder, whose `model.json` says what kind it is and in which format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from unbraid.core.errors import InputError

DESCRIPTION = "model.json"


def write_description(folder: Path, kind: str, version: int, description: dict[str, Any]) -> None:
    """Write model.json. Call this last, since the file shows that the folder is complete."""
    text = json.dumps({"kind": kind, "format": version} | description, indent=1)
    (folder / DESCRIPTION).write_text(text + "\n", "utf-8")


def add_about(folder: Path, about: dict[str, Any]) -> None:
    """Add to `about`, which tells people how the model was trained and how it scored."""
    description = json.loads((folder / DESCRIPTION).read_bytes())
    description["about"] |= about
    write_description(folder, description["kind"], description["format"], description)


def kind_of(folder: Path) -> str:
    with _explaining(folder):
        return str(json.loads((folder / DESCRIPTION).read_bytes())["kind"])


@contextmanager
def loading(folder: Path, kind: str, latest: int) -> Iterator[dict[str, Any]]:
    """Yield model.json. In the block, an error from a damaged folder becomes an InputError."""
    with _explaining(folder):
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if description["kind"] != kind or description["format"] not in range(1, latest + 1):
            raise ValueError("this version of Unbraid does not know its kind or format")
        yield description


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{folder}: cannot load the model: it lacks {error}") from None
    except (OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"{folder}: cannot load the model: {reason}") from None
