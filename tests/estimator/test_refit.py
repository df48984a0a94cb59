"""One model decides every row, and its figures hold on new rows."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, recall_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import phicut
from phicut import PlugInClassifier
from phicut._estimator.members import Examples
from phicut._estimator.refit import Refit
from phicut._stats.design import StudyDesign

BUDGET = {"metric": "recall", "constraints": "flag_rate<=0.05", "n_resamples": 200}
# So few trees that each model's scores are mostly noise, which a mean of models would take out.
NOISY = ExtraTreesClassifier(4, min_samples_leaf=6, random_state=0)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def law(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, (rng.random(n) < expit(1.5 * X[:, 0] - 2.5)).astype(int)


def coarse_law(n, seed):
    """A tenth of the rows have the highest risk, and nothing tells them apart."""
    rng = np.random.default_rng(seed)
    X = rng.choice(3, size=(n, 1), p=[0.6, 0.3, 0.1]).astype(float)
    return X, (rng.random(n) < expit(0.8 * X[:, 0] - 2.8)).astype(int)


NEW, TRUTH = law(40_000, seed=100)


class Bolder(ClassifierMixin, BaseEstimator):
    """A logistic regression whose last class's log odds rise with the number of rows."""

    def __init__(self, boost=0.0):
        self.boost = boost

    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.model_.intercept_[-1] += self.boost * np.log(len(y) / 2400)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def inside(value, interval):
    return interval[0] <= value <= interval[1]


@pytest.mark.slow
@pytest.mark.parametrize("cv", [5, RepeatedStratifiedKFold(n_repeats=3, random_state=0)], ids=str)
def test_a_budget_holds_where_a_mean_of_models_would_miss_it(cv):
    fits = (PlugInClassifier(NOISY, cv=cv, **BUDGET).fit(*law(3000, seed)) for seed in range(4))
    assert np.mean([fit.predict(NEW).mean() for fit in fits]) == pytest.approx(0.05, abs=0.007)


def test_a_constraint_changes_the_rule_and_not_the_model():
    X, y = law(1000, 0)
    found = PlugInClassifier(NOISY, **BUDGET).fit(X, y).predict_proba(NEW)
    np.testing.assert_array_equal(found, NOISY.fit(X, y).predict_proba(NEW))


def test_the_mean_of_the_folds_is_refused_and_the_remedy_works():
    X, y = law(300, 0)
    with pytest.raises(phicut.InputError, match=r"ensemble=True.*BaggingClassifier"):
        PlugInClassifier(ensemble=True).fit(X, y)
    assert PlugInClassifier(BaggingClassifier(NOISY, 2, random_state=0)).fit(X, y).tuning_.interval
    alone = (PlugInClassifier(cv=0.3, ensemble=given).fit(X, y).tuning_ for given in (True, None))
    assert next(alone) == next(alone)


@pytest.mark.slow
def test_an_unstable_learners_rates_are_inside_intervals_no_wider_than_their_errors():
    learner, errors, widths, hits = DecisionTreeClassifier(min_samples_leaf=15), [], [], []
    for seed in range(30):
        model = PlugInClassifier(learner.set_params(random_state=0), n_resamples=200)
        tuning, flagged = model.fit(*law(1500, seed)).tuning_, model.predict(NEW)
        got = {"flag_rate": flagged.mean(), "recall": flagged[TRUTH == 1].mean()}
        hits.append([inside(got[name], tuning.intervals[name]) for name in got])
        errors.append([got[name] - tuning.estimates[name] for name in got])
        widths.append([np.ptp(tuning.intervals[name]) for name in got])
    assert np.mean(hits, axis=0).min() >= 0.87
    assert (np.mean(widths, axis=0) < 1.4 * 3.92 * np.sqrt(np.square(errors).mean(axis=0))).all()


@pytest.mark.parametrize(
    "options", [{}, {"prevalence": 0.3}, {"pos_label": 0, "constraints": "recall>=0.8"}], ids=str
)
@pytest.mark.parametrize("boost", [-2, 2])
def test_intervals_reach_a_shift_of_scale_after_retuning_too(options, boost):
    X, y = law(3000, 0)
    model = PlugInClassifier(Bolder(boost), cv=FOLDS, **BUDGET).fit(X, y)
    assert not inside(model.predict(NEW).mean(), (0.04, 0.06))
    assert inside(model.predict(NEW).mean(), model.tuning_.intervals["flag_rate"])
    chance = model.tuning_.chances["flag_rate<=0.05"]
    assert chance < 0.2 if boost > 0 else chance > 0.8
    options = {"metric": "mcc", "constraints": ()} | options
    tuning, decided = model.retune(**options).tuning_, model.predict(NEW)
    plain = phicut.tune(y, model.held_out_scores_, n_resamples=200, **options)
    assert (tuning.rule, tuning.estimates) == (plain.rule, plain.estimates)
    name = "recall" if options.get("pos_label") == 0 else "specificity"
    got = recall_score(TRUTH, decided, pos_label=0)
    assert inside(got, tuning.intervals[name])
    assert not inside(got, plain.intervals[name])


class Memoriser(Bolder):
    """It is also sure of each positive row that it has learnt."""

    def fit(self, X, y):
        self.known_ = X[y == 1, 0]
        return super().fit(X, y)

    def predict_proba(self, X):
        return np.where(np.isin(X[:, :1], self.known_), [0, 1], super().predict_proba(X))


