"""A hurried command stops, and its remedy gives the figure that the hidden truth has."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import phicut

N = 3000
RNG = np.random.default_rng(0)
SICK, SHARED = RNG.random(N) < 0.2, RNG.normal(size=N)
OLD, NEW = (1.8 * SICK + 0.8 * SHARED + 0.6 * RNG.normal(size=N) for _ in range(2))
CHANCE = np.where(OLD >= 1, 1, 0.1)
VERIFIED = RNG.random(N) < CHANCE
ONSET, LAST_SEEN = RNG.exponential(6000 * np.exp(-OLD)), RNG.uniform(100, 4000, N)
QUICK = "--resamples", 100


def write(**columns):
    pl.DataFrame({"old": OLD, "new": NEW, **columns}, nan_to_null=True).write_csv("study.csv")


def holds(found, name, truth):
    low, high = found["intervals"][name]
    return low < truth < high


def test_another_test_decided_who_was_verified(cli):
    # None of these says anything of the label beyond the score, unless it came with the label.
    harmless = {"audited": VERIFIED & (OLD < 1), "stage": VERIFIED * SICK * (1 + np.arange(N) % 3)}
    write(sick=np.where(VERIFIED, SICK, np.nan), chance=CHANCE, verified=VERIFIED, **harmless)
    asked = "study.csv", "--label", "sick", *QUICK
    assert "'old' bears on that" in cli.error("evaluate", "new>=1", *asked, "--partial-labels")
    found = cli.json("evaluate", "new>=1", *asked, "--label-chance", "chance")
    assert holds(found, "recall", np.mean(NEW[SICK] >= 1))
    found = cli.json("evaluate", "old>=1", *asked, "--partial-labels")
    assert holds(found, "recall", np.mean(OLD[SICK] >= 1))
    cli("compare", *asked, "--rule", "old>=1", "--rule", "new>=1", "--partial-labels")


def test_unverified_patients_are_not_negatives(cli):
    asked = "evaluate", "old>=1", "study.csv", "--label", "sick", *QUICK
    write(sick=1 * (SICK & VERIFIED), verified=np.where(VERIFIED, "yes", "No"))
    assert f"all {np.sum(~VERIFIED):,} rows that 'verified'" in cli.error(*asked)
    write(sick=1 * SICK, verified=1 * ~SICK * (OLD < 0))  # as of an account that is to be trusted
    cli(*asked)


@pytest.mark.parametrize(
    "command",
    [
        ("evaluate", "old>=1", "study.csv"),
        ("tune", "study.csv", "--score", "old"),
        ("triage", "study.csv", "--score", "old", "--max-undecided", 0.2),
        ("compare", "study.csv", "--rule", "old>=1", "--rule", "new>=1"),
    ],
    ids=lambda command: command[0],
)
def test_a_patients_visits_are_not_independent(cli, command):
    write(sick=np.repeat(SICK[: N // 10], 10), PatientID=np.arange(N) // 10)
    assert "'PatientID' as --group" in cli.error(*command, "--label", "sick")
    write(sick=SICK, PatientID=np.arange(N))
    cli(*command, "--label", "sick", "--resamples", 0)


def test_a_status_needs_its_follow_up(cli):
    write(relapsed=1 * (ONSET <= LAST_SEEN), days=np.minimum(ONSET, LAST_SEEN).round())
    asked = "study.csv", "--label", "relapsed", *QUICK
    for command in ("evaluate", "old>=1"), ("fit", "--out", "model"), ("tune", "--score", "old"):
        assert "'days' looks like a follow-up" in cli.error(*command, *asked)
    cli("tune", *asked, "--score", "old", "--horizon", "none")
    found = cli.json("evaluate", "old>=1", *asked, "--follow-up", "days", "--horizon", 1826)
    assert holds(found, "precision", np.mean(ONSET[OLD >= 1] <= 1826))
    swapped = "--label", "days", "--follow-up", "relapsed", "--horizon", 1826
    assert "not swapped" in cli.error("evaluate", "old>=1", "study.csv", *swapped)
    write(relapsed=1 * (ONSET <= 1826), days=np.minimum(ONSET, 1826))  # nobody was lost
    cli("evaluate", "old>=1", *asked)


VISITS = {"sick": np.repeat(SICK[: N // 10], 10), "patient": np.arange(N) // 10}
CENSORED = {"sick": ONSET <= LAST_SEEN, "survtime": np.minimum(ONSET, LAST_SEEN).astype("m8[s]")}
UNCHECKED = {"sick": SICK & VERIFIED, "verified": VERIFIED}
RULE = phicut.parse_rule("old>=1")


@pytest.mark.parametrize(
    "kind",
    [dict, pd.DataFrame, lambda own: pl.from_pandas(pd.DataFrame(own)).lazy()],
    ids=["dict", "pandas", "lazy"],
)
def test_python_stops_as_the_command_does(kind):
    calls = (
        lambda **given: phicut.tune("sick", "old", **given),
        lambda **given: phicut.evaluate(RULE, "sick", **given),
        lambda **given: phicut.compare("sick", ["old", "new"], **given),
        lambda **given: phicut.triage("sick", "old", max_undecided=0.2, **given),
    )
    for columns, told, remedy in (
        (VISITS, "'patient' as groups=", {"groups": "patient"}),
        (CENSORED, "give horizon='none'", {"horizon": "none"}),
        (UNCHECKED, "give partial_labels=True", None),
    ):
        data = kind({"old": OLD + 2 * columns["sick"], "new": NEW + columns["sick"], **columns})
        for call in calls:
            with pytest.raises(phicut.InputError, match=told):
                call(data=data)
        for call in calls[:2] if remedy else ():
            call(data=data, n_resamples=0, **remedy)


def test_other_entries_may_hold_anything_and_a_stream_is_read_once():
    odd = {"patient": 7, "user": [[1, 2]] * N, "verified": "no", "client": {}, "survtime": [1, 2]}
    table = pl.DataFrame({"old": OLD, "sick": SICK, "patient": np.arange(N)}).to_arrow()
    for data in {"old": OLD, "sick": SICK, **odd}, table.to_reader():
        found = phicut.evaluate(RULE, "sick", data=data, n_resamples=0)
        assert found.metrics["recall"] == np.mean(OLD[SICK] >= 1)


def test_monitor_stops_where_it_has_a_remedy(cli):
    write(sick=SICK)
    phicut.tune("sick", "old", data="study.csv", n_resamples=20).rule.save("r.json")
    asked = "monitor", "r.json", "study.csv", "--resamples", 20
    write(sick=SICK & VERIFIED, verified=VERIFIED)
    assert "Leave their labels empty. If" in cli.error(*asked)
    assert "a reference in which" in cli.error(*asked, "--reference", "study.csv")
    write(sick=ONSET <= LAST_SEEN, survtime=np.minimum(ONSET, LAST_SEEN))
    assert "give --horizon none" in cli.error(*asked)
    cli(*asked, "--horizon", "none")
    write(**VISITS, month=np.arange(N) % 2)
    assert "'patient' as --group" in cli.error(*asked)
    with pytest.raises(phicut.InputError, match="'patient' as new_groups="):
        phicut.monitor(phicut.load_rule("r.json"), new_data="study.csv")
    cli(*asked, "--group", "patient")
    cli(*asked, "--period", "month")


def test_a_sheet_that_lost_its_columns_is_no_random_sample(cli):
    write(sick=SICK)
    for name in "to_label.csv", "first.xlsx":
        cli("sample", "study.csv", "--score=old", "--label=truth", "--rows=60", "--out", name)
    pl.read_csv("to_label.csv").select("old", "sick").write_csv("to_label.csv")
    book = openpyxl.load_workbook("first.xlsx")
    book.active.delete_cols(4, 3)
    book.save("tidy.xlsx")
    for name in "to_label.csv", "tidy.xlsx":
        assert "no random sample" in cli.error("evaluate", "old>=1", name, "--label=sick")
        assert "no random sample" in cli.error("tune", name, "--score=old", "--label=sick")


def test_a_label_is_not_its_own_score(cli):
    write(sick=1 * SICK, ill=np.where(SICK, "yes", "no"))
    for command in (
        "evaluate sick>=1 study.csv --label sick",
        "evaluate ill==yes study.csv --label ill",
        "monitor sick>=1 study.csv --reference study.csv --label sick",
    ):
        assert "both the label" in cli.error(*command.split())


def test_counts_and_agreed_terms_are_not_follow_up(cli):
    counts = dict.fromkeys(("followers", "followup_calls", "surveillance_visits"), ONSET.round())
    write(status=1 * SICK, months=np.where(OLD > 1, 60, 36), **counts)
    cli("evaluate", "old>=1", "study.csv", "--label", "status", "--resamples", 0)
    for name in ("FollowUp", "survtime", "days_of_follow_up", "Follow-up (months)"):
        write(status=1 * SICK, **{name: ONSET.round()})
        assert "like a follow-up" in cli.error("evaluate", "old>=1", "study.csv", "--label=status")


def test_a_measurement_is_not_taken_for_an_unseen_band(cli):
    write(sick=1 * SICK, size=np.where(NEW > 1, ">20", "small"))
    features = "--feature", "size", "--model", "logistic", "--out", "model"
    cli("fit", "study.csv", "--label", "sick", *features, *QUICK)
    cli("evaluate", "model", "study.csv", "--report", "page.html", *QUICK)
    assert "scores were read from" not in Path("page.html").read_text("utf-8")
    write(sick=1 * SICK, size=(20 * NEW).round())
    assert "learnt it as the categories" in cli.error("evaluate", "model", "study.csv")


def test_a_pilot_plans_no_study_of_a_rule_that_flags_everyone(cli):
    write(sick=1 * SICK)
    asked = "--label", "sick", "--score", "old", "--metric", "sensitivity", "--width", 0.1
    assert "flags every row or none" in cli.error("plan", "study.csv", *asked)


def test_a_model_passes_no_gate_on_the_rows_that_it_learnt_from(cli):
    write(sick=1 * SICK)
    cli("fit", "study.csv", "--label", "sick", "--model", "logistic", "--out", "model", *QUICK)
    gate = "evaluate", "model", "study.csv", "--require", "recall>=0.3", "--check", *QUICK
    assert "flatter it" in cli.error(*gate)
    write(sick=1 * SICK, new=OLD)
    cli(*gate)


def test_a_column_that_was_not_asked_for_need_not_be_readable(tmp_path):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"y": np.arange(400) % 2, "s": rng.random(400)})
    rows[:200].with_row_index("patient").write_parquet(tmp_path / "a.parquet")
    rows[200:].write_parquet(tmp_path / "b.parquet")
    failing = rows.lazy().with_columns(user=pl.format("u{}", "y").cast(int))
    expected = phicut.tune("y", "s", data=rows, n_resamples=20).rule.threshold
    for data in tmp_path, failing:
        assert phicut.tune("y", "s", data=data, n_resamples=20).rule.threshold == expected
    with pytest.raises(phicut.InputError, match="'patient' has 40 values"):
        phicut.tune(
            "y",
            "s",
            data=failing.with_columns(patient=pl.col("y") + 2 * (pl.col("s") * 20).cast(int)),
        )
