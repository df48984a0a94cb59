"""Guarantees from labels that `sample` chose."""

import math

import numpy as np
import pytest
from scipy import stats

import phicut
from phicut._stats.sequential import Claim, DrawnRows
from phicut.metrics._constraints import parse_constraints

AIM = {"metric": "recall", "constraints": "precision>=0.8", "guarantee": True}


def pool(size=20_000, prevalence=0.05, shift=3.0):
    rng = np.random.default_rng(0)
    y = rng.random(size) < prevalence
    return y, rng.normal(size=size) + shift * y


def labelled(y, scores, rounds=(170, 330), **aim):
    labels, batch = np.full(len(y), np.nan), None
    for size in rounds:
        so_far = {"labels": labels, "after": batch} if batch else {}
        batch = phicut.sample(scores, size, **so_far, **(aim or AIM))
        labels[batch.rows] = y[batch.rows]
    return labels, batch


def tune(labels, scores, batch, **aim):
    return phicut.tune(labels, scores, label_chance=batch, n_resamples=0, **(aim or AIM))


def drawn(y, scores, chances, rng, known=None):
    known = np.ones(len(y), bool) if known is None else known
    return DrawnRows(scores, np.ones(len(y)), chances, rng.random(len(y)), known, y & known)


def shown(rows, text, error=0.05, direction="higher"):
    return rows.shown(parse_constraints(text)[0], direction, error)


@pytest.mark.parametrize("limit", [0.1, 0.8, 0.99])
def test_the_evidence_ever_suffices_at_the_limit_with_nearly_the_chance_allowed(limit):
    claim, alive, crossed = Claim([0], [1], limit), np.ones(1), 0.0
    for trials in range(1, 1001):
        alive, hits = np.convolve(alive, [1 - limit, limit]), np.arange(trials + 1)
        enough = claim.evidence(hits, trials - hits) >= math.log(20)
        crossed += alive[enough].sum()
        alive[enough] = 0
    assert 0.01 < crossed <= 0.05


RISKS = {
    "just under": [0.799] * 4 + [0] * 4,
    "good, then just under": [1, 0.599, 0.799, 0.799, 0, 0, 0, 0],
    "a bad top": [0.6, 0.999, 0.799, 0.799, 0, 0, 0, 0],
}


@pytest.mark.slow
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("name", RISKS)
def test_a_misleading_score_seldom_breaks_it_even_with_a_look_after_every_label(name, tied):
    risks, rng, runs, error = np.array(RISKS[name]), np.random.default_rng(0), 80, 0.3
    grid, broken = np.arange(8000) / 1000, 0
    precisions = np.cumsum(risks[grid.astype(int)]) / np.arange(1, 8001)
    for _ in range(runs):
        depths = np.sort(rng.random(600) * 8)
        y = rng.random(600) < risks[depths.astype(int)]
        if tied:
            depths = np.floor(depths) + 0.9995
        ranges = shown(drawn(y, -depths, np.ones(600), rng), "precision>=0.8", error)
        cuts = [depths[int(first) - 1 : int(last)] for first, last in ranges]
        broken += any((precisions[(cut * 1000).astype(int)] < 0.8).any() for cut in cuts)
    assert broken <= runs * error


@pytest.mark.slow
def test_a_floor_on_recall_is_broken_no_more_often_than_allowed_nor_much_less():
    rng, broken = np.random.default_rng(0), 0
    for _ in range(200):
        scores = np.sort(rng.random(400))[::-1]
        rows = drawn(np.ones(400, bool), scores, np.where(scores > 0.5, 1, 0.6), rng)
        broken += scores[int(shown(rows, "recall>=0.7", 0.3)[0, 0]) - 1] > 0.3
    assert 15 <= broken <= 60


@pytest.mark.parametrize(
    "text", ["precision>=0.7", "npv>=0.7", "recall>=0.6", "specificity>=0.6", "fpr<=0.4"]
)
def test_blanks_never_show_a_cut_that_their_labels_would_not(text):
    y, scores = pool(1500, 0.4, 2.5)
    chances, rng = np.where(scores > 1, 0.8, 0.4), np.random.default_rng(1)

    def cuts(known):
        ranges = shown(drawn(y, scores, chances, np.random.default_rng(2), known), text)
        return {n for first, last in ranges.astype(int) for n in range(first, last + 1)}

    whole = cuts(None)
    assert set() < cuts(rng.random(len(y)) > 0.1) < whole
    for kept in (y, ~y):
        assert cuts(kept | (rng.random(len(y)) > 0.5)) <= whole


