"""Drawing a plan's width or power against the number of rows."""

from typing import Any

from matplotlib.axes import Axes

from phicut._report.figures import BLUE, ORANGE, finish


def against_rows(plan: Any, ax: Axes) -> None:
    sizes = list(plan.curve)
    ax.plot(sizes, list(plan.curve.values()), "o-", color=BLUE, ms=4, label=plan._measure)
    ax.axvline(plan.n_rows, color=ORANGE, ls="--", label=f"{plan.n_rows:,} rows")
    ax.set_xscale("log")
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes], rotation=30)
    ax.minorticks_off()
    ax.set_ylim(0, None if plan.power is None else 1.02)
    ax.set_xlabel("rows")
    finish(ax, "median width of the interval" if plan.power is None else "power")
