"""A pass's summary, from the kernel and from NumPy, against each row's key."""

import numpy as np
import pytest

from phicut._search import counting
from phicut._search.cells import Batch
from phicut._search.counting import Scan
from phicut._search.grid import Grid, to_keys

SPECIAL = [0.0, -0.0, 5e-324, -5e-324, np.inf, -np.inf, 1.0, 1e308]


def draw_scores(rng, size):
    normal = rng.normal(size=size)
    return [
        np.where(rng.random(size) < 0.2, rng.choice(SPECIAL, size), normal),
        np.exp(20 * normal),
        (3 * normal).round(),
        1 / (1 + np.exp(-4 * normal - 14)),
        (9 * normal).astype(np.int64),
        rng.integers(-(2**63), 2**63, size),
        rng.integers(0, 2**64, size, dtype=np.uint64),
        np.uint64(2**64 - 1) - rng.integers(0, 9, size, dtype=np.uint64),
    ][rng.integers(8)]


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("seed", range(60))
def test_every_row_is_counted_and_kept_where_it_belongs(seed, compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr(counting, "kernel", None)
    rng = np.random.default_rng(seed)
    scores = draw_scores(rng, size := rng.choice([63, 2048, 4097, 30_000]))
    rows = Batch(scores, rng.random(size) < 0.3, rng.integers(1, 9, size) if seed % 3 else None)
    keys, ends = to_keys(scores), np.sort(rng.choice(scores, 4))
    bulk, near = (ends[:2], ends[2:]) if seed % 2 else (ends[2:], ends[:2])
    grid, inside = Grid.fitted(scores[::7], 2 ** int(rng.integers(1, 15)), tuple(bulk)), True
    if seed % 5 == 0:
        grid = Grid.over(ends[:1], ends[3:], np.array([50]))
        inside = (ends[0] <= scores) & (scores <= ends[3])
    first, last = to_keys(near).tolist()
    widths = [last - first + 1, (last - first) // 2] if ends[1] < ends[2] else []
    spans = np.array([[first, width] for width in widths], np.uint64).reshape(-1, 2)
    unit = None if rows.weights is None else 1.0
    scan = Scan(grid, False, scores.dtype, unit, spans, int(rng.integers(size // 2)))
    batches = [rows.rows(part) for part in np.split(np.arange(size), [1, size // 4, size // 2])]
    cells, window = scan.merge([scan.summarise(batches[:1]), scan.summarise(batches[1:])])

    counted = rows.rows(np.broadcast_to(inside, size))
    cell = np.searchsorted(cells.low, counted.scores, side="right") - 1
    mass = np.bincount(cell + len(cells) * counted.positive, counted.weights, 2 * len(cells))
    assert np.array_equal(cells.mass.ravel(), mass)
    assert (counted.scores <= cells.high[cell]).all()
    assert {*cells.low.tolist(), *cells.high.tolist()} <= set(scores.tolist())
    kept = [key for part in window.kept for key in to_keys(part.scores).tolist()]
    low, high, _ = window.as_kept(grid) or ([], [], None)
    assert sorted(kept) == sorted(keys[((low <= keys[:, None]) & (keys[:, None] <= high)).any(1)])


@pytest.mark.parametrize("seed", range(60))
def test_ranks_and_kept_rows_are_those_of_a_plain_search(seed, every_path):
    rng = np.random.default_rng(seed)
    scores = draw_scores(rng, 10_000)
    cuts = np.unique(rng.choice(scores, rng.choice([1, 2, 40, 1200])))
    ranks = np.searchsorted(cuts, scores, side="right")
    assert np.array_equal(counting.ranks_among(cuts, scores), ranks)
    if low := len(cuts) // 2:
        low, high = cuts[: 2 * low].reshape(-1, 2).T
        scan = Scan(Grid.over(low, high, np.full(len(low), 4)), False, scores.dtype, None)
        scan = scan.keeping(len(scores))
        parts = [scan.summarise([Batch(some, some > 0)]) for some in np.split(scores, [9])]
        kept = Batch.stack(scan.merge(parts).window.kept).scores
        inside = ((low <= scores[:, None]) & (scores[:, None] <= high)).any(axis=1)
        assert np.array_equal(kept, scores[inside])
