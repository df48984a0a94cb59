import numpy as np
import pytest
from scipy import stats

from phicut._rules.memory import Expected
from phicut._stats.shortfall import chance_as_expected, chance_from_intervals


def normal(mean, error, confidence):
    return Expected(mean, *stats.norm.interval(confidence, mean, error))


@pytest.mark.parametrize("side", [1, -1])
def test_normal_figures_give_the_two_sample_z_test(side):
    expected, p_value = normal(0.9, 0.03, 0.99), stats.norm.cdf(side * -0.1 / 0.05)
    found = chance_from_intervals(normal(0.8, 0.04, 0.9), 0.9, expected, side, 0.99)
    assert found == pytest.approx(p_value)
    draws = stats.norm.ppf((np.arange(2000) + 0.5) / 2000, 0.8, 0.04)
    assert chance_as_expected(draws, expected, side, 0.99) == pytest.approx(p_value, rel=0.01)


def test_only_the_arms_that_face_each_other_count():
    got, expected = Expected(0.8, 0.0, 0.81), Expected(0.9, 0.89, 1.0)
    assert chance_from_intervals(got, 0.95, expected, 1, 0.95) < 1e-9
    assert np.isnan(chance_as_expected(np.array([np.nan]), expected, 1, 0.95))
