"""The files that an unfinished training run keeps in the model's folder."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from zlib import crc32

from unbraid.formats.labels.labelled import LabelledLog

CHECKPOINT = "checkpoint.safetensors"
#: This folder holds the out-of-fold default models that a reviewer learns from.
FOLDS = "checkpoint-folds"


def fingerprint(logs: Iterable[LabelledLog]) -> str:
    """Return a checksum of the data, since a checkpoint is valid only for the same data."""
    total = 0
    for log in logs:
        chat = [(message.speaker, message.text) for message in log.messages]
        total = crc32(ascii((chat, sorted(log.links))).encode(), total)
    return f"{total:08x}"


def can_resume(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists() or (folder / FOLDS).exists()


def discard(folder: Path) -> None:
    (folder / CHECKPOINT).unlink(missing_ok=True)
    shutil.rmtree(folder / FOLDS, ignore_errors=True)
