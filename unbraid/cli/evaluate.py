import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unbraid.cli import options
from unbraid.cli.terminal import progress_bar, say
from unbraid.cli.usage import reporting_usage
from unbraid.core.deadline import Deadline
from unbraid.core.errors import InputError
from unbraid.extras import require

if TYPE_CHECKING:
    from unbraid.core.scorer import Scorer
    from unbraid.evaluation.decoding import Decision
    from unbraid.formats.labels.labelled import LabelledLog

_ORDERS = {True: "Easy-first", False: "Left to right"}
#: To save money, an LLM decides only this many unlabelled messages before a log's first label.
_LEAD_IN = 70


def evaluate(
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA", help="Labelled logs, or a database or export that has marked replies."
        ),
    ],
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Score this file's links instead of running a model."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write analyses and plots to DIR.")
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="MODEL", help=f"{options.MODEL_HELP} Repeat to compare."),
    ] = None,
    review: options.Review = None,
    review_below: options.ReviewBelow = None,
    llm: options.Llm = None,
    dry_run: options.DryRun = False,
    lookahead: options.Lookahead = None,
    max_wait: options.MaxWait = None,
    left_to_right: Annotated[
        bool, typer.Option("--left-to-right", help="Settle links in order, not easiest first.")
    ] = False,
) -> None:
    """Score a model's links against labelled logs. Several models can be compared side by side."""
    from unbraid.evaluation import metrics, partial_labels
    from unbraid.evaluation.decoding import links_of
    from unbraid.formats.labels import annotations
    from unbraid.scoring.models import DEFAULT, is_llm

    decoding = review, review_below, lookahead, max_wait
    has_setting = any(each is not None for each in decoding)
    if predictions and (models or llm or left_to_right or dry_run or has_setting):
        raise InputError("--predictions runs no model, so --model and its settings do not apply")
    names, path = [] if predictions else list(dict.fromkeys(models or [DEFAULT])), Path(data)
    is_marked = "://" in data or not (predictions or annotations.is_labelled(path))
    if is_marked and (report or predictions):
        raise InputError("--report and --predictions need logs that are labelled in full")
    marked = partial_labels.read_partial_labels(data) if is_marked else []
    if report:
        if len(names) > 1:
            raise InputError("--report describes one model, so give --model only once")
        require("neural", "a report", "matplotlib")
        report.mkdir(parents=True, exist_ok=True)  # If this fails, it fails before the long work.

    read = annotations.read_labels if predictions and not report else annotations.read_labelled
    links = {str(predictions): annotations.read_predictions(predictions)} if predictions else {}
    logs, decodings, scorers = partial_labels.as_labelled(marked) if marked else read(path), {}, {}
    for name in names:  # All are loaded first, so that a wrong name is found before the long work.
        ignores_llm = any(map(is_llm, names)) and not (is_llm(name) or is_llm(review))
        for_llm = (None, False) if ignores_llm else (llm, dry_run)
        scorers[name] = options.open_model(name, *decoding, *for_llm)
    for name, (scorer, deadline) in scorers.items():
        deadline = replace(deadline, easy_first=deadline.easy_first and not left_to_right)
        decodings = _decodings(logs, scorer, deadline, dry_run, both_orders=bool(report))
        links[name] = links_of(decodings[_ORDERS[deadline.easy_first]])
    if dry_run:
        return

    columns = {
        name: partial_labels.figures_of(marked, each) if marked else metrics.score(logs, each)
        for name, each in links.items()
    }
    first = next(iter(columns))
    if as_json:
        print(json.dumps(columns if len(columns) > 1 else columns[first]))
    else:
        print(_table(columns, metrics.TITLES | partial_labels.TITLES))
    if report:
        from unbraid.evaluation.report.findings import find
        from unbraid.evaluation.report.pages import write_report

        system = " reviewed by ".join(f"`{name}`" for name in (first, review) if name)
        page = write_report(find(f"{system} on `{data}`", logs, links[first], decodings), report)
        say(f"the report is {page}")


def _table(columns: dict[str, dict[str, float]], titles: dict[str, str]) -> str:
    """Make a column for each model. A single one has no heading."""
    width = max(7, *(len(name) + 2 for name in columns)) if len(columns) > 1 else 7
    lines = [" " * 9 + "".join(name.rjust(width) for name in columns)] if len(columns) > 1 else []
    for key, value in next(iter(columns.values())).items():
        form = f"{width}," if isinstance(value, int) else f"{width}.2f"
        lines.append(f"{titles[key]:<9}" + "".join(format(c[key], form) for c in columns.values()))
    return "\n".join(lines)


def _decodings(
    logs: list["LabelledLog"],
    scorer: "Scorer[Any]",
    deadline: Deadline,
    dry_run: bool,
    both_orders: bool,
) -> dict[str, dict[str, list["Decision"]]]:
    """Decode in the deadline's order, and with `both_orders` in the other too, except by an LLM."""
    from unbraid.evaluation.decoding import decode
    from unbraid.scoring.models import llm_of

    def decode_with(deadline: Deadline) -> dict[str, list["Decision"]]:
        lead_in = _LEAD_IN if llm_of(scorer) else None
        with progress_bar() as bar:
            total = sum(len(log.messages) for log in logs)
            task = bar.add_task(_ORDERS[deadline.easy_first], total=total)
            return decode(logs, scorer, deadline, lambda: bar.advance(task), lead_in)

    with reporting_usage(scorer, dry_run) as decided_by:
        decisions = decode_with(deadline)
        decided_by.update(each.decided_by for made in decisions.values() for each in made)
    decodings = {_ORDERS[deadline.easy_first]: decisions}
    if both_orders and not llm_of(scorer):
        other = replace(deadline, easy_first=not deadline.easy_first)
        decodings[_ORDERS[other.easy_first]] = decode_with(other)
    return decodings
