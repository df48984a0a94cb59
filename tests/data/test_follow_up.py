"""The times and statuses of a censored follow-up, however they are given."""

import datetime
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import phicut
from phicut import InputError

rng = np.random.default_rng(0)
SCORE = rng.normal(size=300).round(2)
_EVENT_AT, _LOST_AT = rng.exponential(400 * np.exp(-SCORE)), rng.uniform(1, 900, 300)
DAYS, EVENT = np.ceil(np.minimum(_EVENT_AT, _LOST_AT)).astype(int), _EVENT_AT <= _LOST_AT
STATUS, SPANS = EVENT.astype(int), DAYS.astype("m8[D]")
THIRD = ~EVENT & (np.arange(300) % 4 == 0)
RULE = phicut.ThresholdRule(0.3)
EVALUATE = "evaluate", "score>=0.3", "rows.csv", "--label", "status", "--follow-up", "days"


def measured(status=STATUS, times=DAYS, horizon=365, rule=RULE, **keywords):
    given = {"follow_up": times, "horizon": horizon, "n_resamples": 0, **keywords}
    return phicut.evaluate(rule, status, SCORE, **given)


def tuned(status, **keywords):
    return phicut.tune(status, SCORE, follow_up=DAYS, horizon=365, n_resamples=0, **keywords)


def write(status=STATUS, days=DAYS):
    pd.DataFrame({"score": SCORE, "status": status, "days": days}).to_csv("rows.csv", index=False)


@pytest.fixture(scope="module")
def expected():
    return pytest.approx(measured().metrics["precision"])


@pytest.mark.parametrize(
    ("times", "horizon"),
    [
        (SPANS, np.timedelta64(365, "D")),
        (SPANS.astype("m8[ns]"), "8760h"),
        (pd.Series(SPANS), pd.Timedelta(days=365)),
        (pd.Series(SPANS).astype("duration[s][pyarrow]"), "365 days"),
        (pl.Series(SPANS.astype("m8[ms]")), datetime.timedelta(365)),
        (pa.array(SPANS.astype("m8[s]")), pa.scalar(datetime.timedelta(365))),
        (SPANS.tolist(), "365d"),
        ([f"{day}\N{NO-BREAK SPACE}Days" for day in DAYS], "365d"),
        (DAYS.astype("m8[M]"), "365 months"),
        (DAYS.astype("m8[Y]"), np.timedelta64(12 * 365, "M")),
    ],
)
def test_durations_in_any_unit_give_what_plain_numbers_do(times, horizon, expected):
    assert measured(times=times, horizon=horizon).metrics["precision"] == expected
    with pytest.raises(InputError, match="holds durations, so the horizon needs a unit"):
        measured(times=times)
    with pytest.raises(InputError, match="holds plain numbers"):
        measured(horizon=horizon)


def test_a_result_keeps_the_unit():
    result = pickle.loads(pickle.dumps(measured(times=SPANS, horizon="52w")))
    assert "52 weeks" in str(result)
    assert "weeks" in json.dumps(result.to_dict())


@pytest.mark.parametrize("spans", [SPANS, SPANS - np.timedelta64(90, "m")])
def test_durations_are_read_from_files(cli, spans, expected):
    write(days=spans)
    pl.DataFrame({"score": SCORE, "status": STATUS, "days": spans.astype("m8[ms]")}).write_parquet(
        "rows.parquet"
    )
    horizon = "365d" if spans is SPANS else "364 days 22:30:00"
    for file in ("rows.csv", "rows.parquet"):
        command = *EVALUATE[:2], file, *EVALUATE[3:], "--resamples", 0, "--horizon"
        assert cli.json(*command, horizon)["metrics"]["precision"] == expected
        assert "--horizon 365d" in cli.error(*command, 365)


@pytest.mark.parametrize(
    ("days", "horizon", "cause"),
    [
        (DAYS, "1y", "holds plain numbers"),
        (np.datetime64("2020-01-01") + SPANS, 365, "holds dates"),
        ([f"{day} m" for day in DAYS], 365, "numbers in 'm'"),
        ([*(f"{day} days" for day in DAYS[1:]), "12"], "1y", "and also '12'"),
        ([*DAYS[1:], ">900"], 365, "limits"),
        (-SPANS, "1y", "negative"),
    ],
)
def test_a_column_that_is_no_length_of_time_in_a_known_unit_is_refused(cli, days, horizon, cause):
    write(days=days)
    assert cause in cli.error(*EVALUATE, "--horizon", horizon)


def test_dates_in_memory_are_refused():
    dates = np.datetime64("2020-01-01") + SPANS
    for times in (dates, dates.tolist(), pl.Series(dates), pd.Series(dates).dt.tz_localize("UTC")):
        with pytest.raises(InputError, match="holds dates"):
            measured(times=times)


@pytest.mark.parametrize(
    "horizon", [0, -1, np.nan, np.inf, True, "5m", "-3d", [365], datetime.date(2020, 1, 1)]
)
def test_a_horizon_is_a_finite_time_above_zero(horizon):
    with pytest.raises(InputError, match="horizon must be a finite time above 0"):
        measured(horizon=horizon)


def test_the_options_need_each_other():
    with pytest.raises(InputError, match="follow_up= needs horizon="):
        measured(horizon=None)
    with pytest.raises(InputError, match="horizon= needs follow_up="):
        phicut.compare(STATUS, {"a": SCORE, "b": SCORE}, horizon=365)
    with pytest.raises(InputError, match="censored= needs follow_up="):
        phicut.calibrate(STATUS, SCORE, censored=0)


