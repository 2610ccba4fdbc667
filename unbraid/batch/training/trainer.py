"""The recipe: idf, the shortlister, some wide rankers, and the narrow one that they teach."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from random import Random
from statistics import fmean

import torch

from unbraid.batch.training.augmentation import MIX
from unbraid.batch.training.chat import Chat, as_chat, fit_idf
from unbraid.batch.training.examples import graph_examples, pair_examples
from unbraid.batch.training.fit import Learner
from unbraid.connectors.logs.labelled import LabelledLog
from unbraid.core.deadline import Deadline
from unbraid.scoring.default.compiled import names
from unbraid.scoring.default.graph import GRAPH
from unbraid.scoring.default.pairs import PAIR
from unbraid.scoring.default.traits import TRAITS
from unbraid.scoring.default.weights import Weights

#: See docs/accuracy.md for the measurements that these follow from.
DEADLINE = Deadline(lookahead=5, max_wait=120)
_INPUTS = len(names(TRAITS)) + len(names(PAIR)) + len(names(GRAPH))


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    shortlister_epochs: int = 6
    shortlister_width: int = 32
    teachers: int = 4
    teacher_epochs: int = 14
    teacher_widths: tuple[int, int] = (128, 32)
    teacher_decay: float = 0.3
    teacher_dropout: float = 0.2
    ranker_epochs: int = 14
    ranker_widths: tuple[int, int] = (64, 32)
    decay: float = 0.1
    thread_weight: float = 1.5

    @property
    def epochs(self) -> int:
        return self.shortlister_epochs + self.teacher_epochs + self.ranker_epochs


def train(
    logs: Sequence[LabelledLog], recipe: Recipe, after_epoch: Callable[[str, float], None]
) -> Weights:
    """`after_epoch` is told which network has had an epoch, and its loss."""
    torch.set_num_threads(1)  # more gain nothing at this size, and make the sums vary
    torch.manual_seed(recipe.seed)
    random = Random(recipe.seed)
    chats = [as_chat(log) for log in logs]
    random.shuffle(chats)
    idf = fit_idf(logs)

    def editions(epoch: int) -> list[Chat]:
        return [MIX[(epoch + turn) % len(MIX)](chat, random) for turn, chat in enumerate(chats)]

    shortlister = Learner(len(names(PAIR)), [recipe.shortlister_width], recipe.decay)
    for epoch in range(recipe.shortlister_epochs):
        examples = [each for chat in editions(epoch) for each in pair_examples(chat, idf)]
        loss = shortlister.learn(
            examples, epoch, recipe.shortlister_epochs, random, recipe.thread_weight
        )
        after_epoch("shortlister", loss)

    labelled = sum(len({child for _, child in log.links}) for log in logs)
    about = {"logs": len(logs), "labelled_messages": labelled, "recipe": asdict(recipe)}

    def as_model(ranker: Learner) -> Weights:
        return Weights(idf, shortlister.export(), ranker.export(), DEADLINE, about)

    def fit(name: str, rankers: list[Learner], epochs: int, teachers: list[Learner]) -> None:
        """On the graphs that the first of them decodes."""
        for epoch in range(epochs):
            model = as_model(rankers[0])
            examples = [x for chat in editions(epoch) for x in graph_examples(chat, model, random)]
            losses = [
                ranker.learn(examples, epoch, epochs, random, recipe.thread_weight, teachers)
                for ranker in rankers
            ]
            after_epoch(name, fmean(losses))

    teachers = [
        Learner(_INPUTS, recipe.teacher_widths, recipe.teacher_decay, recipe.teacher_dropout)
        for _ in range(recipe.teachers)
    ]
    fit("teachers", teachers, recipe.teacher_epochs, [])
    ranker = Learner(_INPUTS, recipe.ranker_widths, recipe.decay)
    fit("ranker", [ranker], recipe.ranker_epochs, teachers)
    return as_model(ranker)
