"""A rule of several comparisons decides alike everywhere, and is judged by its decisions."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import SAMPLES
from written_rules import random_rules

import phicut
from phicut import InputError, parse_rule

GAPS, TEXTS, DECISIONS = random_rules(30)
TEXT = "crp>=90 or (age>62 and fever==yes)"
FLAGS = (pl.col("crp") >= 90) | ((pl.col("age") > 62) & (pl.col("fever") == "Yes"))
QUICK = {"n_resamples": 20}


def patients(n=400):
    rng = np.random.default_rng(0)
    ill = (rng.random(n) < 0.3).astype(int)
    columns = {
        "ill": ill,
        "crp": rng.normal(60 + 40 * ill, 25).round(),
        "age": rng.integers(30, 90, n),
        "fever": np.where(rng.random(n) < 0.2 + 0.4 * ill, "Yes", "no"),
        "site": rng.choice(["north", "south"], n),
        "days": rng.integers(1, 900, n),
    }
    return pl.DataFrame(columns)


ROWS = patients()
SOME = ROWS.with_columns(fever=pl.when(pl.col("days") > 60).then("fever"))


def counts(rows, flags=FLAGS):
    cells = [(True, 1), (True, 0), (False, 1), (False, 0)]
    return tuple(len(rows.filter(flags == flagged, ill=ill)) for flagged, ill in cells)


def test_random_rules_decide_alike_in_python_and_polars():
    assert {own for each in DECISIONS for own in each} == {0, 1, None}
    for text, wanted in zip(TEXTS, DECISIONS, strict=True):
        rule, decided = parse_rule(text), [own is not None for own in wanted]
        assert GAPS.select(rule.to_polars())["prediction"].to_list() == wanted, text
        rows = GAPS.filter(decided)
        known = [own for own in wanted if own is not None]
        assert [*rule.predict(rows[:9]), *rule.predict(rows[-9:])] == known[:9] + known[-9:], text


def test_random_rules_decide_alike_in_a_database(database):
    rows = GAPS
    if database.dialect == "sqlite":  # which has no float32
        rows = GAPS.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
    sql = ", ".join(parse_rule(text).to_sql(dialect=database.dialect) for text in TEXTS)
    assert database.select(sql, rows) == list(zip(*DECISIONS, strict=True))


def test_the_deepest_rule_is_not_too_deep_for_a_database(database):
    text = "t==положительный"
    for _ in range(12):
        text = f"t==x or t!=x and ({text})"
    sql = parse_rule(text).to_sql(dialect=database.dialect)
    assert database.select(sql, pl.DataFrame({"t": ["ПоЛожительный", "нет"]})) == [(1,), (0,)]


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_random_rules_are_applied_alike(cli, name):
    GAPS.write_csv("rows.csv")
    GAPS.write_parquet("rows.parquet")
    for text, wanted in zip(TEXTS[:6], DECISIONS, strict=False):
        printed = cli("apply", text, name).stdout
        assert pl.read_csv(io.StringIO(printed))["prediction"].to_list() == wanted, text


def test_predict_needs_only_the_values_that_matter():
    rule = parse_rule(TEXT)
    assert rule.predict({"crp": 95, "age": None, "fever": None}) == 1
    assert rule.predict([[10, 30, None], [None, 70, "yes"]]).tolist() == [0, 1]
    with pytest.raises(InputError, match="missing in 1 row, first at row 1"):
        rule.predict([[10, 30, None], [10, 70, None]])
    with pytest.raises(InputError, match="Did you mean 'CRP'"):
        rule.predict(ROWS.rename({"crp": "CRP"}))
    with pytest.raises(InputError, match="one order"):
        rule.predict(ROWS, top=3)


@pytest.mark.parametrize(
    ("value", "cells"),
    [("1", [1.0, 2.0]), ("1.0", ["01", "10"]), ("1", [True, False]), ("007", [7, 70])],
)
def test_a_value_is_found_in_another_type(value, cells):
    assert parse_rule(f"x=={value}").predict(cells).tolist() == [1, 0]


def test_a_value_that_the_column_never_holds_gives_no_figure(cli):
    ROWS.write_csv("rows.csv")
    for text in ("fever==yse", "fever==1", "ill==yes", "fever==y", "fever==yess"):
        assert "never holds" in cli.error("apply", text, "rows.csv")
        with pytest.raises(InputError, match="never holds"):
            parse_rule(text).predict(ROWS)
    assert "no number" in cli.error("apply", "fever>0 or crp>9", "rows.csv", "--out", "new.csv")
    # A batch may lack a value, but the rows that judge a rule may not.
    assert "never holds 'east'" in cli("apply", "site==east", "rows.csv").stderr
    assert parse_rule("stage==4a").predict([1]).tolist() == [0]
    ROWS.filter(site="south").write_csv("new.csv")
    watch = cli("monitor", "site==north", "new.csv", "--reference", "rows.csv", "--label", "ill")
    assert "never holds 'north'" in " ".join(watch.output.split())
    for command in (["evaluate"], ["monitor", "--reference", "rows.csv"]):
        told = cli.error(*command, "site!=east", "rows.csv", "--label", "ill")
        assert "it holds 'north', 'south'" in told


@pytest.mark.parametrize(
    ("value", "cells"),
    [
        ("male", ["M", "F"]),
        ("m", ["Male", "Female"]),
        ("male", [1, 2]),
        ("1", ["M", "F"]),
        ("positive", ["pos", "neg"]),
        ("yes", ["yes", "Y", "no"]),
        ("non-smoker", ["non smoker", "smoker"]),
        ("nonsmoker", ["nonsmoker", "non_smoker"]),
        ("Bogota", ["Bogotá", "Lima"]),
        ("east", pl.Series(["north"], dtype=pl.Enum(["north", "south"]))),
    ],
)
def test_another_spelling_or_coding_decides_no_row(value, cells):
    with pytest.raises(InputError, match="Spell them alike"):
        parse_rule(f"x=={value}").predict(cells)


@pytest.mark.parametrize(
    ("text", "cells", "flags"),
    [
        ("x==AB", ["A", "B", "O"], [0, 0, 0]),
        ("x==A-", ["A", "A-", "A+"], [0, 1, 0]),
        ("x==unknown", [1, 2], [0, 0]),
        ("x==male", ["F"], [0]),
        ("x==yes or x==y", [" YES", "y", "no"], [1, 1, 0]),
        ("x==south", pl.Series(["north"], dtype=pl.Enum(["north", "south"])), [0]),
    ],
)
def test_a_rare_value_is_no_mistake(text, cells, flags):
    assert parse_rule(text).predict(cells).tolist() == flags


def test_only_undecided_rows_are_refused_dropped_or_left_blank(cli):
    SOME.write_csv("rows.csv", null_value="NA")
    blank = SOME.select(FLAGS).null_count().item()
    assert 0 < blank < SOME["fever"].null_count()
    evaluate = "evaluate", TEXT, "rows.csv", "--label", "ill", "--resamples", 20
    assert f"missing in {blank} rows" in cli.error(*evaluate)
    assert tuple(cli.json(*evaluate, "--drop-missing")["counts"].values()) == counts(SOME)
    assert cli.json("apply", TEXT, "rows.csv", "--out", "decided.csv")["n_blank"] == blank
    with pytest.warns(UserWarning, match=f"Left out {blank} new rows"):
        watch = phicut.monitor(parse_rule(TEXT), "ill", data=ROWS, new_data="rows.csv", **QUICK)
    assert watch.flag_rate == pytest.approx(SOME.select(FLAGS.mean()).item())


def test_dropping_is_refused_where_the_rows_left_would_flatter_the_rule(cli):
    half = ROWS.with_columns(fever=pl.when(pl.col("days") > 450).then("fever"))
    half.write_csv("rows.csv")
    lost = len(half.filter(pl.col("fever").is_null(), pl.col("crp") < 90))
    asked = "crp>=90 or fever==yes", "rows.csv", "--label", "ill", "--drop-missing"
    assert f"Dropping the {lost} rows" in cli.error("evaluate", *asked)


def test_a_score_stands_in_only_for_a_column_that_is_absent(cli):
    text, told = "crp>=90 or fever==yes", "'age' cannot be read in its place"
    ROWS.write_csv("rows.csv")
    assert told in cli.error("apply", text, "rows.csv", "--score", "age", "--out", "decided.csv")
    with pytest.raises(InputError, match=told):
        phicut.evaluate(parse_rule(text), "ill", "age", data=ROWS)
    ROWS.rename({"crp": "protein"}).write_csv("rows.csv")
    found = cli.json("evaluate", text, "rows.csv", "--label", "ill", "--score", "protein")
    flags = (pl.col("crp") >= 90) | (pl.col("fever") == "Yes")
    assert tuple(found["counts"].values()) == counts(ROWS, flags)


def test_a_cell_beyond_a_detection_limit_is_blank_only_where_it_matters(cli):
    Path("rows.csv").write_text("x,y\n<5,0\n<5,9\n<1,0\n>4,0\n2,0\n")
    lines = cli("apply", "x>1 and x<3 or y>5", "rows.csv").stdout.splitlines()
    assert [line.split(",")[2] for line in lines[1:]] == ["", "1", "0", "0", "1"]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (TEXT, FLAGS),
        ("fever==yes", pl.col("fever") == "Yes"),
        ("crp>70 and crp<130", pl.col("crp").is_between(70, 130, "none")),
    ],
)
def test_it_is_evaluated_and_monitored_from_frames_and_files(text, flags, tmp_path):
    rule, path = parse_rule(text), tmp_path / "rows.csv"
    ROWS.write_csv(path)
    assert phicut.evaluate(rule, ROWS["ill"], ROWS, **QUICK).counts == counts(ROWS, flags)
    for data in (ROWS, path):
        seen = phicut.evaluate(rule, "ill", data=data, by="fever", **QUICK)
        assert (seen.counts, seen.auc) == (counts(ROWS, flags), None)
        assert seen.segments["no"].counts == counts(ROWS.filter(fever="no"), flags)
        watch = phicut.monitor(rule, "ill", data=data, new_data=ROWS[:200].drop("ill"), **QUICK)
        assert watch.flag_rate == pytest.approx(ROWS[:200].select(flags.mean()).item())


@pytest.mark.parametrize(
    "design",
    [
        {"sample_weight": "days", "groups": "age"},
        {"follow_up": "days", "horizon": 500},
        {"label_chance": "chance"},
        {"constraints": "recall>=0.6", "guarantee": True},
        {"prevalence": 0.05},
        {"costs": {"fp": 1, "fn": "days"}},
    ],
    ids=lambda design: next(iter(design)),
)
def test_each_design_gives_what_it_gives_for_a_column_of_the_decisions(design):
    rows = ROWS.with_columns(flag=FLAGS.cast(int), chance=pl.when(FLAGS).then(1).otherwise(0.5))
    if "label_chance" in design:
        rows = rows.with_columns(ill=pl.when(FLAGS | (pl.col("days") % 2 == 0)).then("ill"))
    seen, wanted = (
        phicut.evaluate(parse_rule(text), "ill", data=rows, **design, **QUICK)
        for text in (TEXT, "flag>=1")
    )
    assert (*seen.counts, seen.value) == pytest.approx((*wanted.counts, wanted.value))
    assert seen.interval == pytest.approx(wanted.interval, rel=0.1)
    assert seen.passed == wanted.passed


def test_partial_labels_are_refused_by_name():
    with pytest.raises(InputError, match=r"partial_labels.*a written rule.*label_chance"):
        phicut.evaluate(parse_rule(TEXT), "ill", data=ROWS, partial_labels=True)
    unlabelled = ROWS.with_columns(ill=pl.when(pl.col("crp") > 60).then("ill"))
    with pytest.raises(InputError, match="chance with label_chance"):
        phicut.evaluate(parse_rule(TEXT), "ill", data=unlabelled)


def test_it_is_audited_by_a_column_of_its_decisions(cli):
    ROWS.drop("ill").write_csv("rows.csv")
    sample = "sample", "--rows", 150, "--out", "audit.csv", "--rule"
    assert "phicut apply" in cli.error(*sample, TEXT, "rows.csv")
    cli("apply", TEXT, "rows.csv", "--out", "decided.csv")
    cli(*sample, "prediction>=1", "decided.csv")
    sheet = pl.read_csv("audit.csv")
    sheet.with_columns(label=(pl.col("crp") > 80).cast(int)).write_csv("audit.csv")
    seen, wanted = (
        cli.json("evaluate", text, "decided.csv", "--labels", "audit.csv", "--resamples", 20)
        for text in (TEXT, "prediction>=1")
    )
    assert seen["counts"] == pytest.approx(wanted["counts"])


def test_a_pair_of_cuts_takes_its_classes_from_the_rows(cli):
    ROWS.with_columns(pl.col("ill").replace_strict({0: "well", 1: "ill"})).write_csv("rows.csv")
    given = "rule out crp<50, rule in crp>=100", "rows.csv", "--label", "ill", "--positive", "ill"
    wanted = phicut.TriageRule(50, 100, "higher", "ill", "well", "undecided", "crp", "ill")
    for command in (["evaluate"], ["monitor", "--reference", "rows.csv"]):
        assert cli.json(*command, *given, "--resamples", 20)["rule"] == wanted.to_dict()


def test_the_sample_opens_and_decides_and_damage_is_named(tmp_path):
    rule = phicut.load_rule(path := SAMPLES / "rule-v3-written.json")
    assert pickle.loads(pickle.dumps(rule)) == rule == phicut.WrittenRule(TEXT, "admit", "home")
    wanted = ROWS.select(FLAGS.replace_strict({True: "admit", False: "home"})).to_series()
    assert rule.predict(ROWS).tolist() == wanted.to_list()
    for damage in ("crp>=", 5, "(" * 500):
        stored = json.loads(path.read_text()) | {"condition": damage}
        (tmp_path / "rule").write_text(json.dumps(stored))
        with pytest.raises(InputError, match="damaged"):
            phicut.load_rule(tmp_path / "rule")
