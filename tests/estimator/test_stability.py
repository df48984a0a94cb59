"""Constraints hold for the model that is deployed, or the user is told."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold

import phicut
from phicut._estimator.auto.training import Trainer
from phicut._estimator.deployment import quantile_matched
from phicut._estimator.responses import drawn_folds

BUDGET = {"metric": "recall", "constraints": "flag_rate<=0.05", "n_resamples": 200}
# So few trees that each fold's scores are mostly noise, which the mean takes out.
NOISY = ExtraTreesClassifier(4, min_samples_leaf=6, random_state=0)


def law(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6))
    return X, (rng.random(n) < expit(X[:, 0] - 2.5)).astype(int)


NEW, TRUTH = law(20_000, seed=100)


def mean_of_the_folds(model, X):
    return np.mean([fold.predict_proba(X) for fold in model.estimator_.estimators], axis=0)


@pytest.mark.parametrize("cv", [5, 2, RepeatedStratifiedKFold(n_repeats=2, random_state=0)])
def test_a_budget_holds_where_the_mean_of_the_folds_would_miss_it(cv):
    rates, averaged = [], []
    for seed in range(4):
        model = phicut.PlugInClassifier(NOISY, cv=cv, **BUDGET).fit(*law(3000, seed))
        rates.append(model.predict(NEW).mean())
        averaged.append(model.rule_.predict(mean_of_the_folds(model, NEW)[:, 1]).mean())
        assert not model.tuning_.warnings
    assert np.mean(rates) == pytest.approx(0.05, abs=0.005)
    assert np.mean(averaged) < 0.045


def test_each_label_keeps_to_its_budget():
    X, y = law(3000, 0)
    model = phicut.PlugInClassifier(NOISY, **BUDGET).fit(X, np.column_stack([y, y[::-1]]))
    np.testing.assert_allclose(model.predict(NEW).mean(axis=0), 0.05, atol=0.012)


@pytest.mark.parametrize("learner", [NOISY, "boosting"])
def test_a_row_gets_the_same_model_in_any_batch_and_after_saving(learner, tmp_path):
    model = phicut.PlugInClassifier(learner, **BUDGET).fit(*law(1500, 0))
    assert model.estimator_.drawn == 1
    model.save(tmp_path / "model")
    loaded = phicut.load_model(tmp_path / "model", "sklearn.tree._tree.Tree")
    alone = [loaded.predict_proba(row[None])[0] for row in NEW[:30]]
    np.testing.assert_allclose(alone, model.predict_proba(NEW[:500])[:30])
    # Any other constraint then holds too.
    model.retune(constraints="flag_rate<=0.2")
    assert model.predict(NEW).mean() == pytest.approx(0.2, abs=0.025)


def coarse_law(n, seed, features=4):
    """So few distinct rows that one of them may be a good part of the budget."""
    rng = np.random.default_rng(seed)
    X = rng.choice(3, size=(n, features), p=[0.6, 0.3, 0.1]).astype(float)
    return X, (rng.random(n) < expit(0.5 * X[:, 0] + 0.3 * X[:, -1] - 2.8)).astype(int)


def exact_flag_rate(model, features=4):
    cells = np.array(list(product(range(3), repeat=features)))
    return model.predict(cells.astype(float)) @ np.array([0.6, 0.3, 0.1])[cells].prod(axis=1)


@pytest.mark.parametrize("cv", [5, RepeatedStratifiedKFold(n_repeats=2, random_state=0)])
def test_a_budget_holds_where_many_rows_are_the_same(cv):
    inside = 0
    for seed in range(10):
        model = phicut.PlugInClassifier(NOISY, cv=cv, **BUDGET).fit(*coarse_law(3000, seed))
        low, high = model.tuning_.intervals["flag_rate"]
        inside += low <= exact_flag_rate(model) <= high
    assert inside >= 8


def test_matched_scores_keep_their_order_and_take_the_other_spread():
    rng = np.random.default_rng(0)
    scores, like = rng.normal(size=(200, 2)), rng.random((200, 2))
    matched = quantile_matched(scores, like)
    np.testing.assert_array_equal(matched.argsort(axis=0), scores.argsort(axis=0))
    np.testing.assert_array_equal(np.sort(matched, axis=0), np.sort(like, axis=0))
    tied = quantile_matched(np.array([[7, 1, 7, 7, 9.0]]).T, np.array([[5, 4, 3, 2, 1.0]]).T)
    assert tied.ravel().tolist() == [3, 1, 3, 3, 5]


@pytest.mark.parametrize("constraints", ["flag_rate<=0.05", ()])
def test_a_budget_is_tuned_on_the_spread_of_the_deployed_shares(constraints, monkeypatch):
    mixed = Trainer._mixed

    def inflated(self, scores, rows):
        """As if the other folds had chosen other shares, which give higher risks."""
        mix, held_out, own = mixed(self, scores, rows)
        return mix, held_out**0.5 / (held_out**0.5).sum(axis=1, keepdims=True), own

    monkeypatch.setattr(Trainer, "_mixed", inflated)
    model = phicut.PlugInClassifier("auto", **BUDGET | {"constraints": constraints, "metric": "f1"})
    model.fit(*law(1000, 0))
    if constraints:
        low, high = model.tuning_.intervals["flag_rate"]
        assert low <= model.predict(NEW).mean() <= high
    else:
        assert model.held_out_scores_.mean() > 2 * model.predict_proba(NEW)[:, 1].mean()


def test_the_folds_of_a_blend_are_reordered_together():
    blend = phicut.PlugInClassifier("auto", n_resamples=50).fit(*law(300, 0)).estimator_
    assert len(blend.members) > 1
    before, order = [fold.predict_proba(NEW[:50]) for fold in blend.fold_models()], [4, 2, 0, 1, 3]
    blend.reorder_folds(order)
    after = [fold.predict_proba(NEW[:50]) for fold in blend.fold_models()]
    np.testing.assert_array_equal(after, np.array(before)[order])


def test_a_cut_through_identical_rows_is_warned_of_and_the_remedy_works():
    X, y = coarse_law(3000, 0, features=1)  # a tenth of the rows share the highest risk
    with pytest.warns(UserWarning, match="must flag all or none.*cv=0.3"):
        model = phicut.PlugInClassifier(LogisticRegression(), **BUDGET).fit(X, y)
    assert abs(exact_flag_rate(model, 1) - model.tuning_.estimates["flag_rate"]) > 0.02
    assert exact_flag_rate(model.set_params(cv=0.3).fit(X, y), 1) <= 0.05


@pytest.mark.parametrize("retuned", [False, True])
def test_the_mean_stays_with_a_warning_where_no_draw_would_keep_the_rates(retuned):
    X, y = coarse_law(3000, 5, features=2)
    model = phicut.PlugInClassifier(LogisticRegression(), **({} if retuned else BUDGET))
    with pytest.warns(UserWarning, match="The constraints may not hold.*must flag all or none"):
        model.fit(X, y).retune(**BUDGET) if retuned else model.fit(X, y)
    assert exact_flag_rate(model, 2) > model.tuning_.intervals["flag_rate"][1]
    np.testing.assert_allclose(model.predict_proba(X), mean_of_the_folds(model, X))


def test_copies_of_no_weight_are_no_duplicates():
    X, y = law(1500, 0)
    model = phicut.PlugInClassifier(NOISY, **BUDGET)
    model.fit(np.vstack([X, X]), np.tile(y, 2), sample_weight=np.repeat([1, 0], 1500))
    assert len(model._deployment._duplicates.sets) == 1500


def test_identical_rows_that_every_fold_decides_alike_keep_the_mean():
    X, y = coarse_law(3000, 0, features=1)
    model = phicut.PlugInClassifier(LogisticRegression(), constraints="flag_rate<=0.9").fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), mean_of_the_folds(model, X))
    assert not model.tuning_.warnings


@pytest.mark.parametrize("centre", [0.5, 1e-6, 1 - 1e-6])
def test_the_draw_favours_no_fold_and_no_rank(centre):
    risks = centre + min(centre, 1 - centre) * np.random.default_rng(0).uniform(
        -1, 1, (5, 20_000, 1)
    )
    (folds,), rows = drawn_folds(risks, 1)
    for chosen in (folds, risks[..., 0].argsort(axis=0).argsort(axis=0)[folds, rows]):
        np.testing.assert_allclose(np.bincount(chosen) / len(rows), 0.2, atol=0.012)


@pytest.mark.parametrize("constraints", ["flag_rate<=0.05", "recall>=0.8", ()])
def test_a_stable_learner_keeps_its_mean_and_draws_no_warning(constraints):
    for seed in range(5):
        model = phicut.PlugInClassifier(LogisticRegression(), constraints=constraints)
        model.fit(*law(2000, seed))
        np.testing.assert_allclose(model.predict_proba(NEW), mean_of_the_folds(model, NEW))
        assert not model.tuning_.warnings


def test_with_no_constraint_the_mean_stays_and_retune_refits_nothing(monkeypatch):
    model = phicut.PlugInClassifier(NOISY, n_resamples=50).fit(*law(3000, 0))
    assert "The rates may miss their intervals" in model.tuning_.warnings[-1]
    monkeypatch.delattr("phicut._estimator.members.fit_member")
    with pytest.warns(UserWarning, match="The constraints may not hold on new rows"):
        model.retune(**BUDGET)
    np.testing.assert_allclose(model.predict_proba(NEW), mean_of_the_folds(model, NEW))


def test_a_refitted_model_is_warned_of_and_one_split_is_not():
    deep = ExtraTreesClassifier(10, random_state=0)
    with pytest.warns(UserWarning, match="the refitted model"):
        phicut.PlugInClassifier(deep, ensemble=False, **BUDGET).fit(*law(2000, 0))
    assert not phicut.PlugInClassifier(deep, cv=0.3, **BUDGET).fit(*law(2000, 0)).tuning_.warnings
