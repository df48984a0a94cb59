"""Fitting phicut's own learners on each fold, and mixing them by how they do out of fold."""

import functools
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import joblib
import numpy as np
import sklearn
from scipy.optimize import nnls
from sklearn.linear_model import LogisticRegression
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from phicut import _progress
from phicut._arrays import Array
from phicut._errors import InputError
from phicut._estimator.auto import ridge
from phicut._estimator.auto.blend import MARGIN_SCALE, Blend, Mix
from phicut._estimator.auto.encoding import Encoder
from phicut._estimator.auto.fitted import Logistic
from phicut._estimator.auto.learners import LEARNERS, SETS, Learner, learners_for
from phicut._estimator.auto.terms import obstacle
from phicut._estimator.folds import Split, make_splits, take_rows
from phicut._estimator.follow_up import TrainingFollowUp
from phicut._estimator.members import (
    UNLABELLED,
    CrossValidation,
    Examples,
    fit_member,
    held_out_scores,
    tested_rows,
)
from phicut._estimator.responses import Member, each_model, respond
from phicut._stats.design import StudyDesign
from phicut._stats.folds import fold_order, strata_of

_FOLDS = 5  # for choices made within the training rows; as many as cv has by default
_SHRINKAGE = 5  # toward equal shares, as strongly as so many rows of the rarer class
_ROWS_FOR_THREADS = 3000  # on fewer, threads spend longer waiting for each other than working
_CLASSES_FOR_PROCESSES = 30  # with fewer, a small table is fitted before they have started
_WEIGHTS = "learn__sample_weight"  # the keyword of a pipeline's fit
_NO_ROWS = np.zeros(0, np.intp)

_thread_pools = functools.cache(ThreadpoolController)


def _threads_for(rows: int) -> Any:
    """A context that keeps compiled code to one thread if the rows are few."""
    return _thread_pools().limit(limits=None if rows > _ROWS_FOR_THREADS else 1)


class Trainer(NamedTuple):
    """Fits the learner or the set of learners called ``name``, and stacks them into a `Blend`.

    ``classes`` is None for several labels. ``design`` says what the weights mean. A ``follow_up``
    needs a learner whose scores of the rows that it learnt from are sound risks.
    """

    name: str
    classes: Array | None
    design: StudyDesign
    n_jobs: int | None
    rng: np.random.Generator
    follow_up: TrainingFollowUp | None = None
    equation: Learner | None = None  # takes the place of "logistic", once the rows are encoded

    def cross_fit(self, rows: Examples, splits: Sequence[Split]) -> CrossValidation:
        """The held-out scores are such that nothing in the model was chosen on them.

        With one split, shares and calibrators need folds of their own within the training rows.
        """
        if rows.weights is not None and self._copies(rows) is None:
            # Their scale means nothing, but it would change the strength of a learner's penalty.
            rows = rows._replace(weights=rows.weights / rows.weights[rows.weights > 0].mean())
        if len(splits) > 1:
            return self._cross_fit(rows, splits, self._encoder(rows))
        train, test = splits[0]
        learning = rows.take(train)
        if self.name not in SETS and not LEARNERS[self.name].needs_calibration:
            return self._cross_fit(rows, splits, self._encoder(learning))
        X, y, _, groups = learning
        inner = make_splits(_FOLDS, X, y, learning.present, groups, {}, self.rng)
        model = self._cross_fit(learning, inner, self._encoder(learning)).deployed
        scores = model.predict_proba(take_rows(rows.X, np.unique(test)))
        again = functools.partial(self._fit_again, model, rows, 0)
        return CrossValidation(rows, splits, [model], model, scores, again)

    def _encoder(self, rows: Examples) -> Encoder:
        return Encoder.fitted(rows.X, self._counts(rows), rows.groups)

    def _counts(self, rows: Examples) -> Array:
        counts = rows.present * 1.0
        if (copies := self._copies(rows)) is not None:
            counts = counts * copies.reshape(len(counts), -1).max(axis=1)
        return counts

    def _copies(self, rows: Examples) -> Array | None:
        """How many rows each one stands for, if its weight says so."""
        return self.design.with_rows(rows.weights, None).copies

    def _cross_fit(
        self, given: Examples, splits: Sequence[Split], encoder: Encoder
    ) -> CrossValidation:
        rows = given._replace(X=encoder(given.X))
        if self.name == "logistic" and not obstacle(encoder, self.classes):
            own = rows if len(splits) > 1 else rows.take(splits[0][0])
            learner = ridge.learner_for(encoder, own.X, self._counts(own), own.groups)
            return self._replace(equation=learner)._blended(given, rows, splits, encoder)
        return self._blended(given, rows, splits, encoder)

    def _blended(
        self, given: Examples, rows: Examples, splits: Sequence[Split], encoder: Encoder
    ) -> CrossValidation:
        """``rows`` are the ``given`` ones, encoded."""
        names, seed = learners_for(self.name, rows.X, self.classes), int(self.rng.integers(2**31))
        members, scores = {}, {}
        for step, name in enumerate(names, 1):
            _progress.step(f"Fitting {name} ({step} of {len(names)})")
            members[name], parts = self._fit(name, rows, splits, seed)
            scores[name] = held_out_scores(parts, splits)
        tested = rows._replace(X=None).take(tested_rows(splits))
        if len(np.unique(tested.y[tested.present])) < 2:
            raise InputError(
                "The rarer class has too few rows to be both learnt from and held out in this "
                "way. Give more of them, or use folds in place of one split."
            )
        mix, mixed = self._mixed(scores, tested)
        blend = Blend(encoder, {name: members[name] for name in mix.shares}, mix, self.classes)
        again = functools.partial(self._fit_again, blend, given, seed)
        deployed = again([np.arange(len(rows.y))])[0] if len(splits) > 1 else blend
        return CrossValidation(given, splits, blend.fold_models(), deployed, mixed, again)

    def _fit_again(
        self, like: Blend, rows: Examples, seed: int, trains: list[Array]
    ) -> list[Blend]:
        """Models with the same encoding and mix, from other rows."""
        rows, splits = rows._replace(X=like.encoder(rows.X)), [(t, _NO_ROWS) for t in trains]
        members = {name: self._fit(name, rows, splits, seed)[0] for name in like.members}
        return Blend(like.encoder, members, like.mix, self.classes).fold_models()

    def _fit(
        self, name: str, rows: Examples, splits: Sequence[Split], seed: int
    ) -> tuple[list[Member], list[Array]]:
        """Each split's model, and its scores of that split's test rows."""
        learner, n_jobs = self.equation or LEARNERS[name], self._jobs(len(rows.y))
        with ExitStack() as stack:
            stack.enter_context(sklearn.config_context(enable_metadata_routing=False))
            if n_jobs is None and learner.threads != "native" and len(rows.y) > _ROWS_FOR_THREADS:
                stack.enter_context(joblib.parallel_config(backend="threading", n_jobs=-1))
                n_jobs = -1 if learner.threads == "folds" else 1
            fit = delayed(_fit_split)
            shared = seed, self.classes, self.follow_up
            done = Parallel(n_jobs)(fit(learner, rows, each, *shared) for each in splits)
        return [member for member, _ in done], [scores for _, scores in done]

    def _jobs(self, rows: int) -> int | None:
        """With many classes the work is long though the rows are few, and threads do not help."""
        many = self.classes is not None and len(self.classes) >= _CLASSES_FOR_PROCESSES
        slow = many and rows <= _ROWS_FOR_THREADS and self.name != "logistic"
        return min(joblib.cpu_count(), _FOLDS) if slow and self.n_jobs is None else self.n_jobs

    def _mixed(self, scores: dict[str, Array], rows: Examples) -> tuple[Mix, Array]:
        """The mix, and each fold's scores in shares from the other folds, to avoid optimism."""
        everything, folds = np.ones(len(rows.y), bool), []
        if len(scores) > 1:
            places = fold_order(strata_of(rows.y, rows.present), rows.groups, self.rng) % _FOLDS
            each = (places == fold for fold in np.unique(places))
            folds = [own for own in each if len(np.unique(rows.y[~own])) > 1]

        def among(chosen: Array) -> dict[str, Array]:
            return {name: part[chosen] for name, part in scores.items()}

        calibrated = any(LEARNERS[name].needs_calibration for name in scores)
        overall, *mixes = Parallel(self._jobs(len(rows.y)) if calibrated else 1)(
            delayed(_best_mix)(among(others), rows.take(np.flatnonzero(others)), self.classes)
            for others in (everything, *(~own for own in folds))
        )
        mixed = overall(scores, self.classes)
        for own, mix in zip(folds, mixes, strict=True):
            mixed[own] = mix(among(own), self.classes)
        return overall, mixed


