"""What the figures of several features share. Lines differ in style as well as colour."""

import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from phicut._report.axis import ScoreAxis
from phicut._report.phrases import interval_heading, too_small
from phicut._report.stops import Stops
from phicut._rules.threshold import spell
from phicut._stats.candidates import within_unit
from phicut.metrics._catalog import title_of

BLUE, ORANGE, GREY = "#0b5cad", "#b8500a", "#666666"
LINE_STYLES = list(
    zip(
        [BLUE, ORANGE, "#1b7f5c", "#8e3b96", "#1b1b1b", "#9a7b00"],
        ["-", "--", "-.", (0, (1, 1)), (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1))],
        "Dos^vP",
        strict=True,
    )
)
# In letters: what fits across a plot in a legend's type, and along each axis in a label's.
_LEGEND_WIDTH, _LABEL_WIDTH, _LABEL_HEIGHT = 52, 48, 36


def finish_roc(ax: Axes, fpr: float) -> None:
    chance = np.append(0, np.geomspace(1e-9, 1, 200))
    ax.plot(chance, chance, color=GREY, ls=":", lw=1, label="chance")
    if 0 < fpr < 0.02:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(fpr) - 1))
    ax.set_xlim(0, 1)
    finish(ax, title_of("recall"))


def largest_segments(result: Any, most: int) -> list[Any]:
    rows = {value: each._provenance.rows for value, each in result.segments.items()}
    shown = set(sorted(rows, key=lambda value: -rows[value])[:most]) - too_small(result.segments)
    return [value for value in rows if value in shown and rows[value]]


def risk_curve(fitted: Any, confidence: float, stops: Stops, ax: Axes) -> ScoreAxis:
    """The curve with its band, and the shares that were seen in a few stretches of scores."""
    axis = ScoreAxis.of(stops, for_classes=True)
    cells, across = fitted.cells, axis.score(np.linspace(0, 1, 200))
    low, high = (end(across) for end in fitted.band(confidence))
    ax.fill_between(
        across, low, high, color=BLUE, alpha=0.15, lw=0, label=interval_heading(confidence)
    )
    ax.plot(across, fitted.curve(across), color=BLUE, label="fitted")
    if not cells.mass.any(axis=1).all():
        return axis
    n_points = int(np.clip(cells.rows.sum(axis=1).min() // 5, 4, 12))
    starts = stops.edges[stops.cells.balanced_starts(n_points)]
    middles = (cells.low / 2 + cells.high / 2).clip(axis.scores[0], axis.scores[-1])
    mass = cells.mass / cells.mass.sum()
    if (share := fitted.prevalence) is not None:
        mass = mass / mass.sum(axis=1, keepdims=True) * [[1 - share], [share]]
    total, positives, sums = (
        np.add.reduceat(part, starts) for part in (mass.sum(axis=0), mass[1], mass.sum(0) * middles)
    )
    ax.plot(sums / total, positives / total, "o", color="#1b1b1b", ms=4, label="observed")
    if within_unit(cells):
        ax.plot(across, across, color=GREY, ls=":", label="calibrated")
    if (rate := positives.sum()) < 0.02:
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(rate)))
    ax.set_ylim(bottom=0)
    return axis


def shortened(name: str, most: int = 24) -> str:
    """Without its middle, since names often differ only at one end."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"


def short_names(names: Iterable[str], most: int = 24) -> list[str]:
    """Shortened so that no two read alike."""
    whole = list(names)
    cut = [shortened(name, most) for name in whole]
    labels = []
    for name, label in zip(whole, cut, strict=True):
        alike = [other for other, own in zip(whole, cut, strict=True) if own == label]
        if len(alike) > 1:  # show where they part, from the start of that word if it is near
            shared = os.path.commonprefix(alike)  # noqa: RUF071 (these are not paths)
            start = max(shared.rfind(" ") + 1, len(shared) - most // 3)
            label = shortened(f"…{name[start:]}", most)
        labels.append(label)
    if len(set(labels)) < len(labels):
        return [f"{at}. {label}" for at, label in enumerate(labels, 1)]
    return labels


def wrapped(text: str, width: int) -> str:
    """On a few lines, which end at a space or, in a column's name, at an underscore."""
    lines = [""]
    for word in re.findall(rf"[^ _]{{1,{width}}}[ _]*|[ _]+", shortened(text, 2 * width)):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


def mark_cuts(result: Any, ax: Axes, axis: ScoreAxis, name: str) -> None:
    for (title, cut), dashes in zip(
        result.rule._titled_thresholds.items(), ("--", "-."), strict=False
    ):
        if cut is not None and np.isfinite(float(cut)):
            ax.axvline(float(cut), color=ORANGE, ls=dashes, label=f"{title}: {spell(cut)}")
    score_scale(ax, axis, name)


def score_scale(ax: Axes, axis: ScoreAxis, name: str) -> None:
    if axis.by_rank:
        ax.set_xscale("function", functions=(axis.place, axis.score))
        ticks = axis.ticks()
        crowded = max(map(len, ticks.values()), default=0) > 7
        ax.set_xticks(list(ticks), list(ticks.values()), rotation=20 if crowded else 0)
    ax.set_xlim(axis.scores[0], axis.scores[-1])
    name_across(ax, axis.title(name))


def name_across(ax: Axes, name: str) -> None:
    ax.set_xlabel(wrapped(name, _LABEL_WIDTH), parse_math=False)


def finish(ax: Axes, up: str, *entries: Any) -> None:
    ax.set_ylabel(wrapped(up, _LABEL_HEIGHT), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    legend(ax, *entries)


def legend(ax: Axes, *entries: Any) -> None:
    """Above the plot, and no wider. ``entries`` are handles and labels, if not those of ``ax``."""
    handles, labels = entries or ax.get_legend_handles_labels()
    if not labels:
        return
    columns = 2 if 2 * max(map(len, labels)) < _LEGEND_WIDTH - 4 else 1
    lines = [wrapped(text, _LEGEND_WIDTH) for text in short_names(labels, 2 * _LEGEND_WIDTH)]
    above: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": columns, "frameon": False}
    for text in ax.legend(handles, lines, fontsize="small", columnspacing=1, **above).get_texts():
        text.set_parse_math(False)
