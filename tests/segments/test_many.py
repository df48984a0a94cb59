"""The shortcuts for hundreds of segments give what the long way does."""

import numpy as np
import pytest

import phicut
from phicut._segments import risks, search


@pytest.mark.slow
def test_warm_starts_and_judging_in_pieces_change_no_answer(monkeypatch):
    rng = np.random.default_rng(0)
    by = np.repeat(np.arange(200), 30)
    y = rng.random(len(by)) < 0.3
    scores = rng.normal(size=len(by)) + 2 * y + rng.normal(0, 0.6, 200)[by]
    quick = phicut.tune(y, scores, by=by, n_resamples=100)
    monkeypatch.setattr(risks, "_MANY_SEGMENTS", np.inf)
    monkeypatch.setattr(search, "_AT_ONCE", 2**30)
    slow = phicut.tune(y, scores, by=by, n_resamples=100)
    assert quick.rule.rules == slow.rule.rules
    found, wanted = (each.in_sample.value - each.estimate for each in (quick, slow))
    assert found == pytest.approx(wanted, rel=0.05)
    assert wanted > 0
