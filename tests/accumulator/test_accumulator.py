import functools
import itertools
import json
import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import phicut
from phicut import Accumulator, InputError

LAWS = {
    "logits": lambda z: 3 * z - 4,
    "probabilities": lambda z: expit(3 * z - 4),
    "near 1": lambda z: expit(z + 6),
    "infinite": lambda z: np.where(np.abs(z) > 3, z * np.inf, z),
}


def masks(seed=0, shape=(6, 40, 40)):
    rng = np.random.default_rng(seed)
    y = (rng.random(shape) < 0.2).astype(np.uint8)
    return y, rng.normal(size=shape) + 1.5 * y


def filled(y, scores, options=None, **columns):
    seen = Accumulator(**options or {})
    seen.update(y, scores, **columns)
    return seen


def counts_of(flagged, y, weights=1):
    flagged, y = np.asarray(flagged) == 1, np.asarray(y) == 1
    cells = flagged & y, flagged & ~y, ~flagged & y, ~flagged & ~y
    return tuple((cell * weights).sum() for cell in cells)


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_the_counts_are_exact_and_the_bound_holds(law, dtype, direction):
    y, z = masks()
    scores = LAWS[law](z if direction == "higher" else -z).astype(dtype)
    seen = filled(y, scores)
    best, tuned = seen.optimize(direction=direction), seen.tune(direction=direction)
    assert best.counts == counts_of(best.rule.predict(scores), y)
    assert tuned.in_sample.counts == counts_of(tuned.rule.predict(scores), y)
    exact = phicut.optimize(y.ravel(), scores.ravel(), direction=direction).value
    assert best.value - 1e-12 <= exact <= best.value + best.max_gain + 1e-12
    assert best.max_gain <= (0 if dtype == np.float16 else 0.002)


def test_crowded_scores_are_warned_of_and_bounded():
    y, z = masks()
    scores = 1000.25 + z / 100
    with pytest.warns(UserWarning, match="share one bin"):
        best = filled(y, scores).optimize()
    assert best.value + best.max_gain >= phicut.optimize(y.ravel(), scores.ravel()).value > 0.4


def test_batches_of_different_types_are_each_decided_as_they_were_counted():
    narrow, wide = np.float16([1, 1]), np.float64([1.0003, 1.001, 1.001])
    seen = filled([0, 0], narrow).merge(filled([1, 1, 1], np.nextafter(wide, 2) - 2e-4))
    best = seen.optimize()
    flagged = np.append(best.rule.predict(narrow), best.rule.predict(wide - 2e-4))
    assert best.counts == counts_of(flagged, [0, 0, 1, 1, 1])


def test_tensors():
    torch = pytest.importorskip("torch")
    y, z = masks()
    for dtype, mask in [(torch.bfloat16, torch.bool), (torch.float16, torch.int64)]:
        scores = torch.tensor(z, dtype=dtype, requires_grad=True)
        best = filled(torch.tensor(y).to(mask), scores, groups=torch.arange(6)).optimize()
        assert best.counts == counts_of(best.rule.predict(scores), y)
        assert best.counts == counts_of(scores >= best.rule.threshold, y)
        assert best.value == phicut.optimize(y.ravel(), scores.ravel()).value


def test_weights_and_ignored_rows():
    y, z = masks()
    scores, weights = z.astype(np.float16), np.array([0, 0.5, 1, 2, 3, 4])
    y[:, 0], scores[:, 0] = 255, np.nan
    best = filled(y, scores, {"ignore": 255}, sample_weight=weights).optimize(metric="f1")
    rows = y[:, 1:].ravel(), scores[:, 1:].ravel()
    exact = phicut.optimize(*rows, sample_weight=weights.repeat(39 * 40), metric="f1")
    assert (best.rule, best.counts) == (exact.rule, exact.counts)


def test_independent_rows_are_tuned_as_if_they_were_kept():
    y, z = masks(shape=3000)
    scores = z.astype(np.float16)
    tuned, kept = filled(y, scores, {"independent": True}).tune(), phicut.tune(y, scores)
    assert (tuned.rule, tuned.auc_error) == (kept.rule, 0)
    assert tuned.interval == pytest.approx(kept.interval)
    binned = filled(y, z).tune()
    assert abs(binned.auc - roc_auc_score(y, z)) <= binned.auc_error <= 1e-3


