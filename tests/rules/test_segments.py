"""A segment rule decides alike in Python, Polars, databases and the command."""

import json
import math
import operator
import pickle
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlglot
from databases import DuckDB
from engine_checks import EDGES, edge_cases
from helpers import SAMPLES
from table_files import as_workbook

import phicut
from phicut import InputError, SegmentRule, ThresholdRule
from phicut._data.reader import make_sample
from phicut._data.request import Columns
from phicut._report.page import _sql
from phicut._rules.sql import DIALECTS
from phicut._stats.options import Options

DAY, NOON = date(2024, 1, 31), datetime(2024, 1, 31, 12)
NASTY = ["it's", 'a"b', "<script>", "=1+1", "a\\b", "x,y", "ł; --", "North", "north"]

# A rule's segments, a column, and the segment that each row is in: -1 for none.
IN_SQL_TOO = {
    "text": (NASTY, [*NASTY, "NORTH", None], [*range(9), -1, -1]),
    "padding": (["a", "a ", " b"], ["a", "a ", " a", "b", "b  ", "c"], [0, 1, 0, 2, 2, -1]),
    "codes": (["007", "7"], ["7", "007", "07"], [1, 0, -1]),
    "spellings of a number": (["1.1", "1.10"], ["1.10", "1.1", "1.100"], [1, 0, -1]),
    "a name for missing": (["NA", "EU"], ["EU", "NA", " NA", None], [1, 0, 0, -1]),
    "integers": ([1, -2, 2**60], [-2, 1, 2**60, 2**60 + 1, None], [1, 0, 2, -1, -1]),
    "integers as floats": ([1, 2], [2.0, 1.0, 1.5, math.nan, None], [1, 0, -1, -1, -1]),
    "floats": ([1.0, 0.1], [0.1, 1.0], [1, 0]),
    "floats as integers": ([1.0, 2.0], [2, 1, 3], [1, 0, -1]),
    "digits as integers": (["1", "2", "007"], [2, 1, 7], [1, 0, 2]),
    "as a file mixes them": ([7, "007", True], ["007", "7", "TRUE", "true"], [1, 0, 2, 2]),
    "truth values": ([False, True], [True, False, None], [1, 0, -1]),
    "no segments": ([], ["a", None], [-1, -1]),
    "dates as text": ([DAY, NOON], ["2024-01-31 12:00:00", "2024-01-31", None], [1, 0, -1]),
}
DATED = {
    "dates": ([DAY], [DAY, date(2024, 2, 1), None], [0, -1, -1]),
    "midnights": ([DAY], [datetime(2024, 1, 31), NOON], [0, -1]),
    "times as dates": ([datetime(2024, 1, 31), NOON], [DAY], [0]),
    "text as dates": (["2024-01-31"], [DAY], [0]),
}
CASES = {
    **IN_SQL_TOO,
    **DATED,
    "integers as text": ([1, 7], ["7", " 1.0", "007", "x"], [1, 0, 1, -1]),
    "truth as numbers": ([False, True], [1, 0, 2], [1, 0, -1]),
    "zones": (
        [NOON.replace(hour=14, tzinfo=timezone(timedelta(hours=2)))],
        [NOON.replace(tzinfo=UTC)],
        [0],
    ),
    "decimals": ([Decimal("1.50"), 2], [Decimal("2.00"), Decimal("1.50")], [1, 0]),
    "accents": (["\u00e9"], ["e\u0301", "e"], [0, -1]),
    "nothing but nulls": (["a"], [None, None], [-1, -1]),
}


def staged(segments, column, places):
    """Segment i cuts at i and the default at -1. Each row comes at its cut, and just below."""
    cuts = [ThresholdRule(at, "higher", "yes", "no", "s") for at in (*range(len(segments)), -1)]
    rule = SegmentRule(dict(zip(segments, cuts, strict=False)), cuts[-1], "g")
    frame = pl.DataFrame({"s": [*places, *np.subtract(places, 0.5)], "g": column * 2}, strict=False)
    return rule, frame, ["yes"] * len(places) + ["no"] * len(places)


def selected(database, rule, frame, dialect=None):
    return [
        row[0] for row in database.select(rule.to_sql(dialect=dialect or database.dialect), frame)
    ]


