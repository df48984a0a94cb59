"""Saving a model, opening it, and giving it rows."""

import datetime
import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from helpers import SAMPLES, patients
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, matthews_corrcoef
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC

import phicut

ROWS, NEW = patients(), patients(60, seed=1)
X, Y = ROWS.select("marker", "age", "ward"), ROWS["sick"]
FIT = ("fit", "rows.csv", "--label", "sick", "--out", "model.skops", "--resamples", "0")
pytestmark = pytest.mark.usefixtures("cli")


class Centroids(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.way_ = np.subtract(*(np.mean(X[y == c], axis=0) for c in self.classes_[::-1]))
        return self

    def decision_function(self, X):
        return X @ self.way_


def reopened(model, **keywords):
    model.save("model.skops")
    return phicut.load_model("model.skops", **keywords)


def quick(estimator=None, **options):
    return phicut.PlugInClassifier(estimator, **{"cv": 2, "n_resamples": 0, **options})


def rewrite(name, change, path="model.skops"):
    with (
        zipfile.ZipFile(io.BytesIO(Path(path).read_bytes())) as old,
        zipfile.ZipFile(path, "w") as new,
    ):
        for member in old.namelist():
            content = old.read(member)
            if member == name and name.endswith(".json"):
                content = json.dumps(change(json.loads(content)))
            elif member == name:
                np.save(changed := io.BytesIO(), change(np.load(io.BytesIO(content))))
                content = changed.getvalue()
            new.writestr(member, content)


def applied(cli, rows, *flags):
    rows.write_csv("new.csv")
    return pl.read_csv(cli("apply", "model.skops", "new.csv", *flags).stdout_bytes)


@pytest.mark.parametrize("task", ["binary", "classes", "labels"])
def test_auto_is_the_same_after_saving_in_any_container(cli, task):
    labels = np.column_stack([Y == "yes", X["marker"] > 1, np.zeros(len(X))]).astype(int)
    y = {"binary": Y.to_pandas(), "classes": labels @ [1, 2, 0], "labels": labels}[task]
    fitted = quick("auto").fit(X, y)
    model, shuffled = reopened(fitted), NEW.select(NEW.columns[::-1])
    expected, decided = (f(NEW.select(X.columns)) for f in (fitted.predict_proba, fitted.predict))
    assert (model.rule_, model.classes_.tolist()) == (fitted.rule_, fitted.classes_.tolist())
    for rows in (
        *(shuffled, shuffled.to_pandas(), shuffled.to_arrow(), shuffled.to_dicts()),
        *(shuffled.to_dict(as_series=False), NEW.select(X.columns).to_numpy()),
    ):
        np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-12)
        assert model.predict(rows).tolist() == decided.tolist()
    for at in (0, 1):  # the first has no age
        row = pickle.loads(pickle.dumps(model)).predict_proba(shuffled.row(at, named=True))
        np.testing.assert_allclose(row, expected[[at]], atol=1e-12)
    scored = applied(cli, shuffled).select("^score.*$")
    np.testing.assert_allclose(scored, expected[:, -scored.width :], atol=1e-12)


def test_a_model_from_the_command_reads_text_in_python_as_apply_does(cli):
    at = pl.int_range(pl.len())
    more = {
        "seen": pl.date(2024, 1 + 6 * (pl.col("marker") > 1), 1 + at % 28).dt.strftime("%d/%m/%Y"),
        "dose": pl.format("{} mg", at % 50),
        "ward": pl.when(at % 4 > 0).then("ward").otherwise(pl.lit("N/A")),
    }
    ROWS.drop("id").with_columns(**more).write_csv("rows.csv")
    cli(*FIT, "--model", "logistic")
    new, model = NEW.with_columns(**more), phicut.load_model("model.skops")
    expected = applied(cli, new)
    np.testing.assert_allclose(model.predict_proba(new.to_pandas())[:, 1], expected["score"])
    assert model.predict(new).tolist() == expected["prediction"].to_list()
    row = new.row(2, named=True)  # 03/01 or 03/07, which alone could be read either way
    day = datetime.datetime.strptime(row["seen"], "%d/%m/%Y")
    for given in (row, row | {"seen": day.date(), "dose": 2}, row | {"seen": int(f"{day:%Y%m%d}")}):
        assert model.predict_proba(given)[0, 1] == pytest.approx(expected["score"][2])
    with pytest.raises(phicut.InputError, match="'high'"):
        model.predict(row | {"marker": "high"})