def test_blanks_on_the_negatives_do_not_flatter_precision():
    y, scores = pool(shift=1.0)
    labels, batch = labelled(y, scores, (400,))
    hard = np.flatnonzero((labels == 0) & (scores > 1.5))
    labels[hard] = np.nan
    with pytest.raises(phicut.InputError, match="skipped rows tend to be the hard ones"):
        tune(labels, scores, batch)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("step", [None, 0.05])
def test_two_rounds_reach_most_of_the_best_recall(sign, step):
    y, scores = pool()
    aim = AIM | {"direction": "higher" if sign > 0 else "lower"}
    labels, batch = labelled(y, sign * scores, **aim)
    rule = tune(labels, sign * scores, batch, step=step, **aim).rule
    flagged = rule.predict(sign * scores) == 1
    best = phicut.optimize(y, scores, metric="recall", constraints="precision>=0.8")
    assert y[flagged].mean() >= 0.8
    assert flagged[y].mean() >= 0.8 * best.value


@pytest.mark.parametrize("edges", [[2], [-1, 0, 2, 3]])
def test_a_score_of_few_values_is_cut_where_the_chances_fall(edges):
    y, scores = pool(5000, 0.2, 3.2)
    labels, batch = labelled(y, grades := np.digitize(scores, edges))
    assert ((tune(labels, grades, batch).rule.predict(grades) == 1) == (scores >= 2)).all()


def test_a_bad_top_does_not_hide_the_good_cuts_below_it():
    y, scores = pool(prevalence=0.1, shift=4.0)
    y[np.argsort(-scores)[:60]] = False
    labels, batch = labelled(y, scores)
    flagged = tune(labels, scores, batch).rule.predict(scores) == 1
    assert y[flagged].mean() >= 0.8
    assert flagged[y].mean() > 0.9


@pytest.mark.parametrize(
    ("metric", "constraints"),
    [
        ("specificity", ["npv>=0.9"]),
        ("specificity", ["recall>=0.8"]),
        ("recall", ["specificity>=0.9"]),
        ("recall", ["precision>=0.8", "flag_rate<=0.2"]),
    ],
)
def test_other_limits_hold_and_leave_a_useful_rule(metric, constraints):
    y, scores = pool(5000, 0.3, 2.5)
    aim = {"metric": metric, "constraints": constraints, "guarantee": True}
    labels, batch = labelled(y, scores, **aim)
    seen = phicut.evaluate(tune(labels, scores, batch, **aim).rule, y, scores, n_resamples=0)
    best = phicut.optimize(y, scores, metric=metric, constraints=constraints)
    assert all(c.admits(seen.metrics[c.metric.name]) for c in parse_constraints(constraints))
    assert seen.metrics[metric] >= 0.85 * best.value


def test_too_few_labels_for_recall_are_named_before_and_after():
    y, scores = pool(prevalence=0.01)
    aim = {"metric": "precision", "constraints": "recall>=0.9", "guarantee": True}
    labels, batch = labelled(y, scores, (500,), **aim)
    assert "500 labels are too few if" in " ".join(str(batch).split())
    with pytest.raises(phicut.InfeasibleError, match=r"recall>=0\.9 needs at least \d+ positives"):
        tune(labels, scores, batch, **aim)


def test_a_round_says_what_tune_would_find():
    y, scores = pool()
    labels, batch = labelled(y, scores)
    told = " ".join(str(phicut.sample(scores, 10, labels=labels, after=batch, **AIM)).split())
    most = int(told.split(" rows.")[told.count(" rows.") - 1].split()[-1].replace(",", ""))
    assert "The labels so far guarantee precision>=0.8" in told
    assert most == pytest.approx(tune(labels, scores, batch).rule.predict(scores).sum(), rel=0.15)


@pytest.mark.slow
def test_an_audit_is_bounded_a_little_below_a_sample_of_fixed_size():
    y, scores = pool()
    rule, aim = phicut.ThresholdRule(2.5), {"constraints": "precision>=0.7", "guarantee": True}
    gaps = []
    for seed in range(9):  # in any one draw, an early run of hits may give the higher bound
        labels, batch = labelled(y, scores, (100, 200), rule=rule, random_state=seed, **aim)
        seen = phicut.evaluate(rule, labels, scores, label_chance=batch, n_resamples=0, **aim)
        own = labels[(scores >= 2.5) & ~np.isnan(labels)]
        assert len(own) > 270
        fixed = stats.beta.ppf(0.05, own.sum(), len(own) - own.sum() + 1)
        gaps.append(fixed - seen.bounds["precision>=0.7"])
    assert 0 < np.median(gaps) < 0.04
    assert seen.passed


