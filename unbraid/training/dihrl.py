"""Trains DiHRL, with the hierarchical ranking loss (§5.1) and the noisy reply graph (§5.2)."""

import math
from collections.abc import Sequence
from random import Random
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import AfterValidator, Field
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from unbraid.core.buffer import Array
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.scoring.dihrl import model
from unbraid.scoring.dihrl.clip import Clip
from unbraid.scoring.dihrl.network import ClipState, Network
from unbraid.scoring.dihrl.pairs import FeaturePairs
from unbraid.scoring.dihrl.settings import FEATURES, Architecture
from unbraid.training.chat import Chat, as_chat, fit_idf, label_candidates
from unbraid.training.fit import MASKED
from unbraid.training.loop import Loop, Run, Schedule

#: The levels R1 to R4 of a candidate, and the value for padding.
PARENT, ANCESTOR, IN_THREAD, OUTSIDE, _NO_LEVEL = 1, 2, 3, 4, 0
_UNLABELLED = -1
_Weight = Annotated[float, Field(ge=0, le=1)]


def _three(weights: tuple[float, ...]) -> tuple[float, ...]:
    if len(weights) != 3 or not weights[0]:
        raise ValueError("give three weights, of which the first is above 0")
    return weights


class DihrlRecipe(Architecture, Schedule):
    """DiHRL's training settings. The defaults are the paper's."""

    #: The weights of the three terms of Eq. 18.
    loss_weights: Annotated[tuple[_Weight, ...], AfterValidator(_three)] = (1.0, 0.1, 0.05)
    #: The share of links in the training graph that are replaced by wrong ones.
    noise: float = Field(0.15, ge=0, le=1)
    #: Not in the paper: train on what a stream shows, by hiding some of the later messages, and
    #: some of the links that would not yet be settled.
    as_streamed: bool = False


NARROW = {
    "encoder": FEATURES,
    "lookahead": 5,
    "max_wait": 120,
    "scorer_width": 32,
    "dropout": 0,
    "as_streamed": True,
    "epochs": 1,
    "batch_size": 32,
    "learning_rate": 8e-3,
    "warm_up": 0.05,
}


class PreparedLog(NamedTuple):
    chat: Chat
    state: ClipState
    #: For each message, how far back its nearest parent is; 0 if it starts a thread.
    distances: Array


class Example(NamedTuple):
    log: PreparedLog
    at: int
    #: The level of each candidate, by distance.
    levels: Tensor


def hierarchical_loss(scores: Tensor, levels: Tensor, weights: Sequence[float]) -> Tensor:
    """Eq. 15 to 18, for each message: every non-empty level competes with those below it."""
    total = scores.new_zeros(len(scores))
    for level, weight in zip((PARENT, ANCESTOR, IN_THREAD), weights, strict=True):
        right = scores.masked_fill(levels != level, MASKED).logsumexp(dim=1)
        rivals = scores.masked_fill(levels < level, MASKED).logsumexp(dim=1)
        total = total + weight * (rivals - right) * (levels == level).any(dim=1)
    return total


def levels_of(chat: Chat, at: int, candidates: int) -> list[int]:
    """Return each candidate's level, by distance. An ancestor is two links up, as in §5.1."""
    distances = list(range(candidates))
    is_parent, in_thread = label_candidates(chat, at, distances)
    above = {i for d in distances[1:] if is_parent[d] for i in chat[at - d].parents}
    levels = [IN_THREAD if inside else OUTSIDE for inside in in_thread]
    for distance in distances:
        if is_parent[distance]:
            levels[distance] = PARENT
        elif chat[at - distance].message.id in above:
            levels[distance] = ANCESTOR
    return levels


def noisy_links(log: PreparedLog, clip: Clip, recipe: DihrlRecipe) -> Array:
    """Return the clip's true links without the current message's, and with some made wrong."""
    positions, gold = np.arange(clip.first, clip.last + 1), log.distances[clip.span]
    noise, wrong, hide = torch.rand(3, clip.size).numpy()
    choices = np.minimum(recipe.window, positions + 1)
    others = (gold + 1 + (wrong * (choices - 1)).astype(int)) % choices
    distances: Array = np.where(noise < recipe.noise, others, gold)
    unknown = (gold == _UNLABELLED) | (positions == clip.at)
    if recipe.as_streamed:
        unknown |= (positions >= clip.last - recipe.lookahead) & (hide < 0.5)
    distances[unknown] = 0
    return distances


def train_dihrl(logs: Sequence[LabelledLog], recipe: DihrlRecipe, run: Run) -> bool:
    """Train and save DiHRL in the run's folder. Return whether the last step was reached."""
    torch.manual_seed(run.seed)
    network = Network(recipe)
    if isinstance(network.pairs, FeaturePairs):
        network.pairs.idf.copy_(torch.from_numpy(fit_idf(logs)))
    model.to_device(network)

    def loss(batch: list[Example], random: Random) -> Tensor:
        # The batch shares one look-ahead, since clips of one size go through the network together.
        ahead = random.randint(0, recipe.lookahead) if recipe.as_streamed else recipe.lookahead
        pairs, clips, graphs = [], [], []
        for log, at, _ in batch:
            clips.append(clip := Clip.around(at, recipe.window, min(ahead, len(log.chat) - 1 - at)))
            pairs.append((log.state.pairs, clip))
            graphs.append(log.state.relations.graphs(clip, noisy_links(log, clip, recipe)))
        vectors = network.pairs(pairs).split([clip.size for clip in clips])
        scores = [
            each[list(clip.candidates(recipe.window))]
            for each, clip in zip(network.score(vectors, graphs), clips, strict=True)
        ]
        levels = pad_sequence([each.levels for each in batch], True, _NO_LEVEL)
        padded = pad_sequence(scores, batch_first=True)
        return hierarchical_loss(padded, levels.to(padded.device), recipe.loss_weights).sum()

    examples = [each for log in logs for each in _examples(as_chat(log), network)]
    loop = Loop(network, examples, loss, recipe, logs, run)
    # The Gaussian's tail is full of subnormal numbers, on which a CPU is slow.
    torch.set_flush_denormal(True)
    try:
        finished = loop.train()
    finally:
        torch.set_flush_denormal(False)
    about = {"logs": len(logs), "labelled_messages": len(examples), "steps": loop.step}
    training = recipe.model_dump(exclude={*Architecture.model_fields})
    model.save(network, run.folder, about | {"seed": run.seed, "recipe": training})
    return finished


def _examples(chat: Chat, network: Network) -> list[Example]:
    state, clock = network.new_state(len(chat)), -math.inf
    for item in chat:
        clock = max(clock, item.message.time.timestamp())
        state.read(item.message, clock)
    places = {item.message.id: position for position, item in enumerate(chat)}
    distances = [
        min(
            (at - places[parent] for parent in item.parents if parent in places),
            default=_UNLABELLED,
        )
        for at, item in enumerate(chat)
    ]
    log, window = PreparedLog(chat, state, np.array(distances)), network.shape.window
    return [
        Example(log, at, torch.tensor(levels_of(chat, at, min(window, at + 1)), dtype=torch.int8))
        for at, item in enumerate(chat)
        if item.parents
    ]
