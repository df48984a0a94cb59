"""Each two of monitor's options together give the counts and the shares that NumPy gives."""

import itertools
import random

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import phicut
from phicut._stats.options import Options

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# The first value of each is the usual one.
VALUES = {
    "rule": ["threshold", "lower", "segments", "costs", "triage"],
    "source": ["frame", "file", "arrays"],
    "reference": [False, True],
    "period": [None, "names", "dates"],
    "labels": ["none", "all", "partial", "chance"],
    "weights": [None, "importance", "frequency"],
    "groups": [False, True],
    "aim": [None, "metric", "constraints"],
    "missing": [False, True],
}
TUNINGS = {
    "threshold": (phicut.tune, {}),
    "lower": (phicut.tune, {"y_score": "safety", "direction": "lower"}),
    "segments": (phicut.tune, {"by": "site"}),
    "costs": (phicut.tune, {"costs": {"fp": 2, "fn": "amount"}}),
    "triage": (phicut.triage, {"rule_out": "recall>=0.95", "rule_in": "fpr<=0.03"}),
}


def rows(seed, n=400):
    rng = np.random.default_rng(seed)
    y, month = rng.random(n) < 0.3, rng.integers(1, 3, n)
    risk = expit(2 * rng.normal(2 * y) - 2.85)
    return pl.DataFrame(
        {
            "y": y.astype(int),
            "risk": risk,
            "safety": 1 - risk,
            "site": rng.choice(["a", "b"], n),
            "amount": rng.integers(1, 9, n),
            "w": rng.integers(0, 4, n),
            "g": np.arange(n) // 2,
            "month": [f"2025-0{m}" for m in month],
            "date": [f"2025-0{m}-{10 + at % 19}" for at, m in enumerate(month)],
            "chance": np.full(n, 0.5),
            "asked": rng.random(n) < 0.5,
        }
    )


OLD, NEW = rows(0), rows(1)


@pytest.fixture(scope="module")
def rules():
    usual = {"y_true": "y", "y_score": "risk", "data": OLD, "n_resamples": 20}
    return {name: tune(**usual | options).rule for name, (tune, options) in TUNINGS.items()}


def covering():
    """Few cases that hold each two values. Arrays have no column of segments or amounts."""
    choose = random.Random(0)
    cases = [{name: choose.choice(own) for name, own in VALUES.items()} for _ in range(600)]
    cases = [c for c in cases if c["source"] != "arrays" or c["rule"] not in ("segments", "costs")]
    unseen = [(set(itertools.combinations(case.items(), 2)), case) for case in cases]
    while unseen := [each for each in unseen if each[0]]:
        seen, case = max(unseen, key=lambda each: len(each[0]))
        unseen = [(pairs - seen, other) for pairs, other in unseen]
        unusual = [name if v is True else v for name, v in case.items() if v != VALUES[name][0]]
        yield pytest.param(case, id="-".join(unusual))


def new_rows(case, score):
    new = NEW
    if case["labels"] == "none":
        new = new.drop("y")
    elif case["labels"] != "all":
        new = new.with_columns(pl.when("asked").then("y"))
    if case["missing"]:
        new = new.with_columns(pl.when(pl.int_range(pl.len()) >= 7).then(score))
    return new


def monitored(case, rule, new, folder):
    of_old = {"y_true": "y", "y_score": rule.score_column}
    of_new, options = {"new_scores": rule.score_column}, {"n_resamples": 20}
    if case["labels"] != "none":
        of_new["new_labels"] = "y"
    if case["labels"] == "chance":
        of_new["label_chance"] = "chance"
    if case["period"]:
        of_new["period"] = "month" if case["period"] == "names" else "date"
        options["every"] = None if case["period"] == "names" else "month"
    if case["weights"]:
        of_old["sample_weight"] = of_new["new_weights"] = "w"
        options["weight_kind"] = case["weights"]
    if case["groups"]:
        of_old["groups"] = of_new["new_groups"] = "g"
    if case["aim"] == "metric":
        options["metric"] = "f1"
    elif case["aim"] == "constraints":
        options["constraints"] = "flag_rate<=0.1"

    if case["source"] == "arrays":
        of_old = {argument: OLD[name].to_numpy() for argument, name in of_old.items()}
        of_new = {argument: new[name].to_numpy() for argument, name in of_new.items()}
    elif case["source"] == "file":
        OLD.write_csv(folder / "old.csv")
        new.write_csv(folder / "new.csv")
        of_old["data"], of_new["new_data"] = folder / "old.csv", folder / "new.csv"
    else:
        of_old["data"], of_new["new_data"] = OLD, new
    return phicut.monitor(rule, **(of_old if case["reference"] else {}), **of_new, **options)


