"""Models from other libraries, and from other releases of scikit-learn."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
import sklearn.base
import skops.io
from helpers import binormal
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import phicut
from phicut._estimator.auto import tree_learners
from phicut._estimator.auto.fitted import Boosting


@pytest.fixture
def rows(cli):
    y, scores = binormal(200, 0.3)
    X = pl.DataFrame({"dose": scores})
    X.write_csv("rows.csv")
    return X, y


@pytest.mark.parametrize(
    ("name", "dump", "kind"),
    [
        ("plain.skops", skops.io.dump, "an estimator that skops saved"),
        ("model.bin", lambda own, path: Path(path).write_bytes(pickle.dumps(own)), "a pickle"),
        ("model.joblib", lambda own, path: joblib.dump(own, path, compress=3), "a pickle"),
    ],
)
def test_a_foreign_model_is_named_and_the_advice_works(cli, rows, name, dump, kind):
    model = LogisticRegression().fit(*rows)
    dump(model, name)
    told = cli.error("apply", name, "rows.csv")
    assert f"{name} is {kind}" in told
    for load in (phicut.load_rule, phicut.load_model):
        with pytest.raises(phicut.InputError, match=kind):
            load(name)
    assert "phicut.PlugInClassifier(FrozenEstimator(model)).fit(X, y)" in told
    fitted = phicut.PlugInClassifier(FrozenEstimator(model)).fit(*rows)
    fitted.save("mine.skops")
    cli("apply", "mine.skops", "rows.csv", "--out", "decided.csv")
    assert pl.read_csv("decided.csv")[:, -1].to_list() == fitted.predict(rows[0]).tolist()


def test_apply_says_that_a_learner_is_from_another_release(cli, rows, monkeypatch):
    fitted = phicut.PlugInClassifier(LogisticRegression(), n_resamples=0).fit(*rows)
    with monkeypatch.context() as earlier:
        earlier.setattr(sklearn.base, "__version__", "1.5.2")
        fitted.save("model.skops")
    assert "Install scikit-learn==1.5.2" in cli("apply", "model.skops", "rows.csv").stderr
    fitted.save("model.skops")
    assert "scikit-learn" not in cli("apply", "model.skops", "rows.csv").stderr


@pytest.mark.parametrize("change", ["shrinkage", "names"])
def test_boosting_that_is_misread_is_refused(rows, monkeypatch, change):
    X, y = rows[0].to_numpy(), rows[1]
    learner = tree_learners._RoundCuts(HistGradientBoostingClassifier(max_iter=5))
    expected = sklearn.base.clone(learner.boosting).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(learner.fit(X, y).predict_proba(X), expected)
    read = Boosting.of

    def misread(steps):
        if change == "names":
            raise AttributeError("_predictors")
        arrays = read(steps)
        arrays.trees.values[:] *= 1.01
        return arrays

    monkeypatch.setattr(Boosting, "of", misread)
    with pytest.raises(phicut.InputError, match="boosted trees"):
        phicut.PlugInClassifier("auto", n_resamples=0).fit(X, y)
    assert phicut.PlugInClassifier("logistic", n_resamples=0).fit(X, y).score(X, y) > 0.6
