"""The summary of its rows that a tuned rule carries."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import phicut
from phicut._report.stops import Stops

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG, N = np.random.default_rng(0), 3000
Y = RNG.random(N) < 0.15
SCORES = special.expit(RNG.normal(2 * Y) * 2 - 3.7)
AMOUNTS, SITES = RNG.exponential(60, N), RNG.choice(list("abc"), N)
FRAME = {"y": Y, "s": SCORES, "amount": AMOUNTS, "site": SITES}
QUICK = {"n_resamples": 0}


def summary_of(result):
    (summary,) = result.rule._reference
    return summary


def recounted(summary, scores, outcomes, classes):
    """The rows in each of the summary's cells, by brute force."""
    counts = np.zeros(summary.mass.shape)
    bins = np.searchsorted(summary.edges[1:-1], scores, side="right")
    np.add.at(counts, (1 * classes, bins, 1 * outcomes), 1)
    return counts


def assert_hidden(counts):
    rows, classes = counts.sum(axis=0), np.count_nonzero(counts, axis=0)
    assert ((rows == 0) | (rows >= 50) | ((rows >= 5) & (classes > 1))).all()


def threshold(direction):
    scores = SCORES if direction == "higher" else -SCORES
    result = phicut.tune(Y, scores, direction=direction, **QUICK)
    return result, result.rule.predict(scores)


def costs():
    result = phicut.tune("y", "s", data=FRAME, costs={"fp": 5, "fn": "amount"}, **QUICK)
    return result, result.rule.predict(SCORES, costs={"fn": AMOUNTS})


def segments():
    result = phicut.tune(Y, SCORES, by=SITES, method="exact", **QUICK)
    return result, result.rule.predict(SCORES, by=SITES)


def triage():
    result = phicut.triage(Y, SCORES, rule_out="recall>=0.95", rule_in="precision>=0.8", **QUICK)
    return result, result.rule._decide([SCORES])[0]


@pytest.mark.parametrize(
    "tuned", [lambda: threshold("higher"), lambda: threshold("lower"), costs, segments, triage]
)
def test_it_counts_the_rows_and_hides_each_one(tuned):
    result, outcomes = tuned()
    summary = summary_of(result)
    counts = recounted(summary, SCORES, outcomes, Y)
    np.testing.assert_array_equal(summary.mass, counts)
    assert_hidden(counts)
    assert len(summary.means) > 20
    assert not np.isin([*summary.edges, *summary.means], SCORES).any()


def test_several_classes_and_labels_have_theirs():
    rng = np.random.default_rng(1)
    classes = rng.integers(3, size=900)
    scores = special.softmax(rng.normal(1.5 * np.eye(3)[classes]), axis=1)
    result = phicut.tune(classes, scores, **QUICK)
    leads, chosen = result.rule._one_score(scores.T), result.rule.predict(scores)
    counts = recounted(summary := summary_of(result), leads, chosen, classes)
    np.testing.assert_array_equal(summary.mass, counts)
    assert_hidden(counts)

    tags = rng.random((900, 3)) < [0.3, 0.2, 0]
    rule = phicut.tune(tags, scores := rng.normal(2 * tags), **QUICK).rule
    for at, summary in enumerate(rule._reference[:2]):
        counts = recounted(summary, scores[:, at], rule.predict(scores)[:, at], tags[:, at])
        np.testing.assert_array_equal(summary.mass, counts)
    assert rule._reference[2] is None


def test_its_edges_are_among_those_of_the_page():
    result = phicut.tune(Y, SCORES, **QUICK)
    stored, shown = summary_of(result).edges[1:-1], Stops.of_result(result).cuts[1:-1]
    stored, shown = (set(np.searchsorted(np.sort(SCORES), cuts)) for cuts in (stored, shown))
    assert stored <= shown


def test_an_extreme_score_leaves_no_trace():
    scores = special.logit(SCORES)
    scores[scores.argmax()] = 987_654
    summary = summary_of(phicut.tune(Y, scores, **QUICK))
    assert max(summary.edges.max(), summary.means.max()) < 20


