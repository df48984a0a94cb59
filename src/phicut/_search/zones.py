"""Branch and bound for two cuts: the one that rules out, and the one that rules in.

A position is an edge of the cells, counted from the fewest rows flagged to the most. The cut that
rules in lies at the inner position, and the cut that rules out at the outer one.
"""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells
from phicut._search.exact import Cut
from phicut._search.goal import Goal, fewest_first
from phicut._search.source import Source
from phicut.metrics._catalog import flag_rate
from phicut.metrics._counts import Counts, at_prevalence, pick
from phicut.metrics._metric import ROUNDING, tolerance

# Which of the two cuts each rate speaks of.
CUT_OF = dict.fromkeys(("recall", "fnr", "npv", "lr_negative"), "ruling_out")
CUT_OF |= dict.fromkeys(("specificity", "precision", "fpr", "lr_positive"), "ruling_in")


class TwoCuts(NamedTuple):
    ruling_out: Cut
    ruling_in: Cut


def reviewed(ruling_out: Counts, ruling_in: Counts) -> Counts:
    """The confusion matrix once every undecided row has been decided rightly."""
    return Counts(ruling_out.tp, ruling_in.fp, ruling_out.fn, ruling_in.tn)


def flagged_share(counts: Counts, goal: Goal) -> Array:
    return flag_rate(*at_prevalence(counts, goal.prevalence))


def zone_widths(flagged: Array, rules_out: Array, rules_in: Array) -> tuple[Array, Array]:
    """For each outer position, the nearest inner one before it, and the share between the two.

    Positions lie along the last axis. The share is infinite where there is no such pair.
    """
    inner = np.roll(_latest(rules_in), 1, axis=-1)
    inner[..., 0] = -1
    widths = flagged - np.take_along_axis(flagged, inner, axis=-1)
    return inner, np.where(rules_out & (inner >= 0), widths, np.inf)


def within_budget(flagged: Array, budget: float) -> Array:
    """For each outer position, the farthest inner one that leaves at most this share between."""
    rising = np.maximum.accumulate(flagged)  # rounding can make a ratio dip
    return np.searchsorted(rising, rising - budget - ROUNDING)


def narrowest_zone(source: Source, ruling_out: Goal, ruling_in: Goal) -> TwoCuts | None:
    """Two distinct feasible cuts with the least between them. Of equals, they flag the fewest."""
    cells, direction = source.survey, ruling_in.directions[0]
    order, goals = fewest_first(direction), (ruling_out, ruling_in)
    while True:
        counts, hiding = pick(cells.counts(direction), order), ~cells.is_atom[order]
        flagged = flagged_share(counts, ruling_in)
        rules_out, rules_in = (goal.feasible(counts) for goal in goals)
        inner, widths = zone_widths(flagged, rules_out, rules_in)
        good_enough = min(widths.min() + ROUNDING, 2)
        if not hiding.any():
            break
        may_out, may_in = (hiding & (goal.upper_bound(counts) > -np.inf) for goal in goals)
        # A cut that a cell may hide is taken to lie at the end that is nearer the other cut.
        before = _latest(rules_in | np.append(False, may_in))[:-1]
        after = len(cells) - _latest((rules_out | np.append(may_out, False))[::-1])[-2::-1]
        padded = np.append(flagged, [np.inf, -np.inf])
        wanted = may_out & (may_in | (flagged[:-1] - padded[before] <= good_enough))
        wanted |= may_in & (padded[after] - flagged[1:] <= good_enough)
        if not wanted.any():
            break
        cells = source.split(cells, wanted[order])
    outer = int((widths <= good_enough).argmax())
    return None if np.isinf(widths[outer]) else _at(cells, direction, outer, int(inner[outer]))


def best_zone(source: Source, goal: Goal, budget: float) -> TwoCuts:
    """The best monotone metric after review, with at most the ``budget`` undecided.

    Of equals, it misses the fewest positives, then raises the fewest false alarms, and then leaves
    the fewest rows undecided.
    """
    cells, direction = source.survey, goal.directions[0]
    order = fewest_first(direction)
    while True:
        counts, hiding = pick(cells.counts(direction), order), ~cells.is_atom[order]
        inners = within_budget(flagged_share(counts, goal), budget)
        found = reviewed(counts, pick(counts, inners))
        merit = goal.merit(found)
        equals = np.flatnonzero(merit >= merit.max() - tolerance(goal.metric, merit.max()))
        outer = int(equals[found.fn[equals] == found.fn[equals[-1]]][0])
        wanted = _may_beat(pick(found, outer), counts, inners, hiding, goal)
        # The zone need begin only at its first negative, and end at its last positive.
        negatives, positives = (np.flatnonzero(rows[order]) for rows in cells.rows)
        inner = int(np.append(negatives[negatives >= inners[outer]], len(cells))[0])
        outer = int(np.append(-1, positives[positives < outer])[-1]) + 1
        wanted |= hiding & np.isin(np.arange(len(cells)), [inner, outer - 1])
        if not wanted.any():
            return _at(cells, direction, outer, min(inner, outer))
        cells = source.split(cells, wanted[order])


def _may_beat(best: Counts, counts: Counts, inners: Array, hiding: Array, goal: Goal) -> Array:
    """The cells that may hide one of the cuts of a better zone."""
    farthest = inners - np.append(False, hiding)[inners]
    merit = float(goal.merit(best))
    slack = tolerance(goal.metric, merit)

    def promising(outer: Array, inner: Array) -> Array:
        hoped = reviewed(pick(counts, outer), pick(counts, inner))
        bound = goal.upper_bound_between(hoped, hoped)
        preferred = (hoped.fn < best.fn) | ((hoped.fn == best.fn) & (hoped.fp < best.fp))
        return np.asarray((bound > merit + slack) | ((bound >= merit - slack) & preferred))

    edges, cells = np.flatnonzero(farthest < inners), np.flatnonzero(hiding)
    edges = edges[promising(edges, farthest[edges])]
    cells = cells[promising(cells + 1, farthest[cells])]
    # Each such cell, and all those in which its inner cut could lie.
    starts = np.concatenate([farthest[edges], farthest[cells], cells])
    ends = np.concatenate([inners[edges], inners[cells + 1], cells + 1])
    opened, closed = (np.bincount(each, minlength=len(inners)) for each in (starts, ends))
    return np.asarray(hiding & (np.cumsum(opened - closed)[:-1] > 0))


def _latest(marked: Array) -> Array:
    """The last marked position up to each one, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(marked.shape[-1]), -1), axis=-1)


def _at(cells: Cells, direction: str, *positions: int) -> TwoCuts:
    counts = cells.counts(direction)
    edges = (len(cells) - at if direction == "higher" else at for at in positions)
    return TwoCuts(*(Cut(cells, edge, direction, pick(counts, edge)) for edge in edges))
