"""The recipe: idf, then the shortlister, then the ranker on its own decoding."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from random import Random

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


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    shortlister_epochs: int = 4
    shortlister_width: int = 32
    shortlister_decay: float = 0.1
    ranker_epochs: int = 18
    ranker_widths: tuple[int, int] = (128, 32)
    ranker_decay: float = 0.3
    ranker_dropout: float = 0.2
    thread_weight: float = 1.5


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

    shortlister = Learner(len(names(PAIR)), [recipe.shortlister_width], recipe.shortlister_decay)
    for epoch in range(recipe.shortlister_epochs):
        examples = [each for chat in editions(epoch) for each in pair_examples(chat, idf)]
        loss = shortlister.learn(
            examples, epoch, recipe.shortlister_epochs, random, recipe.thread_weight
        )
        after_epoch("shortlister", loss)

    ranker = Learner(
        len(names(TRAITS)) + len(names(PAIR)) + len(names(GRAPH)),
        recipe.ranker_widths,
        recipe.ranker_decay,
        recipe.ranker_dropout,
    )
    labelled = sum(len({child for _, child in log.links}) for log in logs)
    about = {"logs": len(logs), "labelled_messages": labelled, "recipe": asdict(recipe)}
    weights = Weights(idf, shortlister.export(), ranker.export(), DEADLINE, about)
    for epoch in range(recipe.ranker_epochs):
        examples = [
            each for chat in editions(epoch) for each in graph_examples(chat, weights, random)
        ]
        loss = ranker.learn(examples, epoch, recipe.ranker_epochs, random, recipe.thread_weight)
        after_epoch("ranker", loss)
        weights = replace(weights, ranker=ranker.export())
    return weights
