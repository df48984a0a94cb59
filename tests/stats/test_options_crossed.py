"""Segments, costs, steps, triage, comparison and monitoring, crossed with the plain options.

Each combination gives the figure that its rule's own decisions give, or is refused by name.
"""

import random

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import phicut
from phicut._data import samples

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
Y = RNG.random(900) < 0.3
FRAME = pl.DataFrame(
    {
        "y": Y.astype(int),
        "s": expit(RNG.normal(2.5 * Y) - 1.5),
        "rival": RNG.normal(Y),
        "site": RNG.choice(["a", "b"], 900),
        "amount": RNG.integers(1, 9, 900),
        "w": RNG.integers(0, 4, 900),
        "g": np.arange(900) // 3,
    }
)
RULE, COSTS = phicut.ThresholdRule(0.4), {"fp": 2, "fn": "amount"}
VALUES = {
    "metric": ["mcc", "f1", "kappa"],
    "method": ["exact", "smooth", "bagged"],
    "direction": ["auto"],
    "sample_weight": ["w"],
    "weight_kind": ["frequency"],
    "groups": ["g"],
    "constraints": ["recall>=0.7", "each:recall>=0.7", "gap:recall<=0.2"],
    "guarantee": [True],
    "prevalence": [0.1],
    "step": [0.05],
    "by": ["site"],
    "costs": [COSTS],
    "interval": ["wilson", "exact"],
}
ROWS = {"sample_weight", "weight_kind", "groups", "metric"}
FIELD = ROWS | {"guarantee", "prevalence"}
TAKEN = {
    "tune": VALUES.keys() - {"interval"},
    "evaluate": FIELD | {"constraints", "by", "costs", "interval"},
    "compare": FIELD | {"constraints", "method", "direction", "step", "costs"},
    "triage": FIELD | {"direction"},
    "monitor": ROWS | {"constraints", "by", "costs"},
}


def causes(call, options):
    """A word for each thing that the docs say is refused. With none, the call must work."""
    has, bound = options.__contains__, options.get("constraints", "")
    scope = bound.partition(":")[0] if ":" in bound else ""
    important = has("sample_weight") and not has("weight_kind")
    exact_bounds = has("guarantee") or has("interval")
    tuning_costs = call in ("tune", "compare") and has("costs")
    found = {
        "groups": exact_bounds and has("groups"),
        "importance": exact_bounds and important,
        "constraint": has("guarantee") and not bound and call != "triage",
        "segments": scope and (not has("by") or has("costs") or call == "monitor"),
        "gap": has("guarantee") and scope == "gap",
        "each:": call == "tune" and has("by") and has("guarantee") and not scope,
        "metric": has("costs") and has("metric"),
        "by": (tuning_costs or call == "monitor") and has("by"),
        "costs": call == "monitor" and has("costs"),
        "step": tuning_costs and has("step"),
        "guarantee": tuning_costs and has("guarantee"),
        "method": tuning_costs and options.get("method") in ("exact", "bagged"),
        "bagged": has("by") and options.get("method") == "bagged",
        "direction": call == "triage" and has("direction"),
    }
    return [word for word, applies in found.items() if applies]


def drawn(seed, *, must_work):
    choose, call = random.Random(seed), list(TAKEN)[seed % len(TAKEN)]
    while True:
        names = [name for name in sorted(TAKEN[call]) if choose.random() < 0.35]
        options = {name: choose.choice(VALUES[name]) for name in names}
        if must_work != bool(causes(call, options)):
            return call, options


def run(call, data, options):
    options = {**options, "data": data, "n_resamples": 40}
    if call == "triage":
        return phicut.triage("y", "s", rule_out="recall>=0.9", rule_in="fpr<=0.05", **options)
    if call == "compare":
        return phicut.compare("y", ["s", "rival"], **options).results["s"]
    if call == "monitor":
        return phicut.monitor(RULE, "y", "s", new_data=data, **options)
    return getattr(phicut, call)(*[RULE] * (call == "evaluate"), "y", "s", **options)


def by_hand(rule, options):
    """The metric, or the cost a row. A row that is left undecided is reviewed, and so is right."""
    further = {"by": FRAME["site"]} if isinstance(rule, phicut.SegmentRule) else {}
    if isinstance(rule, phicut.CostRule):
        further = {"costs": {"fn": FRAME["amount"]}}
    decided = rule.predict(FRAME["s"], **further).astype(str)
    flagged = np.where(decided == "undecided", Y, decided == "1")
    mass = 1.0 * FRAME["w"].to_numpy() if "sample_weight" in options else np.ones(len(Y))
    if share := options.get("prevalence"):
        mass = mass * np.where(Y, share / mass[Y].sum(), (1 - share) / mass[~Y].sum())
    if "costs" in options:
        paid = 2 * (flagged & ~Y) + FRAME["amount"].to_numpy() * (~flagged & Y)
        return np.average(paid, weights=mass)
    counts = (mass[(flagged == p) & (t == Y)].sum() for p, t in ((1, 1), (1, 0), (0, 1), (0, 0)))
    return phicut.metrics.get(options.get("metric", "mcc"))(*counts)


@pytest.mark.parametrize("seed", range(100))
def test_a_combination_with_no_meaning_is_refused_by_name(seed):
    call, options = drawn(seed, must_work=False)
    with pytest.raises(phicut.InputError, match="|".join(causes(call, options))):
        run(call, FRAME, options)


@pytest.mark.parametrize("seed", range(100))
def test_any_other_combination_takes_effect(seed, tmp_path, monkeypatch):
    call, options = drawn(seed, must_work=True)
    FRAME.write_parquet(tmp_path / "rows")
    monkeypatch.setattr(samples, "IN_MEMORY_BYTES", 0 if seed % 2 else 10**6)
    found = run(call, tmp_path / "rows" if seed % 3 else FRAME, options)
    value = {
        "evaluate": lambda: found.value,
        "monitor": lambda: found.observed,
        "triage": lambda: found.reviewed.metrics[found.metric],
    }.get(call, lambda: found.in_sample.value)()
    assert value == pytest.approx(by_hand(found.rule, options))
    if "step" in options:
        rules = found.rule.rules.values() if "by" in options else [found.rule]
        assert all(round(rule.threshold / 0.05, 9) % 1 == 0 for rule in rules)
    if call == "tune" and options.get("constraints") == "recall>=0.7":
        assert found.in_sample.metrics["recall"] >= 0.7
