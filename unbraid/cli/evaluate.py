"""`unbraid evaluate`"""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unbraid.cli.options import (
    DryRun,
    Llm,
    Lookahead,
    MaxWait,
    Model,
    Review,
    ReviewBelow,
    open_model,
)
from unbraid.cli.terminal import progress_bar, say
from unbraid.cli.usage import reporting_usage
from unbraid.core.errors import InputError
from unbraid.extras import require

if TYPE_CHECKING:
    from unbraid.core.deadline import Deadline
    from unbraid.core.scorer import Scorer
    from unbraid.evaluation.decoding import Decision
    from unbraid.formats.labels.labelled import LabelledLog

_ORDERS = {True: "Easy-first", False: "Left to right"}
#: Most of a corpus log is unlabelled context. An LLM is paid for only so much of that.
_LEAD_IN = 70


def evaluate(
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA", help="Labelled logs; or a database or an export, with marked replies."
        ),
    ],
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Score these links, in place of running a model."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write analyses and plots there.")
    ] = None,
    model: Model = None,
    review: Review = None,
    review_below: ReviewBelow = None,
    llm: Llm = None,
    dry_run: DryRun = False,
    lookahead: Lookahead = None,
    max_wait: MaxWait = None,
    left_to_right: Annotated[
        bool, typer.Option("--left-to-right", help="Decode in order, not easy-first.")
    ] = False,
) -> None:
    """Score a model's final links against labelled logs, with the papers' metrics."""
    from unbraid.evaluation import decoding, marks, metrics
    from unbraid.formats.labels import annotations

    settings = (model, review, review_below, lookahead, max_wait, llm or None)
    if predictions and (left_to_right or dry_run or any(each is not None for each in settings)):
        raise InputError("--predictions runs no model, so --model and its settings do not apply")
    path = Path(data)
    is_marked = "://" in data or not (predictions or annotations.is_labelled(path))
    if is_marked and (report or predictions):
        raise InputError("--report and --predictions need logs that are labelled in full")
    marked = marks.read_marked(data) if is_marked else []
    if report:
        require("neural", "a report", "matplotlib")
        report.mkdir(parents=True, exist_ok=True)  # if this is to fail, let it be now

    if predictions:
        links, decodings = annotations.read_predictions(predictions), {}
        logs = annotations.read_labelled(path) if report else annotations.read_labels(path)
    else:
        logs = marks.as_labelled(marked) if marked else annotations.read_labelled(path)
        scorer, deadline = open_model(*settings, dry_run)
        deadline = replace(deadline, easy_first=deadline.easy_first and not left_to_right)
        decodings = _decodings(logs, scorer, deadline, dry_run, both_orders=bool(report))
        links = decoding.links_of(decodings[_ORDERS[deadline.easy_first]])
    if dry_run:
        return

    figures = marks.figures_of(marked, links) if marked else metrics.score(logs, links)
    print(json.dumps(figures) if as_json else _table(figures))
    if report:
        from unbraid.evaluation.report.findings import find
        from unbraid.evaluation.report.pages import write_report

        names = (predictions or model or "default", review)
        system = " reviewed by ".join(f"`{name}`" for name in names if name)
        page = write_report(find(f"{system} on `{data}`", logs, links, decodings), report)
        say(f"the report is {page}")


def _table(figures: dict[str, float]) -> str:
    from unbraid.evaluation import marks, metrics

    titles = metrics.TITLES | marks.TITLES
    return "\n".join(
        f"{titles[key]:<9}" + format(value, "7," if isinstance(value, int) else "7.2f")
        for key, value in figures.items()
    )


def _decodings(
    logs: list["LabelledLog"],
    scorer: "Scorer[Any]",
    deadline: "Deadline",
    dry_run: bool,
    both_orders: bool,
) -> dict[str, dict[str, list["Decision"]]]:
    """By the name of their order, the deadline's first. An LLM is not paid for a second."""
    from unbraid.scoring.models import llm_of

    with reporting_usage(scorer, dry_run) as deciders:
        decisions = _decode(logs, scorer, deadline)
        deciders.update(each.decided_by for made in decisions.values() for each in made)
    decodings = {_ORDERS[deadline.easy_first]: decisions}
    if both_orders and not llm_of(scorer):
        other = replace(deadline, easy_first=not deadline.easy_first)
        decodings[_ORDERS[other.easy_first]] = _decode(logs, scorer, other)
    return decodings


def _decode(
    logs: list["LabelledLog"], scorer: "Scorer[Any]", deadline: "Deadline"
) -> dict[str, list["Decision"]]:
    from unbraid.evaluation.decoding import decode
    from unbraid.scoring.models import llm_of

    lead_in = _LEAD_IN if llm_of(scorer) else None
    with progress_bar() as bar:
        total = sum(len(log.messages) for log in logs)
        task = bar.add_task(_ORDERS[deadline.easy_first], total=total)
        return decode(logs, scorer, deadline, lambda: bar.advance(task), lead_in)
