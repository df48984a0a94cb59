"""Costs by row, against plain arithmetic and brute force."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlglot
from helpers import SAMPLES
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import phicut
from phicut._rules.sql import DIALECTS

RNG = np.random.default_rng(0)
S = RNG.normal(size=1500).round(2)
RISK = expit(1.5 * S - 2)
Y = (RNG.random(len(S)) < RISK).astype(int)
AMOUNT = RNG.lognormal(4, 1, len(S)).round()
COSTS = {"fp": 20, "fn": AMOUNT}
FRAME = pl.DataFrame({"y": Y, "s": S, "amount": AMOUNT, "site": np.arange(len(S)) % 2})
NAMED = {"fp": 20, "fn": "amount"}


def paid(flagged):
    return np.where(flagged, 20 * (1 - Y), AMOUNT * Y)


def decided(rule):
    return rule.predict(S, costs={"fn": AMOUNT})


@pytest.fixture(scope="module")
def tuned():
    return phicut.tune("y", "s", costs=NAMED, data=FRAME)


def test_the_figures_are_what_the_rule_pays(tuned):
    assert tuned.in_sample.value == pytest.approx(paid(decided(tuned.rule)).mean())
    assert tuned.interval[0] < tuned.in_sample.value < tuned.estimate < tuned.interval[1]
    assert tuned.baselines["all"].value == pytest.approx(paid(True).mean())
    assert tuned.baselines["none"].value == pytest.approx(paid(False).mean())
    assert tuned.baselines["cut"].value == pytest.approx(min(paid(t <= S).mean() for t in S))
    assert not tuned.warnings
    assert pickle.loads(pickle.dumps(tuned)) == tuned
    assert json.loads(json.dumps(tuned.to_dict()))["costs"]["fn"] == "amount"


def test_it_nearly_matches_the_rule_that_knows_the_risk(tuned):
    expected = np.where(decided(tuned.rule), 20 * (1 - RISK), AMOUNT * RISK)
    assert expected.mean() < 1.02 * np.minimum(20 * (1 - RISK), AMOUNT * RISK).mean()


@pytest.mark.parametrize("limit", ["flag_rate<=0.02", "recall>=0.95", "precision>=0.6"])
def test_a_constraint_keeps_the_rows_with_most_to_gain(limit):
    found = phicut.tune(Y, S, costs=COSTS, constraints=limit)
    risk = found.rule.curve(S)
    gains = (risk * AMOUNT - (1 - risk) * 20).round(9)

    def holds(f):
        hits = Y[f].sum()
        rates = {"f": f.mean() <= 0.02, "r": hits >= 0.95 * Y.sum(), "p": hits >= 0.6 * f.sum()}
        return rates[limit[0]]

    best = max((gains >= t for t in gains if holds(gains >= t)), key=lambda f: gains[f].sum())
    assert (decided(found.rule) == best).all()
    if "cut" in found.baselines:
        cheapest = min(paid(t <= S).mean() for t in np.unique(S) if holds(t <= S))
        assert found.baselines["cut"].value == pytest.approx(cheapest)


def test_constraints_that_clash_or_do_not_bind(tuned):
    assert phicut.tune(Y, S, costs=COSTS, constraints="flag_rate<=0.9").rule.min_gain == 0
    with pytest.raises(phicut.InfeasibleError, match="highest recall"):
        phicut.tune(Y, S, costs=COSTS, constraints=["flag_rate<=0.02", "recall>=0.9"])


def test_frequencies_are_repeated_rows_and_order_changes_nothing():
    times = np.arange(len(S)) % 3
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(len(S)), times))
    counted = phicut.tune(Y, S, costs=COSTS, sample_weight=times, weight_kind="frequency")
    repeated = phicut.tune(Y[rows], S[rows], costs={"fp": 20, "fn": AMOUNT[rows]})
    assert counted.in_sample.value == pytest.approx(repeated.in_sample.value)
    assert counted.interval == pytest.approx(repeated.interval, rel=0.01)


def test_copies_in_a_group_add_no_certainty(tuned):
    rows = np.tile(np.arange(len(S)), 4)
    found = phicut.tune(Y[rows], S[rows], costs={"fp": 20, "fn": AMOUNT[rows]}, groups=rows)
    assert found.interval == pytest.approx(tuned.interval, rel=0.02)


def test_prevalence_and_direction(tuned):
    rare = phicut.tune(Y, S, costs=COSTS, prevalence=0.02)
    own = paid(decided(rare.rule))
    assert rare.in_sample.value == pytest.approx(
        0.02 * own[Y > 0].mean() + 0.98 * own[Y < 1].mean()
    )
    assert decided(rare.rule).sum() < decided(tuned.rule).sum() / 3
    turned = phicut.tune(Y, -S, costs=COSTS, direction="auto")
    assert turned.rule.direction == "lower"
    # The curves are not quite mirror images, and one large amount at the margin moves a total.
    mirrored = turned.rule.predict(-S, costs={"fn": AMOUNT})
    assert (mirrored != decided(tuned.rule)).mean() < 0.005
    assert turned.in_sample.value == pytest.approx(paid(mirrored).mean())
    assert turned.estimate == pytest.approx(turned.in_sample.value, rel=0.02)
    assert turned.baselines["cut"].value == pytest.approx(tuned.baselines["cut"].value)


def test_evaluate_prices_any_rule_in_each_segment(tuned):
    seen = phicut.evaluate(tuned.rule, data=FRAME, by="site")
    assert (seen.value, seen.counts) == (tuned.in_sample.value, tuned.in_sample.counts)
    assert seen.auc == tuned.auc
    assert seen.segments[1].value == pytest.approx(paid(decided(tuned.rule))[1::2].mean())
    assert seen.gaps["cost"].interval[0] < 0
    sure = {"constraints": "recall>=0.2", "guarantee": True}
    cut = phicut.evaluate(phicut.ThresholdRule(0.5), Y, S, costs=COSTS, **sure)
    assert cut.value == pytest.approx(paid(S >= 0.5).mean())
    assert cut.bounds == phicut.evaluate(phicut.ThresholdRule(0.5), Y, S, **sure).bounds
    assert "flagging none" in cut.to_html()


def test_rows_of_one_class_and_rules_of_several(tuned):
    cases = FRAME.filter(y=1)
    assert phicut.evaluate(tuned.rule, data=cases).value == pytest.approx(
        paid(decided(tuned.rule))[Y == 1].mean()
    )
    assert np.isnan(phicut.evaluate(tuned.rule, data=cases, prevalence=0.1).value)
    argmax = phicut.MulticlassRule((0, 1, 2), np.eye(3), np.zeros(3))
    with pytest.raises(phicut.InputError, match="costs= cannot be used"):
        phicut.evaluate(argmax, [0, 1, 1], np.eye(3), costs={"fp": 1})


def test_no_mistake_seen_is_not_certainty():
    seen = phicut.evaluate(phicut.ThresholdRule(0.5), Y, Y, costs=COSTS)
    assert seen.value == seen.interval[0] == 0 < seen.interval[1]


@pytest.mark.parametrize(
    ("amounts", "told"),
    [
        (np.where(np.arange(len(S)) == Y.argmax(), 1e6, AMOUNT), "5 rows carry"),
        (AMOUNT * (1 + Y), "predicts the label beyond the score"),
        (np.where(np.arange(len(S)) < 3, -5, AMOUNT), "In 3 rows, a mistake costs less"),
    ],
)
def test_amounts_that_draw_a_warning(amounts, told):
    (warning,) = phicut.tune(Y, S, costs={"fp": 20, "fn": amounts}).warnings
    assert told in warning


def test_an_amount_that_only_follows_the_score_draws_none():
    assert not phicut.tune(Y, S, costs={"fp": 20, "fn": AMOUNT * np.exp(S / 2)}).warnings


@pytest.mark.parametrize(
    ("keywords", "told"),
    [
        ({"metric": "f1"}, "metric= cannot be used with costs="),
        ({"step": 0.1}, "step= cannot"),
        ({"method": "exact"}, "method=.* cannot"),
        ({"constraints": "recall>=0.5", "guarantee": True}, "No guarantee"),
        ({"costs": {"fx": 1}}, "Unknown cost 'fx'"),
        ({"costs": {"fp": 0}}, "no decision is better"),
        ({"costs": {"fp": np.inf}}, "finite number"),
        ({"costs": {"fn": "amount"}}, "needs data="),
        ({"costs": {"fn": AMOUNT[1:]}}, "lengths differ"),
        ({"costs": {"fn": np.append(AMOUNT[1:], np.nan)}}, "missing in 1 row, first at row 1499"),
        ({"costs": {"fn": np.append(AMOUNT[1:], np.inf)}}, "fn is infinite"),
    ],
)
def test_refusals(keywords, told):
    with pytest.raises(phicut.InputError, match=told):
        phicut.tune(Y, S, **{"costs": COSTS} | keywords)


@pytest.mark.parametrize("others", [{}, {"tp": "s", "tn": 0.1}, {"fn": 77.7, "fp": 0.3}])
def test_sql_and_polars_decide_alike_to_the_last_bit(database, tuned, others):
    rule, frame = replace(tuned.rule, **others), FRAME[:200].cast({"amount": pl.Int64})
    costs = {role: frame[name] for role, name in rule._needs.extra_columns.items()}
    gains = rule._gains(S[:200], rule._checked(S[:200], costs))
    for least in (0, gains[7], np.nextafter(gains[7], np.inf), None, -np.inf):
        cut = replace(rule, min_gain=least)
        wanted = cut.predict(frame["s"], costs=costs or None).tolist()
        assert [
            r[0] for r in database.select(cut.to_sql(dialect=database.dialect), frame)
        ] == wanted
        assert frame.select(cut.to_polars())["prediction"].to_list() == wanted


def test_what_is_missing_gives_null(database, tuned):
    odd = [None, np.nan, np.inf, -np.inf]
    frame = pl.DataFrame({"s": [*odd, 0, 0, 0, 0], "amount": [50.0] * 4 + odd}, strict=False)
    wanted = [None, None, 1, 0, *[None] * 4]
    sql = tuned.rule.to_sql(dialect=database.dialect)
    assert [row[0] for row in database.select(sql, frame)] == wanted
    assert frame.select(tuned.rule.to_polars())["prediction"].to_list() == wanted


@pytest.mark.slow
def test_every_dialect_parses(tuned):
    for dialect in DIALECTS.keys() - {"ansi"}:
        read = "tsql" if dialect == "sqlserver" else dialect
        assert sqlglot.parse_one(tuned.rule.to_sql(dialect=dialect), read=read).key == "case"


def test_the_saved_sample_opens_whole_and_damage_is_named(tmp_path):
    stored = json.loads((SAMPLES / "rule-v2-costs.json").read_text())
    rule = phicut.load_rule(SAMPLES / "rule-v2-costs.json")
    assert {"format": "phicut-rule", "version": 2, **rule.to_dict()} == stored
    # At a score of 0.5 the risk is 0.3, and 0.3 * amount - 0.7 * 20 reaches 1.5 at 51.67.
    assert rule.predict([0.5, 0.5], costs={"fn": [51, 52]}).tolist() == ["fine", "fraud"]
    for damage in ({"fp": [1]}, {"curve": {"scores": [1, 0], "risks": [0, 1]}}, {"curve": 3}):
        (tmp_path / "rule").write_text(json.dumps(stored | damage))
        with pytest.raises(phicut.InputError, match="damaged"):
            phicut.load_rule(tmp_path / "rule")


def test_the_commands(cli, tuned):
    FRAME.write_csv("rows.csv")
    flags = "--label", "y", "--score", "s", "--cost", "fp=20", "--cost", "fn=amount"
    found = cli.json("tune", "rows.csv", *flags, "--out", "rule.json", "--report", "page.html")
    assert phicut.load_rule("rule.json") == tuned.rule
    assert found["estimate"] == tuned.estimate
    assert cli.json("evaluate", "rule.json", "rows.csv")["value"] == tuned.in_sample.value
    written = cli.json("evaluate", "s>=0.5", "rows.csv", *flags)
    assert written["value"] == pytest.approx(paid(S >= 0.5).mean())
    applied = pl.read_csv(cli("apply", "rule.json", "rows.csv").stdout.encode())
    assert applied["prediction"].to_list() == decided(tuned.rule).tolist()
    Path("new.csv").write_text("s,sum\n0,$1000\n0,$1\n0,\n")
    lines = cli("apply", "rule.json", "new.csv", "--cost", "fn=sum").stdout.splitlines()
    assert [line.split(",")[2] for line in lines[1:]] == ["1", "0", ""]
    assert "--cost cannot be used" in cli.error("apply", "s>=1", "rows.csv", "--cost", "fp=1")
    Path("gap.csv").write_text(FRAME.write_csv() + "1,0.5,,1\n")
    assert "'amount') is NaN or missing in 1 row" in cli.error("tune", "gap.csv", *flags)
    dropped = cli.json("tune", "gap.csv", *flags, "--drop-missing")
    assert dropped["estimate"] == tuned.estimate
    assert "1 row" in dropped["notes"][0]


def test_one_flag_may_list_the_costs(cli, tuned):
    FRAME.rename({"amount": "sum, net"}).write_csv("rows.csv")
    flags = "--label", "y", "--score", "s", "--cost", "fp=20, FN=sum, net"
    assert cli.json("tune", "rows.csv", *flags)["estimate"] == tuned.estimate


def test_a_baseline_that_breaks_the_budget_is_not_offered_as_cheaper(tuned):
    capped = phicut.tune(Y, S, costs=COSTS, constraints="flag_rate<=0.02", n_resamples=0)
    assert "whether or not they meet" in str(capped)
    assert "whether or not they meet" not in str(tuned)


def test_a_refusal_names_only_what_the_caller_has(tuned):
    with pytest.raises(phicut.InputError, match="with a rule that decides by costs"):
        phicut.evaluate(tuned.rule, data=FRAME, metric="f1")
    with pytest.raises(phicut.InputError, match="Pass the column itself"):
        tuned.rule.predict(S, costs=NAMED)
    with pytest.raises(phicut.InputError, match="Pass the column itself"):
        phicut.PlugInClassifier(LogisticRegression()).fit(S[:, None], Y, costs=NAMED)


@pytest.mark.parametrize("frozen", [False, True])
def test_the_estimator(frozen):
    X, learner = S[:, None], LogisticRegression()
    learner = FrozenEstimator(learner.fit(X, Y)) if frozen else learner
    model = phicut.PlugInClassifier(learner, cv=0.5).fit(X, Y, costs=COSTS)
    flagged = model.predict(X, costs={"fn": AMOUNT})
    assert (flagged == (RISK * AMOUNT >= (1 - RISK) * 20)).mean() > 0.93
    assert (flagged == (model.decision_function(X, costs={"fn": AMOUNT}) > 0)).all()
    assert model.retune(constraints="flag_rate<=0.05").rule_.min_gain > 0
    with pytest.raises(phicut.InputError, match="fn varies by row"):
        model.predict(X)
    with pytest.raises(phicut.InputError, match="costs= cannot be used"):
        model.fit(X, Y).predict(X, costs=COSTS)


@pytest.mark.parametrize("constraints", [(), "flag_rate<=0.05", "recall>=0.9"])
@pytest.mark.parametrize("way", [1, -1])
def test_the_best_single_cut_is_the_same_without_sorting_every_row(constraints, way, monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.random(5000) < 0.1
    scores, amounts = way * (rng.normal(size=5000) + 2 * y).round(2), rng.integers(0, 200, 5000)
    options = {"costs": {"fp": 20, "fn": amounts}, "direction": "auto", "n_resamples": 0}
    whole = phicut.tune(y, scores, constraints=constraints, **options).baselines["cut"]
    monkeypatch.setattr("phicut._costs.cuts._BLOCK", 100)
    assert phicut.tune(y, scores, constraints=constraints, **options).baselines["cut"] == whole


def test_a_limit_on_the_cost_is_checked_by_evaluate_and_refused_elsewhere():
    rows, costs = ([0, 1, 0, 1], [1, 2, 3, 4]), {"fp": 2, "fn": [5, 10, 5, 30]}
    cut = phicut.ThresholdRule(3)
    for limit, passed in ((3, True), (2.9, False)):
        seen = phicut.evaluate(cut, *rows, costs=costs, constraints=[f"cost<={limit}", "recall>0"])
        assert (seen.value, seen.passed) == (3, passed)
        assert ("Failed" in str(seen), f"cost<={limit}" in seen.constraints) == (not passed, True)
    with pytest.raises(phicut.InputError, match="no exact bound"):
        phicut.evaluate(cut, *rows, costs=costs, constraints="cost<=3", guarantee=True)
    with pytest.raises(phicut.InputError, match="only evaluate can check"):
        phicut.evaluate(cut, *rows, constraints="cost<=3")
    with pytest.raises(phicut.InputError, match="only evaluate can check"):
        phicut.tune(*rows, costs=costs, constraints="cost<=3")
