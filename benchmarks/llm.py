"""What an LLM would cost, and the most that its review could gain. It asks no LLM.

    python benchmarks/llm.py ubuntu-irc/dev [--by stretch]

Prompts are the real ones, with the default model's links behind them. Only labelled messages count.
"""

import argparse
from pathlib import Path
from typing import get_args

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from unbraid.config.llm import By, LlmSettings
from unbraid.evaluation.decoding import decode as decode_logs
from unbraid.evaluation.decoding import links_of
from unbraid.evaluation.metrics import score
from unbraid.formats.labels.annotations import read_labelled
from unbraid.scoring.llm.client import prompt_for
from unbraid.scoring.llm.excerpt import LlmChoice
from unbraid.scoring.models import llm_of, load_model
from unbraid.training.chat import as_chat

#: These thresholds send about 5, 10, 20 and 30% of messages to review.
THRESHOLDS = {"dialogue": (0, 0.65, 0.82, 0.94, 0.98), "utterance": (0.42, 0.49, 0.58, 0.69)}
FIGURES = ("vi", "ari", "one_to_one", "f1", "link_f1")


class Oracle:
    """Stands in for the LLM. With `is_right`, it gives a right answer whenever one is on offer."""

    def __init__(self, items, by, is_right):
        #: Each prompt, with the share of its messages to decide that are labelled.
        self.prompts = []
        self._items, self._by, self._is_right = items, by, is_right

    async def choose(self, excerpt):
        messages = [excerpt.target, *excerpt.later]
        items = [self._item(messages[ahead]) for ahead in excerpt.asked]
        if not (labelled := sum(bool(item and item.parents) for item in items)):
            return None
        self.prompts.append((prompt_for(excerpt, self._by), labelled / len(items)))
        return self._right_choices(excerpt, *items) if self._is_right else None

    def _right_choices(self, excerpt, item):
        if excerpt.target.id in item.parents:
            return [LlmChoice(0)]
        parents = [each for each in excerpt.earlier if each.message.id in item.parents]
        mates = [
            e for e in excerpt.earlier if (t := self._item(e.message)) and t.thread == item.thread
        ]
        if not mates:
            return None
        chosen = (parents or mates)[-1]
        return [LlmChoice(chosen.distance, chosen.thread if self._by == "dialogue" else None)]

    def _item(self, message):
        return self._items.get((message.origin, message.id))  # `decode` names origins after logs.


class Trials:
    def __init__(self, logs, tokeniser):
        self._logs, self._tokeniser = logs, tokeniser
        items = (item for log in logs for item in as_chat(log))
        self._items = {(item.message.channel, item.message.id): item for item in items}
        self.labelled = sum(bool(item.parents) for item in self._items.values())

    def run(self, names, by, is_right=False, lookahead=None, local=False):
        settings = LlmSettings(by=by, local=local, cache="")
        scorer = load_model(*names, llm=settings, dry_run=True)
        oracle = llm_of(scorer).client = Oracle(self._items, by, is_right)
        links = links_of(decode_logs(self._logs, scorer, scorer.deadline.override(lookahead, None)))
        return oracle.prompts, score(self._logs, links)

    def cost(self, prompts):
        """Return calls and tokens for 1,000 messages, and --dry-run's estimate of the tokens."""
        calls = counted = estimated = 0
        for prompt, share in prompts:
            tokens = len(self._tokeniser.encode(f"{prompt.instructions}\n{prompt.chat}"))
            calls += share
            counted += share * (tokens + prompt.answer_tokens)
            estimated += share * (prompt.tokens + prompt.answer_tokens)
        totals = calls, counted, estimated
        return " | ".join(f"{1000 * total / self.labelled:,.0f}" for total in totals)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tokeniser", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--by", nargs="+", choices=get_args(By), default=get_args(By))
    arguments = parser.parse_args()
    logs = read_labelled(arguments.data)
    tokeniser = Tokenizer.from_file(hf_hub_download(arguments.tokeniser, "tokenizer.json"))
    trials = Trials(logs, tokeniser)

    print("| For 1,000 messages | Calls | Tokens | Estimated |")
    for by in arguments.by:
        for title, names, options in (
            ("full", ("llm:x",), {}),
            ("full, no look-ahead", ("llm:x",), {"lookahead": 0}),
            ("full, local", ("llm:x",), {"local": True}),
            ("review", ("default", "llm:x"), {}),
        ):
            if by == "stretch" and "lookahead" in options:
                continue  # with no look-ahead, a stretch is one message
            prompts, _ = trials.run(names, by, **options)
            print(f"| By {by}, {title} | {trials.cost(prompts)} |", flush=True)

    print("\n| Upper bound | Below | Calls | Tokens | Estimated |", " | ".join(FIGURES), "|")
    for by in arguments.by:
        for below in THRESHOLDS.get(by, ()):
            prompts, scores = trials.run(("default", "llm:x", below), by, True)
            figures = " | ".join(f"{scores[key]:.1f}" for key in FIGURES)
            share = len(prompts) / trials.labelled
            row = f"| By {by}, {share:.0%} | {below} | {trials.cost(prompts)} | {figures} |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
