"""``phicut fit --time``."""

import datetime

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import phicut
from phicut._estimator.forward import Times, forward_splits

FIT = ("fit", "rows.csv", "--label", "fraud", "--out", "model.skops", "--resamples", "200")


def claims(drifting, n=2400, seed=0):
    """If they drift, each month has its own dishonest shop, which the date then gives away."""
    rng = np.random.default_rng(seed)
    month, shop, size = rng.integers(12, size=n), rng.integers(12, size=n), rng.normal(size=n)
    odds = size - 3 + 6 * (shop == (month // 2 if drifting else 0))
    day = [datetime.date(2024, 1 + m, 1 + at % 28) for at, m in enumerate(month.tolist())]
    return pl.DataFrame(
        {"day": day, "shop": shop, "size": size, "fraud": rng.random(n) < expit(odds)}
    )


@pytest.mark.parametrize("cv", [2, 5, 50, 0.3])
@pytest.mark.parametrize("distinct", [3, 12, 1000])
def test_every_model_is_tested_on_later_rows_and_learns_from_all_earlier_ones(cv, distinct):
    rng = np.random.default_rng(0)
    times, y = rng.integers(distinct, size=600).astype(float), rng.integers(2, size=600)
    splits = forward_splits(Times(None, times), y, cv)
    assert 2 <= len(splits) <= max(cv, 2)
    for train, test in splits:
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist()
    tested = np.concatenate([test for _, test in splits])
    assert sorted(tested) == np.flatnonzero(times >= times[tested].min()).tolist()


def test_forward_figures_are_lower_where_the_pattern_moves_and_shuffled_ones_are_warned_of(cli):
    claims(drifting=True).write_csv("rows.csv")
    shuffled = cli.json(*FIT, "--model", "boosting")
    assert any("may not hold on later rows" in told for told in shuffled["warnings"])
    forward = cli.json(*FIT, "--model", "boosting", "--time", "day")
    assert forward["interval"][1] < shuffled["interval"][0]
    steps = forward["model"]["steps"]
    assert (len(steps), steps[-1]["last"]) == (5, "2024-12-28")
    assert sum(step["n_rows"] for step in steps) == sum(forward["in_sample"]["counts"].values())


@pytest.mark.parametrize("ignored", [(), ("--ignore", "day")])
def test_a_date_that_does_not_matter_draws_no_warning(cli, ignored):
    claims(drifting=False).write_csv("rows.csv")
    result = cli(*FIT, "--model", "logistic", "--category", "shop", *ignored)
    assert "Checking the latest rows by 'day'" in result.stderr
    assert "later rows" not in result.stderr


def test_the_model_has_learnt_from_every_row_and_does_not_read_the_time(cli):
    rows = claims(drifting=True)
    rows.write_csv("rows.csv")
    cli(*FIT, "--model", "logistic", "--time", "day")
    X = rows.select("shop", "size")
    whole = phicut.PlugInClassifier(n_resamples=0).fit(X, rows["fraud"])
    found = phicut.load_model("model.skops").predict_proba(X)
    np.testing.assert_allclose(found, whole.predict_proba(X))


def test_months_and_numbers_order_rows_as_dates_do(cli):
    day, found = pl.col("day"), []
    for spelled in (day.dt.truncate("1mo"), day.dt.strftime("%Y-%m"), day.dt.month()):
        claims(drifting=True).with_columns(spelled).write_csv("rows.csv")
        found.append(cli.json(*FIT, "--model", "logistic", "--time", "day")["in_sample"])
    assert found[0] == found[1] == found[2]


def test_what_time_cannot_do_is_refused(cli):
    rows, timed = claims(drifting=False), (*FIT, "--model", "logistic", "--time", "day")
    rows.with_columns(day=pl.col("day").dt.month() // 7).write_csv("rows.csv")
    assert "Give a finer column" in cli.error(*timed)
    rows[3, "day"] = None
    rows.write_csv("rows.csv")
    assert "1 row with no time, first at line 5" in cli.error(*timed)
    assert "Dropped 1 row" in cli(*timed, "--drop-missing").stderr
    guaranteed = "--require", "recall>=0.5", "--guarantee"
    assert "--guarantee cannot be used with --time" in cli.error(*timed, *guaranteed)


@pytest.mark.parametrize("labels", [["grade"], ["fraud", "large"]])
def test_several_classes_or_labels_go_forward_too(cli, labels):
    size = pl.col("size")
    rows = claims(False, 600).with_columns(grade=size.round().clip(-1, 1), large=size > 1)
    rows.select("day", "size", *labels).write_csv("rows.csv")
    named = [word for label in labels for word in ("--label", label)]
    for more in ((), ("--time", "day")):
        found = cli.json("fit", "rows.csv", *named, *FIT[4:], "--model", "logistic", *more)
    assert min(step["value"] for step in found["model"]["steps"]) > 0.3
