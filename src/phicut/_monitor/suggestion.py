"""The threshold that the new rows call for, and what it would gain."""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._monitor.reference import Reference
from phicut._monitor.shift import Estimate, Shift
from phicut._search.cells import edge_counts
from phicut._search.goal import Goal
from phicut._stats.candidates import logit
from phicut._stats.risk_curve.fitting import bounded, shifted
from phicut.metrics._counts import Counts, pick

_SHIFTING_ROUNDS = 5


class Suggestion(NamedTuple):
    cut: float  # on the scores that rise toward the flagged side
    flag_rate: float
    gain: float  # in the metric, where more is better
    drawn_gains: Array


def suggest(
    shift: Shift, status: str | None, estimate: Estimate, goal: Goal, rng: np.random.Generator
) -> Suggestion | None:
    """Choose by the smooth curve, among the cuts that the estimated counts allow."""
    fine = shift.new.fine
    mass = fine.sum(axis=1)
    curves = _curves(shift.reference, mass, estimate, rng)
    counts = edge_counts((1 - curves) * mass, curves * mass, "higher")
    negatives, positives = (shift.risks(status) * fine).sum(axis=2)
    merits = goal.sign * goal.value(counts)
    usable = goal.feasible(edge_counts(negatives, positives, "higher")) & ~np.isnan(merits[0])
    usable[[0, -1]] = False  # a rule that gives every row one answer is no advice
    if not usable.any():
        return None
    edge = int(np.where(usable, merits[0], -np.inf).argmax())
    passed, flagged = fine.T
    own = Counts(curves @ flagged, (1 - curves) @ flagged, curves @ passed, (1 - curves) @ passed)
    tp, fp, _, _ = pick(counts, (0, edge))
    gains = merits[:, edge] - goal.sign * goal.value(own)
    cut = float(shift.reference.binning.cuts[edge - 1])
    short = float(f"{cut:.12g}")  # 0.284125 may have come out as 0.28412499999999996
    cut = short if abs(short - cut) <= 2 * np.spacing(abs(cut)) else cut
    return Suggestion(cut, float((tp + fp) / mass.sum()), float(gains[0]), gains[1:])


def _curves(
    reference: Reference, mass: Array, estimate: Estimate, rng: np.random.Generator
) -> Array:
    """The risk in each fine bin: first as it was fitted, and then in each replicate.

    Each curve is shifted until it expects its own table's prevalence among rows of this ``mass``.
    """
    assert reference.curve is not None
    fitted = bounded(reference.curve.risks)
    replicates = reference.by_bin.replicates(len(estimate.draws), rng)
    curves = np.vstack([fitted, reference.curve.refitted(fitted, replicates)])
    totals = np.vstack([estimate.table[None], estimate.draws]).sum(axis=2)
    wanted = logit(bounded(totals[:, 1] / totals.sum(axis=1)))
    for _ in range(_SHIFTING_ROUNDS):
        curves = shifted(curves, (wanted - logit(bounded(curves @ mass / mass.sum())))[:, None])
    return curves
