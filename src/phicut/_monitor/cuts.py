"""Where else to cut the rank: as the labels or the reference's curve would, or to keep a limit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._costs.cuts import cheapest_cut, counts_of, least_gain
from phicut._errors import InfeasibleError, InputError
from phicut._monitor.evidence import interval_of
from phicut._monitor.metrics import split
from phicut._monitor.observed import TalliedRows
from phicut._monitor.reference import Reference
from phicut._monitor.shift import Estimate, Shift
from phicut._rules.memory import Expected
from phicut._search.cells import edge_counts
from phicut._search.midpoints import midway
from phicut._stats.candidates import logit
from phicut._stats.intervals import Interval
from phicut._stats.options import Options
from phicut._stats.risk_curve.fitting import bounded, shifted
from phicut._threshold.tuning import tune_sample
from phicut.metrics._counts import Counts, pick

_SHIFTING_ROUNDS = 5
_SURE_TO_GAIN = 0.9  # the chance of a gain at which a change is advised


class Proposal(NamedTuple):
    cut: float  # of the rank, which rises toward the flagged side
    gain: float | None = None  # in the metric, where more is better
    gain_interval: Interval | None = None
    is_sure_to_gain: bool = False
    expected: Mapping[str, Expected] = {}  # on new rows, where the same labels chose the cut


def by_labels(rows: TalliedRows) -> Proposal | None:
    """As `tune` would choose. None if it would stop, as for want of an audit."""
    try:
        tuning = tune_sample(rows.sample, replace(rows.options, direction="higher"))
    except (InputError, InfeasibleError):
        return None
    cut, goal, intervals = tuning.rule.threshold, rows.options.goal, tuning.intervals or {}
    if cut is None or np.isinf(cut):
        return None
    estimates = (tuning.estimates or {}).items()
    expected = {n: Expected(own, *intervals[n]) for n, own in estimates if not np.isnan(own)}
    if rows.unknown.any() or tuning.estimate is None:
        return Proposal(cut, expected=expected)
    # Each row's cell is its old decision and its new one, so that the two are paired.
    cells = 2 * rows.outcomes() + rows.outcomes(cut)
    mass, draws = rows.draws(cells, (np.bincount(cells, minlength=4) > 0) / 2)
    tables = np.concatenate([mass[None], draws]).reshape(-1, 2, 2, 2)
    old, new = (goal.value(split(tables.sum(axis=other), 1)) for other in (-1, -2))
    optimism = tuning.in_sample.value - tuning.estimate
    proposal = _with_gains(cut, goal.sign * (new - old - optimism), rows.options)
    return proposal._replace(expected=expected)


def by_costs(rows: TalliedRows) -> Proposal | None:
    """The nearest cut that keeps the constraints or, if this one does, the cheapest."""
    population, flagged = rows.population, rows.outcomes() > 0
    if population is None or rows.unknown.any():
        return None
    try:
        if rows.options.goal.feasible(counts_of(population.batch, flagged)):
            cut = cheapest_cut(population, "higher")[1]
        else:
            cut = least_gain(population, population.batch.scores)
    except InfeasibleError:
        return None
    if cut is None or np.isinf(cut):
        return None
    saving, interval = rows.saving(flagged, rows.outcomes(cut) > 0)
    return Proposal(cut, saving, interval, is_sure_to_gain=interval[0] > 0)


def nearest_allowed(rows: TalliedRows) -> Proposal | None:
    """The cut that changes the fewest decisions, of those that keep the constraints."""
    scores, positive, mass = rows.sample.source.batch
    ranks, places = np.unique(scores, return_inverse=True)
    by_class = np.bincount(positive * len(ranks) + places, mass, 2 * len(ranks)).reshape(2, -1)
    counts = pick(edge_counts(by_class[0], by_class[1], "higher"), slice(1, -1))
    usable = rows.options.goal.feasible(counts) & np.isfinite(ranks[1:])
    if not usable.any():
        return None
    changed = np.abs(counts.tp + counts.fp - np.bincount(rows.outcomes(), mass, 2)[1])
    edge = int(np.where(usable, changed, np.inf).argmin())
    return Proposal(midway(ranks[edge], ranks[edge + 1], ranks.dtype))


def by_curve(
    shift: Shift, status: str | None, estimate: Estimate, options: Options, rng: np.random.Generator
) -> Proposal | None:
    """Choose by the smooth curve, among the cuts that the estimated counts allow."""
    goal = options.goal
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
    gains = merits[:, edge] - goal.sign * goal.value(own)
    return _with_gains(float(shift.reference.binning.cuts[edge - 1]), gains, options)


def _with_gains(cut: float, gains: Array, options: Options) -> Proposal:
    """The first gain is the estimate, and the rest are its replicates."""
    gain, is_sure = float(gains[0]), (gains[1:] > 0).mean() >= _SURE_TO_GAIN
    return Proposal(cut, gain, interval_of(gain, options, gains[1:]), bool(is_sure))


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
