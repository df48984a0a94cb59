"""Cross-validating a multiclass rule on a part of many rows."""

import numpy as np
import pytest
from scipy.special import softmax

import phicut
from phicut._classes import multiclass
from phicut._search.multiclass import thinning
from phicut._search.multiclass.line_search import Points
from phicut._search.multiclass.offsets import argmax_ranking


@pytest.fixture(scope="module")
def rows():
    rng, shares = np.random.default_rng(0), np.array([0.6, 0.398, 0.002])
    y = rng.choice(3, 60_000, p=shares)
    return y, softmax(2 * rng.normal(2 * np.eye(3)[y]) + np.log(shares), axis=1)


def test_a_sample_keeps_the_counts_and_every_row_of_a_rare_class(rows):
    y, scores = rows
    ranking = argmax_ranking(Points(scores, y, np.ones(len(y))))
    chances, order = thinning.chances_of_keeping(ranking), thinning.alike_in_turn(ranking)
    kept = thinning.systematic_sample(order, chances, np.random.default_rng(0))
    assert len(kept) < len(y) / 3
    assert np.sum(y[kept] == 2) == np.sum(y == 2)
    sample = Points(scores[kept], y[kept], 1 / chances[kept])
    counts = sample.confusion(scores[kept].argmax(axis=1))
    np.testing.assert_allclose(counts, ranking.confusion(), rtol=0.02, atol=60)


@pytest.mark.slow
def test_the_answer_is_that_of_all_the_rows(rows, monkeypatch):
    thinned = phicut.tune(*rows)
    monkeypatch.setattr(multiclass, "_WORTH_THINNING", 0)
    whole = phicut.tune(*rows)
    width = np.ptp(whole.interval)
    assert thinned.rule == whole.rule
    assert thinned.estimate == pytest.approx(whole.estimate, abs=width / 10)
    assert np.ptp(thinned.interval) == pytest.approx(width, rel=0.1)
