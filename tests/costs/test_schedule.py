"""The cuts that a cost rule states are those by which it decides."""

import re

import numpy as np
import pytest

import phicut
from phicut._rules.risks import RiskCurve

RNG = np.random.default_rng(0)
RISKS = RNG.beta(1, 3, 800)
Y, AMOUNTS = RNG.random(800) < RISKS, RNG.lognormal(4, 1, 800)


def stated_cuts(result):
    return re.findall(r"^  ([\d.]+) +(\S+) or (higher|lower)$", repr(result), re.MULTILINE)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("sign", "direction"), [(1, "higher"), (-1, "lower")])
@pytest.mark.parametrize("constraints", [(), "flag_rate<=0.2"])
def test_the_cut_at_each_amount_is_where_the_decision_changes(sign, direction, constraints):
    asked = {"costs": {"fp": 10, "fn": AMOUNTS}, "n_resamples": 0}
    tuned = phicut.tune(Y, sign * RISKS, direction=direction, constraints=constraints, **asked)
    cuts = stated_cuts(tuned)
    assert len(cuts) >= 3
    assert stated_cuts(phicut.evaluate(tuned.rule, Y, sign * RISKS, **asked)) == cuts
    for amount, cut, side in cuts:
        scores = [float(cut) - sign * 0.002, float(cut)]
        assert tuned.rule.predict(scores, costs={"fn": float(amount)}).tolist() == [0, 1]
        assert side == direction
        assert float(amount) not in AMOUNTS
        assert np.sort(AMOUNTS)[4] < float(amount) < np.sort(AMOUNTS)[-5]


@pytest.mark.parametrize(
    ("risks", "fn", "told"),
    [
        ((0.0, 1.0), 3, "the score is 2.5 or higher"),
        ((1.0, 0.0), 3, "the score is 7.5 or lower"),
        ((0.0, 1.0), 2, "the score is 3.3334 or higher"),
        ((0.0, 0.1), 3, "flag nothing"),
        ((0.5, 1.0), 3, "flag everything"),
    ],
)
def test_flat_costs_are_one_threshold(risks, fn, told):
    assert told in str(phicut.CostRule(RiskCurve((0.0, 10.0), risks), fp=1, fn=fn))
