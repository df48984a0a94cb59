"""A rule's SQL decides as the rule does, in real databases; other dialects are parsed."""

import math
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import sqlglot
from databases import SQLite
from engine_checks import EDGES, edge_cases
from helpers import SAMPLES, problems
from hypothesis import given
from hypothesis import strategies as st

import phicut
from phicut._rules.sql import DIALECTS
from phicut._rules.threshold import ThresholdRule

pytestmark = pytest.mark.filterwarnings("ignore:The positives tend")

NASTY = "a\"b`c]d'e\\f; --ł"


def decided(database, rule, scores, name="s", dialect=None):
    sql = rule.to_sql(name, dialect=dialect or database.dialect)
    return [row[0] for row in database.select(sql, pl.DataFrame({name: scores}))]


@given(
    problem=problems(),
    direction=st.sampled_from(["higher", "lower"]),
    metric=st.sampled_from(["mcc", "recall", "fpr"]),
)
def test_a_database_decides_as_predict_does(database, problem, direction, metric):
    labels, scores, _ = problem
    if database.dialect == "sqlite" and scores.dtype == np.uint64:
        scores = (scores // 2).astype(np.int64)  # it has no unsigned integers
    rule = phicut.optimize(labels, scores, direction=direction, metric=metric).rule
    assert decided(database, rule, scores) == rule.predict(scores).tolist()
    if database.dialect != "sqlite":
        assert decided(database, rule, scores, dialect="ansi") == rule.predict(scores).tolist()


@pytest.mark.parametrize("threshold", [0.5, None, math.inf, -math.inf, 5e-324, -5e-324])
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_null_and_nan_give_null_and_text_stays_text(database, threshold, direction):
    rule = ThresholdRule(threshold, direction, NASTY, "no")
    scores = [-math.inf, 0.0, 0.5, 1.0, math.inf]
    for dialect in (database.dialect, "ansi"):
        found = decided(database, rule, [*scores, None, math.nan], NASTY, dialect)
        assert found == [*rule.predict(scores), None, None]


def test_narrow_floats_and_long_integers(database):
    rules, expected = zip(*edge_cases(), strict=True)
    if database.dialect == "sqlite":  # it has no float32, and holds such scores widened
        wide = [r.predict(EDGES[r.score_column][:4].to_numpy().tolist()).tolist() for r in rules]
        expected = [[*own, *rest[4:]] for own, rest in zip(wide, expected, strict=True)]
    rows = database.select(", ".join(r.to_sql(dialect=database.dialect) for r in rules), EDGES)
    assert list(map(list, zip(*rows, strict=True))) == list(expected)


@pytest.mark.parametrize("kind", ["pair", "multiclass", "multilabel"])
def test_rules_of_several_scores(database, kind):
    rule = phicut.load_rule(SAMPLES / f"rule-v1-{kind}.json")
    names = [f"Score {at}" for at in range(len(rule._needs.subjects))]
    scores = np.random.default_rng(0).dirichlet(np.ones(len(names)), 200)
    rows = database.select(
        rule.to_sql(names, dialect=database.dialect), pl.DataFrame(scores, names)
    )
    assert list(map(list, rows)) == rule.predict(scores).reshape(200, -1).tolist()


@pytest.mark.parametrize("labels", [(0, "fraud"), ("no", 1.5), (False, "yes"), (2, True)])
def test_labels_of_mixed_types_become_text_as_in_polars(database, labels):
    rule = ThresholdRule(0.5, "higher", labels[1], labels[0])
    in_polars = pl.DataFrame({"s": [0.0, 1.0]}).select(rule.to_polars("s"))["prediction"]
    assert decided(database, rule, [0.0, 1.0]) == in_polars.to_list() == list(map(str, labels))
    several = phicut.tune([0, 1, 2] * 9, np.tile(np.eye(3), (9, 1)), n_resamples=0).rule
    sql = replace(several, classes=(*labels, 7)).to_sql(["a", "b", "c"], dialect=database.dialect)
    rows = database.select(sql, pl.DataFrame(np.eye(3), ["a", "b", "c"]))
    assert rows == [(str(label),) for label in (*labels, 7)]


@pytest.mark.parametrize("dialect", [*DIALECTS, "tsql"])
def test_another_parser_reads_names_as_names(dialect):
    label = NASTY.replace("\\", "") if dialect == "mysql" else NASTY
    name = NASTY.replace('"', "") if dialect == "oracle" else NASTY
    sql = ThresholdRule(0.5, "higher", label, "no").to_sql(name, dialect=dialect)
    tree = sqlglot.parse_one(sql, read={"ansi": "", "sqlserver": "tsql"}.get(dialect, dialect))
    assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == {name}
    assert tree.args["ifs"][1].args["true"].name == label
    assert float(tree.args["ifs"][1].this.expression.find(sqlglot.exp.Literal).name) == 0.5


@pytest.mark.parametrize("threshold", [5e-324, -1.2345678901234567e-200, sys.float_info.max])
def test_oracle_is_given_extreme_numbers_as_text(threshold):
    tree = sqlglot.parse_one(ThresholdRule(threshold).to_sql("s", dialect="oracle"), read="oracle")
    literal = tree.args["ifs"][1].this.expression.find(sqlglot.exp.Literal)
    assert (literal.is_string, float(literal.name)) == (True, threshold)


def test_what_oracle_cannot_spell_is_refused():
    with pytest.raises(phicut.InputError, match="no double quote"):
        ThresholdRule(0.5).to_sql('a"b', dialect="oracle")
    with pytest.raises(phicut.InputError, match="empty text for NULL"):
        ThresholdRule(0.5, "higher", "yes", "").to_sql("s", dialect="oracle")


@pytest.mark.parametrize("threshold", [5e-324, -5e-324, 1e-310])
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_sql_server_is_given_no_subnormal_number(threshold, direction):
    rule, least = ThresholdRule(threshold, direction), sys.float_info.min
    assert "e-3" not in rule.to_sql("s", dialect="tsql")
    scores = [-1.0, -least, 0.0, least, 1.0]  # SQLite takes names in brackets too
    assert decided(SQLite(), rule, scores, dialect="tsql") == rule.predict(scores).tolist()
