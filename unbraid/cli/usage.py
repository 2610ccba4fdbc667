"""The summary of calls and fallbacks that ends a run with a slow scorer."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from unbraid.cli.terminal import say

if TYPE_CHECKING:
    from unbraid.core.scorer import Scorer


@contextmanager
def reporting_usage(scorer: "Scorer[Any]", dry_run: bool) -> Iterator[Counter[str]]:
    """Yield a counter for the links' `decided_by`. The usage is printed even if the run fails."""
    from unbraid.core.scorer import FALLBACK, SlowScorer
    from unbraid.scoring.models import llm_of

    decided_by = Counter[str]()
    usage = llm.client.usage if (llm := llm_of(scorer)) else None
    try:
        yield decided_by
    finally:
        if isinstance(scorer, SlowScorer) and (total := decided_by.total()) and not dry_run:
            counts = dict(decided_by.most_common()) | {FALLBACK: decided_by[FALLBACK]}
            shares = (f"{name} {count:,} ({count / total:.0%})" for name, count in counts.items())
            say(f"decided by {', '.join(shares)}")
        if usage and not dry_run:
            for failure, count in usage.failures.most_common():
                say(f"fell back {count:,} time(s): {failure}")
            say(
                f"the LLM: {usage.calls:,} calls, {usage.prompt_tokens:,} tokens in and "
                f"{usage.answer_tokens:,} out; {usage.cached:,} answers from the cache"
            )
    if usage and dry_run:
        print(
            f"{decided_by.total():,} messages would take about {usage.calls:,} calls, "
            f"{usage.prompt_tokens:,} tokens in and {usage.answer_tokens:,} out; "
            f"{usage.cached:,} more answers are in the cache"
        )
