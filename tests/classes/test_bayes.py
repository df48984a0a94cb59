import itertools

import numpy as np
import pytest

import phicut
from phicut import metrics


def problem(seed, size=None):
    rng = np.random.default_rng(seed)
    size = size or int(rng.integers(2, 11))
    return rng.beta(0.7, 2, size), rng.dirichlet(np.ones(size))


def all_classifiers(eta, mass, metric):
    flagged = np.array(list(itertools.product([0, 1], repeat=len(eta))))
    sides = (mass * eta, mass * (1 - eta))
    return flagged, metrics.get(metric)(
        *(f @ side for f in (flagged, 1 - flagged) for side in sides)
    )


@pytest.mark.parametrize("metric", ["mcc", "f1"])
def test_is_the_best_of_all_classifiers_and_delta_separates_it(metric):
    for seed in range(60):
        eta, mass = problem(seed, 16 if seed < 3 else None)
        flagged, values = all_classifiers(eta, mass, metric)
        best = phicut.bayes_classifier(eta, mass, metric=metric)
        assert best.value == pytest.approx(values.max())
        np.testing.assert_array_equal(best.decisions, flagged[values.argmax()])
        np.testing.assert_array_equal(best.decisions, eta > best.delta)
        assert best.is_optimal
        assert best.rule.threshold == best.delta


@pytest.mark.parametrize("metric", ["gmean", "hmean"])
def test_concave_metrics_are_bracketed(metric):
    beaten = 0
    for seed in range(100):
        eta, mass = problem(seed, 10)
        top = all_classifiers(eta, mass, metric)[1].max()
        best = phicut.bayes_classifier(eta, mass, metric=metric)
        assert best.value - 1e-12 <= top <= best.relaxed_value + 1e-12
        if top > best.value + 1e-9:
            beaten += 1
            assert not best.is_optimal
            assert best.mass_at_delta > 0
    assert beaten


def test_delta_has_its_known_values():
    eta, mass = problem(0, 12)
    pi = eta @ mass

    def solve(metric):
        return phicut.bayes_classifier(eta, mass, metric=metric)

    assert solve("accuracy").delta == pytest.approx(0.5)
    assert solve("balanced_accuracy").delta == pytest.approx(pi)
    assert solve("cost:fp=1,fn=3").delta == pytest.approx(0.25)
    assert solve("f1").delta == pytest.approx(solve("f1").value / 2)
    tp, fp, _, _ = solve("mcc").counts
    gamma = tp + fp
    closed_form = (tp + gamma * (pi - 2 * tp)) / (2 * gamma * (1 - gamma))
    assert solve("mcc").delta == pytest.approx(closed_form)
    assert solve(lambda *counts: metrics.mcc(*counts)).delta == pytest.approx(closed_form)


def test_mass_at_delta_is_reported():
    best = phicut.bayes_classifier([0.1, 0.5, 0.9], [1, 2, 1], metric="accuracy")
    assert best.mass_at_delta == pytest.approx(0.5)
    assert best.decisions.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("eta", "mass", "message"),
    [
        ([0.2, 1.5], None, "outside 0 to 1 in 1 row, first at row 1"),
        ([0.2, np.nan], None, "NaN"),
        ([0.2, 0.5], [1, -1], "negative"),
        ([0, 0], None, "one class"),
        ([0.2, 0.5], [1], "lengths differ"),
    ],
)
def test_bad_probabilities_are_explained(eta, mass, message):
    with pytest.raises(phicut.InputError, match=message):
        phicut.bayes_classifier(eta, mass)
