"""Choosing a multiclass rule, and testing that choice by cross-validation."""

from collections.abc import Iterator

import numpy as np

from phicut._arrays import Array
from phicut._classes.tables import Matrix, Tally
from phicut._rules.argmax import MulticlassRule, choices
from phicut._search.multiclass.line_search import Points
from phicut._search.multiclass.offsets import best_rule, shrunk_rule
from phicut._stats.folds import fold_order, strata_of
from phicut._stats.options import Options
from phicut.metrics._multiclass import ClassMetric

_FOLDS = 5  # so that each fold's rule sees most of the rows, at five searches' cost


def choose_rule(rows: Matrix, metric: ClassMetric, options: Options) -> MulticlassRule:
    """The rule's classes are the columns' numbers."""
    points = Points(rows.scores, rows.truth, rows.mass)
    row_mass = 1.0 if options.weight_kind == "frequency" else rows.mass
    shrink = options.method != "exact"
    found = shrunk_rule(points, metric, row_mass) if shrink else best_rule(points, metric)
    return MulticlassRule(tuple(range(points.n_classes)), *found)


def errors_below_chance(rows: Matrix, options: Options) -> float:
    """By how many standard errors plain argmax is less often right than it would be by chance."""
    size, chosen = rows.scores.shape[1], rows.scores.argmax(axis=1)
    true, predicted = (
        np.bincount(c, rows.mass, size) / rows.mass.sum() for c in (rows.truth, chosen)
    )
    # Each row's agreement, less what its class and its choice would have if they were independent.
    excess = (chosen == rows.truth) - predicted[rows.truth] - true[chosen] + true @ predicted
    parts = rows.mass * excess
    variance = parts @ (excess if options.weight_kind == "frequency" else parts)
    if rows.groups is not None:
        variance = (np.bincount(rows.groups, parts) ** 2).sum()
    return float(-parts.sum() / np.sqrt(variance)) if variance > 0 else 0.0


def class_tally(rows: Matrix, chosen: Array) -> Tally:
    return rows.truth * rows.scores.shape[1] + chosen, rows.mass


def held_out_tallies(
    rows: Matrix, metric: ClassMetric, options: Options, rng: np.random.Generator
) -> list[Tally]:
    """Each row's decisions by rules that were chosen without it."""
    repeats = int(np.clip(6000 // len(rows.mass), 1, 3))  # on few rows, one split is noisy
    whole = rows.groups is not None or options.weight_kind != "frequency"
    tallies = []
    for _ in range(repeats):
        chosen = np.zeros(len(rows.mass), np.intp)
        for tested in _held_out_masses(rows, options, rng):
            kept = np.flatnonzero(rows.mass > tested)
            if len(kept) and tested.any():
                rest = Matrix(rows.scores[kept], rows.truth[kept], (rows.mass - tested)[kept], None)
                rule = choose_rule(rest, metric, options)
                del rest
                np.copyto(chosen, choices(rule, rows.scores), where=tested > 0)
            if not whole:  # a row's copies are spread over the folds
                tallies.append((class_tally(rows, chosen)[0], tested / repeats))
        if whole:
            tallies.append((class_tally(rows, chosen)[0], rows.mass / repeats))
    return tallies


def _held_out_masses(rows: Matrix, options: Options, rng: np.random.Generator) -> Iterator[Array]:
    strata = strata_of(rows.truth, rows.mass > 0)
    places = fold_order(strata, rows.groups, rng)
    for fold in range(_FOLDS):
        if rows.groups is None and options.weight_kind == "frequency":
            # A row's copies go to the folds in turn too.
            copies = np.ceil(rows.mass)
            yield np.ceil((copies - (fold - places) % _FOLDS) / _FOLDS) * (rows.mass / copies)
        else:
            yield rows.mass * (places % _FOLDS == fold)