def test_every_bound_of_a_fixed_rule_lies_on_the_safe_side():
    y, scores = pool(5000, 0.3, 2.5)
    texts = ["recall>=0.7", "fpr<=0.2", "npv>=0.8", "accuracy>=0.7", "mcc>=0.4", "flag_rate<=0.5"]
    rule, aim = phicut.ThresholdRule(1.5), {"constraints": texts, "guarantee": True}
    labels, batch = labelled(y, scores, (800,), rule=rule, **aim)
    bounds = phicut.evaluate(rule, labels, scores, label_chance=batch, n_resamples=0, **aim).bounds
    truth = phicut.evaluate(rule, y, scores, constraints=texts, n_resamples=0).metrics
    for each in parse_constraints(texts):
        gap = each.side * (truth[each.metric.name] - bounds[each.text])
        assert 0 < gap < (0.3 if each.metric.name == "mcc" else 0.12)


def test_triage_guarantees_both_cuts():
    y, scores = pool(5000, 0.3, 2.0)
    texts = ["npv>=0.93", "precision>=0.8"]
    labels, batch = labelled(y, scores, (300, 700), **AIM | {"constraints": texts})
    aim = {"rule_out": texts[0], "rule_in": texts[1], "guarantee": True, "n_resamples": 0}
    zones = phicut.triage(labels, scores, label_chance=batch, **aim).rule.predict(scores)
    out, within = zones == zones[scores.argmin()], zones == zones[scores.argmax()]
    assert 0.93 <= 1 - y[out].mean() < 0.985
    assert 0.8 <= y[within].mean() < 0.93


def test_what_has_no_exact_test_is_refused():
    y, scores = pool(3000, 0.3)
    labels, batch = labelled(y, scores, (300,))
    with pytest.raises(phicut.InputError, match=r"f1>=0\.5 cannot be guaranteed"):
        phicut.sample(scores, 100, constraints="f1>=0.5", guarantee=True)
    for options, told in [
        ({"constraints": "f1>=0.5"}, "cannot be guaranteed for a cut that is tuned"),
        ({"prevalence": 0.1}, "at another prevalence"),
        ({"by": np.arange(3000) % 2, "constraints": "each:recall>=0.5"}, "each segment by itself"),
        ({"groups": np.arange(3000) // 2}, "groups"),
        ({"sample_weight": np.full(3000, 2), "weight_kind": "frequency"}, "frequenc|weight"),
    ]:
        with pytest.raises(phicut.InputError, match=told):
            tune(labels, scores, batch, **AIM | options)


def test_the_test_stays_the_same_once_every_row_has_a_label():
    y, scores = pool(1500, 0.2)
    labels, batch = labelled(y, scores, (300, 1200))
    rule = phicut.ThresholdRule(tune(labels, scores, batch).rule.threshold)
    asked = {"constraints": "precision>=0.8", "guarantee": True, "n_resamples": 0}
    looked = phicut.evaluate(rule, labels, scores, label_chance=batch, **asked)
    once = phicut.evaluate(rule, y, scores, **asked)
    flagged = rule.predict(scores) == 1
    in_turn = y[flagged][np.argsort(batch._draw.numbers(np.flatnonzero(flagged)))]
    claim = Claim([0], [1], looked.bounds["precision>=0.8"])
    most = claim.evidence(in_turn.cumsum(), (~in_turn).cumsum()).max()
    assert most == pytest.approx(math.log(20), abs=1e-4)
    assert looked.bounds != once.bounds
    assert looked.metrics["recall"] == pytest.approx(once.metrics["recall"])


def test_labels_at_one_end_give_no_auc_and_no_calibration():
    y, scores = pool(50_000, 0.03)
    scores = 1 / (1 + np.exp(8 - 3 * scores))
    labels, batch = labelled(y, scores)
    result = tune(labels, scores, batch)
    assert math.isnan(result.auc)
    assert (result.auc_interval, result.brier, result.to_dict()["auc"]) == (None, None, None)
    assert "AUC is n/a, since too few" in " ".join(str(result).split())
