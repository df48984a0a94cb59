"""A page gives away no single row."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import phicut

RNG = np.random.default_rng(0)
Y = RNG.random(120) < 0.4
SCORES = RNG.normal(size=120) + 2 * Y + 10
QUICK = {"n_resamples": 20}


def check_apart(positives, negatives):
    """The counts on one side of each cut that is shown."""
    steps = np.abs(np.diff(np.round([positives, negatives], 6)))
    assert steps.shape[1] >= 6
    assert steps.sum(axis=0).min() >= 5
    assert steps.min() >= 1


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("asked", [{}, {"method": "exact"}, {"step": 0.01}, {"dtype": "f"}])
def test_the_explorer_stops_at_round_thresholds_with_their_true_counts(way, asked):
    asked = asked | {"direction": "higher" if way > 0 else "lower"}
    scores = (way * SCORES).astype(asked.pop("dtype", float))
    tuned = phicut.tune(Y, scores, **asked, **QUICK)
    stops = tuned._explorer().data["stops"]
    check_apart(*np.array([stop["counts"][:2] for stop in stops], int).T)
    for stop in stops[1:-1]:
        cut = float(stop["threshold"])
        assert cut in (round(cut, 2), tuned.rule.threshold)
        flagged = way * scores >= way * cut
        assert list(map(int, stop["counts"][:2])) == [flagged[Y].sum(), flagged[~Y].sum()]


def test_the_zones_stop_as_far_apart():
    check_apart(*phicut.triage(Y, SCORES, max_undecided=0.2, **QUICK)._explorer().data["below"])


def test_curves_step_as_far_apart():
    tuned, rivals = phicut.tune(Y, SCORES, **QUICK), {"a": SCORES, "b": SCORES.round(1)}
    for result, count in ((tuned, 1), (phicut.compare(Y, rivals, **QUICK), 2)):
        for line in phicut.plot.roc(result, ax=Figure().subplots()).lines[:count]:
            check_apart(line.get_ydata() * Y.sum(), line.get_xdata() * (~Y).sum())


@pytest.mark.parametrize("plot", ["threshold", "scores", "calibration"])
def test_an_axis_does_not_end_at_an_extreme_row(plot):
    def ends(scores):
        seen = phicut.evaluate(phicut.ThresholdRule(11), Y, scores, n_resamples=0)
        return getattr(phicut.plot, plot)(seen, ax=Figure().subplots()).get_xlim()

    moved = SCORES + 1000 * (SCORES.max() == SCORES) - 5 * (SCORES.min() == SCORES)
    assert ends(SCORES) == ends(moved) == tuple(np.round(ends(SCORES)))


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("kind", ["cut", "costs", "calibrate"])
def test_no_rows_score_is_written_in_a_page(kind):
    asked = {"costs": {"fp": 1, "fn": RNG.lognormal(size=120)}} if kind == "costs" else {}
    result = (
        phicut.calibrate(Y, SCORES)
        if kind == "calibrate"
        else phicut.tune(Y, SCORES, **asked, **QUICK)
    )
    text = re.sub(r'"data:image[^"]*"', "", result.to_html())
    numbers = np.array(re.findall(r"\d+\.\d{4,}", text), float)
    assert not np.isclose(numbers[:, None], SCORES, rtol=0, atol=6e-5).any()


def test_a_table_of_counts_keeps_a_stop_for_each_grade():
    counts = [90, 60, 30, 10, 5, 20, 40, 70]
    asked = {"sample_weight": counts, "weight_kind": "frequency", "n_resamples": 0}
    seen = phicut.evaluate(phicut.ThresholdRule(3), [0] * 4 + [1] * 4, [1, 2, 3, 4] * 2, **asked)
    assert [s["threshold"] for s in seen._explorer().data["stops"][1:-1]] == ["1.5", "3", "3.5"]


@pytest.mark.usefixtures("undrawn")
@pytest.mark.filterwarnings("ignore:There are too few")
def test_a_tiny_segment_or_period_is_withheld():
    names, rule = ["lone", *["a", "b", "c", "d"] * 30][:120], phicut.ThresholdRule(11)
    seen = phicut.evaluate(rule, Y, SCORES, by=names, **QUICK)
    watch = phicut.monitor(rule, Y, SCORES, SCORES, new_labels=Y, period=names, **QUICK)
    for result in (seen, watch):
        rows = re.findall(r"<tr>.*?</tr>", result.to_html(), re.DOTALL)
        assert {"withheld" in row for row in rows if "lone" in row} == {True}
        assert {"withheld" in row for row in rows if ">a<" in row} == {False}
        assert "withheld" not in str(result)


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize(
    ("small", "visits", "expected"),
    [("x", 1, "xd"), ("xxxyyy", 1, "xy"), ("xxxxx", 1, ""), ("xxxxxx", 6, "xd")],
)
def test_the_totals_give_away_no_withheld_segment(small, visits, expected):
    names = [*small, *"d" * 18, *"abc" * 40][:120]
    groups = np.arange(120).clip(min=visits - 1)
    seen = phicut.evaluate(phicut.ThresholdRule(11), Y, SCORES, by=names, groups=groups, **QUICK)
    rows = re.findall(r"<tr>.*?</tr>", seen.to_html(), re.DOTALL)
    hidden = {name for name in names for row in rows if f">{name}<" in row and "withheld" in row}
    assert hidden == set(expected)


@pytest.mark.parametrize("task", ["tune", "evaluate", "triage"])
def test_five_patients_lie_between_two_stops(task):
    rng, patients = np.random.default_rng(0), np.arange(480) // 6
    scores = SCORES[patients] + rng.normal(0, 0.01, 480)
    rows, asked = (Y[patients] ^ (rng.random(480) < 0.2), scores), {"groups": patients, **QUICK}
    if task == "triage":
        cuts = phicut.triage(*rows, max_undecided=0.3, **asked)._explorer().data["cuts"][0]
        cuts = cuts["thresholds"]
    else:
        rule = [phicut.ThresholdRule(11)] * (task == "evaluate")
        stops = getattr(phicut, task)(*rule, *rows, **asked)._explorer().data["stops"]
        cuts = [stop["threshold"] for stop in stops]
    between = np.searchsorted(np.array(cuts[1:-1], float), scores, side="right")
    held = [len(set(patients[between == at])) for at in range(len(cuts) - 1)]
    assert min(held) >= 5
    assert len(held) >= 10
