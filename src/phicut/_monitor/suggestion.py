"""The threshold that the new rows call for, and what it would gain."""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._monitor.estimates import Estimate
from phicut._monitor.histograms import Histogram, gamma_multipliers
from phicut._monitor.reference import Reference
from phicut._monitor.shift import inflation_of
from phicut._search.cells import edge_counts
from phicut._stats.candidates import logit
from phicut._stats.options import Options
from phicut._stats.risk_curve.fitting import bounded, shifted
from phicut.metrics._counts import Counts, pick

_LEVELLINGS = 5


class Suggestion(NamedTuple):
    cut: float  # on the scores that rise toward the flagged side
    flag_rate: float
    gains: Array  # in the metric, where more is better: the estimate, and then its replicates


def suggest(
    reference: Reference,
    new: Histogram,
    risks: Array,
    estimate: Estimate,
    options: Options,
    rng: np.random.Generator,
) -> Suggestion | None:
    """Choose by the smooth curve, among the cuts that the estimated counts allow."""
    curve, goal = reference.curve, options.goal
    assert curve is not None
    mass, fitted = new.fine.sum(axis=1), bounded(curve.risks)
    noise = gamma_multipliers(curve.rows / inflation_of(reference), len(estimate.draws), rng)
    curves = np.vstack([fitted, curve.refitted(fitted, (noise * curve.cells.mass).swapaxes(0, 1))])
    totals = np.vstack([estimate.table[None], estimate.draws]).sum(axis=2)
    wanted = logit(bounded(totals[:, 1] / totals.sum(axis=1)))
    for _ in range(_LEVELLINGS):  # so that each curve expects its replicate's prevalence
        curves = shifted(curves, (wanted - logit(bounded(curves @ mass / mass.sum())))[:, None])
    counts = edge_counts((1 - curves) * mass, curves * mass, "higher")
    negatives, positives = (risks * new.fine).sum(axis=2)
    allowed = goal.feasible(edge_counts(negatives, positives, "higher"))
    merits = goal.sign * goal.value(counts)
    usable = allowed & ~np.isnan(merits[0])
    usable[[0, -1]] = False  # a rule that gives every row one answer is no advice
    if not usable.any():
        return None
    edge = int(np.where(usable, merits[0], -np.inf).argmax())
    passed, flagged = new.fine.T
    own = Counts(curves @ flagged, (1 - curves) @ flagged, curves @ passed, (1 - curves) @ passed)
    tp, fp, _, _ = pick(counts, (0, edge))
    gains = merits[:, edge] - goal.sign * goal.value(own)
    cut = float(reference.layout.cuts[edge - 1])
    short = float(f"{cut:.12g}")  # 0.284125 may have come out as 0.28412499999999996
    cut = short if abs(short - cut) <= 2 * np.spacing(abs(cut)) else cut
    return Suggestion(cut, float((tp + fp) / mass.sum()), gains)
