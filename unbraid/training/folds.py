"""Collects a reviewer's training examples, from default models that never saw the log.

A model is more confident and more often right on its own training logs. A reviewer that learnt from
those links would learn to change nothing.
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

ExampleT = TypeVar("ExampleT")
#: Makes an example from a low-confidence prediction, or returns None if it can teach nothing.
MakeExample = Callable[[Chat, Window[Any], int, Prediction], ExampleT | None]
#: These models do not bias the odds of a new thread, or a reviewer would learn to undo the bias.
_RECIPE = trainer.Recipe(epochs=8, new_thread_odds=1, question_weight=1, size_power=0)


def out_of_fold(
    logs: Sequence[LabelledLog], folds: int, run: Run, say: Callable[[str], None]
) -> Iterator[tuple[LabelledLog, DefaultModel]]:
    """Yield each log with a model that was trained without it. Models are saved for `--resume`."""
    if len(logs) < folds:
        raise InputError(f"{folds} folds need at least as many logs, but there are {len(logs)}")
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


def review_examples(
    chat: Chat, model: DefaultModel, below: float, make: MakeExample[ExampleT]
) -> list[ExampleT]:
    """Return an example for each labelled message whose link has less confidence than `below`."""
    recorder = _Recorder(chat, below, make)
    messages = (item.message for item in chat)
    link_all(messages, Cascade(model, model, recorder), model.deadline)
    return recorder.examples


class _Recorder(Generic[ExampleT]):
    """A reviewer that only records. It needs no reach, as the default model's is the longest."""

    reach, timeout = 0, 0.0

    def __init__(self, chat: Chat, review_below: float, make: MakeExample[ExampleT]) -> None:
        self.review_below = review_below
        self.examples: list[ExampleT] = []
        self._chat, self._make_example = chat, make

    def review(self, request: ScoreRequest[Any]) -> Future[list[Prediction]]:
        window, [position], [to_review] = request.window, request.positions, request.to_review
        is_labelled = bool(self._chat[position].parents)
        if is_labelled and (example := self._make_example(self._chat, window, position, to_review)):
            self.examples.append(example)
        return answered([to_review])
