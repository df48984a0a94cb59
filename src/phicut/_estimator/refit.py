"""How the model that is fitted on all the rows differs from the folds' models."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._estimator.decisions import predictions, rule_margins
from phicut._estimator.folds import take_rows
from phicut._estimator.members import UNLABELLED, CrossValidation, Examples, tested_rows
from phicut._estimator.responses import Member
from phicut._stats.design import StudyDesign
from phicut._stats.intervals import Variation

NO_SPLIT = -1


class Refit(NamedTuple):
    """Two more scores of each held-out row, both from models that learnt from it.

    Both are optimistic by about as much, so their difference shows what refitting does.
    """

    deployed: Array
    by_fold: Array
    splits: Array  # whose model gave ``by_fold``; with `NO_SPLIT` it is the deployed one's

    @classmethod
    def of(
        cls, folds: CrossValidation, score: Callable[[Member, Any], Array], rng: np.random.Generator
    ) -> Self:
        X, tested = folds.rows.X, tested_rows(folds.splits)
        splits, times = np.full(len(folds.rows.y), NO_SPLIT), np.zeros(len(folds.rows.y))
        for at, (train, _) in enumerate(folds.splits):  # so that each is as likely to be chosen
            times[train] += 1
            splits[train[rng.random(len(train)) * times[train] < 1]] = at
        deployed, splits = score(folds.deployed, take_rows(X, tested)), splits[tested]
        by_fold = deployed.copy()
        for at, model in enumerate(folds.models):
            if len(rows := np.flatnonzero(splits == at)):
                by_fold[rows] = score(model, take_rows(X, tested[rows]))
        return cls(deployed, by_fold, splits)

    def variation(
        self, held_out: Examples, design: StudyDesign, classes: Array | None, costs: Any, rule: Any
    ) -> Variation:
        """Compare the rule's decisions by these scores and by the held-out ones, class by class."""
        y, weights = held_out.y.reshape(len(held_out.y), -1), held_out.weights
        mass = np.ones(y.shape) * (1 if weights is None else weights.reshape(len(y), -1))
        mass = (mass if classes is not None else mass * (y != UNLABELLED)).ravel()
        cell_classes, right_cells = _cells(y, y, rule, classes)
        tuned_on, deployed, by_fold = (
            _cells(y, predictions(scores, rule, classes, costs).reshape(y.shape), rule, classes)[1]
            for scores in (held_out.X, self.deployed, self.by_fold)
        )
        true_class, size = cell_classes[right_cells], cell_classes.max() + 1

        def total(among: Any) -> Array:
            return np.bincount(true_class, mass * among, size)

        # Jeffreys' half a row keeps each share from 0 and 1.
        half = 0.5 if design.with_rows(weights, None).counts_rows else mass[mass > 0].mean() / 2
        whole = total(True) + 2 * half
        held, learnt, folded = (cells == right_cells for cells in (tuned_on, deployed, by_fold))
        recall = (total(held) + half) / whole
        # A decision that is right only because the row was learnt will not recur on new rows.
        recurring = np.minimum(recall * whole / (total(learnt) + half), 1) / whole
        changed = recurring * (total(learnt != held) + total(learnt != folded))
        moved = np.bincount(deployed, mass, len(cell_classes))
        moved -= np.bincount(by_fold, mass, len(cell_classes))
        spread = np.sqrt(1 + changed / (recall * (1 - recall)))
        shift = recurring[cell_classes] * moved
        if classes is None or len(classes) == 2:
            margins = rule_margins(held_out.X, rule, classes, costs)
            by_label = (part.reshape(y.shape).T for part in (margins, true_class % 2, mass))
            shift = np.ravel(list(map(_with_implied_shift, shift.reshape(-1, 4), *by_label)))
        return Variation(cell_classes, spread[cell_classes], shift)


def _with_implied_shift(shift: Array, margins: Array, negative: Array, mass: Array) -> Array:
    """One label's four shifts. The rarer class's is at least what the commoner one's implies.

    A flexible model is sure of the rare rows that it learnt, so a change of scale hardly shows on
    them. But new rows of both classes cross the cut together, as along the held-out ROC curve.
    """
    distinct, places = np.unique(-margins, return_inverse=True)
    masses = np.bincount(2 * places + negative, mass, 2 * len(distinct)).reshape(-1, 2)
    totals = masses.sum(axis=0)
    if not totals.all():
        return shift
    curve = np.vstack([[0, 0], masses.cumsum(axis=0) / totals])
    (rare, common), now = np.argsort(totals), curve[np.count_nonzero(distinct < 0)]
    steps = np.flatnonzero(np.diff(curve[:, common], prepend=-1))
    ends = np.interp(now[common] + np.array([0, shift[common]]), *curve[steps][:, [common, rare]].T)
    flagged = shift[:2].copy()
    flagged[rare] = max(flagged[rare], ends[1] - ends[0], key=abs)
    return np.concatenate([flagged, -flagged])


def _cells(y: Array, decided: Array, rule: Any, classes: Array | None) -> tuple[Array, Array]:
    """The true class of each cell of the flattened table of counts, and each decision's cell."""
    if classes is not None and (size := len(classes)) > 2:
        cells = np.searchsorted(classes, y) * size + np.searchsorted(classes, decided)
        return np.arange(size**2) // size, cells.ravel()
    positive, labels = 1 if classes is None else rule.positive, np.arange(y.shape[1])
    cells = 4 * labels + 2 * (decided != positive) + (y != positive)  # tp, fp, fn and tn
    return (2 * labels[:, None] + [0, 1, 0, 1]).ravel(), cells.ravel()