def test_a_cell_holds_five_groups_or_fifty_rows():
    rng = np.random.default_rng(2)
    groups = np.repeat(np.arange(250), 8)
    y = rng.random(2000) < special.expit(centres := rng.normal(size=250)[groups])
    scores = centres + rng.normal(0, 1e-3, 2000)
    data = {"y": y, "s": scores, "g": groups, "amount": np.full(2000, 2.0)}
    for aim in ({}, {"costs": {"fp": 1, "fn": "amount"}}):
        summary = summary_of(phicut.tune("y", "s", groups="g", data=data, **aim, **QUICK))
        bins = np.searchsorted(summary.edges[1:-1], scores)
        held = [groups[bins == at] for at in range(len(summary.means))]
        assert all(len(own) >= 50 or len(set(own)) >= 5 for own in held)
        assert 5 < summary.design_effects[0] < 12  # eight rows of a group are worth one


def test_labels_that_cannot_be_hidden_are_not_kept():
    y, scores = np.arange(200) >= 180, np.arange(200.0)
    summary = summary_of(phicut.tune(y, scores, **QUICK))
    assert summary.mass.sum(axis=1).tolist() == [[180, 20]]
    assert phicut.tune(np.arange(200) >= 197, scores, **QUICK).rule._reference is None


def test_reviewed_rows_leave_the_distribution_of_all_the_scores():
    labels, budget = np.where(SCORES > 0.1, Y, np.nan), "flag_rate<=0.05"
    summary = summary_of(
        phicut.tune(labels, SCORES, partial_labels=True, metric="recall", constraints=budget)
    )
    flagged = summary.thresholds[0] <= SCORES
    np.testing.assert_allclose(summary.mass, recounted(summary, SCORES, flagged, 0 * Y), rtol=1e-3)
    assert summary.scored_row_mass == 1


def test_it_expects_what_the_tuning_does():
    result = phicut.tune(Y[:400], SCORES[:400], method="exact", prevalence=0.3)
    (tn, fp), (fn, tp) = summary_of(result).mass.sum(axis=1)
    assert (tp + fn) / 400 == pytest.approx(0.3, abs=1e-3)
    assert phicut.metrics.mcc(tp, fp, fn, tn) == pytest.approx(result.estimate, abs=0.002)
    assert result.estimate < result.in_sample.value - 0.01


def test_weights_leave_the_effective_size():
    summary = summary_of(phicut.tune(Y, SCORES, sample_weight=AMOUNTS, **QUICK))
    size = summary.mass.sum() ** 2 / (summary.mass * summary.row_mass).sum()
    assert size == pytest.approx(AMOUNTS.sum() ** 2 / (AMOUNTS**2).sum(), rel=0.02)


def test_no_mass_is_that_of_a_few_weighted_rows():
    result = phicut.tune(Y, SCORES, sample_weight=AMOUNTS, **QUICK)
    stored = recounted(summary_of(result), SCORES, result.rule.predict(SCORES), Y)
    edges = [-np.inf, *Stops.of_result(result).cuts[1:-1], np.inf]
    shown = np.array([np.histogram(SCORES[own], edges)[0] for own in (Y, ~Y)])
    for counts in (stored, shown):
        assert ((counts == 0) | (counts >= 5)).all()
        assert counts.shape[1] > 15


def test_a_file_is_small_and_keeps_it(tmp_path):
    rng = np.random.default_rng(3)
    y = rng.random(200_000) < 0.3
    scores, weights = 1e-9 * rng.normal(2 * y), rng.exponential(size=len(y))
    rule = phicut.tune(y, scores, sample_weight=weights, n_resamples=50).rule
    rule.save(path := tmp_path / "rule.json")
    assert path.stat().st_size < 20_000
    assert phicut.load_rule(path)._reference[0].to_dict() == rule._reference[0].to_dict()
    assert replace(rule, threshold=0.0)._reference is None


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("mass", lambda text: text + " 1"),
        ("mass", lambda text: "-" + text),
        ("row_mass", lambda text: text.replace("1", "nan")),
        ("edges", lambda text: " ".join(text.split()[::-1])),
        ("means", lambda _: None),
        ("shape", lambda _: [2, 10**12, 2]),
        ("design_effects", lambda _: [0, 1]),
    ],
)
def test_a_damaged_one_is_refused(tmp_path, name, damage):
    phicut.tune(Y[:300], SCORES[:300], **QUICK).rule.save(path := tmp_path / "rule.json")
    document = json.loads(path.read_text())
    document["reference"][0][name] = damage(document["reference"][0][name])
    path.write_text(json.dumps(document))
    with pytest.raises(phicut.InputError, match=r"damaged.*reference"):
        phicut.load_rule(path)
