"""Drawing a result whose metric is a cost."""

from typing import Any

from matplotlib.axes import Axes

from phicut._report.figures import BLUE, GREY, ORANGE, finish, name_across
from phicut._report.phrases import figure, interval_heading


def choices(result: Any, ax: Axes) -> None:
    found = result._choices()
    for at, (value, interval) in enumerate(found.values()):
        colour = GREY if at else ORANGE
        if interval is not None:
            ax.hlines(at, *interval, color=colour)
        ax.plot(value, at, "o" if at else "D", color=colour)
        above: Any = {"xytext": (0, 7), "textcoords": "offset points", "ha": "center"}
        ax.annotate(figure(value), (value, at), **above)
    ax.axvline(0, color=GREY, ls=":", lw=1)
    ax.set_yticks(range(len(found)), list(found))
    ax.set_ylim(len(found) - 0.5, -0.6)
    bars = f" ({interval_heading(result.confidence)})" if result.interval else ""
    ax.set_xlabel(f"cost per row{bars}")
    ax.spines[["top", "right"]].set_visible(False)


def risk(result: Any, ax: Axes) -> None:
    rule = result.rule
    ax.plot(rule.curve.scores, rule.curve.risks, color=BLUE)
    ax.set_ylim(bottom=0)
    name_across(ax, rule.score_column or "score")
    finish(ax, f"chance of {rule.positive}")
