"""Repeated patients, where nobody has named the groups."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import phicut
from phicut._estimator.repeats import find_repeats

FIT = ("fit", "rows.csv", "--label", "y", "--out", "model.skops", "--resamples", "100")
QUICK = (*FIT, "--model", "logistic")
SEEDS = range(10)


def visits(seed=0, patients=100, each=6, share=0.4, changes=0.0, drift=0.05):
    """The label is noise, and the features tell the patients apart."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(patients), each))
    sick = rng.permutation(patients) < share * patients
    features = rng.normal(size=(patients, 5))[who] + drift * rng.normal(size=(len(who), 5))
    y = sick[who] ^ (rng.random(len(who)) < changes)
    return pl.DataFrame(features.round(3), list("abcde")).with_columns(who=who, y=y * 1)


def named(rows):
    return rows.with_columns(who=pl.format("Jane Roe{}", "who"))


def found_in(rows, ignored=(), labels="y"):
    cells = rows.drop(labels).to_dict()
    found = find_repeats(cells, rows[labels].to_numpy(), ignored)
    return found.name if found and found.is_sure else None


REPEATED = {
    "names": lambda seed: named(visits(seed)),
    "numbers": visits,
    "two visits": lambda seed: visits(seed, each=2),
    "uneven visits": lambda seed: named(visits(seed, 300, 1 + np.arange(300) % 7 // 6 * 3)),
    "rare positives": lambda seed: visits(seed, share=0.04),
    "a label that may change": lambda seed: named(visits(seed, changes=0.05)),
    "features that say nothing of who": lambda seed: named(visits(seed, drift=50)),
    "blank cells": lambda seed: visits(seed).with_columns(pl.when(pl.col("who") > 9).then("who")),
    "numbered by class": lambda seed: visits(seed).with_columns(pl.col("who") + 100 * pl.col("y")),
    "three classes": lambda seed: visits(seed).with_columns(
        y=pl.col("y") * (1 + pl.col("who") % 2)
    ),
}


@pytest.mark.parametrize("ignored", [(), ("who",)])
@pytest.mark.parametrize("kind", REPEATED)
def test_the_column_of_patients_is_found(kind, ignored):
    assert {found_in(REPEATED[kind](seed), ignored) for seed in SEEDS} == {"who"}


def test_a_few_subjects_a_constant_measurement_and_one_of_several_labels():
    assert found_in(visits(patients=12, each=30).rename({"who": "Subject"})) == "Subject"
    weighed = visits().with_columns(weight=pl.col("a").first().over("who"))
    assert (found_in(weighed), found_in(weighed.drop("who"))) == ("who", "weight")
    assert found_in(visits().with_columns(z=(pl.col("a") > 0) * 1), labels=["z", "y"]) == "who"


def ordinary(kind, seed):
    rng = np.random.default_rng(seed)
    code, chance = rng.integers(60, size=600), rng.random(600)
    column, y = {
        "rare positives": (rng.integers(200, size=600).astype(str), chance < 0.01),
        "a telling category": (code.astype(str), chance < np.where(code % 2, 0.93, 0.07)),
        "a few decisive categories": ((code % 12).astype(str), code % 2),
        "a cut in a measurement": (code + 20, code > 40),
        "a band in a measurement": (code / 10, abs(code - 30) < 9),
        "an amount that only positives have": (code * (chance < 0.3), chance < 0.3),
        "copies of rows": (rng.normal(size=600).round(4), chance < 0.4),
    }[kind]
    if column.dtype.kind == "U":
        column = np.char.add("k", column)
    rows = pl.DataFrame({"x": column, "noise": rng.normal(size=600), "y": y * 1})
    return pl.concat([rows] * 3) if kind == "copies of rows" else rows


@pytest.mark.parametrize(
    "kind",
    [
        *("rare positives", "a telling category", "a few decisive categories", "copies of rows"),
        *("a cut in a measurement", "a band in a measurement"),
        "an amount that only positives have",
    ],
)
def test_ordinary_features_name_no_groups(kind):
    assert {found_in(ordinary(kind, seed)) for seed in SEEDS} == {None}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--ignore", "who"]])
@pytest.mark.parametrize("rows", [visits(), named(visits())], ids=["numbers", "names"])
def test_fit_gives_what_it_would_with_the_groups_named(cli, rows, flags):
    rows.write_csv("rows.csv")
    found = cli.json(*FIT, "--model", "forest", "--cv", "3", *flags)
    assert abs(found["estimate"]) < 0.3
    assert (found["model"]["found_groups"], found["model"]["n_features"]) == ("who", 5)
    assert "taken to name groups" in found["notes"][-1]
    given = cli.json(*FIT, "--model", "forest", "--cv", "3", "--group", "who")
    assert np.ptp(found["interval"]) == pytest.approx(np.ptp(given["interval"]), rel=0.5)


def test_the_summary_the_report_and_the_next_command_have_the_groups(cli):
    named(visits()).write_csv("rows.csv")
    told = cli(*QUICK, "--report", "page.html", "--scores-out", "scores.csv")
    assert "taken to name groups" in " ".join(told.stdout.split())
    assert "--group who" in told.stderr
    assert "600 rows in 100 groups" in Path("page.html").read_text()
    visits(1).drop("who").write_csv("new.csv")
    cli("apply", "model.skops", "new.csv")


def test_a_category_is_left_as_one(cli):
    named(visits()).write_csv("rows.csv")
    found = cli.json(*QUICK, "--category", "who")
    assert (found["model"]["found_groups"], found["estimate"] > 0.8) == (None, True)


@pytest.mark.parametrize("flags", [["--time", "a"], ["--require", "recall>=0.5", "--guarantee"]])
def test_fit_stops_where_whole_groups_are_not_enough(cli, flags):
    visits().write_csv("rows.csv")
    told = cli.error(*QUICK, *flags)
    assert "'who' has 100 values" in told
    assert "--group" in told


def test_what_cannot_be_known_is_warned_of(cli):
    ordinary("a telling category", 0).write_csv("rows.csv")
    assert "tends to keep one label" in cli(*QUICK).stderr
    ordinary("copies of rows", 0).write_csv("rows.csv")
    assert "1,200 of the rows are copies" in cli(*QUICK).stderr


def test_the_estimator_stops_and_each_remedy_works():
    rows = named(visits()).to_pandas()
    X, y, model = rows.drop(columns="y"), rows["y"], phicut.PlugInClassifier(n_resamples=50)
    with pytest.raises(phicut.InputError, match=r"groups=X\['who'\]"):
        model.fit(X, y)
    assert model.fit(X.drop(columns="who"), y, groups=X["who"]).tuning_.estimate < 0.4
    assert model.fit(X.astype({"who": "category"}), y).tuning_.estimate > 0.8


def test_a_few_patients_with_many_visits_among_many_with_one():
    each = np.where(np.arange(120) < 15, 30, 1)
    assert {found_in(named(visits(seed, 120, each))) for seed in SEEDS} == {"who"}


def test_a_few_individuals_of_an_unknown_name_are_warned_of(cli):
    named(visits(patients=15, each=30)).write_csv("rows.csv")
    assert "If it names patients" in " ".join(cli(*QUICK, "--ignore", "who").stderr.split())


@pytest.mark.parametrize("changes", [0, 0.05])
@pytest.mark.parametrize(("name", "flags"), [("product_code", []), ("who", ["--category", "who"])])
def test_a_telling_product_and_its_price_stay_features(cli, name, flags, changes):
    rows = named(visits(patients=40, each=20, changes=changes, drift=0)).rename({"who": name})
    rows.select(name, "y", price="a", noise=pl.int_range(800) % 7).write_csv("rows.csv")
    found = cli.json(*QUICK, *flags)
    assert (found["model"]["found_groups"], found["estimate"] > 0.8) == (None, True)


def test_patients_in_a_pandas_index_stop_the_estimator():
    X = named(visits()).to_pandas().set_index("who")
    y, model = X.pop("y"), phicut.PlugInClassifier(n_resamples=0)
    with pytest.raises(phicut.InputError, match=r"groups=X.index.get_level_values\('who'\)"):
        model.fit(X, y)
    model.fit(X, y, groups=X.index.get_level_values("who"))


def test_given_groups_must_keep_the_patients_whole(cli):
    rows = visits().with_columns(day=pl.int_range(600) % 30, site=pl.col("who") % 20)
    named(rows).write_csv("rows.csv")
    assert "groups split its rows" in cli.error(*QUICK, "--group", "day", "--ignore", "site")
    assert cli.json(*QUICK, "--group", "site")["estimate"] < 0.3
    model, X = phicut.PlugInClassifier(n_resamples=0), named(rows).drop("y", "day", "site")
    with pytest.raises(phicut.InputError, match=r"groups=X\['who'\]"):
        model.fit(X, rows["y"], groups=rows["day"])
    model.fit(X, rows["y"], groups=rows["site"])
