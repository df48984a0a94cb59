"""Guarantees where only some rows have a label."""

import numpy as np
import pytest
from helpers import binormal, often_enough
from scipy import stats

import phicut
from phicut._stats.options import Options
from phicut._stats.sides import LabelledSides, Side

RULE = phicut.ThresholdRule(1.5)
SHARES = np.array([0.06, 0.05, 0.04, 0.85])  # of tp, fp, fn and tn


def audit(above=1.0, below=0.1, n=3000, seed=0):
    y, scores = binormal(n, seed=seed)
    chance = np.where(scores >= 1.5, above, below)
    labelled = np.random.default_rng(seed + 1).random(n) < chance
    return np.where(labelled, y, np.nan), scores, chance


def bounds(labels, scores, constraints, rule=RULE, **design):
    asked = {"constraints": constraints, "guarantee": True, "n_resamples": 0}
    return phicut.evaluate(rule, labels, scores, **asked, **design).bounds


@pytest.mark.parametrize(
    ("text", "least_broken"),
    [
        ("recall>=0", 0.02),
        ("recall<=1", 0.02),
        ("specificity>=0", 0.02),
        ("precision>=0", 0.02),
        ("npv>=0", 0.02),
        ("flag_rate<=1", 0.02),
        ("mcc>=0", 0),
    ],
)
def test_a_bound_is_wrong_no_more_often_than_allowed_nor_much_less(text, least_broken):
    goal, rng, wrong = Options(constraints=text).goal, np.random.default_rng(0), []
    [constraint], chances = goal.constraints, [0.6, 0.6, 0.15, 0.15]
    for counts in rng.multinomial(5000, SHARES, 1000 if least_broken else 60):
        tp, fp, fn, tn = rng.binomial(counts, chances)
        sides = Side(counts[:2].sum(), tp, fp, 0.6), Side(counts[2:].sum(), fn, tn, 0.15)
        bound = LabelledSides(*sides, "chance").bounds(goal, 0.95)[text]
        gap = constraint.side * (constraint.metric(*SHARES) - bound)
        wrong.append(gap < 0)
        assert gap < 0.35
    assert often_enough(~np.array(wrong))
    assert np.mean(wrong) >= least_broken


@pytest.mark.parametrize("recall", [0.3, 0.6, 0.9])
def test_the_floor_on_recall_is_exact_for_any_number_of_labelled_positives(recall):
    goal, share = Options(constraints="recall>=0").goal, recall / (recall + 0.1 * (1 - recall))
    for size in (1, 10, 80):
        tables = ((Side(99, tp, 9, 1), Side(999, size - tp, 99, 0.1)) for tp in range(size + 1))
        floors = [LabelledSides(*t, "chance").bounds(goal, 0.95)["recall>=0"] for t in tables]
        assert stats.binom.pmf(range(size + 1), size, share) @ (np.array(floors) > recall) <= 0.05


def test_the_bounds_come_from_each_sides_labelled_rows():
    labels, scores, chance = audit(0.5, 0.1)
    flagged = scores >= 1.5
    tp, fp, fn = (np.sum(labels[s] == y) for s, y in ((flagged, 1), (flagged, 0), (~flagged, 1)))
    seen, n_flagged = stats.beta.ppf(0.05, tp, fn + 1), flagged.sum()
    expected = {
        "recall>=0.5": seen / 0.5 / (seen / 0.5 + (1 - seen) / 0.1),
        "precision>=0.5": stats.beta.ppf(0.05, tp, fp + 1),
        "flag_rate<=0.5": stats.beta.ppf(0.95, n_flagged + 1, len(scores) - n_flagged),
    }
    for more in ({}, {"by": np.arange(len(scores)) % 2}, {"costs": {"fp": 1, "fn": 5}}):
        found = bounds(labels, scores, list(expected), label_chance=chance, **more)
        assert dict(found) == pytest.approx(expected)


def test_a_side_that_is_labelled_in_full_has_the_bound_of_complete_labels():
    labels, scores, _ = audit()
    asked = ["precision>=0.4", "flag_rate<=0.2"]
    complete = bounds(binormal(3000)[0], scores, asked)
    assert dict(bounds(labels, scores, asked, partial_labels=True)) == pytest.approx(dict(complete))
    zones = bounds(labels, scores, asked[0], phicut.TriageRule(0, 1.5), partial_labels=True)
    assert zones[asked[0]] == pytest.approx(complete[asked[0]])


def test_what_has_no_exact_bound_is_refused_and_never_sent_to_frequencies():
    labels, scores, chance = audit()
    known, asked = ~np.isnan(labels), {"constraints": "recall>=0.5", "guarantee": True}
    alone = RULE, labels[known], scores[known]
    blank = np.where(scores == scores.max(), np.nan, labels)
    times = np.random.default_rng(0).exponential(size=len(scores))
    calls = [
        (phicut.evaluate, (RULE, labels, scores), {"partial_labels": True}),
        (phicut.evaluate, (phicut.ThresholdRule(1), labels, scores), {"label_chance": chance}),
        (phicut.evaluate, (RULE, blank, scores), {"label_chance": chance}),
        (phicut.evaluate, (RULE, labels, scores), {"label_chance": chance, "groups": times // 0.1}),
        (phicut.evaluate, (RULE, labels == 1, scores), {"follow_up": times, "horizon": 1}),
        (phicut.evaluate, alone, {"label_chance": chance[known]}),
        (phicut.evaluate, alone, {"sample_weight": 1 / chance[known]}),
        (phicut.tune, (labels, scores), {"label_chance": chance}),
        (phicut.tune, (labels, scores), {"partial_labels": True}),
    ]
    for function, rows, design in calls:
        with pytest.raises(phicut.InputError, match="No guarantee can be given") as error:
            function(*rows, **asked, **design, n_resamples=0)
        assert "frequency" not in str(error.value)


def test_one_chance_everywhere_is_tuned_as_a_random_sample():
    labels, scores, chance = audit(0.4, 0.4)
    known, asked = ~np.isnan(labels), {"guarantee": True, "n_resamples": 0}
    for function, limits in (
        (phicut.tune, {"constraints": "recall>=0.8"}),
        (phicut.triage, {"rule_out": "recall>=0.9", "rule_in": "specificity>=0.95"}),
    ):
        plain = function(labels[known], scores[known], **limits, **asked)
        for rows in (slice(None), known):
            found = function(
                labels[rows], scores[rows], label_chance=chance[rows], **limits, **asked
            )
            assert found.rule == plain.rule
            assert "labelled rows alone, which are a random sample" in " ".join(str(found).split())


def test_a_budget_is_guaranteed_from_every_row():
    labels, scores, _ = audit()
    asked = {"constraints": "flag_rate<=0.05", "guarantee": True, "n_resamples": 0}
    tuned = phicut.tune(labels, scores, metric="recall", partial_labels=True, **asked)
    most = stats.binom.ppf(0.05, len(scores), 0.05) - 1
    assert 0.9 * most <= tuned.rule.predict(scores).sum() <= most


@pytest.mark.parametrize("kind", ["wilson", "exact"])
def test_a_binomial_interval_is_refused(kind):
    labels, scores, _ = audit()
    with pytest.raises(phicut.InputError, match=f"interval='{kind}' cannot be used with partial"):
        phicut.evaluate(RULE, labels, scores, partial_labels=True, interval=kind)
