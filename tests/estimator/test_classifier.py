import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import skops.io
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_circles, make_classification, make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import phicut
from phicut import InputError, PlugInClassifier

X, y = make_classification(600, 8, weights=[0.88], class_sep=0.9, random_state=0)
GROUPS = np.arange(len(y)) // 4


class Spy(ClassifierMixin, BaseEstimator):
    """Scores by the first feature, and remembers what it was fitted on."""

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.rows_, self.weights_ = np.unique(y), X[:, 1].astype(int), sample_weight
        return self

    def decision_function(self, X):
        return X[:, 0]


NUMBERED = np.column_stack([X[:, 0] + 3 * y, np.arange(len(y))])


def test_the_rule_is_tuned_on_scikit_learns_out_of_fold_scores():
    folds, learner = selection.StratifiedKFold(4), LogisticRegression()
    model = PlugInClassifier(learner, cv=folds, n_jobs=1).fit(X, y)
    scores = selection.cross_val_predict(learner, X, y, cv=folds, method="predict_proba")[:, 1]
    plain = phicut.tune(y, scores)
    assert (model.rule_, model.tuning_.estimates) == (plain.rule, plain.estimates)
    expected = learner.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), expected)
    assert np.array_equal(model.predict(X), expected[:, 1] >= model.best_threshold_)


def test_one_split_keeps_the_very_model_that_scored_the_rest():
    model = PlugInClassifier(Spy(), cv=0.3, method="exact").fit(NUMBERED, y)
    rest = np.setdiff1d(np.arange(len(y)), model.estimator_.rows_)
    assert len(rest) == 180
    assert y[rest].sum() == pytest.approx(0.3 * y.sum(), abs=1)
    assert model.rule_ == phicut.optimize(y[rest], NUMBERED[rest, 0]).rule


def test_a_frozen_model_is_only_tuned():
    fitted = LogisticRegression().fit(X[:300], y[:300])
    options = {"constraints": "recall>=0.5", "guarantee": True}
    model = PlugInClassifier(FrozenEstimator(fitted), **options).fit(X[300:], y[300:])
    assert model.rule_ == phicut.tune(y[300:], fitted.predict_proba(X[300:])[:, 1], **options).rule
    with pytest.raises(InputError, match="knows only 0, 1"):
        model.fit(X, y + 1)


def test_a_guarantee_is_refused_on_out_of_fold_scores():
    options = {"constraints": "recall>=0.5", "guarantee": True}
    assert PlugInClassifier(cv=0.5, **options).fit(X, y).tuning_.guarantee
    with pytest.raises(InputError, match="very model"):
        PlugInClassifier(**options).fit(X, y)
    with pytest.raises(InputError, match="very model"):
        PlugInClassifier().fit(X, y).retune(**options)


def test_retuning_equals_fitting_afresh_and_a_failure_changes_nothing():
    model = PlugInClassifier().fit(X, y)
    learnt, options = model.estimator_, {"metric": "f1", "prevalence": 0.3}
    assert model.retune(**options).estimator_ is learnt
    assert model.tuning_ == PlugInClassifier(**options).fit(X, y).tuning_
    before = model.get_params(), model.rule_
    with pytest.raises(phicut.InfeasibleError):
        model.retune(constraints=["recall>=1", "precision>=0.99"])
    assert (model.get_params(), model.rule_) == before


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", [3, 0.3, selection.GroupKFold(3)], ids=str)
def test_weights_and_groups_reach_everything(routing, cv):
    weights = 1.0 + np.arange(len(y)) % 3
    with sklearn.config_context(enable_metadata_routing=routing):
        spy = Spy().set_fit_request(sample_weight=True) if routing else Spy()
        model = PlugInClassifier(spy, cv=cv).fit(NUMBERED, y, sample_weight=weights, groups=GROUPS)
    member = model.estimator_
    assert np.array_equal(member.weights_, weights[member.rows_])
    assert set(np.bincount(GROUPS[member.rows_])) <= {0, 4}
    if cv != 0.3:
        expected = phicut.tune(y, NUMBERED[:, 0], sample_weight=weights, groups=GROUPS)
        assert model.tuning_.interval == pytest.approx(expected.interval)


def test_weights_find_a_pipelines_last_step_or_are_warned_of():
    piped = PlugInClassifier(make_pipeline(StandardScaler(), Spy()), cv=0.3)
    assert piped.fit(NUMBERED, y, sample_weight=y + 1).estimator_[-1].weights_.max() == 2
    with pytest.warns(UserWarning, match="only the rule is weighted"):
        PlugInClassifier(KNeighborsClassifier()).fit(X, y, sample_weight=y + 1)


def test_routing_carries_weights_through_a_search():
    weights = 1.0 + y
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = phicut.best_cut_scorer().set_score_request(sample_weight=False)
        search = selection.GridSearchCV(PlugInClassifier(), {"cv": [3]}, scoring=scorer, cv=2)
        search.fit(X, y, sample_weight=weights)
    assert sum(search.best_estimator_.tuning_.in_sample.counts) == weights.sum()


