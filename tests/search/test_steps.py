from decimal import Decimal

import numpy as np
import pytest
from helpers import AWKWARD, binormal

import phicut


def multiples(step, scores):
    reach = int(np.abs(scores).max() / step) + 2
    return [float(Decimal(str(step)) * count) for count in range(-reach, reach + 1)]


@pytest.mark.filterwarnings("ignore:The positives tend")
@pytest.mark.parametrize("seed", range(12))
def test_the_exact_cut_is_the_best_multiple(seed, every_path):
    rng = np.random.default_rng(seed)
    y, scores = binormal(int(rng.choice([40, 900])), 0.3, seed)
    scores = (scores * rng.choice([1, -1])).round(int(rng.choice([1, 2, 9])))
    step, direction = rng.choice([0.003, 0.1, 0.25, 2]), ("higher", "lower", "auto")[seed % 3]
    tuned = phicut.tune(y, scores, step=step, direction=direction, method="exact", n_resamples=0)
    cuts = np.array(multiples(step, scores))[:, None]
    flags = {"higher": [scores >= cuts], "lower": [scores <= cuts]}
    flagged = np.vstack(flags.get(direction, flags["higher"] + flags["lower"])) * 1
    best = phicut.metrics.mcc(
        flagged @ y, flagged @ ~y, (1 - flagged) @ y, (1 - flagged) @ ~y
    ).max()
    assert tuned.in_sample.value == pytest.approx(best)
    assert tuned.rule.threshold in [None, np.inf, -np.inf, *cuts.ravel()]
    assert phicut.evaluate(tuned.rule, y, scores, n_resamples=0).counts == tuned.in_sample.counts


@pytest.mark.parametrize("constraint", ["recall>=0.8", "precision>=0.6"])
@pytest.mark.parametrize("guarantee", [False, True])
def test_the_figures_are_for_the_rounded_cut(constraint, guarantee):
    y, scores = binormal(4000, 0.3)
    tuned = phicut.tune(y, scores, step=0.3, constraints=constraint, guarantee=guarantee)
    cut = phicut.ThresholdRule(tuned.rule.threshold)
    seen = phicut.evaluate(cut, y, scores, constraints=constraint, guarantee=guarantee)
    assert tuned.rule.threshold in multiples(0.3, scores)
    assert seen.passed
    assert seen.counts == tuned.in_sample.counts
    assert tuned.estimate == pytest.approx(seen.value, abs=0.01)


@pytest.mark.parametrize("kind", [kind for kind in AWKWARD if kind != "long integers"])
def test_awkward_scores(kind):
    y, scores = binormal()
    tuned = phicut.tune(y, AWKWARD[kind](scores), step=0.5, n_resamples=50)
    assert phicut.evaluate(tuned.rule, y, AWKWARD[kind](scores)).counts == tuned.in_sample.counts


def test_a_step_that_is_too_coarse_is_blamed():
    with pytest.raises(phicut.InfeasibleError, match="finer step"):
        phicut.tune([0, 0, 1, 1], [1, 2, 3, 4], step=10, constraints="precision>=0.9")
    with pytest.raises(phicut.InputError, match="step must be a number above 0"):
        phicut.tune([0, 1], [1, 2], step=0)


def test_a_truth_value_is_no_step():
    with pytest.raises(phicut.InputError, match="step must be a number above 0"):
        phicut.tune([0, 1], [1, 2], step=True)


def test_the_odds_ratio_can_be_tuned_for():
    y, scores = binormal(400, 0.3)
    tuned = phicut.tune(y, scores, metric="dor", step=0.5, constraints="flag_rate>=0.3")
    tp, fp, fn, tn = tuned.in_sample.counts
    assert tuned.in_sample.value == (pytest.approx(tp * tn / (fp * fn)) if fp * fn else np.inf)