def test_a_category_that_is_spelled_as_missing_stays_a_category(cli):
    rows = X.with_columns(pl.col("ward").replace("east", "NA"))
    fitted = quick().fit(rows, Y)
    fitted.save("model.skops")
    np.testing.assert_allclose(applied(cli, rows)["score"], fitted.predict_proba(rows)[:, 1])


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        ({"marker": 1, "Age": 60}, "lacks 2 columns that the model needs: 'age', 'ward'"),
        ([NEW.row(0, named=True), {"marker": 1, "age": 60}], "lacks 1 column"),
        ({"marker": [1, 2], "age": 60, "ward": "east"}, "differ in length"),
        (pd.DataFrame([[1, 1, 60, "a"]], columns=["marker", *X.columns]), "Give it once"),
        (np.zeros((4, 2)), "Give 3 features per row"),
        (np.zeros(3), "reshape"),
    ],
)
def test_rows_that_do_not_fit_are_refused(rows, told):
    with pytest.raises(phicut.InputError, match=told):
        reopened(quick().fit(X, Y)).predict(rows)


def test_a_loaded_model_can_be_scored_by_scikit_learn():
    model = reopened(quick().fit(X, Y))
    expected = matthews_corrcoef(NEW["sick"], model.predict(NEW))
    assert get_scorer("matthews_corrcoef")(model, NEW, NEW["sick"]) == expected


def test_a_model_that_decides_by_costs(cli):
    fitted = quick().fit(X, Y, costs={"fp": 1, "fn": X["marker"].abs()})
    amounts = NEW["marker"].abs()
    expected = fitted.predict(NEW.select(X.columns), costs={"fn": amounts}).tolist()
    assert reopened(fitted).predict(NEW, costs={"fn": amounts}).tolist() == expected
    decided = applied(cli, NEW.with_columns(amount=amounts), "--cost", "fn=amount")
    assert decided["prediction"].to_list() == expected


def test_a_learner_of_ones_own_opens_only_if_its_type_is_listed(cli):
    rows = X.drop("ward").fill_null(60).to_numpy()
    fitted = quick(Centroids()).fit(rows, Y)
    with pytest.raises(phicut.InputError, match=r"does not trust.*Centroids"):
        reopened(fitted)
    with pytest.raises(phicut.InputError, match="List each"):
        reopened(fitted, trusted=True)
    (name,) = skops.io.get_untrusted_types(file="model.skops")
    for trusted in ([Centroids], [name], name):
        model = phicut.load_model("model.skops", trusted)
        assert (model.decision_function(rows) == fitted.decision_function(rows)).all()
    assert not hasattr(model, "predict_proba")
    pl.DataFrame(rows).write_csv("new.csv", include_header=False)
    assert "--trusted" in cli.error("apply", "model.skops", "new.csv")
    decided = cli("apply", "model.skops", "new.csv", "--trusted", name).stdout.splitlines()
    assert [line.split(",")[-1] for line in decided] == fitted.predict(rows).tolist()


@pytest.mark.parametrize("cv", [2, 0.3, "frozen"])
def test_a_pipeline_gets_the_kind_of_frame_that_it_was_fitted_on(cli, cv):
    rows = X.fill_null(60).with_columns(old=pl.col("age").fill_null(60) > 60)
    frame = rows.to_pandas().astype({"ward": "category"})
    by_type = (OneHotEncoder(), make_column_selector(dtype_include=["category", "bool"]))
    learner = make_pipeline(make_column_transformer(by_type, ("passthrough", ["marker"])))
    learner.steps.append(("learn", LogisticRegression()))
    if cv == "frozen":
        learner, cv = FrozenEstimator(learner.fit(frame, Y)), 2
    fitted = quick(learner, cv=cv).fit(frame, Y)
    fitted.save("model.skops")
    trusted = skops.io.get_untrusted_types(file="model.skops")
    model, expected = phicut.load_model("model.skops", trusted), fitted.predict_proba(frame)
    for given in (frame[frame.columns[::-1]], rows, rows.to_dicts()):
        np.testing.assert_allclose(model.predict_proba(given), expected)
    flags = [word for name in trusted for word in ("--trusted", name)]
    np.testing.assert_allclose(applied(cli, rows, *flags)["score"], expected[:, 1])
    rows.with_columns(marker=None).write_csv("new.csv")
    assert "cannot score new.csv" in cli.error(
        "apply", "model.skops", "new.csv", "--out", "out.csv", *flags
    )


