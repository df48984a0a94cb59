"""Strata of the score, within each of which rows are about as likely to have a label.

Arrays run over rows in order of rising score. Equal scores are never parted.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import run_starts
from phicut._stats.resampling import ratio

_DEVIANCE = 20  # of a change in the labelled share, which noise seldom reaches anywhere
_NEIGHBOURS = 10  # labelled rows on each side of a gap, which show the chance of a label there
_LUCK = 1e-5  # the chance of a gap below which it is not put down to luck


def unexplained_gaps(scores: Array, known: Array, rows: Array) -> Array:
    """The rows in runs that have no label, and are too long for the labels beside them.

    ``rows`` says how many each entry stands for. Where k labels took s rows, the next g rows have
    none with the chance (1 + g / s) ** -k, whatever the rate is.
    """
    starts = run_starts(scores)
    labels, sizes = (np.add.reduceat(own, starts) for own in (rows * known, rows))
    marked = np.flatnonzero(labels)
    if not len(marked):
        return np.ones(len(scores), bool)
    before, seen = np.append(0, np.cumsum(sizes)), np.append(0, np.cumsum(labels[marked]))
    first, last = np.append(0, marked + 1), np.append(marked, len(starts))  # of each gap's scores
    gaps, at = before[last] - before[first], np.arange(len(first))
    lower = (np.searchsorted(seen, seen - _NEIGHBOURS, side="right") - 1).clip(min=0)
    upper = np.searchsorted(seen, seen + _NEIGHBOURS).clip(max=len(marked))
    sides = (
        (seen - seen[lower], before[first] - before[first[lower]], at > 0),
        (seen[upper] - seen, before[last[upper]] - before[last], at < len(marked)),
    )
    luck = np.max([exists * (1 + ratio(gaps, span)) ** -k for k, span, exists in sides], axis=0)
    unlikely = luck < _LUCK / np.sqrt(len(gaps))
    ends = np.append(starts, len(scores))
    steps = np.zeros(len(scores) + 1)
    np.add.at(steps, ends[first[unlikely]], 1)
    np.add.at(steps, ends[last[unlikely]], -1)
    return np.cumsum(steps)[:-1] > 0


def stratum_starts(scores: Array, known: Array, rows: Array, fewest: int) -> Array:
    """Strata that part wherever the labelled share changes, and else hold a few labels each.

    Each has at least one label, and so many as ``fewest`` where the rows allow. A change that is
    too gradual to detect would still bias a wide stratum, and a narrow one costs little.
    """
    edges, labels, sizes = _candidate_edges(scores, known, rows)
    changes, found = sorted(_changes(labels, sizes)), []
    for first, last in itertools.pairwise([0, *changes, len(edges) - 1]):
        count = labels[last] - labels[first]
        partial = count < sizes[last] - sizes[first]
        parts = max(int(count / max(fewest, np.cbrt(count))), 1) if partial else 1
        wanted = labels[first] + count * np.arange(1, parts) / parts
        inner = np.searchsorted(labels, wanted)
        found += [first, *inner[labels[inner] < labels[last]]]
    places = np.unique(found)
    # Where several would have the same labels before them, the rows between have none.
    return np.asarray(edges[places[run_starts(labels[places])]])


def labelling_deviance(scores: Array, known: Array, rows: Array) -> float:
    """How much of which rows have a label is explained by strata of this score."""
    starts = stratum_starts(scores, known, rows, max(int(known.sum()) // 20, 10))
    labels, sizes = (np.add.reduceat(own, starts) for own in (rows * known, rows))
    return float(2 * (_likelihood(labels, sizes).sum() - _likelihood(labels.sum(), sizes.sum())))


def _candidate_edges(scores: Array, known: Array, rows: Array) -> tuple[Array, Array, Array]:
    """Both sides of each labelled score, with the labels and the rows that lie before each."""
    sides = (np.searchsorted(scores, scores[known], side) for side in ("left", "right"))
    edges = np.unique(np.concatenate([[0, len(scores)], *sides]))
    labels, sizes = (np.append(0, np.cumsum(own))[edges] for own in (rows * known, rows))
    return edges, labels, sizes


def _changes(labels: Array, sizes: Array) -> Iterator[int]:
    """By binary segmentation."""
    spans = [(0, len(labels) - 1)]
    while spans:
        first, last = spans.pop()
        below = labels[first + 1 : last] - labels[first], sizes[first + 1 : last] - sizes[first]
        whole = labels[last] - labels[first], sizes[last] - sizes[first]
        above = whole[0] - below[0], whole[1] - below[1]
        gains = 2 * (_likelihood(*below) + _likelihood(*above) - _likelihood(*whole))
        gains[(below[0] <= 0) | (above[0] <= 0)] = 0
        if gains.max(initial=0) > _DEVIANCE:
            best = first + 1 + int(gains.argmax())
            spans += [(first, best), (best, last)]
            yield best


def _likelihood(hits: Array, trials: Array) -> Array:
    shares = (hits / trials).clip(1e-15, 1 - 1e-15)
    return np.asarray(hits * np.log(shares) + (trials - hits) * np.log1p(-shares))
