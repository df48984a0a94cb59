"""Where to cut the gain, and the cheapest cut of the score alone."""

import contextlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._costs.means import Population
from phicut._errors import InfeasibleError
from phicut._search.cells import Batch
from phicut._search.exact import best_cut
from phicut._search.goal import Goal
from phicut._search.midpoints import midway
from phicut._search.source import ArraySource
from phicut.metrics._catalog import CATALOG
from phicut.metrics._constraints import Constraint
from phicut.metrics._counts import Counts
from phicut.metrics._metric import ROUNDING, sign

_BLOCK = 2**18  # cuts weighed at once, which bounds the temporary arrays


def counts_of(batch: Batch, flagged: Array) -> Counts:
    cell = 2 * (~flagged).view(np.int8) + ~batch.positive
    return Counts(*np.bincount(cell, batch.weights, 4))


def least_gain(population: Population, gains: Array) -> float | None:
    """0 if the constraints allow it, or else the allowed cut that is expected to save most.

    The expected saving falls on either side of 0, so that cut is the nearest on one side.
    """
    goal, rate = replace(population.options.goal, directions=("higher",)), CATALOG["flag_rate"]
    if goal.feasible(free := counts_of(population.batch, gains >= 0)):
        return 0.0
    source = ArraySource(population.batch._replace(scores=gains))
    goal = replace(goal, metric=rate)
    found: list[float | None] = []
    for side in (-1, 1):
        beyond = Constraint("", rate, side, float(goal.value(free)))
        nearest = replace(goal, constraints=(*goal.constraints, beyond), flipped=side == sign(rate))
        with contextlib.suppress(InfeasibleError):
            found.append(best_cut(source, nearest).threshold(source.dtype))
    if not found:
        best_cut(source, goal)  # which says how near each constraint can be met

    def saving(cut: float | None) -> float:
        return 0.0 if cut is None else population.mean(gains * (gains >= cut))

    return _shortened(max(found, key=saving), gains)


def _shortened(cut: float | None, gains: Array) -> float | None:
    """In the fewest digits, from 3, that flag the same rows."""
    if cut is None:
        return None
    flagged = np.count_nonzero(gains >= cut)
    candidates = (float(f"{cut:.{digits}g}") for digits in range(3, 18))
    return next(number for number in candidates if np.count_nonzero(gains >= number) == flagged)


def _worth_sorting(population: Population, direction: str) -> Array:
    """The rows that the cheapest cut may flag, and those of the next score."""
    batch, goal = population.batch, replace(population.options.goal, directions=(direction,))
    if goal.constraints:
        rows, goal = batch, replace(goal, metric=CATALOG["flag_rate"], flipped=True)
    else:
        # The cheapest cut is the most accurate, if a row is positive when flagging it saves.
        saved = population.costs.gains(batch.positive) * population.shares
        rows = Batch(batch.scores, saved > 0, np.abs(saved))
        rows = rows if saved.all() else rows.rows(saved != 0)
        goal = Goal(CATALOG["accuracy"], (direction,))
    if len(rows.scores) > _BLOCK and rows.positive.any() and not rows.positive.all():
        with contextlib.suppress(InfeasibleError):
            cut = best_cut(ArraySource(rows), goal)
            if direction == "higher" and cut.edge > 0:
                return np.flatnonzero(batch.scores >= cut.cells.high[cut.edge - 1])
            if direction == "lower" and cut.edge < len(cut.cells):
                return np.flatnonzero(batch.scores <= cut.cells.low[cut.edge])
    return np.arange(len(batch.scores))


def cheapest_cut(population: Population, direction: str) -> tuple[bool, float | None]:
    """Whether any threshold meets the constraints, and the one that costs least on these rows."""
    batch, costs, goal = population.batch, population.costs, population.options.goal
    order = _worth_sorting(population, direction)
    order = order[np.argsort(batch.scores[order])[:: -1 if direction == "higher" else 1]]
    negatives, positives = population.sample.masses
    most: Any = 0.0 if goal.feasible(Counts(0.0, 0.0, positives, negatives)) else -math.inf
    best, totals = 0, np.zeros((3, 1))
    for start in range(0, len(order), _BLOCK):
        rows = order[start : start + _BLOCK]
        scores, positive = batch.scores[order[start : start + _BLOCK + 1]], batch.positive[rows]
        mass = 1.0 if batch.weights is None else batch.weights[rows]
        saved = costs.rows(rows).gains(positive) * mass * population.class_scales[positive * 1]
        totals = totals[:, -1:] + np.cumsum([saved, mass * positive, mass * ~positive], axis=1)
        saving, tp, fp = totals
        allowed = np.append(scores[1:] != scores[:-1], True)[: len(rows)]
        allowed &= goal.feasible(Counts(tp, fp, (positives - tp).clip(0), (negatives - fp).clip(0)))
        saving = np.where(allowed, saving, -math.inf)
        # Among cuts that are equal to within rounding, the one that flags the fewest.
        if (enough := saving.max() - ROUNDING * abs(saving.max())) > most:
            most, best = saving.max(), start + int((saving >= enough).argmax()) + 1
    if best == 0:
        return most == 0, None
    if best == len(batch.scores):
        return True, -math.inf if direction == "higher" else math.inf
    flagged, passed = batch.scores[order[best - 1 : best + 1]].tolist()
    return True, midway(passed, flagged, batch.scores.dtype)
