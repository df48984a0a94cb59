"""`sample`, and its record as `label_chance`."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from helpers import covers
from sklearn.metrics import matthews_corrcoef

import phicut
from phicut._sampling import drawing
from phicut._sampling.allocation import Allocation
from phicut._stats.sampling import Draw, SamplingAim

RNG = np.random.default_rng(0)
TRUTH = RNG.random(4000) < 0.05
SCORES = RNG.normal(size=4000) + 2.5 * TRUTH


def in_rounds(sizes, scores=SCORES, truth=TRUTH, **aim):
    labels, batch = np.full(len(truth), np.nan), None
    for size in sizes:
        batch = phicut.sample(scores, size, labels=labels, after=batch, **aim)
        assert np.isnan(labels[batch.rows]).all()
        labels[batch.rows] = truth[batch.rows]
    return labels, batch


@pytest.fixture(scope="module")
def labelled():
    return in_rounds([100, 150])


@pytest.mark.parametrize(
    "scores",
    [
        SCORES,
        SCORES > 2,
        np.zeros(4000),
        SCORES.round().astype(int),
        np.where(TRUTH, np.inf, SCORES),
    ],
)
def test_each_round_has_as_many_new_rows_as_were_asked_for(scores):
    labels, batch = in_rounds([40, 60], scores)
    assert np.isfinite(labels).sum() == 100
    assert batch.round_sizes == (40, 60)
    assert batch.chance.min() > 0
    assert batch.chance.sum() == pytest.approx(100, rel=0.35)


def test_batches_of_any_size_give_the_same_round_and_inverse_chances_are_unbiased(monkeypatch):
    monkeypatch.setattr(drawing, "_KEPT", 40)
    scores, totals = SCORES[:300], []

    def drawn(seed, step):
        survey = drawing.Survey(seed)
        for start in range(0, 300, step):
            survey.add(start, scores[start : start + step])
        draw = survey.finish()
        weights = np.geomspace(1, 9, len(draw.sizes))
        next_round = drawing.Drawing(draw, Allocation(weights), 20, SamplingAim())
        for start in range(0, 300, step):
            next_round.add(start, scores[start : start + step])
        return next_round.finish()

    (draw, rows), (again, same) = drawn(0, 300), drawn(0, 7)
    assert (draw, rows.tolist()) == (again, same.tolist())
    assert Draw.from_dict(json.loads(json.dumps(draw.to_dict()))) == draw
    assert np.flatnonzero(draw.round_asked(np.arange(300), scores) == 0).tolist() == sorted(rows)
    for seed in range(400):
        draw, rows = drawn(seed, 300)
        totals.append((1 / draw.chance(scores[rows])).sum())
    assert np.mean(totals) == pytest.approx(300, abs=3 * np.std(totals) / 20)


def test_a_label_weighs_by_the_chance_that_its_row_would_have_had_without_it():
    first, labels = phicut.sample(SCORES, 60), np.full(4000, np.nan)
    labels[first.rows] = TRUTH[first.rows]
    row = first.rows[[SCORES[first.rows].argmin()]]

    def next_round(label):
        labels[row] = label
        return phicut.sample(SCORES, 400, labels=labels, after=first)

    surprised, unseen = next_round(1), next_round(np.nan)
    own = surprised._draw.chances_without_own_label(row, SCORES[row], np.array([True]))
    assert surprised.chance[row] > 1.1 * unseen.chance[row]
    assert own == pytest.approx(unseen.chance[row], rel=0.05)


@pytest.mark.slow
def test_intervals_cover_and_beat_those_of_as_many_random_labels():
    found, truths, at_random = [], [], []
    for seed in range(12):
        labels, batch = in_rounds([80, 120], random_state=seed)
        tuned = phicut.tune(labels, SCORES, label_chance=batch, n_resamples=200)
        found.append(tuned.interval)
        truths.append(matthews_corrcoef(TRUTH, tuned.rule.predict(SCORES) == 1))
        rows = np.random.default_rng(seed).choice(4000, 200, replace=False)
        at_random.append(phicut.tune(TRUTH[rows], SCORES[rows], n_resamples=200).interval)
    assert covers(found, truths)
    assert np.diff(found).mean() < 0.75 * np.diff(at_random).mean()


def test_only_the_order_of_the_scores_matters_in_either_direction():
    higher = phicut.sample(SCORES, 200)
    assert phicut.sample(np.exp(SCORES), 200).rows.tolist() == higher.rows.tolist()
    lower = phicut.sample(-SCORES, 200, direction="lower")
    assert len(np.intersect1d(lower.rows, higher.rows)) > 190


def test_an_audit_of_precision_labels_the_flagged_rows_and_later_rounds_keep_the_aim():
    rule, labels = phicut.ThresholdRule(2), np.full(4000, np.nan)
    first = phicut.sample(SCORES, 80, rule=rule, metric="precision", constraints="precision>=0.3")
    assert (SCORES[first.rows] >= 2).mean() > 0.5 > 5 * (SCORES >= 2).mean()
    labels[first.rows] = TRUTH[first.rows]
    told = " ".join(str(phicut.sample(SCORES, 20, labels=labels, after=first)).split())
    assert "to audit the rule" in told
    assert "the rule meets precision>=0.3" in told


def test_labels_of_one_class_guide_a_round_and_a_small_pool_runs_out():
    _, batch = in_rounds([4, 9], SCORES[:10], np.zeros(10))
    assert "No label so far is positive" in str(batch)
    assert batch.warnings == ("Only 6 rows had not been asked for yet, and not 9.",)
    assert (batch.chance == 1).all()
    with pytest.raises(phicut.InputError, match="asked for already"):
        in_rounds([10, 1], SCORES[:10], np.zeros(10))


def test_a_row_with_no_score_is_never_chosen():
    scores = np.where(np.arange(4000) % 2, SCORES, np.nan)
    _, batch = in_rounds([50, 50], scores)
    assert np.isfinite(scores[batch.rows]).all()
    assert not batch.chance[::2].any()


@pytest.mark.filterwarnings("ignore:The reference has fewer")
def test_labels_that_were_not_asked_for_change_nothing(labelled):
    labels, batch = labelled
    reported = np.where(TRUTH, 1, labels)
    plain, more = (phicut.tune(own, SCORES, label_chance=batch) for own in (labels, reported))
    assert (more.rule, more.interval) == (plain.rule, plain.interval)
    extra = np.count_nonzero(TRUTH & np.isnan(labels))
    assert any(f"leave out {extra} labels" in told for told in more.warnings)
    given = {"new_scores": SCORES, "label_chance": batch}
    asked = phicut.monitor(plain.rule, new_labels=labels, **given)
    seen = phicut.monitor(plain.rule, new_labels=reported, **given)
    assert f"leave out {extra} labels" in seen.warnings[0]
    assert seen.to_dict() == asked.to_dict() | {"warnings": list(seen.warnings)}


def test_blanks_are_counted(labelled):
    labels, batch = labelled[0].copy(), labelled[1]
    labels[batch.rows[:7]] = np.nan
    frame = pl.DataFrame({"y": labels, "s": SCORES})
    seen = phicut.evaluate(phicut.ThresholdRule(2), "y", "s", label_chance=batch, data=frame)
    assert seen.labelling["blank"] == 7
    assert any("for 7 rows that sample asked for" in told for told in seen.warnings)
    assert phicut.sample("s", 5, labels="y", after=batch, data=frame).n_blank == 7


def test_the_result_is_an_immutable_record(labelled):
    batch = labelled[1]
    copy = pickle.loads(pickle.dumps(batch))
    assert copy == batch != in_rounds([100, 150], random_state=1)[1]
    assert json.loads(json.dumps(batch.to_dict()))["rows"] == batch.rows.tolist()
    assert "halve the width" in batch.to_html()
    with pytest.raises(ValueError, match="read-only"):
        copy.rows[0] = 0


def test_other_scores_are_refused(labelled):
    labels, batch = labelled
    with pytest.raises(phicut.InputError, match="other scores"):
        phicut.tune(labels[::-1], SCORES[::-1], label_chance=batch)
    with pytest.raises(phicut.InputError, match="from 4,000 rows, and these are 3,999"):
        phicut.sample(SCORES[1:], 5, labels=labels[1:], after=batch)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"n_rows": 0}, "whole number"),
        ({"labels": TRUTH}, "labels needs after"),
        ({"guarantee": True}, "needs a constraint"),
        ({"rule": "cut.json"}, "must be a rule"),
        ({"rule": phicut.ThresholdRule(2), "direction": "lower"}, "direction"),
        (
            {"rule": phicut.MulticlassRule((0, 1, 2), np.eye(3), np.zeros(3))},
            "MulticlassRule decides",
        ),
    ],
)
def test_bad_arguments_are_refused_by_name(given, cause):
    with pytest.raises(phicut.InputError, match=cause):
        phicut.sample(SCORES, **{"n_rows": 5} | given)


def test_an_audit_does_not_draw_the_rows_that_tuned_the_rule(labelled):
    labels, batch = labelled
    rule = phicut.tune(labels, SCORES, label_chance=batch, n_resamples=0).rule
    audit = phicut.sample(SCORES, 250, rule=rule)
    by_chance = batch.chance @ audit.chance
    assert np.isfinite(labels[audit.rows]).sum() < by_chance + 4 * by_chance**0.5


def test_a_path_gives_the_rounds_that_its_columns_do(tmp_path):
    labels, first = in_rounds([100])
    path = tmp_path / "scores.parquet"
    pl.DataFrame({"s": SCORES, "y": labels}).fill_nan(None).write_parquet(path)
    assert phicut.sample("s", 100, data=path) == first
    second = phicut.sample("s", 50, labels="y", after=first, data=path)
    assert second == phicut.sample(SCORES, 50, labels=labels, after=first)
    with pytest.raises(phicut.InputError, match="other scores"):
        phicut.sample("s", 5, labels="y", after=phicut.sample(-SCORES, 9), data=path)


@pytest.mark.filterwarnings("ignore:The labels contradict")  # as a few draws do by chance
def test_monitor_measures_an_audit_as_closely_as_evaluate_does():
    rng = np.random.default_rng(1)
    truth = rng.random(40_000) < 0.03
    scores = rng.normal(size=40_000) + 3.2 * truth
    rule = phicut.tune(truth, scores, metric="recall", constraints="precision>=0.9").rule
    labels, batch = in_rounds([300], scores, truth, rule=rule)
    seen = phicut.evaluate(rule, labels, scores, label_chance=batch)
    watched = phicut.monitor(rule, new_scores=scores, new_labels=labels, label_chance=batch)
    low, high = seen.intervals["precision"]
    line = next(line for line in str(watched).splitlines() if "Precision (PPV)" in line)
    ends = [float(end) for end in line.rpartition("(")[2].rstrip(")").split(" to ")]
    assert ends == pytest.approx([low, high], abs=0.02)


def test_tune_takes_the_aim_that_the_rows_were_chosen_for():
    aim = {"metric": "recall", "constraints": "precision>=0.4", "guarantee": True}
    labels, batch = in_rounds([250], -SCORES, direction="lower", **aim)
    given = {"label_chance": batch, "n_resamples": 0}
    rule = phicut.tune(labels, -SCORES, **given).rule
    assert rule == phicut.tune(labels, -SCORES, direction="lower", **aim, **given).rule
    assert (rule.tuned_for.metric, rule.tuned_for.guarantee) == ("recall", True)
    assert not phicut.tune(labels, -SCORES, metric="f1", **given).guarantee
    with pytest.raises(phicut.InputError, match="the Sampling itself"):
        phicut.tune(labels, -SCORES, direction="lower", label_chance=batch.chance, **aim)
