"""Rows with no label that are counted in bins, beside the same rows taken one by one."""

import numpy as np
import polars as pl
import pytest

import phicut
from phicut._data import table, unlabelled

PARTIAL = {"partial_labels": True, "n_resamples": 50}
SCALES = {
    "floats": lambda scores: scores,
    "float32": lambda scores: scores.astype(np.float32),
    "integers": lambda scores: (scores * 300).astype(np.int32),
    "ties": lambda scores: scores.round(2).clip(min=0),
}


@pytest.fixture(autouse=True)
def few_bins(monkeypatch):
    monkeypatch.setattr(unlabelled, "MOST_UNBINNED", 1000)
    monkeypatch.setattr(unlabelled, "_SAMPLED_MARKS", 100)
    monkeypatch.setattr(unlabelled, "_RUN_ROWS", 3000)
    monkeypatch.setattr(unlabelled, "_BYTES_IN_MEMORY", 2**15)
    monkeypatch.setattr(table, "BATCH_ROWS", 2**11)


def audited(scale="floats", size=20_000):
    rng = np.random.default_rng(0)
    positive = rng.random(size) < 0.15
    scores = SCALES[scale](rng.normal(size=size) + 2 * positive)
    known = rng.random(size) < np.where(scores > np.quantile(scores, 0.98), 0.5, 0.02)
    return np.where(known, positive, np.nan), scores, rng.choice(["a", "b", "c"], size)


def flagged(counts):
    return pytest.approx(counts.tp + counts.fp, abs=1e-6)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_a_tuned_cut_flags_the_rows_that_it_counts(scale, direction):
    labels, scores, _ = audited(scale)
    scores = scores if direction == "higher" else -scores
    for budget in 0.05, 0.2:
        wanted = {"metric": "recall", "constraints": f"flag_rate<={budget}", "direction": direction}
        tuned = phicut.tune(labels, scores, **wanted, **PARTIAL)
        assert tuned.rule.predict(scores).sum() == flagged(tuned.in_sample.counts)
        assert budget - 0.02 < tuned.rule.predict(scores).mean() <= budget


def test_so_do_the_cuts_of_segments_and_a_step():
    labels, scores, by = audited()
    tuned = phicut.tune(labels, scores, by=by, **PARTIAL)
    assert tuned.rule.predict(scores, by=by).sum() == flagged(tuned.in_sample.counts)
    seen = phicut.evaluate(tuned.rule, labels, scores, by=by, **PARTIAL)
    assert tuned.rule.predict(scores, by=by).sum() == flagged(seen.counts)
    stepped = phicut.tune(labels, scores, step=0.25, **PARTIAL)
    assert stepped.rule.threshold % 0.25 == 0
    assert stepped.rule.predict(scores).sum() == flagged(stepped.in_sample.counts)


def test_triage_keeps_its_budget():
    labels, scores, _ = audited()
    rule = phicut.triage(labels, scores, max_undecided=0.1, **PARTIAL).rule
    assert 0.05 < np.mean((scores >= rule.low) & (scores < rule.high)) <= 0.1


@pytest.mark.parametrize("scale", SCALES)
def test_bins_judge_a_rule_as_their_rows_do(scale, monkeypatch):
    labels, scores, _ = audited(scale)
    rule = phicut.ThresholdRule(float(np.quantile(scores, 0.8)) + 1e-3)
    by_bin = phicut.evaluate(rule, labels, scores, **PARTIAL)
    monkeypatch.setattr(unlabelled, "MOST_UNBINNED", len(scores))
    by_row = phicut.evaluate(rule, labels, scores, **PARTIAL)
    assert rule.predict(scores).sum() == flagged(by_bin.counts)
    assert by_bin.counts == pytest.approx(by_row.counts)
    assert by_bin.intervals["recall"] == pytest.approx(by_row.intervals["recall"], abs=0.01)
    assert by_bin.auc == pytest.approx(by_row.auc, abs=1e-3)


@pytest.mark.parametrize("by", [None, "by"])
def test_a_file_in_any_order_gives_the_answer_of_arrays(by, tmp_path):
    labels, scores, segments = audited()
    frame = pl.DataFrame({"y": labels, "s": scores, "by": segments}, nan_to_null=True)
    frame = frame.cast({"y": pl.Int8})
    frame.sort("s").write_parquet(tmp_path / "sorted.parquet")
    frame.reverse().write_csv(tmp_path / "reversed.csv")
    held = phicut.tune("y", "s", by=by, data=frame, **PARTIAL)
    for path in tmp_path.iterdir():
        read = phicut.tune("y", "s", by=by, data=path, **PARTIAL)
        assert read.rule == held.rule
        assert read.interval == pytest.approx(held.interval)


def test_a_review_of_the_highest_scores_leaves_recall_unknown():
    _, scores, _ = audited()
    labels = np.where(scores >= 2.5, np.arange(len(scores)) % 4 > 0, np.nan)
    seen = phicut.evaluate(phicut.ThresholdRule(2.5), labels, scores, **PARTIAL)
    assert seen.metrics["precision"] == pytest.approx(np.nanmean(labels))
    assert np.isnan(seen.metrics["recall"])


def test_a_cluster_is_refused_by_name():
    frames = pytest.importorskip("dask.dataframe")
    labels, scores, _ = audited()
    frame = frames.from_dict({"y": labels, "s": scores}, npartitions=2)
    with pytest.raises(phicut.InputError, match=r"partial_labels.* cannot be used with the Dask"):
        phicut.tune("y", "s", data=frame, **PARTIAL)