def test_recall_reaches_a_shift_that_only_the_negatives_show():
    X, y = law(3000, 0)
    model = PlugInClassifier(Memoriser(4), cv=FOLDS, n_resamples=200).fit(X, y)
    got = recall_score(TRUTH, model.predict(NEW))
    assert got - model.tuning_.estimates["recall"] > 0.15
    assert inside(got, model.tuning_.intervals["recall"])


def test_a_model_that_refitting_leaves_alone_keeps_the_intervals_of_its_scores():
    X, y = law(20_000, 0)
    model = PlugInClassifier().fit(X, y)
    plain = phicut.tune(y, model.held_out_scores_)
    for name in ("flag_rate", "recall", "mcc"):
        assert 0.98 < np.ptp(model.tuning_.intervals[name]) / np.ptp(plain.intervals[name]) < 1.15


def test_the_cost_and_the_rates_of_a_cost_rule_reach_a_shift():
    costs = {"fp": 1, "fn": 8}
    model = PlugInClassifier(Bolder(6), cv=FOLDS).fit(*law(3000, 0), costs=costs)
    flagged = model.predict(NEW)
    paid = np.where(flagged == TRUTH, 0, np.where(TRUTH, 8, 1)).mean()
    assert inside(paid, model.tuning_.interval)
    assert inside(flagged.mean(), model.tuning_.intervals["flag_rate"])
    plain = phicut.tune(law(3000, 0)[1], model.held_out_scores_, costs=costs)
    assert not inside(paid, plain.interval)


def test_each_labels_intervals_reach_a_shift():
    X, y = law(3000, 0)
    model = PlugInClassifier(Bolder(3), n_resamples=200).fit(X, np.column_stack([y, 1 - y]))
    plain = phicut.tune(np.column_stack([y, 1 - y]), model.held_out_scores_, n_resamples=200)
    for at, (decided, truth) in enumerate(
        zip(model.predict(NEW).T, (TRUTH, 1 - TRUTH), strict=True)
    ):
        got = recall_score(truth, decided, pos_label=at)
        name = ("specificity", "recall")[at]
        assert inside(got, list(model.tuning_.per_class.values())[at].intervals[name])
        assert not inside(got, list(plain.per_class.values())[at].intervals[name])


def test_the_intervals_of_several_classes_reach_a_shift():
    def classes(X, seed):
        noisy = X[:, 0] + np.random.default_rng(seed).logistic(0, 0.4, len(X))
        return np.array(["a", "b", "c"])[np.digitize(noisy, [-0.5, 0.5])]

    X, truth = law(3000, 0)[0], classes(NEW, 1)
    model = PlugInClassifier(Bolder(4), n_resamples=200).fit(X, classes(X, 2))
    plain = phicut.tune(classes(X, 2), model.held_out_scores_, n_resamples=200)
    recalls = recall_score(truth, model.predict(NEW), average=None)
    for label, got in zip("abc", recalls, strict=True):
        assert inside(got, model.tuning_.per_class[label].intervals["recall"])
    assert not inside(recalls[2], plain.per_class["c"].intervals["recall"])
    assert inside(accuracy_score(truth, model.predict(NEW)), model.tuning_.intervals["accuracy"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "labels"), [(LogisticRegression(), 1), ("boosting", 1), ("auto", 2)], ids=str
)
def test_no_cut_parts_identical_rows(learner, labels):
    (X, y), cells = coarse_law(1500, labels), np.arange(3.0)[:, None]
    model = PlugInClassifier(learner, **BUDGET).fit(X, np.squeeze([y] * labels).T)
    for budget, flagged in (0.05, 0), (0.25, 0.1), (0.7, 0.4):
        model.retune(constraints=f"flag_rate<={budget}")
        np.testing.assert_allclose([0.6, 0.3, 0.1] @ model.predict(cells), flagged)


def test_identical_rows_do_not_flatter_the_estimate():
    rng = np.random.default_rng(0)
    X, y = rng.integers(100, size=(3000, 1)), rng.random(3000) < 0.2
    model = PlugInClassifier(DecisionTreeClassifier(), n_resamples=200).fit(X, y)
    assert phicut.optimize(y, model.predict_proba(X)[:, 1]).value > 0.12
    assert model.tuning_.interval[0] < 0


@pytest.mark.parametrize(
    "learner", [KNeighborsClassifier(), RandomForestClassifier(5, random_state=0)], ids=str
)
def test_scores_that_tie_only_by_chance_stay_as_they_were_held_out(learner):
    X, y = law(2000, 0)
    model = PlugInClassifier(learner, cv=FOLDS, n_resamples=0).fit(X, y)
    expected = cross_val_predict(learner, X, y, cv=FOLDS, method="predict_proba")[:, 1]
    np.testing.assert_array_equal(model.held_out_scores_, expected)


def test_frequency_weights_vary_as_the_rows_that_they_count():
    rng = np.random.default_rng(0)
    y, counts = np.arange(40) % 2, rng.integers(5, 30, 40)
    risks = expit(rng.normal(2 * y - 1, size=(3, 40)))
    held_out, deployed, by_fold = np.stack([1 - risks, risks], axis=-1)

    def variation(rows, weights):
        refit = Refit(deployed[rows], by_fold[rows], np.zeros(len(rows), int))
        examples, rule = Examples(held_out[rows], y[rows], weights, None), phicut.ThresholdRule(0.5)
        return refit.variation(examples, StudyDesign("frequency"), np.arange(2), None, rule)

    rows = np.arange(40)
    np.testing.assert_allclose(variation(rows, counts), variation(rows.repeat(counts), None))