@pytest.mark.parametrize(
    ("cv", "rows"),
    [
        (selection.TimeSeriesSplit(5), 500),
        (selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0), 600),
    ],
)
def test_each_tested_row_counts_once(cv, rows):
    assert sum(PlugInClassifier(cv=cv).fit(X, y).tuning_.in_sample.counts) == rows


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pos_label": "common"},
        {"estimator": LinearSVC(), "direction": "auto"},
        {"estimator": KNeighborsClassifier(2), "constraints": "recall>=1", "metric": "recall"},
        {"constraints": "flag_rate<=0"},
        {"estimator": LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)},
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_decision_function_agrees_with_predict(options):
    labels = np.where(y, "rare", "common")
    model = PlugInClassifier(**options, n_resamples=50).fit(X, labels)
    margins, predicted = model.decision_function(X), model.predict(X)
    assert np.isfinite(margins).all()
    assert np.array_equal(model.classes_[(margins > 0).astype(int)], predicted)
    assert "constraints" in options or matthews_corrcoef(labels, predicted) > 0.5


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("name", [None, "auto"])
def test_text_and_gaps_are_learnt_from(frame, name):
    noise = np.where(np.arange(len(y)) % 5, X[:, 7], np.nan)
    kinds = [["a", "b", None][i % 3] if not label else "c" for i, label in enumerate(y)]
    model = PlugInClassifier(name, cv=2).fit(frame({"kind": kinds, "noise": noise}), y)
    new = frame({"kind": ["c", "a", "unseen", None], "noise": [np.nan, 0.0, 0.0, 0.0]})
    assert model.predict(new).tolist()[:2] == [1, 0]
    with pytest.raises(ValueError, match="noise"):
        model.predict(new[["kind"]])


def test_an_undersampling_pipeline_is_tuned_at_the_true_prevalence():
    reason = "imbalanced-learn does not support this scikit-learn"
    imblearn = pytest.importorskip("imblearn", reason=reason, exc_type=ImportError)
    sampler = imblearn.under_sampling.RandomUnderSampler(random_state=0)
    model = PlugInClassifier(imblearn.pipeline.make_pipeline(sampler, LogisticRegression()))
    at_half = model.fit(X, y).predict_proba(X)[:, 1] >= 0.5
    assert matthews_corrcoef(y, model.predict(X)) > matthews_corrcoef(y, at_half) + 0.05


def test_sparse_and_dense_give_the_same():
    dense = np.where(X > 0, X, 0)
    expected = PlugInClassifier().fit(dense, y).predict_proba(dense)
    model = PlugInClassifier().fit(sparse.coo_array(dense), y)
    np.testing.assert_allclose(model.predict_proba(sparse.csc_array(dense)), expected, atol=1e-3)


@pytest.mark.slow
def test_auto_learns_what_a_line_cannot_and_does_not_flatter_noise():
    points, labels = make_circles((900, 150), noise=0.12, factor=0.5, random_state=0)
    model = PlugInClassifier("auto", cv=3).fit(points[:400], labels[:400])
    reached = matthews_corrcoef(labels[400:], model.predict(points[400:]))
    assert reached > 0.8
    assert model.tuning_.estimate == pytest.approx(reached, abs=0.08)
    shuffled = np.random.default_rng(0).permutation(y)
    assert PlugInClassifier("auto", cv=3, direction="auto").fit(X, shuffled).tuning_.estimate < 0.12


def test_a_class_may_have_fewer_rows_than_folds():
    rows = np.concatenate([np.flatnonzero(y == 0)[:50], np.flatnonzero(y)[:2]])
    tp, _, fn, _ = PlugInClassifier("auto").fit(X[rows], y[rows]).tuning_.in_sample.counts
    assert tp + fn == 2
    with pytest.raises(InputError, match="class 1 is in 1 row"):
        PlugInClassifier().fit(X[rows[:-1]], y[rows[:-1]])


def test_it_survives_pickle_skops_and_other_processes():
    model = PlugInClassifier(LogisticRegression(), n_jobs=2).fit(X, y)
    assert model.rule_ == PlugInClassifier(LogisticRegression()).fit(X, y).rule_
    stored = skops.io.dumps(model)
    trusted = skops.io.get_untrusted_types(data=stored)
    for copy in (pickle.loads(pickle.dumps(model)), skops.io.loads(stored, trusted=trusted)):
        assert np.array_equal(copy.predict(X), model.predict(X))
        assert copy.retune(metric="f1").tuning_.metric == "f1"


def test_one_against_the_rest_uses_the_thresholds():
    labels = np.column_stack([y, X[:, 2] > 1])
    wrapped = OneVsRestClassifier(PlugInClassifier(constraints="recall>=0.97")).fit(X, labels)
    assert np.array_equal(wrapped.predict(X).T, [each.predict(X) for each in wrapped.estimators_])


