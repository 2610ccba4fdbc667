"""The doubts that a reviewer learns from: those of default models that never saw the log in hand.

A model is surer and more often right on its own training logs. A reviewer that learnt from those
would learn to change nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import torch

from unbraid.core.errors import InputError
from unbraid.core.scorer import Prediction, ScoreRequest
from unbraid.core.window import Window
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.runtime.engine import link_all
from unbraid.scoring.cascade import Cascade, answered
from unbraid.scoring.default.model import DefaultModel
from unbraid.scoring.default.weights import Weights
from unbraid.scoring.folder import DESCRIPTION
from unbraid.training import trainer
from unbraid.training.chat import Chat
from unbraid.training.checkpoints import FOLDS, fingerprint
from unbraid.training.loop import Run

DoubtT = TypeVar("DoubtT")
#: Makes an example of one to_review prediction, or returns None if nothing can be learnt from it.
Describe = Callable[[Chat, Window[Any], int, Prediction], DoubtT | None]
#: These models give a new thread its plain odds, or a reviewer would learn to undo the bias.
_RECIPE = trainer.Recipe(epochs=8, new_thread_odds=1, question_weight=1, size_power=0)


def out_of_fold(
    logs: Sequence[LabelledLog], folds: int, run: Run, say: Callable[[str], None]
) -> Iterator[tuple[LabelledLog, DefaultModel]]:
    """Each log, with a model that was trained without it. The models are kept, to resume with."""
    if len(logs) < folds:
        raise InputError(f"{folds} folds need as many logs, and there are {len(logs)}")
    threads = torch.get_num_threads()
    for fold in range(folds):
        others = [log for number, log in enumerate(logs) if number % folds != fold]
        folder = run.folder / FOLDS / f"{fingerprint(others)}-{run.seed}"
        if not (folder / DESCRIPTION).exists():
            say(f"training a default model without fold {fold + 1} of {folds}")
            trainer.train(others, _RECIPE, run.seed).save(folder)
            torch.set_num_threads(threads)
        model = DefaultModel(Weights.load(folder), "fold")
        yield from ((log, model) for log in logs[fold::folds])


def doubts_in(
    chat: Chat, model: DefaultModel, below: float, describe: Describe[DoubtT]
) -> list[DoubtT]:
    """Of the labelled messages whose links have less confidence than `below`."""
    recorder = _Recorder(chat, below, describe)
    messages = (turn.message for turn in chat)
    link_all(messages, Cascade(model, model, recorder), model.deadline)
    return recorder.doubts


class _Recorder(Generic[DoubtT]):
    """A reviewer that changes nothing. The default model reaches further back than any reviewer."""

    reach, timeout = 0, 0.0

    def __init__(self, chat: Chat, review_below: float, describe: Describe[DoubtT]) -> None:
        self.review_below = review_below
        self.doubts: list[DoubtT] = []
        self._chat, self._describe = chat, describe

    def review(self, request: ScoreRequest[Any]) -> Future[list[Prediction]]:
        window, [position], [to_review] = request.window, request.positions, request.to_review
        if self._chat[position].parents and (
            doubt := self._describe(self._chat, window, position, to_review)
        ):
            self.doubts.append(doubt)
        return answered([to_review])