def test_learners_of_texts_and_of_kernels(cli):
    texts = [f"a note from the {ward} ward" for ward in X["ward"]]
    fitted = quick(make_pipeline(CountVectorizer(), LogisticRegression())).fit(texts, Y)
    assert (reopened(fitted).predict_proba(texts) == fitted.predict_proba(texts)).all()
    NEW.write_csv("new.csv")
    assert "not fitted on a table" in cli.error("apply", "model.skops", "new.csv")
    kernel = np.outer(X["marker"], X["marker"])
    fitted = quick(SVC(kernel="precomputed")).fit(kernel, Y)
    assert (reopened(fitted).predict(kernel[:50]) == fitted.predict(kernel[:50])).all()


def test_a_learner_that_holds_code_is_refused_and_the_old_file_stays():
    quick().fit(X, Y).save("model.skops")
    earlier = Path("model.skops").read_bytes()
    learner = make_pipeline(FunctionTransformer(lambda rows: rows * 2), LogisticRegression())
    with pytest.raises(phicut.InputError, match="lambda"):
        quick(learner).fit(X.select("marker").to_numpy(), Y).save("model.skops")
    assert Path("model.skops").read_bytes() == earlier


@pytest.mark.parametrize("name", ["forest", "boosting"])
@pytest.mark.parametrize(
    ("array", "value"),
    [("left", 10**6), ("right", 0), ("features", 99), ("columns", 2), ("roots", -1)],
)
def test_indices_that_lead_outside_an_array_are_refused(name, array, value):
    quick(name, cv=0.3).fit(X, Y).save("model.skops")
    manifest = json.loads(zipfile.ZipFile("model.skops").read("model.json"))
    rewrite(manifest["blend"]["members"][name][0]["trees"][array], lambda old: old * 0 + value)
    with pytest.raises(phicut.InputError, match="malformed"):
        phicut.load_model("model.skops")


def test_a_later_format_or_a_damaged_file_says_what_to_do():
    fitted = quick().fit(X, Y)
    fitted.save("model.skops")
    rewrite("model.json", lambda manifest: manifest | {"version": 4})
    with pytest.raises(phicut.InputError, match="Upgrade phicut"):
        phicut.load_model("model.skops")
    assert phicut.load_rule("model.skops") == fitted.rule_
    Path("model.skops").write_bytes(Path("model.skops").read_bytes()[:2000])
    with pytest.raises(phicut.InputError, match="damaged"):
        phicut.load_model("model.skops")


def test_format_1_must_score_as_it_did_when_it_was_saved():
    Path("model.skops").write_bytes((SAMPLES / "model-v1-logistic.skops").read_bytes())
    rewrite("model.json", lambda manifest: manifest | {"probe": np.zeros((6, 2)).tolist()})
    with pytest.raises(phicut.InputError, match="no longer gives the scores"):
        phicut.load_model("model.skops")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("model-v*.skops")), ids=lambda p: p.stem)
def test_saved_samples_still_score_as_they_did(cli, sample):
    expected = pl.read_csv(sample.with_suffix(".csv"))
    rows = expected.drop("score", "prediction")
    assert phicut.load_rule(sample).predict(expected["score"]).tolist() == [*expected["prediction"]]
    Path("model.skops").write_bytes(sample.read_bytes())
    scored = applied(cli, rows)
    np.testing.assert_allclose(scored["score"], expected["score"])
    assert scored["prediction"].equals(expected["prediction"])
    migrated = reopened(phicut.load_model(sample))
    np.testing.assert_allclose(migrated.predict_proba(rows)[:, 1], expected["score"])
    assert migrated.predict(rows).tolist() == expected["prediction"].to_list()
    assert json.loads(zipfile.ZipFile("model.skops").read("model.json"))["version"] == 3


def test_serving_an_own_model_loads_no_scikit_learn():
    model, rows = SAMPLES / "model-v3-auto.skops", SAMPLES / "model-v3-auto.csv"
    code = (
        f"import sys, phicut, polars; model = phicut.load_model({str(model)!r}); "
        f"model.predict(polars.read_csv({str(rows)!r}).row(0, named=True)); "
        "print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