@pytest.mark.parametrize("n_groups", [30, 300])
def test_merging_in_any_order_is_counting_at_once(n_groups):
    y, z = masks(shape=(600, 10))
    names = np.array([f"scan {at % n_groups}" for at in range(600)])
    whole = filled(y, z, groups=names).tune(n_resamples=50)
    parts = [filled(y[at], z[at], groups=names[at]) for at in np.split(np.arange(600), 3)]
    parts = [pickle.loads(pickle.dumps(part)) for part in parts]
    for order in itertools.permutations(parts):
        merged = functools.reduce(Accumulator.merge, order, Accumulator())
        assert merged.tune(n_resamples=50) == whole
    assert whole._provenance.groups == n_groups


def test_memory_is_bounded():
    y, z = masks(shape=200_000)
    seen = filled(y, z, groups=np.arange(len(y)), sample_weight=np.ones(len(y)))
    assert seen.nbytes < 20e6
    assert seen.tune(n_resamples=20)._provenance.groups == 200_000
    assert filled(*masks(shape=(10, 200)), {"label_axis": 1}).nbytes < 70e6


def test_several_labels():
    y, z = masks(shape=(5, 3, 20, 20))
    y[:, 2] = 0
    scores = (z + np.arange(3)[:, None, None]).astype(np.float16)
    seen = filled(y, scores, {"label_axis": 1}, groups=range(5))
    best = seen.optimize()
    flagged = best.rule.predict(scores)
    for at in (0, 1):
        exact = phicut.optimize(y[:, at].ravel(), scores[:, at].ravel())
        assert best.labels[at].counts == counts_of(flagged[:, at], y[:, at]) == exact.counts
    assert (best.labels[2], flagged[:, 2].any()) == (None, False)
    assert "on new rows" in repr(tuned := seen.tune(n_resamples=20))
    assert json.loads(json.dumps(tuned.to_dict()))["labels"][0]["interval"]
    with pytest.raises(InputError, match="label_axis"):
        best.rule.predict(scores[:3])
    assert np.array_equal(best.rule.predict(scores[:3], label_axis=1), flagged[:3])


@pytest.mark.parametrize(
    ("y", "scores", "columns", "told"),
    [
        ([0, np.nan], [1, 2], {}, r"y_true is NaN.* first at \[1\]"),
        ([0, np.inf], [1, 2], {}, "infinite"),
        ([0, 0.9], [1, 2], {}, "soft label"),
        ([0, 255], [1, 2], {}, "holds 255.*ignore"),
        ([1, -1], [1, 2], {}, "holds -1"),
        ([0, 1], [1, np.nan], {}, "y_score is NaN"),
        ([0, 1], [1, 2**60], {}, "too long"),
        ([0, 1], [[1], [2]], {}, "shape"),
        ([0, 1], [1, 2], {"sample_weight": [1, -1]}, "negative"),
        ([0, 1], [1, 2], {"sample_weight": [1, 1]}, "so far have 1 label, no weights"),
        ([0, 1], [1, 2], {"groups": ["a", None]}, "missing"),
        ([0, 1], [1, 2], {"groups": [1, 2, 3]}, "groups has shape"),
    ],
)
def test_a_refused_batch_changes_nothing(y, scores, columns, told):
    seen = filled([0, 1], [0.2, 0.7])
    before = pickle.dumps(seen)
    with pytest.raises(InputError, match=told):
        seen.update(y, scores, **columns)
    assert pickle.dumps(seen) == before


def test_other_labels_and_unlike_accumulators():
    seen = filled([0, 255], [0.2, 0.7], {"pos_label": 255})
    assert seen.optimize().rule.predict([0.1, 0.8]).tolist() == [0, 255]
    with pytest.raises(InputError, match="negative label is 0 in one and 7"):
        seen.merge(filled([7], [0.2], {"pos_label": 255}))
    with pytest.raises(InputError, match="both classes"):
        filled([0], [0.2]).tune()
    with pytest.raises(InputError, match="No row"):
        Accumulator().optimize()


def test_pixels_get_no_interval_unless_their_images_are_named():
    seen = filled(*masks())
    tuned = seen.tune()
    assert (tuned.estimate, tuned.interval, tuned.auc_interval) == (None, None, None)
    assert "groups=" in repr(tuned)
    assert "rows are independent" not in " ".join(tuned._assumptions())
    with pytest.raises(InputError, match="groups="):
        seen.tune(n_resamples=100)
    assert "several groups" in filled(*masks(), groups="one").tune().interval_reason


def images(rng, count):
    """Each has its own share of positives, and its own shift of every score."""
    y = rng.random((count, 200)) < rng.uniform(0.05, 0.35, (count, 1))
    return y, rng.normal(size=y.shape) + 2 * y + rng.normal(0, 0.6, (count, 1))


