"""By how much the rows that fitted the curve and set the cut flatter the rule.

Rows of one class with about the same score and gain are pooled. Each bootstrap replicate of the
pools fits the curve and sets the cut again, and its rule is measured on it and on the sample.
"""

from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._costs.means import Population
from phicut._rules.costs import CostRule
from phicut._search.goal import Goal
from phicut._stats.optimism import Optimism
from phicut._stats.risk_curve.fitting import FittedCurve
from phicut.metrics._counts import Counts, at_prevalence

_REPLICATES = 200  # only their mean is needed
_BINS_A_SIDE = 32  # of the gain, on either side of the cut
_BLOCK = 2**20  # rows pooled at once, which bounds the temporary arrays


class _Pools(NamedTuple):
    cell: Array  # of the curve
    positive: Array
    mass: Array  # the sample's, and then each replicate's
    gain: Array
    stake: Array  # what a unit of risk adds to the gain
    saved: Array  # by flagging, given the label


def optimism_of(
    rule: CostRule, fitted: FittedCurve, population: Population, gains: Array
) -> tuple[float, Optimism]:
    """What to subtract from the cost on these rows, and from their counts."""
    if rule._cut._is_constant:
        return 0.0, Optimism(np.zeros((2, 2)))
    pools, goal = _pooled(rule, fitted, population, gains), population.options.goal
    seen, drawn, size = pools.mass[0], pools.mass[1:], len(fitted.cells)
    by_cell = np.array(
        [np.bincount(pools.cell + size * pools.positive, m, 2 * size) for m in drawn]
    )
    shifts = fitted.refitted(by_cell.reshape(-1, 2, size).swapaxes(0, 1)) - fitted.risks
    again = pools.gain + shifts[:, pools.cell] * pools.stake
    flagged = np.array(
        [_flags(gain, mass, pools.positive, goal) for gain, mass in zip(again, drawn, strict=True)]
    )
    # Only a change of decision is counted: the rest has a mean of 0, and would add noise.
    changed = flagged * 1.0 - rule._cut._flags(pools.gain)
    surplus, saving = np.zeros(2), 0.0
    for at, own in enumerate((~pools.positive, pools.positive)):
        total = seen[own].sum()
        shares = drawn[:, own] / drawn[:, own].sum(axis=1, keepdims=True)
        extra = (changed[:, own] * (shares * total - seen[own])).mean(axis=0)
        surplus[at] = extra.sum()
        saving += float(extra @ pools.saved[own]) * population.class_scales[at]
    return -float(saving), Optimism(np.column_stack([-surplus, surplus]))


def _flags(gains: Array, mass: Array, positive: Array, goal: Goal) -> Array:
    if not goal.constraints:
        return gains >= 0
    order = np.argsort(-gains, kind="stable")
    tp, fp = (np.append(0, np.cumsum((mass * own)[order])) for own in (positive, ~positive))
    ordered = gains[order]
    counts = at_prevalence(Counts(tp, fp, tp[-1] - tp, fp[-1] - fp), goal.prevalence)
    margins = np.min([c.margin(c.metric(*counts)) for c in goal.constraints], axis=0)
    allowed = margins >= 0
    allowed[1:-1] &= ~np.isclose(ordered[1:], ordered[:-1], rtol=1e-9, atol=0)
    saving = np.append(0, np.cumsum(mass[order] * ordered))
    # With no allowed cut, the one that comes nearest to the constraints is taken.
    merits = np.where(allowed, saving, -np.inf) if allowed.any() else np.fmax(margins, -np.inf)
    flagged = np.zeros(len(gains), dtype=bool)
    flagged[order[: merits.argmax()]] = True
    return flagged


def _pooled(rule: CostRule, fitted: FittedCurve, population: Population, gains: Array) -> _Pools:
    batch, edges = population.batch, _gain_edges(gains, rule.min_gain or 0.0)
    shape = 2, len(fitted.cells), len(edges) + 1
    size, places = int(np.prod(shape)), np.empty(len(gains), np.int32)
    sums = np.zeros((4, size))
    for start in range(0, len(gains), _BLOCK):
        block = slice(start, start + _BLOCK)
        (scores, positive, weights), own = batch.rows(block), population.costs.rows(block)
        cell = np.searchsorted(fitted.cells.low[1:], scores, side="right")
        place = np.ravel_multi_index(
            (positive, cell, np.searchsorted(edges, gains[block], "right")), shape
        )
        mass = np.ones(len(place)) if weights is None else weights
        stake = own.gains(1.0) - own.gains(0.0)
        terms: list[Any] = [1, gains[block], stake, own.gains(positive)]
        for total, term in zip(sums, terms, strict=True):
            total += np.bincount(place, mass * term, size)
        places[block] = place
    held = np.flatnonzero(sums[0])
    mass, (gain, stake, saved) = sums[0, held], sums[1:, held] / sums[0, held]
    count = min(population.options.n_resamples, _REPLICATES)
    table = population.sample.design.tabulate(places, (2, size // 2))
    drawn = table.flattened(held).replicates(count, population.options.generator())[0]
    label, cell, _ = np.unravel_index(held, shape)
    return _Pools(cell, label == 1, np.vstack([mass, drawn]), gain, stake, saved)


def _gain_edges(gains: Array, cut: float) -> Array:
    """The cut, and edges that lie ever further apart in rank from it."""
    ordered = np.sort(gains)
    steps = np.geomspace(1, len(gains), _BINS_A_SIDE).astype(int)
    ranks = np.searchsorted(ordered, cut) + np.concatenate([-steps, steps])
    return np.unique(np.append(ordered.take(ranks, mode="clip"), cut))
