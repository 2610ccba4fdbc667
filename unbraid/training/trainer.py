"""Trains the default model: its lexicon, then the shortlister, then the ranker."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import Literal

import torch
from pydantic import Field

from unbraid.config.table import Table
from unbraid.core.buffer import Array
from unbraid.core.deadline import Deadline
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.scoring.default.features import FEATURES
from unbraid.scoring.default.lexicon import as_lexicon
from unbraid.scoring.default.weights import SHIPPED, Decoding, Weights
from unbraid.scoring.hub import MULTILINGUAL
from unbraid.training.acts import fit_acts
from unbraid.training.augmentation import reshaped
from unbraid.training.chat import Chat, as_chat, fit_idf, in_pieces
from unbraid.training.examples import Example, graph_examples, pair_examples
from unbraid.training.fit import Learner

#: See docs/reference/measurements.md for the measurements behind these values.
DEADLINE = Deadline(lookahead=5, max_wait=120)
#: Recording examples takes longer than learning from them, so an epoch renews 1 chat in this many.
_RENEWED = 4
#: The graphs that the ranker learns from are decoded with these values, whatever the recipe says.
_IN_TRAINING = Decoding(new_thread_odds=0.6, size_power=0.3)
_Recording = Callable[[Chat], list[Example]]


class Recipe(Table):
    #: Whether to reuse the shipped model's word vectors, to make them anew, or to do without.
    word_vectors: Literal["shipped", "new", "none"] = "shipped"
    shortlister_epochs: int = Field(4, ge=1)
    shortlister_width: int = Field(32, ge=1, le=4096)
    epochs: int = Field(12, ge=1)
    first_width: int = Field(192, ge=1, le=4096)
    second_width: int = Field(48, ge=1, le=4096)
    dropout: float = Field(0.2, ge=0, lt=1)
    weight_decay: float = Field(0.2, ge=0)
    thread_weight: float = Field(1.5, ge=0)
    #: The loss weight of a question that starts a thread, since a buried one goes unanswered.
    question_weight: float = Field(8, gt=0, le=100)
    #: These four settings go into the model's `Decoding`, and change no weights.
    new_thread_odds: float = Field(0.4, ge=0.001, le=1000)
    size_power: float = Field(0.4, ge=-2, le=2)
    shortlist_from: float = Field(0.005, ge=0, le=1)
    sure_from: float = Field(0.8, ge=0, le=1)


def train(
    logs: Sequence[LabelledLog],
    recipe: Recipe,
    seed: int,
    after_epoch: Callable[[str, float], None] = lambda *_: None,
) -> Weights:
    """Train a model. `after_epoch` is called with the network's name and the epoch's loss."""
    torch.set_num_threads(1)  # More threads gain nothing at this size, and make the sums vary.
    torch.manual_seed(seed)
    random = Random(seed)
    chats = [piece for log in logs for piece in in_pieces(as_chat(log))]
    random.shuffle(chats)
    lexicon = _fit_lexicon(logs, chats, recipe)
    step = min(_RENEWED, len(chats) // _RENEWED + 1)  # With very few chats, all are renewed.

    def fit(name: str, learner: Learner, epochs: int, record: _Recording) -> None:
        examples: list[list[Example]] = [[] for _ in chats]
        for epoch in range(epochs):
            for number in range(epoch % step, len(chats), step):
                examples[number] = record(reshaped(chats[number], random))
            every = [example for of_chat in examples for example in of_chat]
            weights = recipe.thread_weight, recipe.question_weight
            after_epoch(name, learner.learn(every, epoch, epochs, random, *weights))

    shortlister = Learner(len(FEATURES["pair"]), [recipe.shortlister_width], recipe.weight_decay)
    record_pairs = partial(pair_examples, lexicon=lexicon)
    fit("shortlister", shortlister, recipe.shortlister_epochs, record_pairs)

    inputs, widths = sum(map(len, FEATURES.values())), (recipe.first_width, recipe.second_width)
    ranker = Learner(inputs, widths, recipe.weight_decay, recipe.dropout)
    labelled = sum(len({child for _, child in log.links}) for log in logs)
    about = {"logs": len(logs), "labelled_messages": labelled, "seed": seed}

    def model(decoding: Decoding = _IN_TRAINING) -> Weights:
        networks = shortlister.export(), ranker.export()
        return Weights(lexicon, *networks, DEADLINE, decoding, about | {"recipe": dict(recipe)})

    fit("ranker", ranker, recipe.epochs, lambda chat: graph_examples(chat, model(), random))
    return model(Decoding(**recipe.model_dump(include=set(Decoding.__struct_fields__))))


def _fit_lexicon(logs: Sequence[LabelledLog], chats: Sequence[Chat], recipe: Recipe) -> Array:
    idf = fit_idf(logs)
    if recipe.word_vectors == "none":
        return as_lexicon(idf)
    if recipe.word_vectors == "new":
        from unbraid.training.word_vectors import distil  # which needs transformers

        spoken = (each.text for log in logs for each in log.messages if each.kind != "system")
        keys, vectors = distil(MULTILINGUAL, spoken)
    else:
        shipped = Weights.load(SHIPPED["default"]).lexicon
        keys, vectors = shipped["keys"][0], shipped["vectors"][0]
    words = {"keys": keys, "vectors": vectors}
    return as_lexicon(idf, words | fit_acts(chats, as_lexicon(idf, words)))
