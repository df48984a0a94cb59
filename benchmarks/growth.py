"""How the time of `tune` grows with the rows in groups, the segments, classes and labels."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from harness import print_machine, print_table, race
from scipy.special import expit, softmax

import phicut

Work = Callable[[], object]
rng = np.random.default_rng(0)


def grouped(rows: int) -> Work:
    y = rng.random(rows) < 0.05
    return partial(phicut.tune, y, rng.normal(2 * y), groups=rng.integers(rows // 5, size=rows))


def segments(rows: int, count: int) -> Work:
    y, by = rng.random(rows) < 0.1, rng.integers(count, size=rows)
    return partial(phicut.tune, y, rng.normal(2 * y + rng.normal(0, 0.6, count)[by]), by=by)


def classes(rows: int, count: int) -> Work:
    y = rng.permutation(rows) % count
    scores = softmax(rng.normal(size=(rows, count)) + 3 * np.eye(count)[y], axis=1)
    return partial(phicut.tune, y, scores)


def labels(rows: int, count: int) -> Work:
    y = rng.random((rows, count)) < 0.1
    return partial(phicut.tune, y, expit(rng.normal(2 * y) - 2))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_machine()
    labels(100, 2)()  # loads what they all need
    seconds = race({f"groups of 5, {n:.0e} rows": grouped(n) for n in (10**6, 10**7)}, 3)
    seconds |= race({f"{n:,} segments, 2e5 rows": segments(200_000, n) for n in (100, 2000)}, 1)
    seconds |= race({f"10 classes, {n:.0e} rows": classes(n, 10) for n in (10**5, 10**6)}, 1)
    seconds |= race({f"{n:,} classes, 3,000 rows": classes(3000, n) for n in (300, 1000)}, 1)
    seconds |= race({"300 labels, 3,000 rows": labels(3000, 300)}, 1)
    print_table(["tune", "seconds"], ([name, f"{each:.1f}"] for name, each in seconds.items()))
