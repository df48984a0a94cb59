"""Choosing a multiclass rule, and testing that choice by cross-validation."""

from collections.abc import Iterator

import numpy as np

from phicut._arrays import Array
from phicut._rules.argmax import MulticlassRule, choices
from phicut._search.lines import Points
from phicut._search.offsets import best_rule, shrunk_rule
from phicut._tuning.dealing import dealing_order, strata_of
from phicut._tuning.joint import Layer, Matrix
from phicut._tuning.plan import Plan
from phicut.metrics._multiclass import ClassMetric

_FOLDS = 5


def choose_rule(rows: Matrix, metric: ClassMetric, plan: Plan, *, shrink: bool) -> MulticlassRule:
    """The rule's classes are the columns' numbers."""
    points = Points(rows.scores, rows.truth, rows.mass)
    row_mass = 1.0 if plan.weight_kind == "frequency" else rows.mass
    found = shrunk_rule(points, metric, row_mass) if shrink else best_rule(points, metric)
    return MulticlassRule(tuple(range(points.n_classes)), *found)


def class_layer(rows: Matrix, chosen: Array) -> Layer:
    return rows.truth * rows.scores.shape[1] + chosen, rows.mass


def unseen_layers(
    rows: Matrix, metric: ClassMetric, plan: Plan, rng: np.random.Generator, *, shrink: bool
) -> list[Layer]:
    """Each row's decisions by rules that were chosen without it."""
    repeats = int(np.clip(6000 // len(rows.mass), 1, 3))
    whole = rows.groups is not None or plan.weight_kind != "frequency"
    layers = []
    for _ in range(repeats):
        chosen = np.zeros(len(rows.mass), np.intp)
        for tested in _held_out_masses(rows, plan, rng):
            kept = np.flatnonzero(rows.mass > tested)
            if len(kept) and tested.any():
                rest = Matrix(rows.scores[kept], rows.truth[kept], (rows.mass - tested)[kept], None)
                rule = choose_rule(rest, metric, plan, shrink=shrink)
                del rest
                np.copyto(chosen, choices(rule, rows.scores), where=tested > 0)
            if not whole:  # a row's copies are spread over the folds
                layers.append((class_layer(rows, chosen)[0], tested / repeats))
        if whole:
            layers.append((class_layer(rows, chosen)[0], rows.mass / repeats))
    return layers


def _held_out_masses(rows: Matrix, plan: Plan, rng: np.random.Generator) -> Iterator[Array]:
    strata = strata_of(rows.truth, rows.mass > 0)
    places = dealing_order(strata, rows.groups, rng)
    for fold in range(_FOLDS):
        if rows.groups is None and plan.weight_kind == "frequency":
            # A row's copies are dealt in turn too.
            copies = np.ceil(rows.mass)
            yield np.ceil((copies - (fold - places) % _FOLDS) / _FOLDS) * (rows.mass / copies)
        else:
            yield rows.mass * (places % _FOLDS == fold)
