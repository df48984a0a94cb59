"""The cross-validated optimism of many cuts, against the true one under a known law."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from phicut._search.cells import edge_counts
from phicut._segments.optimism import cross_validated

SEGMENTS, ROWS_OF_A_CLASS, SCORES = 30_000, 20, np.linspace(-3, 3, 13)


@pytest.mark.slow
def test_over_many_segments_the_optimism_is_the_true_one():
    """Its bias stays as segments are added, while the interval narrows."""
    rng = np.random.default_rng(0)
    law = stats.norm.pdf(SCORES, [[-0.5], [0.5]])[:, None]
    law *= ROWS_OF_A_CLASS / law.sum(axis=2, keepdims=True)
    mass = rng.poisson(law, (2, SEGMENTS, len(SCORES)))

    def folds(count, rng):
        return np.moveaxis(rng.multinomial(mass, np.full(count, 1 / count)), -1, 0)

    def choose(mass):
        """Where a line through the labels, of a known slope, crosses a half."""
        excess = (mass[0] - mass[1]).sum(axis=1) / mass.sum(axis=(0, 2))
        return [np.searchsorted(SCORES, 2 * excess + 0.25)]

    def counts_of(mass):
        return edge_counts(*mass, "higher")

    table = SimpleNamespace(mass=mass, slots=range(SEGMENTS), folds=folds)
    found = cross_validated(table, choose(mass), choose, counts_of, rng).optimism
    luck = np.array(counts_of(mass - law))[:, np.arange(SEGMENTS), choose(mass)[0]]
    fixed = np.array(counts_of(mass - law))[:, :, len(SCORES) // 2 + 1]
    right = np.array([1, -1, -1, 1])
    truth = right @ (luck - fixed).sum(axis=1)
    assert found.counts[0].sum(axis=0) @ right == pytest.approx(truth, rel=0.07)
