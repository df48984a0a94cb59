"""The interval for the largest gap, against every pair of segments."""

import itertools

import numpy as np
import pytest

from phicut._stats import gaps


@pytest.mark.parametrize("count", [2, 3, 40])
def test_no_pair_reaches_further(count, monkeypatch):
    monkeypatch.setattr(gaps, "_tukey", lambda *_: 1.5)
    rng = np.random.default_rng(count)
    for _ in range(20):
        values, under, over = rng.random((3, count)).round(1)
        pairs = [
            (values[a] - values[b], np.hypot(under[a], over[b]), np.hypot(over[a], under[b]))
            for a, b in itertools.permutations(range(count), 2)
        ]
        gap, down, up = np.transpose(pairs)
        found = gaps.widest_gap(values, np.column_stack([values - under, values + over]), 0.95)
        assert found == pytest.approx((max(gap - 1.5 * down), max(gap + 1.5 * up)))
