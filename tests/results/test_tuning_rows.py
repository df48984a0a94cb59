"""The rows that tuned a rule pass no gate, however they are given, and no others are refused."""

import itertools
from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from helpers import binormal

import phicut
from phicut._search.cells import Batch
from phicut._stats.digest import Digest, LabelledRows

FEW = {"n_resamples": 20}
EASY = {"constraints": "recall>=0.001", **FEW}
QUICK = "--resamples", 20
Y, S = binormal(600, 0.3)


def among_unlabelled(y, scores):
    others = np.random.default_rng(5).permutation(scores) * 0.99
    return np.append(np.full(len(y), np.nan), y), np.append(others, scores)


def is_refused(result):
    assert result.passed is not result.on_tuning_rows
    assert ("rows that chose the rule" in str(result)) == result.to_dict()["on_tuning_rows"]
    return result.on_tuning_rows


@pytest.mark.parametrize(
    ("size", "tuning"),
    [(600, own) for own in ("plain", "weights", "amounts", "partial")] + [(34_000, "lower")],
)
def test_they_are_recognised_whatever_the_options(size, tuning):
    y, scores = binormal(size, 0.3)
    rng = np.random.default_rng(1)
    scores = -scores if tuning == "lower" else scores
    amounts, order = rng.uniform(1, 9, size), rng.permutation(size)
    rows = among_unlabelled(y, scores) if tuning == "partial" else (y, scores)
    options = {
        "lower": {"direction": "lower"},
        "weights": {"sample_weight": amounts},
        "amounts": {"costs": {"fp": 1, "fn": amounts}},
        "partial": {"partial_labels": True},
    }
    rule = phicut.tune(*rows, **options.get(tuning, {}), **FEW).rule
    y, scores = y[order], scores[order]
    gate = EASY | ({"costs": {"fn": amounts + 3}} if tuning == "amounts" else {})
    assert is_refused(phicut.evaluate(rule, y, scores, **gate))
    assert is_refused(phicut.evaluate(rule, y, scores, sample_weight=amounts**2, **gate))
    assert not is_refused(phicut.evaluate(rule, y, scores + 0.01, **gate))
    if tuning != "amounts":
        labels, every = among_unlabelled(y, scores)
        assert is_refused(phicut.evaluate(rule, y, scores, costs={"fp": 2, "fn": 3}, **gate))
        assert is_refused(phicut.evaluate(rule, y, scores, top=100, **gate))
        assert is_refused(phicut.evaluate(rule, labels, every, partial_labels=True, **gate))
        assert is_refused(phicut.monitor(rule, new_scores=scores, new_labels=y, **FEW))
        assert is_refused(phicut.monitor(rule, new_scores=every, new_labels=labels, **FEW))
        fresh = phicut.monitor(rule, new_scores=scores + 0.01, new_labels=y, **FEW)
        assert not fresh.on_tuning_rows


@pytest.mark.parametrize("sign", [1, -1])
def test_a_triage_rule_knows_them(sign):
    limits = {"rule_out": "recall>=0.95", "rule_in": "specificity>=0.95"}
    direction = "higher" if sign > 0 else "lower"
    rule = phicut.triage(Y, sign * S, direction=direction, **limits, **FEW).rule
    assert is_refused(phicut.evaluate(rule, Y, sign * S, **FEW))
    assert is_refused(phicut.monitor(rule, new_scores=sign * S, new_labels=Y, **FEW))


@pytest.mark.parametrize("task", ["classes", "labels"])
def test_a_rule_on_several_scores_knows_them(task):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    flags = y[:, None] == np.arange(3)
    y, (past, new) = y if task == "classes" else flags, rng.normal(2 * flags, size=(2, 300, 3))
    rule = phicut.tune(y, past, **FEW).rule
    assert is_refused(phicut.evaluate(rule, y[::-1], past[::-1], **FEW))
    assert is_refused(phicut.monitor(rule, new_scores=past, new_labels=y, **FEW))
    assert not is_refused(phicut.evaluate(rule, y, new, **FEW))


def test_no_segment_passes_on_them():
    by = np.arange(600) % 2
    rule = phicut.tune(Y, S, by=by, **FEW).rule
    assert all(map(is_refused, phicut.evaluate(rule, Y, S, by=by, **EASY).segments.values()))


