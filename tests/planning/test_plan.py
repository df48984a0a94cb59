import itertools
import json
import pickle
import re

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import phicut
from phicut._cli import app
from phicut._planning import plan as planning
from phicut._planning.fixed import ExactPower, simulated_power
from phicut._stats.guarantee import fixed_rule_bounds
from phicut._stats.options import Options
from phicut.metrics._counts import Counts

SENSITIVE = {"expect": {"sensitivity": 0.93}, "prevalence": 0.15}


def binormal(rows, rng, prevalence=0.2):
    y = rng.random(rows) < prevalence
    return y, rng.normal(size=rows) + 2 * y


def useful_share(rows, studies, rng):
    """Of guarantees of a recall of 0.9, judged on the law of `binormal`."""

    def mcc(cut):
        return phicut.metrics.mcc_from_rates(stats.norm.sf(cut - 2), stats.norm.cdf(cut), 0.2)

    def is_useful():
        asked = {"constraints": "recall>=0.9", "guarantee": True, "n_resamples": 0}
        try:
            rule = phicut.tune(*binormal(rows, rng), **asked).rule
        except phicut.InfeasibleError:
            return False
        return mcc(rule.threshold) >= 2 / 3 * mcc(stats.norm.ppf(0.1, 2))

    return np.mean([is_useful() for _ in range(studies)])


@pytest.mark.parametrize(
    "constraints",
    [
        ["recall>=0.3", "fpr<=0.6"],
        ["fnr<=0.7", "recall<=0.99"],
        ["precision>=0.3", "npv>=0.4"],
        ["accuracy>=0.5"],
        ["flag_rate<=0.8"],
    ],
)
def test_the_power_is_that_of_every_table_that_evaluate_would_pass(constraints):
    shares, rows = Counts(0.36, 0.12, 0.04, 0.48), 12
    options = Options(constraints=constraints, confidence=0.9)
    power = 0
    for some in itertools.product(range(rows + 1), repeat=3):
        if sum(some) <= rows:
            counts = Counts(*some, rows - sum(some))
            bounds = fixed_rule_bounds(options.goal, counts, 0.9)
            if all(c.admits(bounds[c.text]) for c in options.goal.constraints):
                power += stats.multinomial.pmf(counts, rows, shares)
    assert ExactPower(shares, options)(np.array([rows]))[0] == pytest.approx(power, abs=1e-9)
    simulated = simulated_power(shares, options, rows, 10_000, np.random.default_rng(0))
    assert simulated == pytest.approx(power, abs=0.02)


def test_no_larger_study_has_less_power_than_was_asked_for():
    needed = phicut.plan(expect={"accuracy": 0.9}, prevalence=0.3, constraints="accuracy>=0.8")
    sizes = np.arange(1, 400)
    fewest = [np.argmax(stats.binom.sf(np.arange(n + 2) - 1, n, 0.8) <= 0.05) for n in sizes]
    enough = stats.binom.sf(np.array(fewest) - 1, sizes, 0.9) >= 0.8
    assert sizes[enough][0] < needed.n_rows == sizes[~enough][-1] + 1


@pytest.mark.slow
def test_a_width_agrees_with_buderers_formula_for_the_wider_of_two_rates():
    needed = phicut.plan(expect={"specificity": 0.9, "sensitivity": 0.8}, prevalence=0.1, width=0.1)
    assert needed.n_rows == pytest.approx(1.96**2 * 0.8 * 0.2 / 0.05**2 / 0.1, rel=0.1)
    assert (needed.metric, needed.n_positives) == ("recall", round(needed.n_rows / 10))


def test_any_two_figures_settle_the_table():
    given = {"prevalence": 0.2, "constraints": "npv>=0.9"}
    one = phicut.plan(expect={"recall": 0.8, "specificity": 0.8}, **given)
    assert phicut.plan(expect={"precision": 0.5, "flag_rate": 0.32}, **given).n_rows == one.n_rows


