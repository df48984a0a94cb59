"""The one mixture, against populations whose prevalence is known."""

import numpy as np
import pytest
from helpers import covers

import phicut

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("positives", "new_rows", "prevalence"), [(30, 3000, 0.5), (300, 3000, 0.1), (100, 50, 0.3)]
)
def test_the_interval_covers(positives, new_rows, prevalence):
    rng, y = np.random.default_rng(0), np.arange(10 * positives) < positives
    found = [
        phicut.estimate_prevalence(y, rng.normal(2 * y), rng.normal(2 * hidden))
        for hidden in rng.random((100, new_rows)) < prevalence
    ]
    assert covers([f.interval for f in found], prevalence, [f.estimate for f in found])


def test_two_scores_give_the_estimate_of_rogan_and_gladen():
    y, flagged = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [80, 20, 90, 810], axis=1)
    found = phicut.estimate_prevalence(y, flagged, np.arange(1000) < 300)
    assert found.estimate == pytest.approx((0.3 - 0.1) / (0.8 - 0.1))


def test_a_constant_score_says_nothing():
    found = phicut.estimate_prevalence([0, 1] * 50, [0.5] * 100, [0.5] * 100)
    assert found.interval == (0, 1)
    assert any("say little" in warning for warning in found.warnings)


def test_it_agrees_with_monitor():
    rng = np.random.default_rng(0)
    y, hidden = rng.random((2, 5000)) < [[0.1], [0.3]]
    rows = y, rng.normal(2 * y), rng.normal(2 * hidden)
    watched = phicut.monitor(phicut.ThresholdRule(1.7), *rows, n_resamples=20)
    assert phicut.estimate_prevalence(*rows).estimate == pytest.approx(watched.prevalence, abs=0.01)
