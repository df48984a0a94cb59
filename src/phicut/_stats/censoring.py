"""Follow-up that ends early: Kaplan and Meier's (1958) estimate, as weights for the other rows."""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import run_starts
from phicut._stats.resampling import ratio

_ROWS_PER_STRATUM = 100  # at least, since the estimate is biased on a few
_FEWEST_LAST_EVENTS = 5  # after the last censoring, to show that no row would reach the horizon
_MOST_LEFT = 0.2  # the share still free of the event, whose fate may rest on fewer rows than that


class Censoring(NamedTuple):
    """Each array has an entry for each row."""

    weights: Array  # 0 for a censored row
    strata: Array
    efficiency: Array  # Greenwood's variance of its stratum's risk, over that with known weights


def censoring_weights(
    scores: Array, times: Array, event: Array, known: Array, mass: Array, rows: Array
) -> Censoring | None:
    """For rows in order of score, with the censoring estimated within strata of the score.

    ``event`` is one by the horizon, and a row is ``known`` if it has one or reaches the horizon.
    It is None if follow-up ends before the horizon while much of the risk is still to come.
    """
    last = times >= times[~known].max(initial=0)  # the rows at the last censoring
    too_few = not known.all() and not (known & ~event).any()
    too_few = too_few and rows[event & last].sum() < _FEWEST_LAST_EVENTS
    if times[known].max(initial=-1) <= times[~known].max(initial=-1):
        known = known | last  # the curve is carried forward, as is usual
    starts = _starts(scores, np.where(known & ~event, np.inf, times), known, rows)
    strata = np.searchsorted(starts, np.arange(len(scores)), side="right") - 1
    # An event comes before a censoring at the same time, and reaching the horizon after both.
    order = np.lexsort([~event, np.where(known & ~event, np.inf, times), strata])
    own, censored, happened = mass[order], ~known[order], event[order]
    totals = np.add.reduceat(own, starts)[strata]
    at_risk = totals - _before_within(own, starts, strata)
    later = np.maximum(at_risk - own, 1e-12 * totals)
    # Each censored row hands its mass on to those that outlast it.
    gains = np.exp(_before_within(np.log1p(censored * own / later), starts, strata))
    weights = ~censored * own * gains
    risks = np.add.reduceat(weights * happened, starts)[strata] / totals
    greenwood = happened * ((1 - risks) * own) ** 2 / rows[order] / (at_risk * later)
    plain = (weights * (happened - risks) / totals) ** 2 / rows[order]
    variances = [np.add.reduceat(terms, starts) for terms in (greenwood, plain)]
    efficiency = np.where(variances[1] > 1e-24, ratio(*variances), 1).clip(0.25, 1)
    found = np.empty(len(order))
    found[order] = weights
    if too_few and found[last].sum() > _MOST_LEFT * mass.sum():
        return None
    return Censoring(found, strata, efficiency[strata])


def _starts(scores: Array, times: Array, known: Array, rows: Array) -> Array:
    """Of strata of equal size, each joined to the next until its longest follow-up is known."""
    before, atoms = np.cumsum(rows) - rows, run_starts(scores)
    count = max(int(min(rows.sum() / _ROWS_PER_STRATUM, 2 * np.cbrt(rows.sum()))), 1)
    starts = atoms[run_starts(np.floor(before[atoms] * count / rows.sum()))]
    longest = [np.maximum.reduceat(np.where(own, times, -1), starts) for own in (known, ~known)]
    kept, last_known, last_censored = [0], -1.0, -1.0
    for at, own in enumerate(zip(*longest, strict=True)):
        last_known, last_censored = max(last_known, own[0]), max(last_censored, own[1])
        if last_known > last_censored:
            kept.append(at + 1)
            last_known = last_censored = -1.0
    while kept[-1] < len(starts):  # the last ones join those before them
        kept.pop()
        if longest[0][kept[-1] :].max() > longest[1][kept[-1] :].max():
            kept.append(len(starts))
    return np.asarray(starts[kept[:-1]])


def _before_within(values: Array, starts: Array, strata: Array) -> Array:
    """The sum of the earlier values of the same stratum."""
    before = np.cumsum(values) - values
    return np.asarray(before - before[starts][strata])
