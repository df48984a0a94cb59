"""Several labels, each with the gaps that its own score decided."""

import numpy as np
import polars as pl
import pytest
from helpers import covers
from scipy.stats import norm

import phicut

RULE = phicut.MultilabelRule((phicut.ThresholdRule(1.2),) * 3)


def audited(seed, size=3000, audit=0.15):
    """The true labels, those that are known, and the scores."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(size, 1)) + rng.normal(size=(size, 3)) > [1.2, 1.5, 1.8]
    scores = rng.normal(size=truth.shape) + 2 * truth
    known = rng.random(truth.shape) < np.where(scores > 1.5, 1, audit)
    return truth, np.where(known, truth, np.nan), scores


@pytest.mark.slow
@pytest.mark.parametrize("average", ["macro", "micro"])
def test_intervals_cover_the_recall_of_all_rows(average):
    asked = {"metric": "recall", "average": average, "n_resamples": 200, "partial_labels": True}
    found = [phicut.evaluate(RULE, *audited(seed, 2000)[1:], **asked) for seed in range(40)]
    assert covers([one.interval for one in found], norm.cdf(0.8), [one.value for one in found])


@pytest.mark.parametrize(
    "asked",
    [
        {"metric": "recall", "constraints": "flag_rate<=0.2"},
        {"average": "micro"},
        {"average": "micro", "method": "bagged", "direction": "auto"},
        {"method": "exact"},
    ],
)
def test_each_tuned_cut_flags_the_rows_that_it_counts(asked):
    truth, labels, scores = audited(0)
    labels[:, 0] = truth[:, 0]
    scores[:, 1] *= -1 if "direction" in asked else 1
    tuned = phicut.tune(labels, scores, partial_labels=True, n_resamples=50, **asked)
    flags, (tp, fp, fn, tn) = tuned.rule.predict(scores), tuned.in_sample.counts
    assert tp + fp == pytest.approx(flags.sum(axis=0))
    assert tp + fp + fn + tn == pytest.approx(len(truth))
    assert tp + fn == pytest.approx(truth.sum(axis=0), rel=0.2)
    assert "constraints" not in asked or (flags.mean(axis=0) <= 0.2).all()


def test_a_file_counts_each_label_as_if_it_were_alone(tmp_path):
    _, labels, scores = audited(1)
    by, path = np.arange(len(labels)) % 2, tmp_path / "rows.csv"
    columns = {**dict(zip("abc", labels.T, strict=True)), **dict(zip("xyz", scores.T, strict=True))}
    pl.DataFrame({**columns, "by": by}, nan_to_null=True).write_csv(path)
    seen = phicut.evaluate(RULE, [*"abc"], [*"xyz"], by="by", data=path, partial_labels=True)
    for at, own in enumerate(seen.segments[1].per_class.values()):
        rows = labels[by == 1, at], scores[by == 1, at]
        alone = phicut.evaluate(phicut.ThresholdRule(1.2), *rows, partial_labels=True)
        assert own.counts == pytest.approx(alone.counts)


def test_what_cannot_be_known_stops_by_name():
    truth, labels, scores = audited(2)
    with pytest.raises(phicut.InputError, match="No guarantee can be given with partial labels"):
        phicut.tune(labels, scores, partial_labels=True, constraints="recall>=0.5", guarantee=True)
    labels[scores[:, 1] < 1.5, 1] = np.nan
    for call in phicut.tune, lambda *rows, **asked: phicut.evaluate(RULE, *rows, **asked):
        with pytest.raises(phicut.InputError, match=r"For '1', part .* random audit"):
            call(labels, scores, partial_labels=True)
    with pytest.raises(phicut.InputError, match="The label 0"):
        phicut.tune(np.where(truth, 1, np.nan), scores, partial_labels=True)
