"""Rows sorted by class and score, in uneven pieces, and what every engine must make of them."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import phicut

_MANY = np.random.default_rng(0)
TRUTH = _MANY.random(6000) < 0.1
PLAIN = _MANY.normal(size=len(TRUTH)) + 2 * TRUTH
KINDS = {
    "plain": PLAIN,
    "crowded": 0.5 + 1e-12 * PLAIN,
    "tied": np.ones(len(TRUTH)),
    "noise": _MANY.random(len(TRUTH)),
    "float32": PLAIN.astype(np.float32),
    "long": (PLAIN * 100).astype(np.int64) + 2**62,
}
SORTED = pl.DataFrame({"y": TRUTH, **KINDS, "w": _MANY.integers(0, 4, len(TRUTH))}).sort(
    "y", "plain"
)
PIECES = [SORTED[:0], SORTED[:10], SORTED[10:5500], SORTED[:0], SORTED[5500:]]


def differences(found, expected, tolerance=1e-8, path=""):
    if isinstance(expected, dict) and isinstance(found, dict):
        for key, value in expected.items():
            yield from differences(found.get(key, "absent"), value, tolerance, f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        for at, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, tolerance, f"{path}[{at}]")
    else:
        close = (
            pytest.approx(expected, tolerance, 1e-12) if isinstance(expected, float) else expected
        )
        if type(found) is not type(expected) or found != close:
            yield f"{path} is {found!r}, and should be {expected!r}"


def same_as_in_memory(data, score, call=phicut.optimize, **options):
    found, expected = (
        call("y", score, data=d, direction="auto", **options) for d in (data, SORTED)
    )
    found, expected = found.to_dict(), expected.to_dict()
    for result in found, expected:  # a cluster keeps neither every row nor their order
        result["rule"].get("tuned_for", {}).pop("rows_digest", None)
    assert found == expected


def answers_as_in_memory(data):
    """``data`` holds the columns y, plain and w of `SORTED`."""

    def answers(rows):
        shared = {"data": rows, "sample_weight": "w"}
        tuned = phicut.tune("y", "plain", n_resamples=60, **shared)
        seen = phicut.evaluate(tuned.rule, "y", "plain", n_resamples=60, **shared)
        assert phicut.evaluate(
            tuned.rule, "y", "plain", data=SORTED.filter(pl.col("w") > 0), n_resamples=0
        ).on_tuning_rows
        results = phicut.optimize("y", "plain", **shared), tuned, seen
        # A file has its notes, and a bare array gives the rule no column's name.
        return [r.to_dict() | {"warnings": None, "rule": r.rule.threshold} for r in results]

    assert not list(differences(answers(data), answers(SORTED)))


def monitors_as_in_memory(frame):
    """``frame`` holds `SORTED` on a cluster."""
    rule = phicut.ThresholdRule(1.5, score_column="plain", label_column="y")
    asked = {"period": "w", "groups": "plain", "n_resamples": 50}
    expected = phicut.monitor(rule, data=SORTED, new_data=SORTED, **asked)
    assert phicut.monitor(rule, data=frame, new_data=frame, **asked) == expected
    with pytest.raises(phicut.InputError, match="not among the classes"):
        phicut.monitor(rule, data=SORTED, new_data=frame, new_labels="w")


EDGES = pl.DataFrame(
    {
        "float32": pl.Series([0.1, 0.2, np.inf, -np.inf, np.nan, None], dtype=pl.Float32),
        "long": [2**62 - 1, 2**62, 2**62 + 1, 2**62 + 2, 0, None],
    }
)
CUTS = [("float32", t) for t in (0.1, 0.100000002, np.inf, -np.inf, None)] + [("long", 2**62 + 1)]


def edge_cases():
    for column, threshold in CUTS:
        for direction in ("higher", "lower"):
            rule = phicut.optimize(["a", "b"], [0, 1], pos_label="b").rule
            rule = replace(rule, threshold=threshold, direction=direction, score_column=column)
            known = EDGES[column][: 5 if column == "long" else 4]
            yield rule, [*rule.predict(known), None, None][:6]
