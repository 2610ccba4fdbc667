"""What a run that has not ended keeps in the model's folder."""

import shutil
from pathlib import Path

CHECKPOINT = "checkpoint.safetensors"
#: A reviewer's default models.
FOLDS = "checkpoint-folds"


def can_resume(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists() or (folder / FOLDS).exists()


def discard(folder: Path) -> None:
    (folder / CHECKPOINT).unlink(missing_ok=True)
    shutil.rmtree(folder / FOLDS, ignore_errors=True)
