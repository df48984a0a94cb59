"""The curve that a cost rule keeps, whose knots must not list the rows' scores."""

import numpy as np

from phicut._rules.base import FEWEST_SHOWN
from phicut._rules.risks import RiskCurve
from phicut._search.midpoints import roundest_between
from phicut._stats.risk_curve.fitting import FittedCurve, knotted
from phicut._stats.risk_curve.scales import middles


def kept_curve(fitted: FittedCurve) -> RiskCurve:
    """The fitted curve, with one round knot for each run of cells that hold few rows."""
    cells, starts, held = fitted.cells, [0], 0.0
    rows = np.maximum(cells.rows, fitted.own.rows).sum(axis=0)  # a weight may be a count of rows
    for at, (own, left) in enumerate(zip(rows, rows[::-1].cumsum()[::-1], strict=True)):
        if min(held, left) >= FEWEST_SHOWN:
            starts.append(at)
            held = 0
        held += own
    scores, knots = middles(cells), list[float]()
    for run, sizes in zip(*(np.split(each, starts[1:]) for each in (scores, rows)), strict=True):
        common = run[sizes >= FEWEST_SHOWN]
        found = (
            None if len(common) else roundest_between(float(run[0]), float(run[-1]), scores.dtype)
        )
        knots += common.tolist() or [found[1] if found else float(run.mean())]
    way = 1 if fitted.direction == "higher" else -1
    # Interpolation may round against the curve's direction.
    risks = way * np.maximum.accumulate(way * fitted.curve(np.array(knots)))
    return knotted(np.array(knots), risks).simplified()