@pytest.mark.parametrize("case", CASES)
def test_a_segment_is_found_in_every_container_and_file(cli, case):
    made, frame, expected = staged(*CASES[case])
    made.save("rule")
    rule = phicut.load_rule("rule")
    assert rule == made == pickle.loads(pickle.dumps(made))
    assert hash(rule) == hash(made)
    column = frame["g"]
    containers = [
        column,
        column.to_list(),
        column.to_arrow(),
        pd.Series(column.to_list(), dtype=object),
    ]
    if column.dtype == pl.String:
        containers += [column.cast(pl.Categorical), column.to_pandas().astype("category")]
        containers += [column.to_arrow().dictionary_encode(), pa.chunked_array([column.to_arrow()])]
    if case != "integers":  # which would be rounded to floats, for the sake of a NaN
        containers += [column.to_numpy(), column.to_pandas()]
    for by in containers:
        assert rule.predict(frame["s"], by=by).tolist() == expected
    assert [rule.predict(score, by=value) for score, value in frame.rows()] == expected
    for engine in ("in-memory", "streaming"):
        found = frame.lazy().select(rule.to_polars()).collect(engine=engine)
        assert found["prediction"].to_list() == expected
    frame.write_csv("rows.csv")
    frame.write_parquet("rows.parquet")
    frame.write_ndjson("rows.jsonl")
    readers = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}
    for kind, out in [*zip(readers, readers, strict=True), ("csv", "parquet")]:
        cli("apply", "rule", f"rows.{kind}", "--out", f"out.{out}")
        assert readers[out](f"out.{out}")["prediction"].to_list() == expected


@pytest.mark.parametrize("case", CASES)
def test_a_file_is_parted_into_the_segments_that_apply_finds(cli, case):
    rule, frame, _ = staged(*CASES[case])
    frame.with_columns(y=1).write_csv("rows.csv")
    sample = make_sample(Columns("y", "s").adding(by="g"), Options(), "rows.csv", None, rule)
    assert sample.segment_column == "g"
    for value, part in sample.segments.items():
        assert set(np.ceil(part.source.batch.scores)) == {rule._rule_for(value).threshold}


@pytest.mark.parametrize("case", IN_SQL_TOO)
def test_a_database_finds_the_same_segment(database, case):
    rule, frame, expected = staged(*CASES[case])
    assert selected(database, rule, frame) == expected
    if (database.dialect, case) != ("sqlite", "dates as text"):  # it has no TIMESTAMP
        assert selected(database, rule, frame, "ansi") == expected


@pytest.mark.parametrize("case", DATED)
def test_a_database_finds_the_same_date(case):
    rule, frame, expected = staged(*CASES[case])
    assert selected(DuckDB(), rule, frame) == expected


def test_a_collation_that_ignores_case_is_overruled(database):
    if database.dialect == "postgres":
        pytest.skip("PostgreSQL has no such collation built in")
    rule, frame, expected = staged(["a", "A", "a "], ["A", "a", "A "], [1, 0, 1])
    sql = rule.to_sql(by="blind", dialect=database.dialect)
    inner = f"(SELECT {sql} FROM (SELECT g COLLATE NOCASE AS blind))"
    assert [row[0] for row in database.select(inner, frame)] == expected


@pytest.mark.slow
def test_two_thousand_segments_of_every_kind_of_cut(database):
    rng = np.random.default_rng(0)
    limits = [*rng.normal(size=1998).round(1), None, math.inf, -math.inf]
    cuts = [ThresholdRule(limit, str(rng.choice(["higher", "lower"]))) for limit in limits[::-1]]
    rule = SegmentRule({f"m{at}": cut for at, cut in enumerate(cuts[:-1])}, cuts[-1])
    places = np.append(np.arange(2001), np.tile([0, 1, 2], 3)).tolist()
    scores = [*rng.normal(size=2001).round(1), *np.repeat([-math.inf, 0, math.inf], 3)]
    beyond = {"higher": operator.ge, "lower": operator.le}
    expected = [
        int(cuts[at].threshold is not None and beyond[cuts[at].direction](s, cuts[at].threshold))
        for at, s in zip(places, scores, strict=True)
    ]
    by = [f"m{at}" for at in places]
    assert rule.predict(scores, by=np.array(by)).tolist() == expected
    frame = pl.DataFrame({"^s$": [*scores, None, math.nan], "^g$": [*by, "m5", "new"]})
    rows = database.select(rule.to_sql("^s$", by="^g$", dialect=database.dialect), frame)
    in_polars = frame.select(rule.to_polars("^s$", by="^g$"))["prediction"].to_list()
    assert [row[0] for row in rows] == in_polars == [*expected, None, None]