def flags(rule, new):
    columns = {}
    if isinstance(rule, phicut.SegmentRule):
        columns["by"] = new["site"]
    elif isinstance(rule, phicut.CostRule):
        columns["costs"] = {"fn": new["amount"]}
    return rule.predict(new[rule.score_column], **columns).astype(str) == "1"


def check_counts(found, case, rule, new):
    assert found.n_missing == new[rule.score_column].null_count()
    new = new.drop_nulls(rule.score_column)
    mass = new["w"].to_numpy() if case["weights"] else np.ones(len(new))
    flagged = flags(rule, new)
    assert found.n_rows == np.count_nonzero(mass)
    assert found.flag_rate == pytest.approx(np.average(flagged, weights=mass))
    if case["labels"] == "none":
        assert (found.n_labelled, found.observed) == (0, None)
        return
    y = new["y"].to_numpy()
    assert found.n_labelled == np.count_nonzero(mass[~np.isnan(y)])
    if case["labels"] == "all":
        precision = np.average(y[flagged], weights=mass[flagged])
        assert found.observed_metrics["precision"] == pytest.approx(precision)
        assert found.observed_metrics["prevalence"] == pytest.approx(np.average(y, weights=mass))
    else:
        low, high = found.observed_intervals["prevalence"]
        assert low - 0.05 < 0.3 < high + 0.05 < low + 0.45


@pytest.mark.parametrize("case", list(covering()))
def test_the_counts_are_those_of_the_rules_own_decisions(case, rules, tmp_path, monkeypatch):
    monkeypatch.setattr(Options, "n_resamples", 100)  # the fewest that labels get
    rule = rules[case["rule"]]
    new = new_rows(case, rule.score_column)
    watch = monitored(case, rule, new, tmp_path)
    check_counts(watch, case, rule, new)
    assert [p.period for p in watch.periods] == (["2025-01", "2025-02"] if case["period"] else [])
    for period in watch.periods:
        check_counts(period, case, rule, new.filter(month=period.period))
    if case["aim"] == "metric":
        assert watch.metric == "f1"
    has_budget = case["aim"] == "constraints"  # each rule flags far more than it allows
    assert ("flag_rate<=0.1" in watch.failing) == has_budget
    assert ("not met" in str(watch)) == bool(watch.failing)
    if has_budget and case["rule"] != "triage":
        new = new.drop_nulls(rule.score_column)
        mass = new["w"] if case["weights"] else None
        assert 0 < np.average(flags(watch.suggested, new), weights=mass) <= 0.1


def test_the_summary_says_why_one_of_several_labels_fails_or_is_not_measured():
    old, new = (own.with_columns(z="y", other="risk") for own in (OLD, NEW))
    rule = phicut.tune(["y", "z"], ["risk", "other"], data=old, n_resamples=20).rule
    unscored = new.with_columns(pl.when(pl.int_range(pl.len()) >= 120).then("other"))
    watch = phicut.monitor(rule, new_data=unscored, n_resamples=20)
    assert not watch.passed
    assert str(watch).startswith("Over a quarter of the rows have no score")
    reviewed = new.with_columns(pl.when(pl.col("risk") > 0.7).then(pl.col("y", "z")))
    assert "labels do not give MCC" in " ".join(
        str(phicut.monitor(rule, new_data=reviewed, n_resamples=20)).split()
    )


def test_the_summary_names_the_metric_that_was_given_for_several_classes():
    classes = np.arange(300) % 3
    scores = softmax(np.random.default_rng(0).normal(2 * np.eye(3)[classes]), axis=1)
    rule = phicut.tune(classes, scores, n_resamples=20).rule
    watch = phicut.monitor(rule, new_scores=scores, metric="accuracy", n_resamples=20)
    assert "Its aim is the best Accuracy." in str(watch)