def _fit_split(
    learner: Learner,
    rows: Examples,
    split: Split,
    seed: int,
    classes: Array | None,
    follow_up: TrainingFollowUp | None,
) -> tuple[Member, Array | None]:
    """Only what scoring needs outlives the call, so that one fold's model is in memory at once."""
    (train, test), scores = split, None
    params = {} if rows.weights is None else {_WEIGHTS: rows.weights}
    if learner.takes_groups and rows.groups is not None:
        params["learn__groups"] = rows.groups
    with _threads_for(len(rows.y)):
        model, train = learner.pipeline(rows.X, seed), train[rows.present[train]]
        if follow_up is None:
            member = fit_member(model, rows.X, rows.y, train, params)
        else:
            member = follow_up.fit_member(model, rows, train, _WEIGHTS)
        if len(test):
            scores = respond(member, take_rows(rows.X, test), learner.response, classes)
    return each_model(learner.keep, member), scores


def _best_mix(scores: dict[str, Array], rows: Examples, classes: Array | None) -> Mix:
    """The shares, 0 or more and adding up to 1, with the least squared error."""
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    calibrators = {}
    for name in (name for name in scores if LEARNERS[name].needs_calibration):
        with _threads_for(len(rows.y)):
            margins = MARGIN_SCALE * scores[name]
            fitted = LogisticRegression(max_iter=1000).fit(margins, rows.y, weights)
        calibrators[name] = Logistic.of([fitted])
    mix = Mix(dict.fromkeys(scores, 1.0), calibrators)
    if len(scores) == 1:
        return mix
    truth = rows.y if classes is None else rows.y[:, None] == classes
    root = np.sqrt(weights / weights.mean()).reshape(len(truth), -1) * (truth != UNLABELLED)
    predicted = (mix.probabilities(name, part, classes) for name, part in scores.items())
    errors = np.array([(root * (part - truth)).ravel() for part in predicted])
    products, size = errors @ errors.T, len(errors)
    products /= max(np.trace(products) / size, 1e-300)
    rarer = max(np.minimum((truth == 1).sum(axis=0), (truth == 0).sum(axis=0)).max(), 1)
    factor = np.linalg.cholesky(products + _SHRINKAGE / rarer * np.eye(size))
    # Rescaling the least-squares fit to a last row of ones gives the optimum on the simplex.
    shares = nnls(np.vstack([factor.T, np.ones(size)]), np.eye(size + 1)[-1])[0]
    named = zip(scores, (shares / shares.sum()).tolist(), strict=True)
    return Mix({name: share for name, share in named if share > 0}, calibrators)
