"""A segment's AUC and calibration are computed when they are first read."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import phicut


def rows():
    rng = np.random.default_rng(0)
    by = np.repeat([0, 1, 2, 3], [60, 80, 1200, 20])
    y = (rng.random(len(by)) < 0.3) & (by < 3)
    return y, 1 / (1 + np.exp(1 - 2 * y - rng.normal(size=len(y)))), by


def test_the_figures_are_those_of_the_rows_as_they_were_given():
    y, scores, by = given = rows()
    tuned = phicut.tune(y, scores, by=by)
    for column in given:
        column[:] = 0
    y, scores, by = rows()
    for value in range(3):
        own = y[by == value], scores[by == value]
        assert tuned.segments[value].auc == pytest.approx(roc_auc_score(*own))
        assert tuned.segments[value].brier == pytest.approx(brier_score_loss(*own))
    assert tuned.segments[3].auc is None
    with pytest.raises(dataclasses.FrozenInstanceError):
        tuned.segments[0].auc = 1


@pytest.mark.slow
def test_neither_copying_nor_the_order_of_reading_changes_a_result():
    y, scores, by = rows()
    read, unread, copied = (phicut.tune(y, scores, by=by) for _ in range(3))
    slopes = [read.segments[value].calibration_slope for value in (2, 1, 0)]
    stored = pickle.dumps(unread)
    assert b"ArraySource" not in stored
    loaded = pickle.loads(stored)
    assert [loaded.segments[value].calibration_slope for value in (2, 1, 0)] == slopes
    assert loaded == read == copy.deepcopy(copied)
    assert loaded.to_dict() == read.to_dict()
