"""What must not change a result: the weights' unit, the rows' order and the groups' names."""

import numpy as np
import pytest
from scipy import special

import phicut

ROWS = 200
rng = np.random.default_rng(0)
Y, CLASSES = rng.random(ROWS) < 0.3, rng.integers(0, 3, ROWS)
COLUMNS = {
    "y": Y,
    "score": special.expit(rng.normal(size=ROWS) + 1.5 * Y - 1),
    "other": np.round(rng.normal(size=ROWS) + Y),
    "site": rng.integers(0, 3, ROWS),
    "amount": rng.lognormal(2, 1, ROWS),
    "kind": CLASSES,
    "chances": special.softmax(rng.normal(size=(ROWS, 3)) + 2 * np.eye(3)[CLASSES], axis=1),
}
WEIGHTS, GROUPS = rng.uniform(0.5, 2, ROWS), rng.integers(0, 40, ROWS)


def interval(task, order=slice(None), **design):
    y, score, other, site, amount, kind, chances = (c[order] for c in COLUMNS.values())
    design["n_resamples"] = 100
    if task == "classes":
        return phicut.tune(kind, chances, **design).interval
    if task == "compare":
        return phicut.compare(y, {"a": score, "b": other}, **design).differences[0].interval
    own = {"cut": {}, "segments": {"by": site}, "costs": {"costs": {"fn": amount, "fp": 3}}}
    return phicut.tune(y, score, **own[task], **design).interval


@pytest.mark.parametrize("task", ["cut", "segments", "costs", "compare", "classes"])
def test_the_unit_of_importance_weights(task):
    usual = interval(task, sample_weight=WEIGHTS)
    for unit in (1e-200, 1e200):
        assert interval(task, sample_weight=WEIGHTS * unit) == pytest.approx(usual, abs=1e-6)


@pytest.mark.parametrize("task", ["cut", "segments", "costs", "compare"])
def test_the_order_of_rows_and_the_names_of_groups(task):
    order = np.random.default_rng(1).permutation(ROWS)
    names = np.char.add("patient ", (GROUPS * 7 % 41).astype(str))
    moved = interval(task, order, sample_weight=WEIGHTS[order], groups=names[order])
    assert moved == pytest.approx(interval(task, sample_weight=WEIGHTS, groups=GROUPS), abs=1e-6)
