"""A report's plots. Each series has a marker as well as a colour."""

from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unbraid.evaluation.metrics import TITLES
from unbraid.evaluation.report.findings import OURS, Analysis, Findings

_MARKERS = "os^vDP*"


def plot_metrics(findings: Findings) -> Figure:
    figure, axes = _canvas("Metrics", "", "%")
    keys = list(findings.measured[OURS])
    published = {f"{name} (published, Ubuntu test)": x for name, x in findings.published.items()}
    systems = findings.measured | published
    for number, (name, figures) in enumerate(systems.items()):
        shift = 0.7 * ((number + 0.5) / len(systems) - 0.5)
        places = {key: place + shift for place, key in enumerate(keys) if key in figures}
        fill = "none" if name in published else "full"
        values = [figures[key] for key in places]
        axes.plot([*places.values()], values, _MARKERS[number], label=name, fillstyle=fill)
        if name == OURS:
            for key, (low, high) in findings.intervals.items():
                axes.vlines(places[key], low, high)
    axes.set_xticks(range(len(keys)), [TITLES[key] for key in keys], fontsize="x-small")
    figure.legend(loc="outside lower center", ncols=3, fontsize="small", frameon=False)
    return figure


def plot_analysis(analysis: Analysis) -> Figure:
    figure, axes = _canvas(analysis.title, analysis.by, analysis.measure)
    longest_first = sorted(analysis.series.items(), key=lambda item: -len(item[1]))
    for (name, rows), marker in zip(longest_first, cycle(_MARKERS)):
        axes.plot([row.bin for row in rows], [row.value for row in rows], marker=marker, label=name)
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _canvas(title: str, across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((9, 5), dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
