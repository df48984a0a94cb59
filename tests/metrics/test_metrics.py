import doctest
import itertools
import pickle
import pydoc

import numpy as np
import pytest
from helpers import binormal
from oracle import EXACT, RATIOS, as_float, is_loss
from sklearn import metrics as sk

import phicut
from phicut import metrics
from phicut.metrics._catalog import CATALOG

SMALL = np.array(list(itertools.product(range(5), repeat=4)))
BOTH_CLASSES = SMALL[(SMALL[:, 0] + SMALL[:, 2] > 0) & (SMALL[:, 1] + SMALL[:, 3] > 0)]


def test_the_oracle_knows_every_metric():
    assert set(CATALOG) <= {*EXACT, *RATIOS}


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_equals_exact_fractions_at_any_scale(name, scale):
    expected = [as_float(name, EXACT[name](*row)) for row in BOTH_CLASSES.tolist()]
    metric = metrics.get(name)
    np.testing.assert_allclose(metric(*BOTH_CLASSES.T * scale), expected, atol=1e-14)
    assert metric.range[0] <= min(expected) <= max(expected) <= metric.range[1]
    assert metric.greater_is_better != is_loss(name)


@pytest.mark.parametrize("name", EXACT)
def test_monotone_means_that_no_correction_hurts(name):
    metric = metrics.get(name)
    gains = []
    for mistake, move in [(2, [1, 0, -1, 0]), (1, [0, -1, 0, 1])]:
        before = BOTH_CLASSES[BOTH_CLASSES[:, mistake] > 0]
        gains += list((metric(*(before + move).T) - metric(*before.T)) * (-1) ** is_loss(name))
    assert (min(gains) > -1e-12) == metric.monotone


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("mcc", sk.matthews_corrcoef),
        ("f1", sk.f1_score),
        ("fbeta:0.5", lambda y, p: sk.fbeta_score(y, p, beta=0.5)),
        ("balanced_accuracy", sk.balanced_accuracy_score),
        ("kappa", sk.cohen_kappa_score),
        ("jaccard", sk.jaccard_score),
        ("ppv", sk.precision_score),
        ("sensitivity", sk.recall_score),
    ],
)
def test_equals_scikit_learn(name, reference):
    counts = [13, 5, 8, 70]
    y, predicted = np.repeat([1, 0, 1, 0], counts), np.repeat([1, 1, 0, 0], counts)
    assert metrics.get(name)(*counts) == pytest.approx(reference(y, predicted))


def test_the_three_forms_of_mcc_are_equal():
    tp, fp, fn, tn = BOTH_CLASSES.T
    n = tp + fp + fn + tn
    by_counts, pi = metrics.mcc(tp, fp, fn, tn), (tp + fn) / n
    by_shares = metrics.mcc_from_shares(tp / n, (tp + fp) / n, pi)
    by_rates = metrics.mcc_from_rates(tp / (tp + fn), tn / (tn + fp), pi)
    np.testing.assert_allclose(by_shares, by_counts, atol=1e-14)
    np.testing.assert_allclose(by_rates, by_counts, atol=1e-14)


@pytest.mark.parametrize("name", EXACT)
def test_survives_pickling(name):
    assert pickle.loads(pickle.dumps(metrics.get(name))) == metrics.get(name)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("mmc", "Did you mean 'mcc'"),
        ("fbeta:x", "Write 'fbeta:2'"),
        ("fbeta:-1", "above 0"),
        ("cost:fp=1,fp=2", "at most once"),
        (lambda tp, fp, fn, tn: 1 if tp > fp else 0, "numpy.vectorize"),
        (lambda tp, fp, fn, tn: tp * np.nan, "NaN at every"),
        (3, "is no function"),
    ],
)
def test_a_bad_metric_is_explained(metric, message):
    with pytest.raises(phicut.InputError, match=message):
        phicut.optimize([0, 1], [0, 1], metric=metric)


def test_a_function_cannot_disturb_the_counts_or_the_built_in_names():
    def recall(tp, fp, fn, tn):
        fn *= 5
        return -(fp + fn)

    cuts = phicut.curve([0, 1, 0, 1], [1, 2, 3, 4], metric=[recall, "recall"])
    assert cuts.metrics["custom_recall"].tolist() == [-10, -5, -6, -1, -2]
    assert cuts.metrics["recall"].tolist() == [0, 0.5, 0.5, 1, 1]


def test_a_loose_range_makes_no_ties():
    wide = phicut.Metric(lambda tp, fp, fn, tn: tp - fp, range=(-1e13, 1e13))
    assert phicut.optimize([0, 0, 1, 1], [1, 2, 3, 4], metric=wide).value == 2


@pytest.mark.parametrize("name", CATALOG)
def test_help_is_whole_and_its_example_runs(name):
    metric = getattr(metrics, name)
    shown = pydoc.render_doc(metric)
    assert all(title in shown for title in ("Parameters", "Returns", "References", "Examples"))
    # pytest collects the examples of functions and classes, but not those of instances.
    example = doctest.DocTestParser().get_doctest(metric.__doc__, {}, name, None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 2)


@pytest.mark.parametrize("name", RATIOS)
def test_ratios_equal_exact_fractions_and_are_searched_exactly(name):
    metric = metrics.get(name)
    with np.errstate(all="ignore"):
        expected = np.divide(*RATIOS[name](*BOTH_CLASSES.T))
    np.testing.assert_allclose(metric(*BOTH_CLASSES.T), expected)
    y, scores = binormal(20_000)
    limits = {"metric": name, "constraints": ["recall>=0.3", "specificity>=0.3"]}
    cuts = phicut.curve(y, scores, **limits)
    best = (max if metric.greater_is_better else min)(cuts.metrics[name][cuts.feasible])
    assert phicut.optimize(y, scores, **limits).value == pytest.approx(best)
    assert phicut.tune(y[:300], scores[:300], metric=name).to_dict()["metric"] == name


def test_a_likelihood_ratio_can_be_required():
    y, scores = binormal()
    for sure in (False, True):
        tuned = phicut.tune(
            y, scores, metric="recall", constraints="lr_positive>=5", guarantee=sure
        )
        assert 5 <= tuned.in_sample.metrics["lr_positive"] < 12


@pytest.mark.parametrize("name", ["dor", "recall"])
def test_a_users_metric_does_not_hide_the_built_in_one_of_its_name(name):
    own = phicut.Metric(lambda tp, fp, fn, tn: tp - fp, name)
    tuned = phicut.tune([0, 0, 1, 1], [1, 2, 3, 4], metric=own, n_resamples=0)
    assert (tuned.metric, tuned.in_sample.value) == (f"custom_{name}", 2)