@pytest.mark.slow
def test_intervals_of_correlated_pixels_cover_and_are_no_wider_than_they_must_be():
    rng = np.random.default_rng(0)
    population, errors, widths, covered = images(rng, 4000), [], [], 0
    for _ in range(30):
        y, z = images(rng, 50)
        tuned = filled(y, z, groups=range(50)).tune(n_resamples=100)
        counts = counts_of(population[1] >= tuned.rule.threshold, population[0])
        truth = float(phicut.metrics.mcc(*counts))
        covered += tuned.interval[0] <= truth <= tuned.interval[1]
        errors.append(tuned.estimate - truth)
        widths.append(np.ptp(tuned.interval))
    assert covered >= 26
    assert np.mean(widths) == pytest.approx(2 * 1.96 * np.std(errors), rel=0.3)
    kept = phicut.tune(y.ravel(), z.ravel(), groups=np.arange(50).repeat(200))
    binned = filled(y, z, groups=range(50)).tune()
    assert np.ptp(binned.interval) == pytest.approx(np.ptp(kept.interval), rel=0.15)
    assert binned.auc_interval == pytest.approx(kept.auc_interval, abs=0.002)


def test_predict_keeps_the_shape_of_images():
    rule = phicut.ThresholdRule(0.5)
    for shape in [(4, 5), (2, 1, 4, 5), (0, 3, 3)]:
        scores = np.random.default_rng(0).random(shape)
        assert np.array_equal(rule.predict(scores), scores >= 0.5)
    assert rule.predict([[0.1], [0.9]]).tolist() == [0, 1]
    with pytest.raises(InputError, match="predict_proba"):
        rule.predict([[0.1, 0.9], [0.7, 0.3]])


@pytest.mark.parametrize("shape", [(5, 2), (1, 2), (3, 2, 4, 4), (3, 4, 4, 2)])
def test_predict_refuses_a_logit_for_each_of_two_classes(shape):
    with pytest.raises(InputError, match=r"logits\[:, 1\] - logits\[:, 0\]"):
        phicut.ThresholdRule(0.5).predict(masks(shape=shape)[1])


def test_probabilities_and_logits_are_not_mixed():
    y, z = masks()
    for one, other in itertools.permutations([3 * z - 4, expit(3 * z - 4)]):
        seen = filled(y, one)
        with pytest.raises(InputError, match="sigmoid"):
            seen.update(y, other)
        with pytest.raises(InputError, match="sigmoid"):
            seen.merge(filled(y, other))
        assert sum(seen.optimize().counts) == y.size
    distances = filled(0 * y, expit(z)).merge(filled(0 * y + 1, 1 + expit(z)))
    assert distances.optimize().value == 1


def test_no_row_is_merged_twice():
    empty = pickle.dumps(Accumulator())
    first, second = pickle.loads(empty), pickle.loads(empty)
    first.update(*masks(0))
    second.update(*masks(1))
    both = first.merge(second)
    for one, other in [(first, first), (both, second), (first, pickle.loads(pickle.dumps(both)))]:
        with pytest.raises(InputError, match="count twice"):
            one.merge(other)


def test_a_merge_that_is_thrown_away_is_noticed():
    seen, second, third = (filled(*masks(seed, 100)) for seed in range(3))
    assert sum(seen.merge(second).merge(third).optimize().counts) == 300
    assert sum(seen.optimize().counts) == 100
    seen.merge(second)
    for partial in (seen, seen.merge(third)):
        with pytest.raises(InputError, match="thrown away"):
            partial.optimize()
    assert sum(seen.merge(second).optimize().counts) == 200


def test_shapes_that_belie_the_options():
    y, z = masks()
    one_hot, logits = np.stack([1 - y, y], 1), np.stack([-z, z], 1)
    with pytest.raises(InputError, match="one-hot along axis 1"):
        filled(one_hot, logits)
    each = filled(one_hot, logits, {"label_axis": 1}).optimize()
    assert each.labels[1] == filled(y, z).optimize()
    with pytest.raises(InputError, match="groups="):
        filled(y, z, {"independent": True})
    labels = filled(*masks(shape=(200, 3)), {"independent": True, "label_axis": -1})
    assert labels.tune(n_resamples=20).labels[0].interval


def test_a_rule_that_reads_another_column_refuses_images():
    y, z = masks(shape=200)
    rule = phicut.tune(y, z, by=np.arange(200) % 2, n_resamples=0).rule
    with pytest.raises(InputError, match="reshape the decisions"):
        rule.predict(z.reshape(2, 10, 10), by=[0, 1])


def test_a_forgotten_ignore_label_is_the_only_one_blamed():
    with pytest.raises(InputError, match="holds 255, besides"):
        filled([255, 0, 1], [1, 2, 3])