def test_a_third_status_is_refused_until_it_is_said_to_be_censoring():
    status = 2 * STATUS + THIRD
    for keywords in ({}, {"pos_label": 2}, {"pos_label": 2, "censored": 0}):
        with pytest.raises(InputError, match="competing risk"):
            tuned(status, **keywords)
    for keywords in ({"pos_label": 2, "censored": 1}, {"censored": [0, 1]}):
        found = tuned(status, **keywords)
        assert (found.rule.negative, found.rule.positive) == (0, 2)
        assert found.in_sample.value == pytest.approx(tuned(STATUS).in_sample.value)
    with pytest.raises(InputError, match="both the event"):
        tuned(status, pos_label=2, censored=[1, 2])


def test_a_status_of_one_that_may_mean_censoring_is_not_taken_for_the_event(expected):
    for status in (STATUS + 1, pd.Series(1 - STATUS, name="CNSR")):
        with pytest.raises(InputError, match="which of the two means censored"):
            measured(status)
        assert measured(status, censored=1).metrics["precision"] == expected
    assert measured(pd.Series(STATUS, name="cens"), censored=0).metrics["precision"] == expected


def test_a_rule_predicts_the_event_or_none_and_never_a_kind_of_censoring(cli):
    write(np.where(EVENT, "Dead", np.where(THIRD, "lost", "alive")))
    follow_up = "--follow-up", "days", "--horizon", 365, "--resamples", 0
    tune = "tune", "rows.csv", "--label", "status", "--score", "score", *follow_up
    assert "which is the event" in cli.error(*tune)
    assert "competing risk" in cli.error(*tune, "--positive", "dead")
    censored = "--censored", "lost", "--censored", "alive"
    cli(*tune, *censored, "--out", "rule.json")
    rule = phicut.load_rule("rule.json")
    assert set(rule.predict(SCORE)) == {"Dead", "no event"}
    again = cli.json("evaluate", "rule.json", "rows.csv", *follow_up, *censored)
    assert again["value"] == pytest.approx(
        measured(rule=phicut.ThresholdRule(rule.threshold)).value
    )
    assert [told for told in again["warnings"] if "flatter" not in told] == []


def test_with_no_censoring_the_classes_are_the_events_before_and_after_the_horizon():
    plain = phicut.evaluate(RULE, DAYS <= 365, SCORE, n_resamples=0)
    assert measured(np.ones(300, int)).metrics == plain.metrics


def test_a_horizon_in_another_unit_is_told_the_range():
    days = 3 * DAYS
    assert 0 < np.sum(EVENT & (days <= 5)) < 5
    for times, horizon in (days, 5), (days, 2), (days // 365, 1825):
        with pytest.raises(InputError, match=f"runs from {times.min()} to {times.max()}"):
            measured(times=times, horizon=horizon)
    found = measured(times=[f"{own} days" for own in days], horizon="5 days")
    assert found.metrics["recall"] == pytest.approx(np.mean(SCORE[EVENT & (days <= 5)] >= 0.3), 0.1)


def test_both_classes_must_be_seen_and_the_horizon_that_is_offered_will_do():
    with pytest.raises(InputError, match="no row has an event"):
        measured(0 * STATUS)
    with pytest.raises(InputError, match=r"No row has an event by the horizon of 0\.5"):
        measured(horizon=0.5)
    with pytest.raises(InputError, match="No row reaches the horizon of 5000"):
        measured(horizon=5000)
    with pytest.raises(InputError, match="too few") as error:
        measured(times=SPANS, horizon=f"{np.sort(DAYS)[-4] / 7} weeks")
    offered = str(error.value).partition("reach is ")[2].partition(". Give")[0]
    assert measured(times=SPANS, horizon=offered).metrics["npv"] > 0


def test_a_side_that_no_row_follows_to_the_horizon_has_no_risk_though_its_last_row_has_the_event():
    flagged, last = SCORE >= 0.3, SCORE.argmax()
    times, status = np.where(flagged, DAYS.clip(max=100), DAYS), STATUS * ~(flagged & (DAYS > 100))
    times[last], status[last] = 101, 1
    found = measured(status, times).metrics
    assert np.isnan(found["precision"])
    assert found["npv"] == pytest.approx(measured().metrics["npv"])


@pytest.mark.parametrize("column", ["status", "days"])
def test_a_missing_status_or_time_is_refused_with_a_remedy_that_works(cli, column):
    cells = {"status": STATUS.astype(float), "days": SPANS.copy()}
    cells[column][7] = None
    write(**cells)
    error = cli.error(*EVALUATE, "--horizon", "1y")
    assert "--drop-missing" in error
    assert "--partial-labels" not in error
    assert "Dropped 1 row" in cli(*EVALUATE, "--horizon", "1y", "--drop-missing").stderr


def test_a_short_horizon_that_is_meant_takes_the_unit_in_the_name_of_its_column(cli):
    days = 3 * DAYS
    pl.DataFrame({"y": 1 * EVENT, "s": SCORE, "fuDays": days, "t": days}).write_csv("days.csv")
    words = "evaluate", "s>=0.3", "days.csv", "--label=y", "--resamples=20"
    assert "--horizon 5d" in cli.error(*words, "--follow-up=fuDays", "--horizon=5")
    found = cli.json(*words, "--follow-up=fuDays", "--horizon=5d")
    cells = measured(times=[f"{own} days" for own in days], horizon="5 days")
    assert found["metrics"]["recall"] == pytest.approx(cells.metrics["recall"])
    for column, horizon in ("t", "5d"), ("fuDays", "5y"):
        assert "plain numbers" in cli.error(*words, "--follow-up", column, "--horizon", horizon)
