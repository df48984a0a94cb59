"""A logistic model as an equation: its terms, its intervals and its SQL."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import covers
from scipy.special import expit

import phicut
from phicut._estimator.follow_up import TrainingFollowUp
from phicut._estimator.panel.inference import unpenalised
from phicut._stats.design import StudyDesign

FIT = "fit", "rows.csv", "--label", "y", "--out", "m.skops", "--resamples", 0
LOGISTIC = *FIT, "--model", "logistic"


def patients(n=400, seed=0, wards=("east", "West", "o'Brien", "Süd", None)):
    rng = np.random.default_rng(seed)
    crp, year, ward = (
        rng.gamma(2, 40, n),
        rng.integers(1990, 2000, n),
        rng.integers(len(wards), size=n),
    )
    risk = expit(0.02 * crp + 0.2 * (year - 1995) + 0.5 * ward - 3.5)
    return pl.DataFrame(
        {
            "crp": pl.Series(np.where(rng.random(n) < 0.1, np.nan, crp.round(1))).fill_nan(None),
            "year": year,
            "ward": [wards[at] for at in ward],
            "fever": rng.random(n) < 0.3,
            "y": (rng.random(n) < risk).astype(int),
        }
    )


def new_patients():
    return patients(300, 1, ("east", " EAST ", "west", "o'Brien", "Süd", "new", "NA", "", None))


def quick(**options):
    return phicut.PlugInClassifier(n_resamples=0, **options)


def newton(X, y, penalty=0):
    """The coefficients, with the intercept first, and their standard errors."""
    ridge = penalty * np.diag([0, *X.var(axis=0)])
    X, found = np.c_[np.ones(len(X)), X], np.zeros(X.shape[1] + 1)
    for _ in range(30):
        risk = expit(X @ found)
        information = (X.T * risk * (1 - risk)) @ X + ridge
        found += np.linalg.solve(information, X.T @ (y - risk) - ridge @ found)
    return found, np.sqrt(np.diag(np.linalg.inv(information)))


@pytest.mark.parametrize("more", [(), ("--positive", 0), ("--cv", 0.3)])
def test_the_printed_equation_gives_the_scores_of_apply(cli, more):
    patients().write_csv("rows.csv")
    printed = " ".join(cli(*LOGISTIC, *more).stdout.split())
    rows = patients(100, 1, ("east", "West", "Süd", "new", None))
    rows.write_csv("new.csv")
    cli("apply", "m.skops", "new.csv", "--out", "out.csv")
    intercept, rest = re.search(r"L = (\S+)(.*?) term coefficient", printed).groups()
    terms = re.findall(r"([+-]) (\S+) \* (\[.*?\]|\w+)", rest)
    fill = float(re.search(r"taken as (\S+) for crp", printed)[1])
    for row, score in zip(rows.to_dicts(), pl.read_csv("out.csv")["score"], strict=True):
        values = {"crp": row["crp"] or fill, "year": row["year"]}
        values |= {f"[{name} is missing]": row[name] is None for name in row}
        values |= {f"[ward = {row['ward']}]": 1, f"[fever = {int(row['fever'])}]": 1}
        total = sum(float(sign + size) * values.get(name, 0) for sign, size, name in terms)
        assert expit(float(intercept) + total) == pytest.approx(score, abs=1e-12)


def test_the_fit_and_its_intervals_are_those_of_newtons_method(cli):
    rows = patients(wards=("east", "east", "west")).drop_nulls()
    rows.write_csv("rows.csv")
    named = "--feature", "crp", "--feature", "year", "--feature", "ward"
    model = cli.json(*LOGISTIC, *named, "--report", "page.html")["model"]
    X = rows.select("crp", "year", pl.col("ward") == "west").to_numpy().astype(float)
    assert list(model["coefficients"]) == ["crp", "year", "ward = west"]
    found = [model["intercept"], *model["coefficients"].values()]
    assert found == pytest.approx(newton(X, rows["y"].to_numpy(), 1)[0], rel=1e-4)
    free, errors = newton(X, rows["y"].to_numpy())
    ends = np.log([term["interval"] for term in model["terms"] if term["coefficient"]])
    assert ends == pytest.approx((free + np.outer([-1.959964, 1.959964], errors)).T[1:], abs=1e-5)
    page = Path("page.html").read_text()
    assert "logistic regression with a ridge penalty" in page
    assert re.search(r"3 features: \S*crp\S* \S*year", page)


def test_python_and_a_saved_model_give_the_same_equation(tmp_path):
    rows = patients()
    model = quick().fit(rows.drop("y"), rows["y"])
    model.save(tmp_path / "m.skops")
    loaded = phicut.load_model(tmp_path / "m.skops")
    assert loaded.equation_.coefficients == model.equation_.coefficients
    assert loaded.to_sql() == model.to_sql()
    assert "Wald" in str(model.equation_)
    assert "does not keep them" in " ".join(str(loaded.equation_).split())


def test_frequencies_are_repeated_rows():
    rows, copies = patients(150).drop_nulls(), np.random.default_rng(0).integers(1, 4, 150)
    X, y, copies = rows.select("crp", "year").to_numpy(), rows["y"].to_numpy(), copies[: len(rows)]
    counted = quick(weight_kind="frequency").fit(X, y, copies).equation_
    repeated = quick().fit(X.repeat(copies, axis=0), y.repeat(copies)).equation_
    assert counted.coefficients == pytest.approx(repeated.coefficients, rel=1e-4)
    assert counted.terms[0].interval == pytest.approx(repeated.terms[0].interval)


@pytest.mark.parametrize("rare", [1, 8])
def test_no_term_rests_on_a_few_rows_or_on_one_group(rare):
    few = pl.int_range(pl.len()) < rare
    rows = patients(wards=("east", "west")).with_columns(
        year=pl.when(~few).then("year"),
        ward=pl.when(few).then(pl.lit("secret")).otherwise("ward"),
        mutation=few.cast(pl.Int64),
    )
    groups = None if rare == 1 else np.arange(400) // 8
    equation = quick().fit(rows.drop("y", "fever"), rows["y"], groups=groups).equation_
    assert [name for name in equation.coefficients if not name.startswith("ward = ")] == [
        "crp",
        "crp is missing",
        "year",
    ]
    assert "secret" not in str(equation)


def test_an_interval_that_the_rows_cannot_fix_is_not_given():
    rows = patients().drop_nulls().with_columns(twice=2 * pl.col("year"))
    rows = rows.with_columns(sign=(pl.col("fever") & (pl.col("y") == 1)).cast(pl.Int64))
    terms = quick().fit(rows.select("crp", "year", "twice", "sign"), rows["y"]).equation_.terms
    assert [term.interval is not None for term in terms] == [True, False, False, False]
    few = quick().fit(rows.select("crp", "year")[:16], rows["y"][:16]).equation_
    assert "fewer than 5 rows" in few.interval_method


def study(kind, rng, n=300):
    """Rows whose first log odds ratio is 1.5."""
    X, noise, design = rng.normal(size=(n, 2)), rng.logistic(size=n), StudyDesign()
    if kind == "groups":
        groups = np.arange(n) // 5
        X, noise = X[groups] + 0.3 * rng.normal(size=(n, 2)), noise[groups]
        design = design.with_rows(None, groups)
    if kind == "many terms":
        X = rng.normal(size=(500, 30))
        noise = rng.logistic(size=500) - 0.4 * X[:, 1:].sum(axis=1)
    event_at = np.exp((noise + 0.5 - 1.5 * X[:, 0]) / 1.5)
    event, follow_up = event_at < 1, None
    if kind == "weights":
        kept = event | (rng.random(n) < 0.5)
        X, event, design = X[kept], event[kept], design.with_rows(2.0 - event[kept], None)
    if kind == "follow-up":
        left_at = rng.exponential(2.5 * np.exp(-0.5 * X[:, 1]))
        event &= event_at < left_at
        follow_up = TrainingFollowUp(np.minimum(event_at, left_at), event, 1, np.arange(2))
    return X, np.arange(X.shape[1]), event, design, follow_up


@pytest.mark.parametrize(
    ("kind", "runs"),
    [
        ("plain", 200),
        ("many terms", 100),
        ("groups", 100),
        ("weights", 100),
        pytest.param("follow-up", 25, marks=pytest.mark.slow),
    ],
)
def test_the_intervals_cover(kind, runs):
    rng = np.random.default_rng(0)
    found = [unpenalised(*study(kind, rng)) for _ in range(runs)]
    assert covers([each.interval(0, 0.95) for each in found], 1.5)


@pytest.mark.parametrize("more", [(), ("--positive", 0, "--guarantee", "--require", "recall>=0.6")])
def test_the_sql_decides_as_apply_does(cli, database, more):
    patients().write_csv("rows.csv")
    sql = cli.json(*LOGISTIC, *more, "--sql", database.dialect)["sql"]
    rows = pl.concat([patients(), new_patients()])
    rows.write_csv("new.csv")
    cli("apply", "m.skops", "new.csv", "--out", "out.csv")
    decided = pl.read_csv("out.csv")["prediction"].to_list()
    assert [found for (found,) in database.select(sql, rows)] == decided
    assert set(decided) == {0, 1}


def test_the_sql_flags_a_score_that_lies_on_the_cut(database, tmp_path):
    rows = patients(60)
    quick().fit(rows.select("crp", "year"), rows["y"]).save(tmp_path / "m.skops")
    model = phicut.load_model(tmp_path / "m.skops")
    for cut in model.predict_proba(rows)[:4, 1]:
        model.rule_ = phicut.ThresholdRule(cut)
        found = database.select(model.to_sql(dialect=database.dialect), rows)
        assert np.ravel(found).tolist() == model.predict(rows).tolist()


def test_what_cannot_be_written_is_refused_by_name(cli):
    patients().write_csv("rows.csv")
    assert "'forest'" in cli.error(*FIT, "--model", "forest", "--sql", "ansi")
    assert "one role" in cli.error(*FIT, "--feature", "y")
    patients().with_columns(y=pl.col("year") % 3).write_csv("rows.csv")
    assert "several classes" in cli.error(*LOGISTIC, "--sql", "ansi")
    assert not Path("m.skops").exists()


def test_named_features_leave_the_patients_to_be_found(cli):
    rows = patients(60).with_row_index("patient")
    pl.concat([rows] * 5).write_csv("rows.csv")
    model = cli.json(*FIT, "--model", "boosting", "--feature", "crp")["model"]
    assert (model["features"], model["found_groups"]) == (["crp"], "patient")
