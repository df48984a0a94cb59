import numpy as np
import pytest

from phicut._search import counting
from phicut._search.fixed_grid import FINEST, SKIPPED, GridHistogram, bins_of


def any_floats(dtype, size=5000):
    rng = np.random.default_rng(0)
    any_bits = np.frombuffer(rng.bytes(size * np.dtype(dtype).itemsize), dtype)
    ends = [0.0, -0.0, 0.5, 1.0, np.inf, -np.inf, 1 - 2.0**-53]
    others = np.concatenate([ends, rng.normal(size=size), 1 - rng.random(size) ** 12])
    return np.append(any_bits[~np.isnan(any_bits)], others.astype(dtype))


@pytest.mark.parametrize("bits", [4, FINEST])
def test_bins_rise_with_the_score(bits):
    bins = bins_of(np.sort(any_floats(np.float64)), bits)
    assert bins[0] == 0
    assert (np.diff(bins) >= 0).all()


def test_every_float16_has_its_own_bin():
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    every = np.unique(every[~np.isnan(every)]).astype(np.float64)
    assert (np.diff(bins_of(every, FINEST)) > 0).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("compiled", [True, False])
def test_cells_hold_the_rows_between_their_ends(dtype, weighted, compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr(counting, "kernel", None)
    scores, rng = any_floats(dtype), np.random.default_rng(1)
    sides = rng.integers(0, 3, len(scores), np.uint8)
    weights = rng.integers(1, 9, len(scores)) / 4 if weighted else None
    kept = sides != SKIPPED
    scores[np.flatnonzero(~kept)[::2]] = np.nan
    histogram, found = GridHistogram(FINEST, weighted=weighted), np.empty(len(scores), np.uint32)
    histogram.add(scores, sides, weights, found)
    cells, wide = histogram.cells(), scores[kept].astype(np.float64)
    assert np.array_equal(found[kept], bins_of(wide, FINEST))
    assert np.isin([cells.low, cells.high], wide).all()
    at = np.searchsorted(cells.high, wide)
    assert (cells.low[at] <= wide).all()
    places = at + len(cells) * sides[kept].astype(int)
    mass = np.bincount(places, weights[kept] if weighted else None, cells.mass.size)
    assert np.array_equal(cells.mass.ravel(), mass)
