"""Which features matter: how much worse the held-out scores get when one is shuffled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from phicut import _progress
from phicut._arrays import Array
from phicut._estimator.facts import Importance
from phicut._estimator.folds import take_rows
from phicut._estimator.follow_up import TrainingFollowUp
from phicut._estimator.members import UNLABELLED, CrossValidation, tested_rows
from phicut._stats.binomial import normal_quantile
from phicut._stats.design import StudyDesign
from phicut._stats.folds import strata_of
from phicut._stats.options import Options

# The work is about the product of these two, in rows scored.
_MOST_FEATURES, _MOST_ROWS = 100, 2000
_MOST_OUTPUTS = 10  # with more classes or labels a row takes longer, so fewer are scored


def importances(
    folds: CrossValidation,
    names: Sequence[str],
    options: Options,
    follow_up: TrainingFollowUp | None,
) -> tuple[Importance, ...]:
    """The rise in the Brier score of phicut's own model, greatest first (Breiman 2001)."""
    _progress.step("Measuring which features matter")
    rows, rng, classes = folds.rows, options.generator(), folds.deployed.classes
    encoder, tested = folds.deployed.encoder, tested_rows(folds.splits)
    if follow_up is not None:
        mass = np.ones(len(rows.y)) if rows.weights is None else rows.weights.copy()
        mass[tested] = follow_up.of_rows(tested).weights(folds.scores[:, 1], mass[tested])
        rows = rows._replace(weights=mass)
    truth = rows.y if classes is None else rows.y[:, None] == classes
    most = max(_MOST_ROWS * min(_MOST_OUTPUTS / truth.shape[1], 1), _MOST_ROWS / 4)
    # The rarer classes are sampled more densely, and weighted back.
    strata = strata_of(rows.y, rows.present)
    sizes = np.bincount(strata[tested], minlength=strata.max() + 1)
    chances = np.minimum(most / np.count_nonzero(sizes) / sizes.clip(1), 1)[strata]
    sampled = (rng.random(len(strata)) < chances) & rows.present
    weights = 1 / chances if rows.weights is None else rows.weights / chances

    some = np.flatnonzero(sampled[tested])
    features = _candidates(encoder, take_rows(rows.X, tested[some]), folds.scores[some])
    rises, sources = np.zeros((len(strata), len(features))), encoder.sources
    for model, (_, test) in zip(folds.models, folds.splits, strict=True):
        if len(own := test[sampled[test]]):
            donors = rng.choice(test[rows.present[test]], len(own))
            X, other = (encoder(take_rows(rows.X, each)) for each in (own, donors))
            before = _errors(model.from_encoded(X), truth[own], classes)
            for at, feature in enumerate(features):
                shuffled, changed = _with_columns(X, other, sources == feature)
                if len(changed):
                    after = _errors(
                        model.from_encoded(shuffled[changed]), truth[own[changed]], classes
                    )
                    rises[own[changed], at] = after - before[changed]

    used = tested[some]
    shares = weights[used, None] / weights[used].sum()
    means = (shares * rises[used]).sum(axis=0)
    # A row is sampled and shuffled once however many it stands for, so these are no frequencies.
    design = StudyDesign(weights=weights, groups=rows.groups).of_rows(used)
    variances = design.covariance((shares * (rises[used] - means)).T).diagonal()
    margins = normal_quantile(options.confidence) * np.sqrt(variances)
    each = zip(features.tolist(), means.tolist(), margins.tolist(), strict=True)
    found = [Importance(names[at], mean, (mean - error, mean + error)) for at, mean, error in each]
    return tuple(sorted(found, key=lambda importance: -importance.brier_increase))


def _candidates(encoder: Any, X: Any, scores: Array) -> Array:
    """All the features or, of very many, those that the held-out scores follow most closely."""
    sources = encoder.sources
    if len(features := np.unique(sources)) <= _MOST_FEATURES:
        return features
    matrix = sparse.csr_array(encoder(X))
    spread = (matrix**2).mean(axis=0) - matrix.mean(axis=0) ** 2
    closeness = np.zeros(sources.max() + 1)
    covariance = np.abs(matrix.T @ (scores - scores.mean(axis=0))).max(axis=1)
    np.maximum.at(closeness, sources, covariance / np.sqrt(spread.clip(1e-12)))
    return np.sort(features[np.argsort(-closeness[features], kind="stable")[:_MOST_FEATURES]])


def _with_columns(X: Any, other: Any, columns: Array) -> tuple[Any, Array]:
    """``X`` with these columns from ``other``, and the rows that differ for it."""
    if sparse.issparse(X):
        change = sparse.csr_array((other - X).multiply(columns))
        return X + change, np.unique(change.nonzero()[0])
    differs = (X[:, columns] != other[:, columns]).any(axis=1)
    return np.where(columns, other, X), np.flatnonzero(differs)


def _errors(scores: Array, truth: Array, classes: Array | None) -> Array:
    """Each row's Brier score: summed over more than two classes, and else the mean."""
    known = truth != UNLABELLED
    total = ((scores - truth) ** 2 * known).sum(axis=1)
    several = classes is not None and len(classes) > 2
    return np.asarray(total if several else total / known.sum(axis=1).clip(1))