def test_narrow_floats_and_long_integers():
    for cut, expected in edge_cases():
        rule = SegmentRule({"a": cut}, replace(cut, threshold=None), "g")
        found = EDGES.with_columns(g=pl.lit("a")).select(rule.to_polars())
        assert found["prediction"].to_list() == expected


def test_segments_that_a_sample_of_the_rows_misses():
    by = np.zeros(2**18 + 2**16)
    by[[1, -2, -3]] = 5, math.nan, -1
    rule = SegmentRule(
        {0: ThresholdRule(2), -1: ThresholdRule(2), 5: ThresholdRule(0)}, ThresholdRule(0)
    )
    assert np.flatnonzero(rule.predict(np.ones(len(by)), by=by)).tolist() == [1, len(by) - 2]


@pytest.mark.parametrize(
    "by",
    [
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.cut([1, 9], 2),
        np.array([1, 2], "m8[D]"),
        np.array([0, 10**18], "M8[ns]"),
    ],
)
def test_any_other_segment_is_saved_and_found_again(tmp_path, by):
    segments = make_sample(Columns([0, 1], [0, 1]).adding(by=by), Options(), None).segments
    made, frame, expected = staged(list(segments), [0, 0], [0, 1])
    made.save(tmp_path / "rule")
    rule = phicut.load_rule(tmp_path / "rule")
    assert rule == made
    assert rule.predict(frame["s"], by=by.take([0, 1, 0, 1])).tolist() == expected


@pytest.mark.parametrize("dialect", DIALECTS)
def test_another_parser_reads_segments_as_text(dialect):
    read = {"ansi": "", "sqlserver": "tsql"}.get(dialect, dialect)
    texts = [text for text in NASTY if dialect != "mysql" or "\\" not in text]
    tree = sqlglot.parse_one(staged(texts, [0], [0])[0].to_sql(dialect=dialect), read=read)
    assert [case.this.name for case in tree.args["default"].args["ifs"]] == texts
    for segments in ([DAY, NOON], [True], [1.5]):
        tree = sqlglot.parse_one(staged(segments, [0], [0])[0].to_sql(dialect=dialect), read=read)
        assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == {"s", "g"}


def test_the_saved_sample_still_opens():
    cut = ThresholdRule(0.5, "higher", "fraud", "fine", "risk", "outcome")
    rules = {
        "north": replace(cut, threshold=0.25),
        "007": replace(cut, threshold=None),
        7: replace(cut, threshold=-math.inf),
        True: replace(cut, direction="lower"),
        DAY: cut,
        NOON: cut,
    }
    rule = phicut.load_rule(SAMPLES / "rule-v2-segments.json")
    assert rule == SegmentRule(rules, cut, "market") != SegmentRule(rules, cut)
    assert rule != SegmentRule(rules | {7: cut}, cut, "market")
    assert rule.rules == rules
    assert rule._rule_for(None) is rule._rule_for("south") is rule.default
    with pytest.raises(TypeError):
        rule.rules["south"] = cut


def entry(segment, **changes):
    return {"segment": segment, "threshold": 1, "direction": "higher"} | changes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rules": {}}, "not a list"),
        ({"rules": [1]}, "not a segment"),
        ({"rules": [entry("a", positive=2)]}, "not a segment"),
        ({"rules": [entry(1), entry(1.0)]}, "repeated"),
        ({"rules": [entry(None)]}, "not text, a number or a date"),
        ({"rules": [entry(["a"])]}, "not text, a number or a date"),
        ({"rules": [entry({"date": 1})]}, "not text, a number or a date"),
        ({"rules": [entry({"date": "soon"})]}, "soon"),
        ({"rules": [entry("a", threshold="1")]}, "not a finite number"),
        ({"rules": [entry("a", direction="up")]}, "direction"),
        ({"default": None}, "no kind of rule"),
        ({"segment_column": 1}, "not text"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, message):
    document = json.loads((SAMPLES / "rule-v2-segments.json").read_text())
    (tmp_path / "rule").write_text(json.dumps(document | change))
    with pytest.raises(InputError, match=f"damaged.*{message}"):
        phicut.load_rule(tmp_path / "rule")


