"""The plug-in classifier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from phicut import _progress
from phicut._arrays import Array, check_paired, names_of
from phicut._costs.tuning import check_tuning
from phicut._data.durations import InHorizonUnit
from phicut._data.request import Columns
from phicut._errors import InputError, check_choice, excerpt, listed, refuse_options
from phicut._estimator import targets
from phicut._estimator.auto.learners import LEARNERS, SETS
from phicut._estimator.auto.terms import Unpenalised
from phicut._estimator.auto.training import Trainer
from phicut._estimator.decisions import positive_index, rule_input, rule_scores
from phicut._estimator.folds import Split, is_own_split, make_splits, take_rows
from phicut._estimator.follow_up import TrainingFollowUp
from phicut._estimator.inputs import Inputs
from phicut._estimator.members import (
    UNLABELLED,
    Average,
    CrossValidation,
    Examples,
    fit_member,
    held_out_scores,
    tested_rows,
)
from phicut._estimator.panel.equation import Equation, why_no_equation
from phicut._estimator.panel.inference import of_deployed
from phicut._estimator.predicting import PredictorMixin, check_not_one_row, indexable
from phicut._estimator.refit import Refit
from phicut._estimator.repeats import check_independent
from phicut._estimator.responses import respond
from phicut._estimator.routing import RoutedKeywords, route
from phicut._estimator.saved import SavedModel
from phicut._estimator.ties import with_deployed_ties
from phicut._evaluate import evaluate_columns
from phicut._files import PathLike
from phicut._label_sets import merged_labels, positive_class
from phicut._labels import Label
from phicut._messages import Message
from phicut._stats.intervals import ModelOptions
from phicut._stats.options import Options, PrevalenceLike, Seed
from phicut._tune import tune_columns
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike
from phicut.metrics._multiclass import class_metric

_RESPONSES = ("predict_proba", "decision_function")
# The classes are those of y.
NOT_ITS_OPTIONS = ("classes", "step", "interval", "partial_labels", "horizon", "censored")
_TUNING = tuple(Options().keywords(*NOT_ITS_OPTIONS))


def _has_probabilities(model: Any) -> bool:
    inner = model.estimator_ if hasattr(model, "estimator_") else model._learner
    return inner is None or hasattr(inner, "predict_proba")


class PlugInClassifier(PredictorMixin, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Learn scores, then choose the rule on scores that the learner has not seen.

    Parameters
    ----------
    estimator : classifier, str or None
        Any classifier with ``predict_proba`` or ``decision_function``. A ``FrozenEstimator``
        is only tuned. ``"auto"`` blends ``"logistic"``, ``"forest"``, ``"boosting"`` and
        ``"svm"``, each of which may be named alone; these take text and missing cells.
        None is ``"logistic"``.
    cv : int, float, splitter or iterable of splits
        A number of shuffled, stratified folds that keep groups whole. A float holds out that
        share of the rows, and keeps the very model that scored them.
    ensemble : bool or None
        With several splits, one model is fitted again on all the rows. True asks for the mean of
        their models instead, and is refused, since held-out scores do not show what that flags.
    response_method : {"auto", "predict_proba", "decision_function"}
        Which scores to cut. ``"auto"`` takes the first that the estimator has.
    metric, method, direction, constraints, guarantee, prevalence, average
        How the rule is chosen, as in `tune`.
    weight_kind, confidence, n_resamples, random_state
        How its figures are estimated, as in `tune`.
    pos_label
        The class to flag. By default, ``classes_[1]``.
    n_jobs : int or None
        How many folds to fit at once.

    Attributes
    ----------
    estimator_
        What gives the scores: the one fitted model.
    tuning_
        The result of `tune` on the held-out scores. Where the model was fitted again, its intervals
        and chances allow for that too.
    rule_
        Its rule.
    held_out_scores_ : ndarray of shape (n,) for two classes, or else (n, K)
        Those scores, in the order of the rows given to `fit`, with NaN for a row that no split
        held out. For two classes they are the positive one's.
    threshold_, best_threshold_ : float
        For two classes. Infinite if the rule flags nothing.
    equation_
        For ``"logistic"`` and two classes. It prints as an equation in the columns' own units,
        and has ``intercept``, ``coefficients``, and ``terms`` with their odds ratios.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    References
    ----------
    Boughorbel, Jarray and El-Anbari (2017). Optimal classifier for imbalanced data using
    Matthews Correlation Coefficient metric. PLoS ONE 12(6), e0177678.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(1000, weights=[0.9], random_state=0)
    >>> model = PlugInClassifier().fit(X, y)
    >>> model.threshold_ > model.retune(constraints="recall>=0.95").threshold_
    True
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    _held_costs: dict[str, Any] | None = None
    _follow_up: TrainingFollowUp | None = None  # which only `phicut fit` gives
    _refit: Refit | None = None  # None if the held-out scores are the model's own
    _unpenalised: Unpenalised | None = None  # for a model that has an equation

    _merged: Any = None  # the two classes, where several labels are positive

    def __init__(
        self,
        estimator: Any = None,
        *,
        metric: MetricLike | None = None,
        cv: Any = 5,
        ensemble: bool | None = None,
        response_method: str = "auto",
        method: str | None = None,
        direction: str | None = None,
        constraints: ConstraintsLike = (),
        guarantee: bool = False,
        prevalence: PrevalenceLike = None,
        pos_label: Label = None,
        average: str | None = None,
        weight_kind: str = "importance",
        confidence: float = 0.95,
        n_resamples: int = 1000,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.cv = cv
        self.ensemble = ensemble
        self.response_method = response_method
        self.method = method
        self.direction = direction
        self.constraints = constraints
        self.guarantee = guarantee
        self.prevalence = prevalence
        self.pos_label = pos_label
        self.average = average
        self.weight_kind = weight_kind
        self.confidence = confidence
        self.n_resamples = n_resamples
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, costs: Any = None, **params: Any
    ) -> Self:
        """Fit the learner and tune the rule.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
        y : array-like of shape (n,), or a 0/1 matrix for several labels
        sample_weight : array-like of shape (n,)
            It reaches the learner and the search.
        costs : mapping
            As in `tune`, for two classes. They reach the rule, and not the learner.
        **params
            ``groups`` reaches the splitter and the search. Other keywords go to the learner's
            ``fit``, or where metadata routing sends them.

        Returns
        -------
        self
        """
        self._cross_validate(X, y, sample_weight, costs, params, seek_groups=True)
        self._choose_rule()
        return self

    def _cross_validate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        costs: Any,
        params: dict[str, Any],
        *,
        seek_groups: bool = False,
    ) -> CrossValidation | None:
        """The first half of `fit`. A frozen model has no folds, and `phicut fit` seeks groups."""
        self._check_parameters()
        self._response, self._refit = self._response_method(), None
        check_paired({"X": X, "y": y, **params, **(costs if isinstance(costs, Mapping) else {})})
        X, y = validate_data(self, indexable(X), y, skip_check_array=True)
        if isinstance(X, list) and hasattr(self, "n_features_in_") and len({*map(len, X)}) > 1:
            del self.n_features_in_  # lists of tokens are no features
        rows = targets.checked_rows(X, y, sample_weight, params.get("groups"))
        rows, self._merged = targets.with_merged_labels(rows, positive_class(self.pos_label))
        params["sample_weight"] = None if sample_weight is None else indexable(sample_weight)
        routed = route(self, None if self._is_frozen else self._learner, params)
        classes = None if rows.y.ndim == 2 else np.unique(rows.y)
        if self._is_frozen and classes is not None:
            classes = np.asarray(getattr(self.estimator, "classes_", classes))
            targets.check_known_classes(rows.y, classes)
        self.classes_ = np.arange(rows.y.shape[1]) if classes is None else classes
        self._label_names = names_of(y) if classes is None else None
        self._classes, self._inputs = classes, Inputs.of(X, getattr(self, "n_features_in_", None))
        options = self._options()
        self._held_costs = None if costs is None else targets.checked_costs(costs, rows.y)
        if costs is not None:
            refuse_options("several classes or labels", costs=self._task != "binary")
            check_tuning(options)
        if self._is_frozen:
            self.estimator_, self._scored_by_itself = self.estimator, True
            self._held_out = rows._replace(X=self._scores(X))
            self._is_held_out = np.ones(len(rows.y), dtype=bool)
            return None
        self._check_before_fitting(rows, options)
        if seek_groups and is_own_split(self.cv):
            check_independent(rows)
        rng = options.generator()
        folds = self._learn(rows, routed, rng)
        tested, self.estimator_ = tested_rows(folds.splits), folds.deployed
        self._held_out = rows._replace(X=None).take(tested)._replace(X=folds.scores)
        self._is_held_out = np.isin(np.arange(len(rows.y)), tested)
        self._held_costs = targets.costs_of(self._held_costs, tested)
        if not why_no_equation(self.estimator_):
            self._unpenalised = of_deployed(folds, options.design, self._follow_up)
        if not self._scored_by_itself:
            self._allow_for_the_refit(folds, rng)
        return folds

    def _allow_for_the_refit(self, folds: CrossValidation, rng: np.random.Generator) -> None:
        self._refit = Refit.of(folds, self._scores_by, rng)
        if self._task == "multiclass":  # a row's scores cannot be moved one by one
            return
        own = folds.scores
        if self._learner is None:  # a blend's held-out scores are mixed in other shares
            own = self._held_out_by(folds.models, folds.rows.X, folds.splits)
        scores, self._refit = with_deployed_ties(self._held_out, own, self._refit, folds, rng)
        self._held_out = self._held_out._replace(X=scores)

    def _choose_rule(self) -> None:
        """The second half."""
        _progress.step("Tuning the rule")
        self.tuning_ = self._tune(self._held_out, self._options())

    predict_proba = available_if(_has_probabilities)(PredictorMixin.predict_proba)
    predict_log_proba = available_if(_has_probabilities)(PredictorMixin.predict_log_proba)

    def retune(self, **changes: Any) -> Self:
        """Change any of `tune`'s options, and choose the rule again with no refit.

        Parameters
        ----------
        **changes
            Such as ``metric="f1"``. They become this estimator's parameters.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        if others := [name for name in changes if name not in _TUNING]:
            raise InputError(
                f"retune cannot change {listed(others)}. It takes {listed(_TUNING, 20)}; "
                "for the rest, use set_params and fit again."
            )
        changes = {name: _reusable(value) for name, value in changes.items()}
        options = self._options(**changes)
        self._check_guarantee(options.guarantee, self._scored_by_itself)
        self.tuning_ = self._tune(self._held_out, options)
        self.set_params(**changes)
        return self

    def save(self, path: PathLike) -> None:
        """Write the model and its rule to one file, for `load_model` and for ``phicut apply``.

        Parameters
        ----------
        path : str or path
            Such as ``model.skops``. It is written whole or not at all.
        """
        self._saved().save(path)

    def _saved(self) -> SavedModel:
        check_is_fitted(self)
        return SavedModel(self.estimator_, self.rule_, self._inputs, self._classes, self._response)

    def _equation(self) -> Equation:
        return self._equation_as(self._saved())

    def _equation_as(self, saved: SavedModel) -> Equation:
        """With its own intervals, and the names that ``saved`` gives to the features."""
        return saved._equation(self._unpenalised, self.tuning_.confidence)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows that are decided rightly, in every label that they have.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
            The accuracy, as for any classifier. For this model's own metric, use `evaluate`.
        """
        check_is_fitted(self)
        check_paired({"X": X, "y": y, "sample_weight": sample_weight})
        if self._merged:
            y = merged_labels(np.ravel(y), self._merged).astype(str)
        if self._classes is not None:
            return float(super().score(X, y, sample_weight))
        _, truth, weights, _ = targets.checked_rows(X, y, sample_weight, None)
        labelled = truth != UNLABELLED
        right = ((self.predict(X) == truth) | ~labelled).all(axis=1)
        by_entry = labelled * (1 if weights is None else weights.reshape(len(truth), -1))
        return float(np.average(right, weights=by_entry.max(axis=1)))

    @property
    def rule_(self) -> Any:
        return self.tuning_.rule

    @property
    def held_out_scores_(self) -> Array:
        check_is_fitted(self)
        scores = rule_scores(self._held_out.X, self.rule_, self._classes)
        by_row = np.full((len(self._is_held_out), scores.shape[1]), np.nan)
        by_row[self._is_held_out] = scores
        return by_row[:, 0] if self._task == "binary" else by_row

    best_threshold_ = PredictorMixin.threshold_

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn who takes each of fit's keywords."""
        router = MetadataRouter(owner=self).add_self_request(self)
        if self._learner is not None and not self._is_frozen:
            fits = MethodMapping().add(caller="fit", callee="fit")
            router.add(estimator=self.estimator, method_mapping=fits)
        if not is_own_split(self.cv) and hasattr(self.cv, "split"):
            splits = MethodMapping().add(caller="fit", callee="split")
            router.add(splitter=check_cv(self.cv), method_mapping=splits)
        return router

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tuning_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = None if self._learner is None else get_tags(self._learner)
        tags.input_tags.pairwise = inner is not None and inner.input_tags.pairwise
        for trait in ("sparse", "allow_nan", "string"):
            setattr(tags.input_tags, trait, inner is None or getattr(inner.input_tags, trait))
        tags.input_tags.positive_only = inner is not None and inner.input_tags.positive_only
        traits = inner and inner.classifier_tags
        tags.classifier_tags.multi_class = traits.multi_class if traits else True
        tags.classifier_tags.multi_label = not self._is_frozen
        return tags

    @property
    def _learner(self) -> Any:
        """The user's estimator, or None for one of phicut's own."""
        return None if isinstance(self.estimator, str) else self.estimator

    @property
    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    def _options(self, **changes: Any) -> Options:
        self.constraints = _reusable(self.constraints)
        if self._follow_up is not None:
            changes |= {"horizon": self._follow_up.horizon, "censored": self._follow_up.classes[0]}
        return Options.among(vars(self) | changes)

    def _check_parameters(self) -> None:
        if hasattr(self, "tuning_"):
            del self.tuning_  # a fit that fails must not leave the old rule on a new model
        if isinstance(self.estimator, str):
            check_choice("model", self.estimator, [*SETS, *LEARNERS])
        check_choice("response_method", self.response_method, ("auto", *_RESPONSES))
        if not isinstance(self.ensemble, bool | np.bool_ | None):
            raise InputError(f"ensemble must be None, True or False, not {excerpt(self.ensemble)}.")

    def _response_method(self) -> str:
        wanted = _RESPONSES if self.response_method == "auto" else [self.response_method]
        offered = [
            name
            for name in wanted
            if (name == "predict_proba" if self._learner is None else hasattr(self._learner, name))
        ]
        if not offered:
            raise InputError(
                f"{excerpt(self.estimator)} has no {' or '.join(wanted)}, so there are no scores "
                "to cut. Use another estimator or response_method, or compute the scores "
                "yourself, as in phicut.tune(y, booster.predict(X))."
            )
        return offered[0]

    def _check_before_fitting(self, rows: Examples, options: Options) -> None:
        """Refuse what `tune` would, before the long work of fitting."""
        targets.check_learnable(rows)
        options.check_tuning(self._task)
        if self._task == "multiclass":
            class_metric(options.metric_used, len(self.classes_))
            if "ovo" in (v for v in self.get_params().values() if isinstance(v, str)):
                raise InputError("One-against-one scores are not the classes'. Use 'ovr'.")
        elif self._task == "indicators":
            for own in options.for_labels(self._label_names or list(map(str, self.classes_))):
                own.goal  # noqa: B018
        else:
            options.goal  # noqa: B018
        if self._task == "binary":
            positive_index(self.classes_, options.pos_label)
        if get_tags(self).input_tags.pairwise and np.shape(rows.X) != (len(rows.y),) * 2:
            raise InputError(
                f"A precomputed kernel or distance must be square, not {np.shape(rows.X)}. "
                "Give a column for each row."
            )

    def _learn(
        self, rows: Examples, routed: RoutedKeywords, rng: np.random.Generator
    ) -> CrossValidation:
        X, y, _, groups = rows
        splits = make_splits(self.cv, X, y, rows.present, groups, routed.splitter, rng)
        self._scored_by_itself = len(splits) == 1
        if self.ensemble and not self._scored_by_itself:
            raise InputError(
                "ensemble=True would deploy the mean of the folds' models, which can flag far more "
                "or fewer rows than the held-out scores show. Leave it out, and one model is "
                "fitted on all the rows. To average models, give a BaggingClassifier as estimator."
            )
        self._check_guarantee(self.guarantee, self._scored_by_itself)
        if self._learner is None:
            name, design = self.estimator or "logistic", self._options().design
            trainer = Trainer(name, self._classes, design, self.n_jobs, rng, self._follow_up)
            return trainer.cross_fit(rows, splits)
        X = X.tocsr() if sparse.issparse(X) else X

        def fit(trains: list[Array]) -> list[Any]:
            jobs = (delayed(fit_member)(self.estimator, X, y, t, routed.learner) for t in trains)
            return list(Parallel(self.n_jobs)(jobs))

        refit = [] if self._scored_by_itself else [np.arange(len(y))]
        members = fit([train for train, _ in splits] + refit)
        models, deployed = members[: len(splits)], members[-1]
        scores = self._held_out_by(models, X, splits)
        if isinstance(deployed, list):  # a model for each label
            deployed = Average([deployed], self._classes, response=self._response)
        return CrossValidation(rows._replace(X=X), splits, models, deployed, scores, fit)

    def _held_out_by(self, models: list[Any], X: Any, splits: Sequence[Split]) -> Array:
        tests = (take_rows(X, test) for _, test in splits)
        return held_out_scores(list(map(self._scores_by, models, tests)), splits)

    def _scores_by(self, model: Any, X: Any) -> Array:
        return respond(model, X, self._response, self._classes)

    @staticmethod
    def _check_guarantee(guarantee: bool, scored_by_itself: bool) -> None:
        if guarantee and not scored_by_itself:
            template = (
                "{guarantee:True} needs the scores of the very model that is deployed, and "
                "out-of-fold scores are not those. Use one split, such as {cv:0.3}, or in Python "
                "a FrozenEstimator."
            )
            raise InputError(Message(template))

    def _tune(self, held_out: Examples, options: Options) -> Any:
        options.check_tuning(self._task)
        # A learner's scores rise with the risk, so only chance can make them run backwards.
        options = replace(options, direction=options.direction_used)
        if self._task == "binary":
            positive = self.classes_[positive_index(self.classes_, options.pos_label)]
            if options.pos_label is None and isinstance(positive, str):
                targets.warn_of_common_positive(held_out.y, positive, options)
            positive = next((own for own in self._merged or () if own == positive), positive)
            options = replace(options, pos_label=positive)
        else:
            options = replace(options, classes=self._classes)
        variation = None
        if self._refit is not None:
            given = held_out, options.design, self._classes, self._held_costs
            variation = partial(self._refit.variation, *given)
        if not self._is_frozen:
            options = ModelOptions.of(options, variation)
        columns = self._columns(held_out, options.pos_label)
        if self._follow_up is not None:
            times = self._follow_up.times[self._is_held_out].view(InHorizonUnit)
            columns = columns.adding(follow_up=times)
        return tune_columns(columns, None, options, self._held_costs)

    def _evaluate(self, scored: Examples, **changes: Any) -> Any:
        """What the rule gets on rows whose ``X`` is their scores."""
        choosing = {"method": None, "direction": None, "pos_label": None, "guarantee": False}
        columns = self._columns(scored, self.rule_._classes[-1])
        return evaluate_columns(self.rule_, columns, None, self._options(**choosing, **changes))

    def _columns(self, scored: Examples, positive: Label) -> Columns:
        scores, y, weights, groups = scored
        if self._task == "binary":
            scores = rule_input(scores, positive, self.classes_)
        if self._merged:
            y = merged_labels(y, self._merged)
        if y.ndim == 2 and (y == UNLABELLED).any():
            by_row = 1 if weights is None else weights.reshape(len(y), -1)
            y, weights = y.clip(0), by_row * (y != UNLABELLED)
        labels = pl.DataFrame(y, self._label_names, orient="row") if self._label_names else y
        return Columns(labels, scores, weights, groups)

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        X = indexable(X)
        if hasattr(self, "n_features_in_"):
            check_not_one_row(X, self.n_features_in_)
        if self._learner is None or not isinstance(X, list):  # which may be of tokens
            validate_data(self, X, reset=False, skip_check_array=True)
        return X


def _reusable(value: Any) -> Any:
    """An iterator can be read only once, and the next fit needs its items too."""
    if isinstance(value, Mapping) and any(isinstance(own, Iterator) for own in value.values()):
        return {label: _reusable(own) for label, own in value.items()}
    return tuple(value) if isinstance(value, Iterator) else value
