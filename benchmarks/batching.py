"""The batching queue's pairs a second, against one padded window at a time.

    python benchmarks/batching.py ubuntu-irc/dev [--encoder NAME]

Each log is a channel, and in each round every channel has one message's window of DiHRL pairs
encoded. The two ways take turns on the same pairs, tokenised beforehand. It uses a GPU if there
is one.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import torch

from unbraid.formats.labels.annotations import read_labelled
from unbraid.scoring.dihrl.clip import Clip
from unbraid.scoring.dihrl.pairs import TextPairs, TextState
from unbraid.scoring.dihrl.settings import Architecture
from unbraid.scoring.neural.device import LIMITS, best_device, serving
from unbraid.scoring.neural.encoder import Tokens
from unbraid.scoring.neural.queue import BatchQueue

PAPER = Architecture()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoder", default=PAPER.encoder)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    device = best_device()
    pairs = TextPairs(arguments.encoder, PAPER.max_tokens).to(device).eval()

    def encode(batch: list[Tokens]) -> list[torch.Tensor]:
        with serving(device):
            return list(pairs.encode(batch).cpu())

    def one_at_a_time(windows: list[list[Tokens]]) -> None:
        for window in windows:
            encode(window)  # padded to its own longest pair

    def through_the_queue(windows: list[list[Tokens]]) -> None:
        for answer in [queue.submit(window, list) for window in windows]:
            answer.result()

    queue, channels = BatchQueue(encode, LIMITS[device.type]), []
    for log in read_labelled(arguments.folder):
        channels.append(state := TextState(len(log.messages)))
        for message in log.messages:
            state.read(message, 0)

    seconds, count = Counter(), 0
    for turn in range(arguments.rounds):
        clip = Clip.around(PAPER.window * (2 * turn + 1), PAPER.window, PAPER.window)
        windows = [pairs.encoder.tokenise(state.pairs(clip)) for state in channels]
        count += sum(map(len, windows))
        for way in (one_at_a_time, through_the_queue):
            way([windows[0][:8]])  # to warm up
            started = time.perf_counter()
            way(windows)
            seconds[way] += time.perf_counter() - started
    padded, queued = count / seconds[one_at_a_time], count / seconds[through_the_queue]
    print(f"{arguments.encoder} on {device}, {torch.get_num_threads()} thread(s), {count:,} pairs")
    print(f"one padded window at a time: {padded:,.1f} pairs a second")
    print(f"the queue: {queued:,.1f} pairs a second, {queued / padded:.2f} times as many")


if __name__ == "__main__":
    main()