CUT = ThresholdRule(0.5)
RULE = SegmentRule({"f": ThresholdRule(0.2), "m": ThresholdRule(None)}, CUT)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SegmentRule([CUT], CUT), "must map"),
        (lambda: SegmentRule({"a": 0.5}, CUT), "must be a ThresholdRule"),
        (lambda: SegmentRule({}, phicut.PairRule(0.5)), "must be a ThresholdRule"),
        (lambda: SegmentRule({"a": replace(CUT, positive=2)}, CUT), "labels or its columns"),
        (lambda: SegmentRule({math.nan: CUT}, CUT), "gets the default"),
        (lambda: SegmentRule({math.inf: CUT, "inf": CUT}, CUT), "read alike"),
        (lambda: RULE.predict([1, 2], by=["f"]), "lengths differ"),
        (lambda: RULE.predict(1, by=["f", "m"]), "lengths differ"),
        (lambda: RULE.predict([1, 2], by="sex"), "Pass the column itself"),
        (lambda: RULE.predict([1], by=pd.Series([[1, 2]])), "not lists"),
        (lambda: RULE.predict([math.nan], by=["f"]), "NaN"),
        (lambda: RULE.to_sql("s"), "no column of segments. Name it with by="),
        (lambda: RULE.to_polars("s", by=["f"]), "a column's name"),
    ],
)
def test_misuse_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_predict_warns_if_it_knows_no_row():
    with pytest.warns(UserWarning, match="holds 'F' and the rule's segments are 'f', 'm'"):
        RULE.predict(np.ones(10), by=["F"] * 10)


def test_its_sentence_and_its_sql_in_a_report():
    assert str(RULE) == (
        "Predict 1 when the score is 0.2 or higher for f, and 0.5 or higher for any other "
        "segment; otherwise 0. Flag nothing for m."
    )
    assert "(2,000 of them)" in str(SegmentRule(dict.fromkeys(range(2000), CUT), CUT))
    assert _sql(RULE, "duckdb") == RULE.to_sql("score", by="segment", dialect="duckdb")


def test_a_sample_remembers_the_name_of_its_segments():
    frame = pl.DataFrame({"y": [0, 1], "s": [0, 1], "sex": ["f", "m"]})
    assert make_sample(Columns("y", "s").adding(by="sex"), Options(), frame).segment_column == "sex"
    assert (
        make_sample(Columns([0, 1], [0, 1]).adding(by=frame["sex"]), Options(), None).segment_column
        == "sex"
    )
    assert (
        make_sample(Columns([0, 1], [0, 1]).adding(by=[0, 1]), Options(), None).segment_column
        is None
    )


def test_apply_counts_the_rows_that_get_the_default(cli, monkeypatch):
    monkeypatch.setattr("phicut._data.table.BATCH_ROWS", 2)
    RULE.save("rule")
    rows = {"s": [0.3, 0.9, 0.3, 0.9, 0.9, None], "sex": ["f", "m", None, "F", "x", "y"]}
    pl.DataFrame(rows).write_parquet("rows")
    assert "Name it with --by." in cli.error("apply", "rule", "rows")
    assert "--by cannot be used with a rule that" in cli.error("apply", "s>1", "rows", "--by=sex")
    assert "--out" in cli.error("apply", "rule", "rows", "--by=sex", "--json")
    given = "apply", "rule", "rows", "--by=sex", "--score=s", "--out=out.csv"
    told = cli(*given).stderr
    assert "decided 3 rows: 2 whose segment is unseen, and 1 whose segment is missing" in told
    assert "first at row 4 of rows: 'F', 'x'." in told
    assert pl.read_csv("out.csv")["prediction"].to_list() == [1, 0, 0, 1, 1, None]
    counts = cli.json(*given)
    assert counts["n_default"] == {"unseen": 2, "missing": 1}
    assert (counts["n_rows"], counts["n_blank"], counts["decisions"]) == (6, 1, {"0": 2, "1": 3})


def test_a_workbook_keeps_codes_apart_and_has_dates(cli):
    rule, _, _ = staged(["007", 7, DAY, True], [0], [0])
    rule.save("rule")
    rows = [(at - below, value) for below in (0, 0.5) for at, value in enumerate(rule.rules)]
    Path("rows.xlsx").write_bytes(as_workbook([("s", "g"), *rows]))
    counts = cli.json("apply", "rule", "rows.xlsx", "--out=out.xlsx")
    assert (counts["decisions"], counts["warnings"]) == ({"yes": 4, "no": 4}, [])


def test_what_the_user_calls_missing_is_no_segment(cli):
    staged(["NA"], [0], [0])[0].save("rule")
    Path("rows").write_text("s,g\n-0.5,NA\n")
    assert cli("apply", "rule", "rows").stdout.endswith(",no\n")
    assert cli("apply", "rule", "rows", "--missing=NA").stdout.endswith(",yes\n")