def test_the_scorer_is_the_best_of_all_cuts():
    labels = np.where(y, "rare", "common")[:80]
    fitted = LogisticRegression().fit(X[:80, :3], labels)
    scores = fitted.predict_proba(X[:80, :3])[:, 1]
    best = max(matthews_corrcoef(y[:80], scores >= cut) for cut in scores)
    assert phicut.best_cut_scorer("mcc")(fitted, X[:80, :3], labels) == pytest.approx(best)
    assert phicut.best_cut_scorer("cost:fp=1,fn=5")(fitted, X[:80, :3], labels) < 0


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [None, "auto", LinearSVC()], ids=str)
def test_several_classes_and_a_class_of_one_row(estimator):
    points, codes = make_classification(300, n_informative=5, n_classes=3, random_state=0)
    labels = np.array(["a", "b", "c", "lone"])[np.append(codes[:-1], 3)]
    model = PlugInClassifier(estimator, cv=3, n_resamples=50).fit(points, labels)
    assert model.rule_.classes == ("a", "b", "c", "lone")
    predicted = model.predict(points)
    assert np.array_equal(model.classes_[model.decision_function(points).argmax(axis=1)], predicted)
    assert matthews_corrcoef(labels, predicted) > 0.4


@pytest.mark.parametrize("estimator", [None, LinearSVC(), RandomForestClassifier(20)], ids=str)
def test_several_labels_and_an_empty_one(estimator):
    points, labels = make_multilabel_classification(300, n_classes=3, random_state=0)
    labels[:, 1] = 0
    model = PlugInClassifier(estimator, cv=3, n_resamples=50).fit(points, labels)
    predicted = model.predict(points)
    assert not predicted[:, 1].any()
    assert matthews_corrcoef(labels[:, 2], predicted[:, 2]) > 0.4


def test_dates_case_and_empty_columns():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * y + np.arange(len(y)) % 50, "D")
    for column in (days, days.tz_localize("Asia/Tokyo"), days.date, np.where(y, "Aa", "AA")):
        table = pd.DataFrame({"x": column, "empty": None})
        model = PlugInClassifier(n_resamples=0).fit(table, y)
        assert np.array_equal(model.predict(table.assign(empty="word")), y)


@pytest.mark.filterwarnings("ignore:The scoring")
def test_weights_reach_a_search_and_spare_what_cannot_take_them():
    search = selection.GridSearchCV(make_pipeline(StandardScaler(), Spy()), {}, scoring="roc_auc")
    model = PlugInClassifier(search, cv=0.3).fit(NUMBERED, y, sample_weight=y + 1)
    assert model.estimator_.best_estimator_[-1].weights_.max() == 2
    with pytest.warns(UserWarning, match="only the rule is weighted"):
        PlugInClassifier(OneVsRestClassifier(LinearSVC())).fit(X, y, sample_weight=y + 1)


def test_what_would_mislead_is_refused():
    with pytest.warns(UserWarning, match="taken to be 'ok'"):
        PlugInClassifier(metric="f1").fit(X, np.where(y, "fraud", "ok"))
    with pytest.raises(InputError, match="pos_label="):
        PlugInClassifier(pos_label=0).fit(X, np.column_stack([y, 1 - y]))
    with pytest.raises(InputError, match="ovr"):
        PlugInClassifier(SVC(decision_function_shape="ovo")).fit(X, np.arange(len(y)) % 3)
    with (
        pytest.raises(InputError, match="too few rows"),
        pytest.warns(UserWarning, match="Left out"),
    ):
        PlugInClassifier("svm", cv=0.3).fit(X, np.arange(len(y)) < 2)


def test_a_learner_that_takes_only_several_labels():
    labels = np.column_stack([y, X[:, 2] > 1])
    model = PlugInClassifier(ClassifierChain(LogisticRegression()), n_resamples=0).fit(X, labels)
    assert matthews_corrcoef(labels[:, 1], model.predict(X)[:, 1]) > 0.9


@pytest.mark.parametrize("holder", [iter, np.array, set, lambda texts: (t for t in texts)])
def test_constraints_may_come_in_any_iterable(holder):
    texts = ["recall>=0.95", "fpr<=0.99"]
    model = phicut.PlugInClassifier(constraints=holder(texts), n_resamples=0)
    for fitted in (lambda: model.fit(X, y), lambda: model.fit(X, y), model.retune):
        assert sorted(fitted().tuning_.constraints) == sorted(texts)
    model.retune(constraints=holder(texts[:1])).retune(metric="f1")
    assert model.tuning_.constraints == ("recall>=0.95",)


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_model_that_is_worse_than_chance_is_not_advised_to_turn_its_scores(task):
    """The pattern in the test rows is not the one in the training rows."""
    kind = np.arange(240) % (3 if task == "multiclass" else 2)
    X = np.eye(kind.max() + 1)[np.roll(kind, 1)]
    X[:120] = np.eye(kind.max() + 1)[kind[:120]]
    y = np.c_[kind, 1 - kind] if task == "multilabel" else kind
    model = PlugInClassifier(cv=[(np.arange(120), np.arange(120, 240))], n_resamples=0)
    with pytest.warns(UserWarning, match="The model does worse than chance"):
        model.fit(X, y)
    assert not any(
        "direction" in told or "Check the col" in told for told in model.tuning_.warnings
    )
