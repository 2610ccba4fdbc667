"""A report's folder: `report.md`, with its tables and plots, and the same figures as JSON."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from unbraid.evaluation.metrics import TITLES
from unbraid.evaluation.report.findings import OURS, Analysis, Findings
from unbraid.evaluation.report.plots import plot_analysis, plot_metrics

_INTERVALS = "The interval is a bootstrap over whole logs, so it needs at least two."
_PUBLISHED = (
    "Published figures are from DiHRL's Tables 3 and 4. They are for the Ubuntu IRC test set, "
    "and compare with the others only if that is what was scored."
)


def write_report(findings: Findings, folder: Path) -> Path:
    plot_metrics(findings).savefig(folder / "metrics.png")
    parts = [f"# {findings.subject}", "## Metrics", "![Metrics](metrics.png)", _metrics(findings)]
    parts.append(f"{_INTERVALS} {_PUBLISHED}" if findings.published else _INTERVALS)
    for name, analysis in findings.analyses.items():
        plot_analysis(analysis).savefig(folder / f"{name}.png")
        parts += [f"## {analysis.title}", f"![{analysis.title}]({name}.png)", _bins(analysis)]
    rows = {
        name: {label: [row._asdict() for row in rows] for label, rows in each.series.items()}
        for name, each in findings.analyses.items()
    }
    figures = json.dumps(asdict(findings) | {"analyses": rows}, indent=1)
    (folder / "report.json").write_text(figures + "\n", "utf-8")
    (page := folder / "report.md").write_text("\n\n".join(parts) + "\n", "utf-8")
    return page


def _metrics(findings: Findings) -> str:
    keys = list(findings.measured[OURS])
    systems = findings.measured | {f"{n}, published": x for n, x in findings.published.items()}
    rows = [
        [name, *(f"{figures[key]:.1f}" if key in figures else "" for key in keys)]
        for name, figures in systems.items()
    ]
    if findings.intervals:
        bounds = {key: "{:.1f} to {:.1f}".format(*each) for key, each in findings.intervals.items()}
        rows.insert(1, ["Its 95% interval", *(bounds.get(key, "") for key in keys)])
    return _table(["", *(TITLES[key] for key in keys)], rows)


def _bins(analysis: Analysis) -> str:
    series = analysis.series
    cells = [{r.bin: f"{r.value:.2f} ({r.size:,})" for r in rows} for rows in series.values()]
    bins = [row.bin for row in max(series.values(), key=len)]
    rows = [[name, *(each.get(name, "") for each in cells)] for name in bins]
    key = f"{analysis.measure}, and in brackets the number of {analysis.counted.lower()}."
    return f"{key}\n\n{_table([analysis.by, *series], rows)}"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