def test_the_commands_stop_or_say_so(cli):
    scores = S.astype(np.float32)
    phicut.tune(Y, scores, constraints="recall>=0.5", **FEW).rule.save("rule.json")
    pl.DataFrame({"y": 1 * Y, "s": scores, "w": 1 + S**2}).write_csv("past.csv")
    labels, every = among_unlabelled(Y, scores)
    pl.DataFrame({"y": labels, "s": every}, nan_to_null=True).write_csv("pasted.csv")
    named = "--label=y", "--score=s", *QUICK
    for command, file, *flags in (
        ("monitor", "past.csv"),
        ("monitor", "pasted.csv"),
        ("evaluate", "past.csv", "--weight=w"),
        ("evaluate", "pasted.csv", "--partial-labels"),
    ):
        words = command, "rule.json", file, *named, *flags
        assert "These labels tuned the rule" in cli.error(*words, "--check")
    assert "rows that chose the rule" in cli(*words).stdout
    assert cli.json(*words)["on_tuning_rows"]


@pytest.mark.parametrize("size", [60, 34_000])
def test_a_fresh_study_of_the_same_size_with_a_coarse_score_is_not_refused(size):
    rng, y = np.random.default_rng(0), np.arange(size) < size // 2
    past = rng.binomial(1, 0.2 + 0.6 * y)
    rule = phicut.tune(y, past, **FEW).rule
    assert is_refused(phicut.evaluate(rule, y, past, **EASY))
    # A small study often has the very same table.
    same_table = np.concatenate([rng.permutation(half) for half in np.split(past, 2)])
    fresh = same_table if size < 100 else rng.binomial(1, 0.2 + 0.6 * y)
    assert not is_refused(phicut.evaluate(rule, y, fresh, **EASY))
    assert not phicut.monitor(rule, new_scores=fresh, new_labels=y, **FEW).on_tuning_rows


@pytest.mark.parametrize("kind", ["frequency", "importance"])
def test_tables_of_counts_differ_by_their_weights(kind):
    y, grades = np.repeat([0, 1], 20), np.tile(np.arange(20), 2)
    means = np.where(y, 1 + grades, 20 - grades)
    past, new = 1 + np.random.default_rng(0).poisson(5 * means, (2, 40))
    rule = phicut.tune(y, grades, sample_weight=past, weight_kind=kind, **FEW).rule
    for counts in past, new:
        seen = phicut.evaluate(rule, y, grades, sample_weight=counts, weight_kind=kind, **EASY)
        assert is_refused(seen) == (counts is past)


def test_a_file_that_has_grown_by_unlabelled_periods_is_judged_by_those():
    rule = phicut.tune(Y, S, constraints=["recall>=0.5", "flag_rate<=0.5"], **FEW).rule
    labels, every = (own[::-1] for own in among_unlabelled(Y, S))
    months = np.repeat([1, 2], 600)
    rows = {"new_labels": labels, "new_scores": every, **FEW}
    assert phicut.monitor(rule, period=months, **rows).passed
    assert is_refused(phicut.monitor(rule, period=3 - months, **rows))
    assert is_refused(phicut.monitor(rule, period=months, constraints="recall>=0.1", **rows))
    with_more_positives = np.random.default_rng(0).choice(S, 600, p=(1 + 6 * Y) / (1 + 6 * Y).sum())
    rows["new_scores"] = np.append(S[::-1], with_more_positives)
    assert not phicut.monitor(rule, period=months, **rows).passed


def test_the_greatest_score_cannot_be_found_by_trial():
    scores = np.append(0, np.round(100 + 10 * S[1:]))
    stored = Digest.parse(phicut.tune(Y, scores, **FEW).rule.tuned_for.rows_digest)
    sizes = np.bincount(Y)
    fits = [x for x in range(500) if Digest.of_totals(sizes, 0, x, None).totals == stored.totals]
    assert scores.max() in fits
    assert len(fits) > 10


@pytest.mark.parametrize("positives", [1, 5])
def test_the_labels_cannot_be_found_by_trying_them_on_known_scores(positives):
    scores = np.random.default_rng(0).normal(size=13)
    labellings = [np.isin(range(13), own) for own in itertools.combinations(range(13), positives)]
    fits = defaultdict(list)
    for y in labellings:
        fits[LabelledRows.of(Batch(scores, y)).digest()].append(y)
    # Only a score that parts the classes almost fully, as its rule would tell, settles any row.
    settled = [len(own) for own in fits.values() if not np.ptp(np.int8(own), axis=0).all()]
    assert sum(settled) <= 0.1 * len(labellings)


def test_fresh_panels_that_part_the_classes_fully_are_not_refused():
    y = np.arange(40) < 20
    past, *fresh = np.random.default_rng(0).normal(20 * y, size=(41, 40))
    rule = phicut.tune(y, past, **FEW).rule
    assert not any(phicut.evaluate(rule, y, own, n_resamples=0).on_tuning_rows for own in fresh)


def test_they_are_recognised_from_a_file_that_rounds_the_scores():
    risks = 1 / (1 + np.exp(2 - S))
    rule = phicut.tune(Y, risks, **FEW).rule
    assert is_refused(phicut.evaluate(rule, Y, risks.round(6), **EASY))
