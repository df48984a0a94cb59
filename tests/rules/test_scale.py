"""A rule that was tuned on probabilities refuses percentages, and no sound scores."""

import functools
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import phicut
from phicut import InputError

RNG = np.random.default_rng(0)
CLASSES = RNG.choice(3, 300, p=[0.6, 0.25, 0.15])
Y = CLASSES == 1
P = expit(RNG.normal(size=300) + 2 * Y - 1)
OF_CLASSES = softmax(RNG.normal(size=(300, 3)) + 1.5 * np.eye(3)[CLASSES] + [2, 0, 0], axis=1)
SCORES = {"p": P, "q": 1 - P, **dict(zip("abc", OF_CLASSES.T, strict=True))}
ROWS = pl.DataFrame(
    {
        "y": Y * 1,
        "z": 1 - Y,
        "k": CLASSES,
        "amount": RNG.lognormal(3, 1, 300),
        "sex": ["f", "m"] * 150,
        **SCORES,
    }
)
PERCENT = ROWS.with_columns(pl.col(list(SCORES)) * 100)
KINDS = {
    "threshold": ("y", "p", {}),
    "costs": ("y", "p", {"costs": {"fp": 20, "fn": "amount"}}),
    "segments": ("y", "p", {"by": "sex"}),
    "triage": ("y", "p", {"max_undecided": 0.2}),
    "pair": ("y", ["q", "p"], {}),
    "multiclass": ("k", ["a", "b", "c"], {}),
    "multilabel": (["y", "z"], ["p", "q"], {}),
}
REFUSAL = "tuned on probabilities.*divide them by 100"


@functools.cache
def tuned(kind):
    labels, scores, asked = KINDS[kind]
    tune = phicut.triage if kind == "triage" else phicut.tune
    return tune(labels, scores, data=ROWS, n_resamples=0, **asked).rule


def predicted(rule, kind, rows):
    further = {"costs": {"costs": {"fn": rows["amount"]}}, "segments": {"by": rows["sex"]}}
    return rule.predict(rows[KINDS[kind][1]], **further.get(kind, {}))


@pytest.mark.parametrize("kind", KINDS)
def test_python_refuses_percentages_until_it_is_told(kind):
    rule = tuned(kind)
    for use in (
        lambda rule: predicted(rule, kind, PERCENT),
        lambda rule: phicut.evaluate(rule, data=PERCENT, n_resamples=0),
    ):
        with pytest.raises(InputError, match=REFUSAL):
            use(rule)
        use(replace(rule, probabilities=False))
    for reference, live in ((ROWS, PERCENT), (PERCENT, ROWS)):
        with pytest.raises(InputError, match=REFUSAL):
            phicut.monitor(rule, data=reference, new_data=live, n_resamples=20)
    assert len(predicted(rule, kind, PERCENT[:1])) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_the_commands_refuse_percentages_and_write_nothing(cli, kind):
    tuned(kind).save("rule.json")
    ROWS.write_csv("rows.csv")
    PERCENT.write_csv("percent.csv")
    assert "Warning" not in cli("apply", "rule.json", "rows.csv", "--out=kept.csv").stderr
    before = sorted(os.listdir()), Path("kept.csv").read_text()
    for command in (
        "apply",
        "apply --out=kept.csv",
        "apply --out=new.csv",
        "evaluate --report=a.html",
    ):
        assert "divide them by 100" in cli.error(*command.split(), "rule.json", "percent.csv")
    assert (sorted(os.listdir()), Path("kept.csv").read_text()) == before
    stored = Path("rule.json").read_text()
    assert stored.count('"probabilities": true') == 1
    Path("rule.json").write_text(stored.replace('"probabilities": true', '"probabilities": false'))
    cli("apply", "rule.json", "percent.csv")


def test_compare_refuses_a_fixed_rule_its_percentages():
    with pytest.raises(InputError, match=REFUSAL):
        phicut.compare(Y, {"old": 100 * P, "new": P}, rules={"old": tuned("threshold")})


@pytest.mark.parametrize(
    ("scores", "expected"),
    [(P, True), (100 * P, False), (P - 0.1, False), (1.0 * (P > 0.5), False)],
)
def test_what_a_rule_records(every_path, scores, expected):
    assert phicut.optimize(Y, scores).rule.probabilities is expected


def test_a_few_rows_or_a_written_cut_show_nothing(cli):
    assert phicut.optimize([0, 0, 1, 1], [0.1, 0.2, 0.6, 0.9]).rule.probabilities is None
    ROWS.write_csv("rows.csv")
    assert "probabilities" not in cli.json("evaluate", "p>=0.5", "rows.csv", "--label=y")["rule"]


@pytest.mark.parametrize(("outside", "outcome"), [(3, ""), (150, "Check their unit"), (151, None)])
def test_only_most_of_the_rows_are_refused(every_path, outside, outcome):
    scores = P + (np.arange(300) < outside)
    if outcome is None:
        with pytest.raises(InputError, match="151 of 300 rows"):
            phicut.evaluate(tuned("threshold"), Y, scores, n_resamples=0)
        return
    told = phicut.evaluate(tuned("threshold"), Y, scores, n_resamples=0).warnings
    assert [outcome in each for each in told if "probabilities" in each] == [True] * bool(outcome)


@pytest.mark.parametrize("kind", ["threshold", "costs", "segments", "triage", "pair", "multiclass"])
def test_a_rule_of_unknown_scale_warns(cli, kind):
    stored = json.dumps({"format": "phicut-rule", "version": 2, **tuned(kind).to_dict()})
    Path("rule.json").write_text(stored.replace('"probabilities": true', '"probabilities": null'))
    for rows, warned in ((ROWS, False), (PERCENT, True)):
        rows.write_csv("rows.csv")
        for command in ("apply", "evaluate --resamples=0"):
            assert ("scale" in cli(*command.split(), "rule.json", "rows.csv").stderr) == warned


def test_a_curve_of_probabilities_refuses_percentages():
    curve = phicut.calibrate(Y, P)
    with pytest.raises(InputError, match="divide them by 100"):
        curve.predict(100 * P)
    assert curve.predict([0.5, 0.7, 1.2])[-1] == curve.predict(1)
    assert phicut.calibrate(Y, 100 * P).predict(100 * P).std() > 0.1
