"""``phicut fit``."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import patients
from scipy.special import expit
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import brier_score_loss, matthews_corrcoef

import phicut

FIT = ("fit", "rows.csv", "--label", "sick", "--out", "model.skops", "--resamples", "50")
QUICK = (*FIT, "--model", "logistic", "--ignore", "id")


@pytest.fixture(autouse=True)
def _rows(cli):
    patients().write_csv("rows.csv")


def test_from_a_table_to_decisions(cli):
    fitted = cli.json(*FIT, "--ignore", "id", "--cv", "3")
    assert fitted["model"]["n_features"] == 3
    new = patients(500, seed=1).with_columns(ward=pl.col("ward").replace("west", "annex"))
    new.select("sick", "ward", "id", pl.col("marker").alias("Marker "), "age").write_csv("new.csv")
    told = cli("apply", "model.skops", "new.csv", "--out", "decided.csv").stderr
    assert f"'ward' in {(new['ward'] == 'annex').sum()} rows" in told
    decided = pl.read_csv("decided.csv", schema_overrides={"id": pl.String})
    assert decided["id"].equals(new["id"])
    rule = phicut.load_rule("model.skops")
    assert rule.predict(decided["score"]).tolist() == decided["prediction"].to_list()
    reached = matthews_corrcoef(decided["sick"], decided["prediction"])
    assert reached > 0.5
    assert cli.json("evaluate", "model.skops", "new.csv")["value"] == pytest.approx(reached)
    new.drop("age", "ward").write_csv("new.csv")
    assert "needs: 'age', 'ward'" in cli.error("apply", "model.skops", "new.csv")


def test_the_saved_model_is_the_estimators(cli):
    cli(*QUICK)
    rows = patients()
    features = rows.select("marker", "age", "ward")
    expected = phicut.PlugInClassifier().fit(features, rows["sick"]).predict_proba(features)[:, 1]
    scored = pl.read_csv(cli("apply", "model.skops", "rows.csv").stdout_bytes)
    np.testing.assert_allclose(scored["score"], expected)


def test_identifiers_and_copies_of_the_label_are_named(cli):
    patients().with_columns(billed=pl.col("sick").replace({"yes": "A", "no": "B"})).write_csv(
        "rows.csv"
    )
    told = cli(*FIT, "--model", "logistic").stderr
    assert "'id' looks like an identifier" in told
    assert "'billed' looks like a copy of the label" in told
    assert told.count("looks like") == 2


def test_what_was_filled_is_counted_in_every_form(cli):
    at = pl.int_range(200)
    rows = patients().with_columns(
        ward=pl.when(at >= 7).then("ward"),
        seen=pl.when(at >= 2).then(pl.date(2024, 3, 1 + at % 27)),
        rare=pl.when(at < 3).then("marker"),
    )
    rows.write_csv("rows.csv")
    found = cli.json(*QUICK, "--drop-missing")["model"]
    assert found["n_rows"] == 200
    age, ward, seen, rare = (list(each.values()) for each in found["filled"])
    assert age == ["age", 23, "median", pytest.approx(rows["age"].median(), abs=0.5)]
    assert (ward, rare) == (["ward", 7, "own_category", None], ["rare", 197, "left_out", None])
    assert seen[:3] == ["seen", 2, "median"]
    assert "2024-03-12" <= seen[3] <= "2024-03-15"
    model, row = phicut.load_model("model.skops"), rows.row(8, named=True)
    assert model.estimator_.encoder(model._checked(row | {"age": None}))[0, 1] == age[3]
    assert "filled 229 blank cells" in cli(*QUICK, "--report", "page.html").stdout
    assert f"with the rounded median, {age[3]:g};" in Path("page.html").read_text()


def test_a_stray_word_among_numbers_is_not_made_a_category(cli):
    rows = patients().with_columns(pl.col("marker").cast(pl.String))
    rows[7, "marker"] = "<LOD"
    rows.write_csv("rows.csv")
    assert "first '<LOD' at line 9" in cli.error(*QUICK)
    cli(*QUICK, "--category", "marker")


def test_guarantee_and_an_estimated_prevalence(cli):
    guaranteed = cli.json(*QUICK, "--require", "specificity>=0.8", "--guarantee")
    assert sum(guaranteed["in_sample"]["counts"].values()) == 60
    field = patients(3000, 1).filter((pl.col("sick") == "no") | (pl.int_range(3000) < 1000))
    field.drop("sick").write_csv("field.csv")
    shifted = cli.json(*QUICK, "--prevalence-from", "field.csv")
    assert shifted["prevalence"] == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize("labels", [["grade"], ["sick", "old"]])
def test_several_classes_or_labels(cli, labels):
    marker, age = pl.col("marker"), pl.col("age").fill_null(60)
    patients().with_columns(grade=(marker // 1.5).clip(-1, 1), old=age > 65).write_csv("rows.csv")
    named = [part for label in labels for part in ("--label", label)]
    cli("fit", "rows.csv", *named, *QUICK[4:], "--ignore", "grade")
    decided = pl.read_csv(cli("apply", "model.skops", "rows.csv").stdout_bytes)
    predicted = ["prediction"] if len(labels) == 1 else [f"prediction_{name}" for name in labels]
    pairs = zip(labels, predicted, strict=True)
    reached = np.mean([matthews_corrcoef(decided[a], decided[b]) for a, b in pairs])
    assert reached > 0.7
    assert cli.json("evaluate", "model.skops", "rows.csv")["value"] == pytest.approx(reached)


def test_dates_mean_the_same_in_text_and_in_parquet(cli):
    day = pl.date(2020, 1 + 6 * (pl.col("sick") == "yes"), 1 + pl.int_range(200) % 28)
    rows = patients().select("id", "sick", day=day)
    rows.write_csv("rows.csv")
    rows.with_columns(pl.col("day").cast(pl.Datetime)).write_parquet("rows.parquet")
    cli(*QUICK)
    assert cli.json("evaluate", "model.skops", "rows.parquet")["value"] == 1


@pytest.mark.slow
def test_a_forests_prevalence_is_estimated_from_scores_like_the_held_out_ones(cli):
    patients(1500).write_csv("rows.csv")
    patients(6000, 1).write_csv("field.csv")
    shifted = cli.json(
        *FIT, "--ignore", "id", "--model", "forest", "--prevalence-from", "field.csv"
    )
    assert shifted["prevalence"] == pytest.approx(0.25, abs=0.03)
    assert not any("mixture" in warning for warning in shifted["warnings"])


def planted(n=900, seed=0):
    """The label follows `dose` strongly, `ward` less, and `noise` not at all."""
    rng = np.random.default_rng(seed)
    dose, east = rng.normal(size=n), rng.random(n) < 0.5
    risk = expit(2 * dose + 2 * east - 3)
    rows = {"noise": rng.normal(size=n), "ward": np.where(east, "<east>", "west"), "dose": dose}
    return pl.DataFrame({**rows, "sick": rng.random(n) < risk})


def test_importance_is_the_rise_in_the_brier_score_on_the_population(cli):
    planted(6000).write_csv("rows.csv")
    found = cli.json(*FIT, "--model", "logistic")["model"]["importance"]
    assert [each["feature"] for each in found] == ["dose", "ward", "noise"]
    model, new = phicut.load_model("model.skops"), planted(100_000, seed=1)
    for each in found:
        shuffled = new.with_columns(pl.col(each["feature"]).shuffle(0))
        before, after = (
            brier_score_loss(new["sick"], model.predict_proba(rows)[:, 1])
            for rows in (new, shuffled)
        )
        error = (each["interval"][1] - each["interval"][0]) / 4
        assert each["brier_increase"] == pytest.approx(after - before, abs=3 * error + 1e-4)


@pytest.mark.slow
def test_a_feature_that_a_forest_only_memorises_does_not_matter(cli):
    planted().rename({"ward": "<b>ward"}).write_csv("rows.csv")
    summary = cli(*FIT, "--model", "forest", "--cv", "3", "--report", "page.html").stdout
    assert "dose" in summary
    assert "noise" not in summary
    page = Path("page.html").read_text()
    assert "&lt;b&gt;ward" in page
    assert "3-fold cross-validation" in page


@pytest.mark.parametrize("dense_cells", [0, 2**25])
def test_among_very_many_features_the_telling_one_is_found(cli, monkeypatch, dense_cells):
    monkeypatch.setattr("phicut._estimator.auto.encoding._DENSE_CELLS", dense_cells)
    bits = np.random.default_rng(0).random((600, 150)) < 0.2
    dump_svmlight_file(bits * 1, bits[:, 140] * 1, "bits.txt", zero_based=False)
    found = cli.json("fit", "bits.txt", "--model", "logistic", "--out", "m")["model"]["importance"]
    assert (len(found), found[0]["feature"][-3:]) == (100, "141")
