"""Choosing a multiclass rule, and measuring the optimism of that choice by cross-validation."""

import numpy as np

from phicut._arrays import Array
from phicut._data.matrix import Matrix
from phicut._rules.argmax import MulticlassRule, choices
from phicut._search.multiclass.line_search import Points, Ranking
from phicut._search.multiclass.offsets import best_rule, shrunk_rule
from phicut._search.multiclass.thinning import chances_of_keeping
from phicut._stats.folds import strata_of
from phicut._stats.optimism import Optimism, cross_validated_optimism
from phicut._stats.options import Options
from phicut.metrics._multiclass import ClassMetric

_FOLDS = 5  # so that each fold's rule sees most of the rows, at five searches' cost
_WORTH_THINNING = 0.5  # the greatest share of the rows that may be left
_MOST_STRAYING = 0.1  # of the rows that a fold's rule decides anew, the share that may be thinned


def choose_rule(
    rows: Matrix, metric: ClassMetric, options: Options, stands_for: Array | None = None
) -> MulticlassRule:
    """The rule's classes are the columns' numbers. Each row may stand for several like it."""
    mass = rows.mass if stands_for is None else rows.mass * stands_for
    points = Points(rows.scores, rows.truth, mass, stands_for)
    row_mass = 1.0 if rows.design.counts_rows else rows.mass
    shrink = options.method != "exact"
    found = shrunk_rule(points, metric, row_mass) if shrink else best_rule(points, metric)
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
    Of many rows, a fold's search sees all that are near the boundaries and a sample of the rest.
    Its rule is still judged on every row.
    """
    repeats = int(np.clip(6000 // len(rows.mass), 1, 3))  # on few rows, one split is noisy
    size, strata = rows.scores.shape[1], strata_of(rows.truth, rows.mass > 0)
    fixed, surpluses, rng = choices(rule, rows.scores), [], options.generator()
    points = Points(rows.scores, rows.truth, rows.mass)
    chances = chances_of_keeping(Ranking(points, rule.weights, rule.offsets))
    for tested in (f for _ in range(repeats) for f in rows.design.fold_masses(strata, _FOLDS, rng)):
        chosen, left = fixed, rows._replace(mass=rows.mass - tested)
        while tested.any() and (left.mass > 0).any():
            chosen = choices(_rule_of_a_sample(left, chances, metric, options, rng), rows.scores)
            strays = chances[(chosen != fixed) & (rows.mass > 0)] < 1
            if chances.mean() > _WORTH_THINNING or strays.sum() <= _MOST_STRAYING * len(strays):
                break
            chances = (4 * chances).clip(max=1)  # a flat metric lets the rule go far
        at = np.flatnonzero(chosen != fixed)
        surplus = (rows.mass[at] - tested[at]) / (_FOLDS - 1) - tested[at]
        moved, same = (
            np.bincount(size * rows.truth[at] + c[at], surplus, size**2) for c in (chosen, fixed)
        )
        surpluses.append((moved - same).reshape(size, size))
    return cross_validated_optimism(np.array(surpluses), repeats)


def _rule_of_a_sample(
    rows: Matrix, chances: Array, metric: ClassMetric, options: Options, rng: np.random.Generator
) -> MulticlassRule:
    kept = np.flatnonzero(rows.mass > 0)
    if chances.mean() > _WORTH_THINNING:
        return choose_rule(rows.of_rows(kept), metric, options)
    kept = kept[rng.random(len(kept)) < chances[kept]]
    return choose_rule(rows.of_rows(kept), metric, options, 1 / chances[kept])
