"""Drawing the Kaplan–Meier curves of a rule's outcomes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from phicut._report.figures import GREY, LINE_STYLES, finish, short_names
from phicut._report.phrases import figure


def kaplan_meier(result: Any, ax: Axes) -> None:
    """With each curve's value at the horizon, and its numbers at risk under the axis."""
    curves, horizon = result._provenance.survival, result._provenance.labels.horizon
    ax.axvline(horizon, color=GREY, ls=":", label=f"horizon: {horizon}")

    def write(text: str, time: float, line: int, colour: str, *, heading: bool = False) -> None:
        style: Any = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points"}
        style |= {"color": colour, "fontsize": "small", "ha": "right" if heading else "center"}
        place = -26 if heading else 0, -38 - 12 * line
        ax.annotate(text, (time, 0), place, parse_math=False, **style)

    write("At risk", 0, 0, "black", heading=True)
    headings = short_names(curves, 10)
    for line, (name, curve) in enumerate(curves.items(), 1):
        colour, dashes, marker = LINE_STYLES[line - 1]
        label = f"predicted {name}: {figure(float(curve.event_free[-1]))}"
        style: Any = {"color": colour, "ls": dashes, "marker": marker, "markevery": [-1], "ms": 4}
        ax.step(curve.times, curve.event_free, where="post", label=label, **style)
        write(headings[line - 1], 0, line, colour, heading=True)
        for time, count in zip(curve.ticks, curve.at_risk, strict=True):
            write("–" if np.isnan(count) else f"{count:,.0f}", time, line, colour)
        ax.set_xticks(curve.ticks, [f"{time:g}" for time in curve.ticks])
    unit = f" ({horizon.unit})" if horizon.unit else ""
    ax.set(xlim=(0, 1.04 * horizon), xlabel=f"Follow-up{unit}")
    finish(ax, "Share with no event")
