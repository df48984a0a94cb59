"""``phicut fit --follow-up``, and a follow-up that is given as ``--time``."""

import shlex

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import phicut
from phicut._estimator.follow_up_leaks import check_calendar

FIT = "fit", "rows.csv", "--label", "status", "--out", "model.skops", "--resamples", 200
FOLLOW_UP = "--follow-up", "time", "--horizon", 1
LOGISTIC = *FIT, *FOLLOW_UP, "--model", "logistic"


def cohort(n, seed=0):
    """The risk by time 1 is logistic in the marker. Late entry and high risk both censor."""
    rng = np.random.default_rng(seed)
    marker, entry = rng.normal(size=n), rng.random(n)
    event_at = np.exp((rng.logistic(size=n) + 0.5 - 1.5 * marker) / 1.5)
    lost_at = np.minimum(2 * (1 - entry), rng.exponential(3 * np.exp(-marker / 2)))
    time, status = np.minimum(event_at, lost_at), (event_at <= lost_at).astype(int)
    rows = pl.DataFrame({"marker": marker, "entry": entry, "time": time, "status": status})
    return rows, event_at <= 1


def test_the_model_gives_the_true_risk_and_the_figures_are_those_with_no_censoring(cli):
    cohort(6000)[0].write_csv("rows.csv")
    found = cli.json(*LOGISTIC)
    model, (new, truth) = phicut.load_model("model.skops"), cohort(50_000, seed=1)
    assert list(model.feature_names_in_) == ["marker", "entry"]
    risks = model.predict_proba(new)[:, 1]
    assert np.abs(risks - expit(1.5 * new["marker"].to_numpy() - 0.5)).mean() < 0.03
    flagged = model.predict(new) == 1
    assert found["estimates"]["precision"] == pytest.approx(truth[flagged].mean(), abs=0.03)
    assert found["estimates"]["recall"] == pytest.approx(flagged[truth].mean(), abs=0.03)
    importance = {each["feature"]: each["brier_increase"] for each in found["model"]["importance"]}
    assert importance["marker"] > 20 * abs(importance["entry"])
    new.write_csv("new.csv")
    again = cli.json("evaluate", "model.skops", "new.csv", *FOLLOW_UP, "--resamples", 0)
    assert again["metrics"]["precision"] == pytest.approx(truth[flagged].mean(), abs=0.015)


def test_held_out_scores_owe_nothing_to_the_follow_up_of_their_rows(cli):
    rows, scores = cohort(400)[0], []
    rows = rows.with_columns(status=pl.col("status").replace_strict({0: "alive", 1: "dead"}))
    command = *LOGISTIC, "--censored", "alive", "--cv", 0.3, "--scores-out", "scores.csv"
    for _ in range(2):
        rows.write_csv("rows.csv")
        told = cli(*command).stderr
        scores.append(pl.read_csv("scores.csv", infer_schema_length=None)["score"])
        early = scores[-1].is_not_null() & (rows["time"] < 1)
        rows = rows.with_columns(time=rows["time"] / (1 + early.cast(int)))
    assert scores[0].equals(scores[1])
    assert set(phicut.load_model("model.skops").predict(rows)) == {"dead", "no event"}
    cli(*shlex.split(told.partition("To tune on them: phicut ")[2]))


def test_durations_and_other_codes_give_the_same_model(cli):
    rows = cohort(300)[0]
    rows.write_csv("rows.csv")
    plain = cli.json(*LOGISTIC)
    hours = pl.format("{} hours", (24 * pl.col("time")).round(4))
    rows.with_columns(time=hours, status=pl.col("status") + 1).write_csv("rows.csv")
    in_days = "--follow-up", "time", "--horizon", "1d", "--censored", 1
    found = cli.json(*FIT, *in_days, "--model", "logistic")
    assert found["estimate"] == pytest.approx(plain["estimate"], abs=0.001)
    assert found["labelling"]["horizon_unit"] == "days"
    assert set(phicut.load_model("model.skops").predict(rows)) == {1, 2}


def test_what_cannot_go_with_a_follow_up_is_refused_by_name(cli):
    cohort(200)[0].write_csv("rows.csv")
    assert "--model logistic" in cli.error(*FIT, *FOLLOW_UP)
    assert "--time cannot be used" in cli.error(*LOGISTIC, "--time", "entry")
    assert "--prevalence-from cannot" in cli.error(*LOGISTIC, "--prevalence-from", "rows.csv")
    assert "several labels" in cli.error(*LOGISTIC, "--label", "entry")


@pytest.mark.parametrize("later", [pl.col("time") * 12, pl.min_horizontal("time", "entry")])
def test_a_feature_that_holds_the_follow_up_stops_the_fit(cli, later):
    cohort(300)[0].with_columns(later=later).write_csv("rows.csv")
    assert "would give the outcome away" in cli.error(*LOGISTIC)
    cli(*LOGISTIC, "--ignore", "later")


@pytest.mark.parametrize(
    ("file", "label", "time"),
    [("gbsg", "status", "rfstime"), ("pbc", "status", "time"), ("rotterdam", "death", "dtime")],
)
def test_a_follow_up_is_no_calendar(cli, shared, file, label, time):
    path = shared / "follow_up" / f"{file}.csv"
    error = cli.error("fit", path, "--label", label, "--time", time, "--out", "model.skops")
    assert "--follow-up, with --horizon" in error


@pytest.mark.parametrize("name", ["time", "OS_MONTHS", "followUp"])
def test_times_that_events_cut_short_are_refused_unless_they_are_called_dates(name):
    rng = np.random.default_rng(0)
    event_at, lost_at = rng.exponential(5, 500), rng.uniform(2, 8, 500)
    rows = np.minimum(event_at, lost_at), event_at < lost_at, True
    with pytest.raises(phicut.InputError, match="length of its follow-up"):
        check_calendar(name, *rows)
    check_calendar("date", *rows)


@pytest.mark.parametrize("shares", [(0.7, 0.1), (0.1, 0.7), (0.1, 0.005), (0.005, 0.1)])
def test_a_calendar_is_taken_however_its_prevalence_drifts(shares):
    rng = np.random.default_rng(0)
    when = rng.random(5000)
    y, order = rng.random(5000) < np.interp(when, (0, 1), shares), np.argsort(when)
    check_calendar("year", 2000 + when // 0.05, y, True)
    check_calendar("time", 1.6e9 + 1e8 * when, y, True)
    check_calendar("days", when // (1 / 365), y, True)
    check_calendar("step", 700 * when, y, True)
    check_calendar("Time", 172_800 * when[order], y[order], True)