@pytest.mark.parametrize(
    ("asked", "told"),
    [
        ({"width": 0.1, "metric": "mcc"}, "give the expected specificity too"),
        ({"constraints": "precision>=0.5"}, "give the expected specificity too"),
        ({"constraints": "recall>=0.93"}, "must clear the limit"),
        ({"width": 0.1, "expect": {"recall": 0.9, "precision": 0.05}}, "No rule has"),
        ({"width": 0.1, "expect": {"recall": 93}}, "between 0 and 1"),
        ({"width": 10}, "whole range"),
        ({"width": 0.1, "power": 0.8}, "power= cannot be used with width="),
        ({"width": 0.1, "prevalence": None}, "needs prevalence="),
        ({"width": 0.1, "groups": [1, 2]}, "groups= cannot"),
        ({"width": 0.1, "follow_up": [1, 2]}, "follow_up= cannot"),
        ({"width": 0.1, "partial_labels": True}, "partial_labels= cannot"),
        ({}, "Give width="),
    ],
)
def test_what_cannot_be_planned_is_refused_by_name(asked, told):
    with pytest.raises((phicut.InputError, phicut.InfeasibleError), match=told):
        phicut.plan(**SENSITIVE | asked)


@pytest.mark.slow
def test_a_study_planned_from_a_pilot_gets_its_width(monkeypatch):
    monkeypatch.setattr(planning, "_TUNED_WIDTHS", 5)
    rng = np.random.default_rng(0)
    needed = phicut.plan(*binormal(1000, rng), width=0.1)
    widths = [np.ptp(phicut.tune(*binormal(needed.n_rows, rng)).interval) for _ in range(7)]
    assert np.median(widths) == pytest.approx(0.1, rel=0.1)


@pytest.mark.slow
def test_a_study_planned_from_a_pilot_gets_its_power(monkeypatch):
    monkeypatch.setattr(planning, "_TUNED_POWERS", 200)
    rng = np.random.default_rng(0)
    y, scores = binormal(20_000, rng)
    chance = np.where(scores > 1, 1, 0.5)
    y = np.where(rng.random(len(y)) < chance, y, np.nan)
    needed = phicut.plan(y, scores, label_chance=chance, constraints="recall>=0.9", power=0.6)
    assert needed.prevalence == pytest.approx(0.2, abs=0.01)
    assert 0.4 < useful_share(needed.n_rows, 40, rng) < 0.8


def test_a_pilot_that_only_just_meets_a_constraint_gives_no_plan():
    y, scores = binormal(200, np.random.default_rng(0))
    best = phicut.optimize(y, scores).value
    with pytest.raises(phicut.InfeasibleError, match="larger pilot"):
        phicut.plan(y, scores, constraints=f"mcc>={best - 0.01:.2f}")
    with pytest.raises(phicut.InputError, match="must count rows"):
        phicut.plan(y, scores, sample_weight=1 + y, width=0.1)


def test_the_advice_of_a_refusal_is_for_a_useful_rule():
    rng = np.random.default_rng(0)
    with pytest.raises(phicut.InfeasibleError) as refusal:
        phicut.tune(*binormal(110, rng), constraints="recall>=0.9", guarantee=True)
    rows = int(re.search(r"About ([\d,]+) rows", str(refusal.value))[1].replace(",", ""))
    assert rows < 2000
    assert useful_share(rows, 30, rng) > 0.55


def test_triage_advises_too():
    asked = {"rule_out": "recall>=0.95", "rule_in": "precision>=0.6", "guarantee": True}
    with pytest.raises(phicut.InfeasibleError, match="useful rule") as refusal:
        phicut.triage(*binormal(200, np.random.default_rng(0)), **asked)
    rows = int(re.search(r"About ([\d,]+) rows", str(refusal.value))[1].replace(",", ""))
    assert phicut.triage(*binormal(rows, np.random.default_rng(1)), **asked).undecided < 0.6


def test_a_guarantee_that_only_flagging_everyone_can_give_is_refused():
    y, scores = [1] + [0] * 40 + [1] * 30, range(71)
    with pytest.raises(phicut.InfeasibleError, match="except by giving every row the same answer"):
        phicut.tune(y, scores, constraints="recall>=0.9", guarantee=True)


def test_the_command_gives_the_same_plan_and_a_page(tmp_path):
    needed = phicut.plan(**SENSITIVE, constraints="sensitivity>=0.85")
    page = tmp_path / "plan.html"
    command = "plan --expect sensitivity=93% --prevalence 0.15 --require sensitivity>=0.85 --json"
    printed = json.loads(CliRunner().invoke(app, [*command.split(), "--report", str(page)]).stdout)
    assert printed == needed.to_dict() | {"notes": []}
    assert "715 rows" in needed.protocol
    assert "The power against the number of rows" in page.read_text()
    assert pickle.loads(pickle.dumps(needed)) == needed
