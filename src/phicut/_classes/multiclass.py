"""Choosing a multiclass rule, and measuring the optimism of that choice by cross-validation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phicut._arrays import Array
from phicut._data.matrix import Matrix
from phicut._rules.argmax import MulticlassRule, choices
from phicut._search.multiclass.line_search import Points, Ranking
from phicut._search.multiclass.offsets import Blends, Start, best_rule, shrunk_rule
from phicut._search.multiclass.thinning import alike_in_turn, chances_of_keeping, systematic_sample
from phicut._stats.folds import strata_of
from phicut._stats.optimism import Optimism, cross_validated_optimism
from phicut._stats.options import Options
from phicut.metrics._multiclass import ClassMetric

_FOLDS = 5  # so that each fold's rule sees most of the rows, at five searches' cost
_WORTH_THINNING = 0.5  # the greatest share of the rows that may be left
_LEAST_SEEN = 0.5  # the share that a sample must hold of the rows which its rule decides anew


def choose_rule(rows: Matrix, metric: ClassMetric, options: Options) -> MulticlassRule:
    """The rule's classes are the columns' numbers."""
    points = _points(rows)
    return _searched(points, metric, _start(rows, _blends(points, metric, options)))


def _points(rows: Matrix) -> Points:
    return Points(rows.scores, rows.truth, rows.mass)


def _blends(points: Points, metric: ClassMetric, options: Options) -> Blends | None:
    return None if options.method == "exact" else Blends(points, metric)


def _start(rows: Matrix, blends: Blends | None) -> Start | None:
    row_mass = 1.0 if rows.design.counts_rows else rows.mass
    return None if blends is None else blends.start(_points(rows), row_mass)


def _searched(points: Points, metric: ClassMetric, start: Start | None) -> MulticlassRule:
    found = best_rule(points, metric) if start is None else shrunk_rule(points, metric, start)
    return MulticlassRule(tuple(range(points.n_classes)), *found)


def errors_below_chance(rows: Matrix) -> float:
    """By how many standard errors plain argmax is less often right than it would be by chance."""
    size, chosen = rows.scores.shape[1], rows.scores.argmax(axis=1)
    true, predicted = (
        np.bincount(c, rows.mass, size) / rows.mass.sum() for c in (rows.truth, chosen)
    )
    # Each row's agreement, less what its class and its choice would have if they were independent.
    excess = (chosen == rows.truth) - predicted[rows.truth] - true[chosen] + true @ predicted
    parts = rows.mass / rows.mass.sum() * excess
    variance = rows.design.covariance(parts[None]).item()
    return float(-parts.sum() / np.sqrt(variance)) if variance > 0 else 0.0


def optimism_of(
    rule: MulticlassRule, rows: Matrix, metric: ClassMetric, options: Options
) -> Optimism:
    """By how much the confusion matrix flatters the ``rule`` that these rows chose.

    A fixed rule gains nothing over all the folds, so its surplus in each is taken off as noise.
    """
    repeats = int(np.clip(6000 // len(rows.mass), 1, 3))  # on few rows, one split is noisy
    size, strata = rows.scores.shape[1], strata_of(rows.truth, rows.mass > 0)
    fixed, surpluses, rng = choices(rule, rows.scores), [], options.generator()
    refit = _Refitter(rule, fixed, rows, metric, options, rng)
    for tested in (f for _ in range(repeats) for f in rows.design.fold_masses(strata, _FOLDS, rng)):
        left = rows.mass - tested
        chosen = refit.choices(left) if tested.any() and (left > 0).any() else fixed
        at = np.flatnonzero(chosen != fixed)
        surplus = (rows.mass[at] - tested[at]) / (_FOLDS - 1) - tested[at]
        moved, same = (
            np.bincount(size * rows.truth[at] + c[at], surplus, size**2) for c in (chosen, fixed)
        )
        surpluses.append((moved - same).reshape(size, size))
    return cross_validated_optimism(np.array(surpluses), repeats)


@dataclass
class _Refitter:
    """Chooses the ``rule`` again on a part of the mass.

    Of many rows, the search sees all that are near the rule's boundaries and a sample of the rest.
    """

    rule: MulticlassRule
    fixed: Array  # its choices
    rows: Matrix
    metric: ClassMetric
    options: Options
    rng: np.random.Generator

    def __post_init__(self) -> None:
        ranking = Ranking(_points(self.rows), self.rule.weights, self.rule.offsets)
        self.chances, self.order = chances_of_keeping(ranking), alike_in_turn(ranking)

    def choices(self, mass: Array) -> Array:
        """For every row."""
        rest, present = self.rows._replace(mass=mass), mass > 0
        while self.chances.mean() < _WORTH_THINNING:
            kept = systematic_sample(self.order, self.chances * present, self.rng)
            stands_for = 1 / self.chances[kept]
            sample = Points(
                rest.scores[kept], rest.truth[kept], mass[kept] * stands_for, stands_for
            )
            found = _searched(sample, self.metric, _start(rest, self._shared_blends))
            chosen = choices(found, rest.scores)
            moved = self.chances[present & (chosen != self.fixed)]
            if moved.sum() >= _LEAST_SEEN * len(moved):
                return chosen
            self.chances = (4 * self.chances).clip(max=1)  # a flat metric lets the rule go far
        found = choose_rule(rest.of_rows(np.flatnonzero(present)), self.metric, self.options)
        return choices(found, rest.scores)

    @cached_property
    def _shared_blends(self) -> Blends | None:
        """The gradient of so many rows hardly differs by fold, but its best share does."""
        return _blends(_points(self.rows), self.metric, self.options)
