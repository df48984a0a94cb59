"""The check on simulated intervals passes sound ones, and each kind of unsound one fails it."""

import numpy as np
import pytest
from helpers import covers, often_enough

ERRORS = np.random.default_rng(0).normal(size=400)
ENDS = np.array([-1.96, 1.96])


@pytest.mark.parametrize("runs", [10, 40, 200])
def test_sound_intervals_seldom_fail(runs):
    rng = np.random.default_rng(0)
    truths, errors = rng.normal(0, 10, (2, 300, runs)) * [[[1]], [[0.1]]]
    passed = [covers((t + e)[:, None] + ENDS, t) for t, e in zip(truths, errors, strict=True)]
    assert often_enough(passed, 0.99)


@pytest.mark.parametrize("ends", [0.75 * ENDS, 1.6 * ENDS, ENDS + 1, ENDS[::-1]], ids=str)
def test_narrow_wide_shifted_and_reversed_intervals_fail(ends):
    assert not covers(ERRORS[:, None] + ends, 0)


@pytest.mark.parametrize("odd", [(-np.inf, np.inf), (-1, np.inf), (np.nan, 1), (None, None)])
def test_one_interval_that_is_not_finite_fails(odd):
    assert not covers([*(ERRORS[:, None] + ENDS), odd], 0)


def test_an_interval_that_is_stretched_at_one_end_is_judged_by_its_estimate():
    assert not covers(ERRORS[:, None] + [-1.96, 8], 0, ERRORS)


def test_the_confidence_sets_both_the_coverage_and_the_width():
    half = ERRORS[:, None] + [-0.674, 0.674]
    assert covers(half, 0, confidence=0.5)
    assert not covers(half, 0)
    assert not covers(ERRORS[:, None] + ENDS, 0, confidence=0.5)


def test_no_runs_show_nothing():
    assert not often_enough([])
