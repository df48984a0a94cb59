"""Cross-validating the choice of a cut in each segment."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._segments.table import SlotTable
from phicut._stats.optimism import Optimism, cross_validated_optimism
from phicut.metrics._catalog import mcc
from phicut.metrics._counts import Counts

FOLDS = 10
# The folds share most of their rows, so they disagree less than other samples would. For a choice
# that follows the rows smoothly the factor is the root of their number, and for one that jumps, 1.
_SPREAD = 2.0
# A choice gains about as many rows by luck, however many it learns from. So a fold's choice, made
# from fewer, gains a larger share of them than the choice from all the rows does.
_LEARNT_FROM = (FOLDS - 1) / FOLDS
_BELOW_CHANCE = 2.0  # standard errors


class ValidatedOptimism(NamedTuple):
    """Arrays run over rule, segment, and tp, fp, fn and tn."""

    optimism: Optimism
    held_out: Array  # the counts of the rows under the cuts that were chosen without them


def cross_validated(
    table: SlotTable,
    rules: Sequence[Array],
    choose_again: Callable[[Array], Sequence[Array]],
    counts_of: Callable[[Array], Counts],
    rng: np.random.Generator,
    repeats: int = 1,
) -> ValidatedOptimism:
    """What the cuts gain on the rows that chose them, over those held out.

    Each of the ``rules`` is a cut for each segment, and ``choose_again`` finds them from a part of
    the mass. Fixed cuts gain nothing over all the folds, so their gain in each is taken off as
    noise.
    """
    whole, segments, found, tested = table.mass, np.arange(len(table.slots)), [], []
    for held_out in (fold for _ in range(repeats) for fold in table.folds(FOLDS, rng)):
        mass = np.where(whole - held_out > 1e-12 * whole, whole - held_out, 0)
        chosen = choose_again(mass) if mass.any(axis=(1, 2)).all() else rules
        surplus = np.array(counts_of(mass / (FOLDS - 1) - held_out))
        moved, fixed = (surplus[:, segments, each] for each in (chosen, rules))
        tested.append(np.array(counts_of(held_out))[:, segments, chosen].transpose(1, 2, 0))
        found.append((moved - fixed).transpose(1, 2, 0))
    optimism = cross_validated_optimism(np.array(found), repeats, _SPREAD)
    optimism = optimism._replace(counts=_LEARNT_FROM * optimism.counts)
    return ValidatedOptimism(optimism, np.sum(tested, axis=0) / repeats)


def credible(optimism: Array, counts: Array, size: float) -> Array:
    """As much of one table's optimism as leaves its rule no far worse than chance.

    The folds' rules may split the rows evenly where this one splits off a handful. Their optimism
    would then swamp that handful. ``size`` is the number of independent rows.
    """
    shares = np.linspace(0, 1, 33)
    scores = np.sqrt(size) * mcc(*(counts - np.outer(shares, optimism)).clip(min=0).T)
    within = np.logical_and.accumulate(scores >= min(scores[0], 0) - _BELOW_CHANCE)
    return np.asarray(shares[within].max() * optimism)


def or_else(allowed: Array, cuts: Array) -> Array:
    """A segment in which a fold's rows allow no cut keeps the one that it has."""
    kept = np.arange(allowed.shape[1]) == cuts[:, None]
    return np.where(allowed.any(axis=1, keepdims=True), allowed, kept)
