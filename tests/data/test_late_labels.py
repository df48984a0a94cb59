"""Labels in files of their own give what the same labels give beside the scores."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from phicut._data import sources, table

RNG = np.random.default_rng(0)
FRAUD = RNG.random(400) < 0.3
ROWS = pl.DataFrame(
    {
        "id": np.arange(400) + 1,
        "risk": RNG.normal(2 * FRAUD).round(3),
        "rival": RNG.normal(FRAUD).round(3),
        "fraud": FRAUD.astype(int),
    }
)
LABELS = ROWS.select("id", "fraud").sample(fraction=1, shuffle=True, seed=0)
QUICK = "--label", "fraud", "--resamples", "0"
COMMANDS = {
    "tune": ("tune", "{}", "--score", "risk"),
    "evaluate": ("evaluate", "risk>=1", "{}"),
    "compare": ("compare", "{}", "--score", "risk", "--score", "rival"),
    "triage": ("triage", "{}", "--score", "risk", "--max-undecided", "0.1"),
}
JOINED = "--labels", "late.csv", "--id", "id"


def command(name="evaluate", file="scores.csv"):
    return *(word.format(file) for word in COMMANDS[name]), *QUICK


def figures(document):
    return {key: own for key, own in document.items() if key not in ("notes", "late_labels")}


@pytest.fixture(autouse=True)
def _files(cli):
    ROWS.write_csv("whole.csv")
    ROWS.drop("fraud").write_csv("scores.csv")
    LABELS.write_csv("late.csv")


@pytest.fixture
def expected(cli):
    return cli.json(*command(file="whole.csv"))["counts"]


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("design", [(), ("--partial-labels",)])
def test_each_command_gives_what_it_gives_on_joined_rows(cli, name, design):
    given = LABELS.head(200 if design else 400)
    ROWS.drop("fraud").join(given, "id", "left", maintain_order="left").write_csv("whole.csv")
    pl.concat([given, pl.DataFrame({"id": [900, 901], "fraud": [0, 1]})]).write_csv("late.csv")
    found = cli.json(*command(name), *JOINED, *design)
    assert figures(found) == figures(cli.json(*command(name, "whole.csv"), *design))
    assert found["late_labels"] == {
        "n_ids": len(given) + 2,
        "n_matched": len(given),
        "n_unmatched": 2,
    }
    assert "2 matched none" in found["notes"][-1]


def test_several_files_and_the_tables_own_labels_in_small_batches(cli, expected, monkeypatch):
    monkeypatch.setattr(table, "BATCH_ROWS", 64)
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 0)
    ROWS.with_columns(pl.when(pl.col("id") <= 100).then("fraud")).write_parquet("scores.parquet")
    LABELS.filter(pl.col("id").is_between(90, 250)).cast(pl.Float64).write_csv("late.csv")
    LABELS.filter(pl.col("id") > 200).cast({"fraud": bool}).write_ndjson("later.jsonl")
    found = cli.json(*command(file="scores.parquet"), *JOINED, "--labels", "later.jsonl")
    assert found["counts"] == expected


def test_the_label_and_the_score_need_not_be_named(cli):
    ROWS.select("id", "risk").write_csv("scores.csv")
    told = cli("tune", "scores.csv", *JOINED, "--resamples", "0")
    assert "Predict 1 when risk" in told.stdout
    assert "'fraud' as the label" in told.stderr


@pytest.mark.parametrize(
    ("in_scores", "in_labels"),
    [
        ("{:05}", "{}"),
        ("{}", "{:05}"),
        ("{}", "{}.0"),
        ("a{}", " a{} "),
        ("{}000", "{},000"),
        ("{}00000", "{}.0e+5"),
    ],
)
def test_ids_that_are_spelled_differently_match(cli, expected, in_scores, in_labels):
    def spelled(rows, form):
        texts = [form.format(n) for n in rows["id"]]
        texts = [f"{float(text):.2e}" if "e+" in text else text for text in texts]
        return rows.with_columns(id=pl.Series(texts))

    spelled(ROWS.drop("fraud"), in_scores).write_csv("scores.csv")
    spelled(LABELS, in_labels).write_csv("late.csv")
    assert cli.json(*command(), *JOINED)["counts"] == expected


def test_long_ids_are_told_apart_or_refused(cli, expected):
    long = pl.col("id") + 10**17
    ROWS.drop("fraud").with_columns(long).write_parquet("scores.parquet")
    given = *command(file="scores.parquet"), "--id", "id", "--labels"
    LABELS.with_columns(long).write_csv("late.csv")
    assert cli.json(*given, "late.csv")["counts"] == expected
    LABELS.with_columns(long.cast(pl.Float64)).write_parquet("late.parquet")
    assert "lost its last digits" in cli.error(*given, "late.parquet")
    LABELS.with_columns(long + pl.col("id") * 999).write_csv("late.csv")
    assert "only zeros after 15 digits" in cli.error(*given, "late.csv")


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [
        ("1,2,3", "1,0\n2,1\n1,1", "'1' has two values of 'fraud': '0' at line 2 of late.csv, and"),
        ("1,2,2", "1,0\n2,1", "'2' at line 3 of scores.csv and at line 4"),
        ("07,007,3", "7,0\n3,1", "could be for either"),
        ("07,08,3", "7,0\n08,1", "has the id '7', and scores.csv has '07'"),
        ("a,b,c", "A,0\nb,1", "has the id 'A', and scores.csv has 'a'"),
        ("1,2,3", "1.23457E+15,0\n2,1", "lost its last digits"),
        ("1,2,3", "x1,0\nx2,1", "No id in late.csv"),
        ("1,2,3", "1,0\n,1", "line 3 of late.csv has no id"),
        ("1,2,3", "1,\n2,", "no labels in late.csv"),
        ("1,2,3", "1,0\n2,1", "missing in 1 row, first at line 4 of scores.csv. If only some"),
    ],
)
def test_a_doubtful_match_stops(cli, scores, labels, message):
    rows = (f"{name},{at}\n" for at, name in enumerate(scores.split(",")))
    Path("scores.csv").write_text("id,risk\n" + "".join(rows))
    Path("late.csv").write_text(f"id,fraud\n{labels}\n")
    assert message in cli.error(*command(), *JOINED)


def test_a_label_that_contradicts_the_tables_own_stops(cli):
    LABELS.with_columns(pl.col("fraud") ^ (pl.col("id") == 7).cast(int)).write_csv("late.csv")
    told = cli.error(*command(file="whole.csv"), *JOINED)
    assert "The id '7' has two values" in told
    assert "line 8 of whole.csv" in told


@pytest.mark.parametrize("columns", [["id"], ["id", "fraud"], ["id", "rival"]])
def test_a_list_of_positives_needs_the_rest_to_be_called_negative(cli, expected, columns):
    ROWS.filter(FRAUD).select(columns).write_csv("late.csv")
    for design in ((), ("--partial-labels",), ("--drop-missing",)):
        assert "give --unlisted-negative" in cli.error(*command(), *JOINED, *design)
    assert cli.json(*command(), *JOINED, "--unlisted-negative")["counts"] == expected


def test_reviews_are_no_list_of_all_the_positives(cli, expected):
    ROWS.filter(pl.col("risk") >= 1).select("id", "fraud").write_csv("late.csv")
    assert "has negatives too" in cli.error(*command(), *JOINED, "--unlisted-negative")
    ROWS.filter(FRAUD).select("id").write_csv("chargebacks.csv")
    both = *JOINED, "--labels", "chargebacks.csv", "--unlisted-negative"
    assert cli.json(*command(), *both)["counts"] == expected


def test_a_list_takes_the_classes_of_a_saved_rule(cli):
    ROWS.with_columns(pl.col("fraud").replace_strict({0: "fine", 1: "bad"})).write_csv("whole.csv")
    cli(*command("tune", "whole.csv"), "--positive", "bad", "--out", "rule.json")
    ROWS.filter(FRAUD).select("id").write_csv("late.csv")
    found = cli.json("evaluate", "rule.json", "scores.csv", *JOINED, "--unlisted-negative")
    assert figures(found) == figures(cli.json("evaluate", "rule.json", "whole.csv"))


def test_labels_under_another_name_are_not_taken_for_a_list(cli):
    LABELS.rename({"fraud": "outcome"}).write_csv("late.csv")
    assert "'outcome'" in cli.error(*command(), *JOINED, "--unlisted-negative")


@pytest.mark.parametrize("durations", [False, True])
def test_the_follow_up_may_come_with_the_labels(cli, durations):
    days = pl.col("id") * 7 % 100
    rows = ROWS.with_columns(days=pl.duration(days=days) if durations else days)
    rows.write_parquet("whole.parquet")
    rows.select("id", "fraud", "days").reverse().write_parquet("late.parquet")
    design = "--follow-up", "days", "--horizon", "60d" if durations else "60"
    found = cli.json(*command(), "--labels", "late.parquet", "--id", "id", *design)
    assert figures(found) == figures(cli.json(*command(file="whole.parquet"), *design))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (JOINED[:2], "--labels needs --id"),
        (JOINED[2:], "--id needs --labels"),
        (["--unlisted-negative"], "--unlisted-negative needs --labels"),
        ([*JOINED, "--unlisted-negative", "--partial-labels"], "--partial-labels cannot be used"),
        ([*JOINED, "--calibrated"], "--labels cannot be used with --calibrated"),
        ([*JOINED, "--out", "late.csv"], "would replace late.csv"),
    ],
)
def test_a_flag_with_no_meaning_is_refused(cli, flags, message):
    assert message in cli.error(*command("tune"), *flags)
