from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from helpers import binormal
from sklearn.metrics import f1_score, matthews_corrcoef

import phicut

FEW = {"n_resamples": 50}
Y, S = binormal(800, 0.3)


def test_the_remembered_aim_is_used_unless_another_is_given():
    rule = phicut.tune(Y, S, metric="f1", constraints="recall>=0.9", **FEW).rule
    seen = phicut.evaluate(rule, Y, S - 2, **FEW)
    assert seen.value == pytest.approx(f1_score(Y, rule.predict(S - 2)))
    assert (seen.constraints, seen.passed) == (("recall>=0.9",), False)
    seen = phicut.evaluate(rule, Y, S - 2, metric="mcc", constraints=(), **FEW)
    assert seen.value == pytest.approx(matthews_corrcoef(Y, rule.predict(S - 2)))
    assert (seen.constraints, seen.passed) == ((), True)


def test_an_own_function_is_remembered_by_name():
    def profit(tp, fp, fn, tn):
        return 3 * tp - fp

    rule = phicut.tune(Y, S, metric=profit, **FEW).rule
    seen = phicut.evaluate(rule, Y, S, **FEW)
    assert (seen.metric, seen.promises) == ("mcc", ())
    assert "'profit'" in seen.warnings[0]
    assert phicut.evaluate(rule, Y, S, metric=profit, **FEW).promises[0].name == "profit"


def test_figures_are_compared_only_at_the_same_prevalence():
    rule = phicut.tune(Y, S, prevalence=0.02, constraints="recall>=0.5", **FEW).rule
    assert phicut.evaluate(rule, Y, S, **FEW).prevalence == 0.02
    assert phicut.evaluate(rule, Y, S, constraints=(), **FEW).prevalence is None
    other = phicut.evaluate(rule, Y, S, prevalence=0.2, **FEW)
    assert [each.name for each in other.promises] == ["recall"]


def test_nothing_is_promised_of_other_decisions():
    rule = phicut.tune(Y, S, costs={"fp": 1, "fn": 5}, constraints="flag_rate<=0.2", **FEW).rule
    assert phicut.evaluate(rule, Y, S, costs={"fn": 5}, **FEW).constraints
    for change in ({"costs": {"fn": 50}}, {"top": 400}):
        seen = phicut.evaluate(rule, Y, S, **change, **FEW)
        assert (seen.promises, seen.constraints) == ((), ())


def test_check_needs_only_the_file(cli):
    pl.DataFrame({"y": Y, "s": S}).write_csv("past.csv")
    pl.DataFrame({"y": Y, "s": S - Y}).write_csv("new.csv")
    cli("tune", "past.csv", "--require", "recall>=0.9", "--resamples", 50, "--out", "rule.json")
    assert "tuned the rule" in cli.error("evaluate", "rule.json", "past.csv", "--check")
    pl.DataFrame({"y": Y, "s": S + 0.01}).write_csv("alike.csv")
    cli("evaluate", "rule.json", "alike.csv", "--check")
    assert not cli.json("evaluate", "rule.json", "new.csv", "--check", status=3)["passed"]
    assert cli.json("evaluate", "rule.json", "new.csv", "--require", "none")["constraints"] == []
    assert "needs something" in cli.error(
        "evaluate", "rule.json", "new.csv", "--require", "none", "--check"
    )


def test_a_model_of_several_labels_is_held_to_its_constraints(cli):
    other, score = binormal(800, 0.3, seed=1)
    rows = pl.DataFrame({"a": Y, "b": other, "u": S, "v": score})
    rows.write_csv("past.csv")
    rows.with_columns(pl.col("v") - 2).write_csv("new.csv")
    flags = "--label", "a", "--label", "b", "--model", "logistic", "--resamples", 50
    cli("fit", "past.csv", *flags, "--require", "recall[b]>=0.9", "--out", "model.skops")
    promise = cli.json("evaluate", "model.skops", "new.csv", "--check", status=3)["promises"][-1]
    assert (promise["name"], promise["status"]) == ("recall[b]", "clearly worse")
    assert promise["expected"] == pytest.approx(0.9, abs=0.05)


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    event, lost = rng.exponential(np.exp(-S + 2)), rng.exponential(5, 800)
    status = np.where(event < lost, "dead", rng.choice(["lost", "moved"], 800))
    return pl.DataFrame({"status": status, "s": S, "years": np.minimum(event, lost)})


@pytest.mark.slow
@pytest.mark.parametrize(
    "making",
    [
        ("tune", "--score", "s", "--out", "rule.json"),
        ("fit", "--model", "logistic", "--out", "model.skops"),
    ],
    ids=lambda making: making[0],
)
def test_the_follow_up_is_remembered(cli, cohort, making):
    cohort.write_csv("rows.csv")
    flags = "--follow-up", "years", "--horizon", 3, "--censored", "lost", "--censored", "moved"
    cli(making[0], "rows.csv", "--label", "status", *flags, "--resamples", 20, *making[1:])
    evaluating = "evaluate", making[-1], "--resamples", 20
    seen = cli.json(*evaluating, "rows.csv")
    assert seen == cli.json(*evaluating, "rows.csv", *flags)
    assert seen["labelling"]["censored"] > 0
    assert seen["promises"]
    assert not cli.json(*evaluating, "rows.csv", "--horizon", 1)["promises"]

    known = cohort.filter((pl.col("status") == "dead") | (pl.col("years") >= 3))
    dead = (pl.col("status") == "dead") & (pl.col("years") <= 3)
    outcome = pl.when(dead).then(pl.lit("dead")).otherwise(pl.lit("no event"))
    known.select("s", status=outcome).write_csv("outcomes.csv")
    assert "--horizon none" in cli.error(*evaluating, "outcomes.csv")
    assert "labelling" not in cli.json(*evaluating, "outcomes.csv", "--horizon", "none")


def test_arrays_need_the_follow_up_again(cohort):
    y, years = (cohort["status"] == "dead").to_numpy(), cohort["years"].to_numpy()
    rule = phicut.tune(y, S, follow_up=years, horizon=3, **FEW).rule
    with pytest.raises(phicut.InputError, match="Give follow_up"):
        phicut.evaluate(rule, y, S)
    with pytest.raises(phicut.InputError, match="horizon 3"):
        phicut.compare(y, {"a": S, "b": -S}, rules={"a": rule})
    told = phicut.evaluate(replace(rule), y, S, follow_up=years, horizon=3, **FEW)
    assert phicut.evaluate(rule, y, S, follow_up=years, **FEW).counts == told.counts


@pytest.mark.parametrize("design", [{}, {"by": np.arange(600) % 2}, {"costs": {"fp": 1, "fn": 5}}])
def test_a_guarantee_is_not_tested_on_the_rows_that_tuned_the_rule(design):
    rng = np.random.default_rng(0)
    sick = np.arange(600) % 3 == 0
    past, new = rng.normal(2 * sick, size=(2, 600))
    rule = phicut.tune(sick, past, n_resamples=0, **design).rule
    gate = {"constraints": "recall>=0.3", "guarantee": True, "n_resamples": 0}
    gate |= {"by": design["by"][::-1]} if "by" in design else {}
    with pytest.raises(phicut.InputError, match="These labels tuned the rule"):
        phicut.evaluate(rule, sick[::-1], past[::-1], **gate)
    assert phicut.evaluate(rule, sick[::-1], new[::-1], **gate).passed
