"""Large sets of rows that the models cannot tell apart, such as those with the same features.

Each fold's model gives such a set another score, so a cut on held-out scores may flag a part of it.
The deployed model flags all of it or none, which could break a constraint by far.
"""

import numpy as np

from phicut._arrays import Array
from phicut._estimator.members import CrossValidation, Examples, first_tests
from phicut._estimator.refit import NO_SPLIT, Refit

_FEWEST_ROWS = 10  # a smaller set's own labels move its score, and new rows seldom repeat it
_FEWEST_SPLITS = 3  # that hold out rows of the set, so that it is not one group's repeats


def with_deployed_ties(
    held_out: Examples,
    by_own_fold: Array,
    refit: Refit,
    folds: CrossValidation,
    rng: np.random.Generator,
) -> tuple[Array, Refit]:
    """Held-out scores that tie as the deployed model's do, and what is left of its difference.

    They keep their order, since the deployed model's own would make the estimates optimistic.
    ``by_own_fold`` is what each row's fold's model gives it.
    """
    scores, by_fold = held_out.X.copy(), refit.by_fold.copy()
    weights = np.ones(len(scores)) if held_out.weights is None else held_out.weights
    mass = np.broadcast_to(weights.reshape(len(scores), -1), scores.shape)
    splits = np.array([first_tests(folds.splits), refit.splits])
    for at, deployed in enumerate(refit.deployed.T):
        column, own = scores[:, at], mass[:, at]
        given = np.array([by_own_fold[:, at], by_fold[:, at]])
        sets, tied = _tied_sets(deployed, given, splits, own > 0)
        if (column != deployed)[tied].any():
            values = np.where(tied, deployed[sets], column)
            scores[:, at] = _in_order_of(column, values, own, rng)
            by_fold[tied, at] = deployed[tied]
    return scores, refit._replace(by_fold=by_fold)


def _tied_sets(deployed: Array, scores: Array, splits: Array, used: Array) -> tuple[Array, Array]:
    """Each row's first with that ``deployed`` score, and whether they are such a set.

    ``scores`` are the held-out and the learnt ones, from the models of these ``splits``.
    """
    with np.errstate(over="ignore"):  # the last bits may depend on the place in a batch
        deployed, scores = deployed.astype(np.float32), scores.astype(np.float32)
    _, first, sets = np.unique(deployed, return_index=True, return_inverse=True)
    rows = np.flatnonzero(used & (np.bincount(sets, used) >= _FEWEST_ROWS)[sets])
    models = splits.max() + 1 - NO_SPLIT
    pairs = sets[rows] * models + splits[:, rows] - NO_SPLIT  # of a set and a model
    # A model gives the set one score, whether or not it learnt from the row.
    _, leading, places = np.unique(pairs.ravel(), return_index=True, return_inverse=True)
    given = scores[:, rows].ravel()
    unlike = np.bincount(pairs.ravel() // models, given != given[leading][places], len(first))
    testing = np.bincount(np.unique(pairs[0]) // models, minlength=len(first))
    return first[sets], ((unlike == 0) & (testing >= min(_FEWEST_SPLITS, models - 1)))[sets]


def _in_order_of(scores: Array, values: Array, mass: Array, rng: np.random.Generator) -> Array:
    """Give each row the quantile of ``values`` that it holds among the ``scores``."""
    order, ranked = np.lexsort([rng.random(len(scores)), scores]), np.argsort(values)
    middles = np.cumsum(mass[order]) - mass[order] / 2
    places = np.searchsorted(np.cumsum(mass[ranked])[:-1], middles)
    return np.asarray(values[ranked[places]][np.argsort(order)])
