import json
import pickle

import numpy as np
import pytest
from helpers import SAMPLES, problems
from hypothesis import given
from hypothesis import strategies as st
from oracle import EXACT, as_float, brute_force, count, in_field
from sklearn.metrics import matthews_corrcoef, roc_curve

import phicut
from phicut._search import counting
from phicut._search.cells import Batch
from phicut._search.exact import best_cut
from phicut._search.focus import Focus, bulk_of
from phicut._search.goal import Goal
from phicut._search.source import ArraySource

pytestmark = pytest.mark.filterwarnings("ignore:The positives tend")

CASES = json.loads((SAMPLES / "thresholds.json").read_text())
CONSTRAINT = st.tuples(
    st.sampled_from(["precision", "recall", "fpr", "flag_rate", "npv", "mcc"]),
    st.sampled_from([">=", "<="]),
    st.sampled_from(["0.25", "0.5", "0.8"]),
)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_awkward_cases(case, every_path):
    scores = [float(s) if isinstance(s, str) else s for s in case["scores"]]
    scores = np.array(scores, dtype=case.get("dtype"))
    options = {"sample_weight": case.get("weights"), "pos_label": case.get("pos_label")}
    if "error" in case:
        with pytest.raises(phicut.InputError, match=case["error"]):
            phicut.optimize(case["labels"], scores, direction="auto", **options)
        return
    best = phicut.optimize(case["labels"], scores, direction="auto", **options)
    assert best.value == pytest.approx(case["best_mcc"], abs=1e-12)
    truth = [label == best.rule.positive for label in case["labels"]]
    got = count(truth, best.rule.predict(scores) == best.rule.positive, case.get("weights"))
    assert as_float("mcc", EXACT["mcc"](*got)) == pytest.approx(best.value, abs=1e-12)


@given(
    problem=problems(),
    direction=st.sampled_from(["higher", "lower", "auto"]),
    constraints=st.lists(CONSTRAINT, max_size=2),
    prevalence=st.sampled_from([None, None, 0.125]),
)
@pytest.mark.filterwarnings("ignore:By this metric, a mistake costs less")
def test_equals_brute_force_for_every_metric(
    every_path, problem, direction, constraints, prevalence
):
    labels, scores, weights = problem
    options = {
        "sample_weight": weights,
        "direction": direction,
        "constraints": ["".join(parts) for parts in constraints],
        "prevalence": prevalence,
    }
    for name in EXACT:
        expected = brute_force(
            labels, scores.tolist(), weights, name, direction, constraints, prevalence
        )
        if expected is None:
            with pytest.raises(phicut.InfeasibleError):
                phicut.optimize(labels, scores, metric=name, **options)
            return
        best = phicut.optimize(labels, scores, metric=name, **options)
        got = count(labels, best.rule.predict(scores), weights)
        assert got == best.counts
        assert got[0] + got[1] == expected[0] + expected[1]
        exact = EXACT[name](*in_field(expected, prevalence))
        assert EXACT[name](*in_field(got, prevalence)) == exact
        assert best.value == pytest.approx(as_float(name, exact), abs=1e-12)


@pytest.mark.slow
@given(problem=problems(), direction=st.sampled_from(["higher", "lower"]))
def test_each_cut_of_the_curve_gets_its_counts(problem, direction):
    labels, scores, weights = problem
    cuts = phicut.curve(labels, scores, sample_weight=weights, direction=direction)
    rule = phicut.optimize(labels, scores, sample_weight=weights).rule
    for at, threshold in enumerate(cuts.thresholds.tolist()):
        cut = type(rule)(threshold if at else None, direction)
        expected = count(labels, cut.predict(scores), weights)
        assert tuple(column[at] for column in cuts.counts) == expected
        seen = phicut.evaluate(cut, labels, scores, sample_weight=weights, n_resamples=0)
        assert seen.counts == expected


def large(kind, n=600_000):
    rng = np.random.default_rng(1)
    y = rng.random(n) < (0.3 if kind == "common" else 0.01)
    scores = rng.normal(size=n) + (kind != "noise") * 2 * y
    shaped = {
        "crowded": lambda: 0.5 + 1e-7 * scores,
        "tied": lambda: scores.round(1),
        "sorted": lambda: np.sort(scores),
        "heavy": lambda: np.sinh(scores * 30),
        "float32": lambda: scores.astype(np.float32),
    }
    y = y[np.argsort(scores)] if kind == "sorted" else y
    return y, shaped.get(kind, lambda: scores)(), rng.random(n) if kind == "weighted" else None


@pytest.mark.parametrize(
    "kind", ["rare", "common", "noise", "crowded", "tied", "sorted", "heavy", "float32", "weighted"]
)
def test_large_inputs_equal_a_full_sort(kind, monkeypatch):
    y, scores, weights = large(kind)
    fpr, tpr, _ = roc_curve(y, scores, sample_weight=weights, drop_intermediate=False)
    expected = phicut.metrics.mcc_from_rates(tpr, 1 - fpr, np.average(y, weights=weights)).max()
    best = phicut.optimize(y, scores, sample_weight=weights)
    assert best.value == pytest.approx(expected, abs=1e-9)
    got = matthews_corrcoef(y, best.rule.predict(scores), sample_weight=weights)
    assert got == pytest.approx(expected, abs=1e-9)
    monkeypatch.setattr(counting, "kernel", None)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert phicut.optimize(y, scores, sample_weight=weights).rule == best.rule


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("stretch", [None, (-9.0, 0.0), (-1.0, 9.0), (2.5, 2.6)])
def test_no_guess_at_the_bulk_changes_the_answer(direction, stretch, monkeypatch):
    y, scores, _ = large("rare", 2_000_003)
    scores = np.where(y, scores + 1, scores) * (1 if direction == "higher" else -1)
    expected = phicut.optimize(y, scores, direction="auto")
    guesses = []

    def guess(sample, goal):
        guesses.append(stretch or bulk_of(sample, goal))
        return guesses[0]

    monkeypatch.setattr("phicut._search.source.bulk_of", guess)
    assert phicut.optimize(y, scores, direction=direction) == expected
    assert guesses[0] is not None


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_fixed_grid_takes_any_floats_and_hides_no_nan(dtype, compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr(counting, "kernel", None)
    y, margins, _ = large("common")
    scores = np.repeat(margins.astype(dtype), 2)[::2]  # which are not contiguous
    scores[1:6] = np.inf, -np.inf, 0.0, -0.0, 1.0
    fpr, tpr, _ = roc_curve(y, scores.clip(-99, 99), drop_intermediate=False)
    source = ArraySource(Batch(scores, y), Focus(Goal(phicut.metrics.mcc), only_best=True))
    assert len(source.survey) > source.n_bins  # more than a fitted grid has
    expected = phicut.metrics.mcc_from_rates(tpr, 1 - fpr, y.mean()).max()
    assert phicut.optimize(y, scores).value == pytest.approx(expected, abs=1e-12)
    scores[[7, -1]] = np.nan, -np.nan
    with pytest.raises(phicut.InputError, match="NaN or missing in 2 rows"):
        phicut.optimize(y, scores)


def test_order_and_monotone_transforms_change_nothing():
    y, scores, _ = large("tied", 50_000)
    best = phicut.optimize(y, scores)
    order = np.random.default_rng(0).permutation(len(y))
    assert phicut.optimize(y[order], scores[order]) == best
    assert phicut.optimize(y, np.exp(scores)).counts == best.counts
    assert phicut.optimize(y, -scores, direction="lower").counts == best.counts


@pytest.mark.parametrize("n_chunks", [1, 7, 64])
def test_chunks_merge_and_most_rows_are_never_sorted(n_chunks):
    y, scores, _ = large("rare")
    sizes = []

    class Chunked(ArraySource):
        def run(self, scan):
            parts = np.array_split(np.arange(len(y)), n_chunks)
            whole = scan.merge([scan.summarise([self.batch.rows(rows)]) for rows in parts])
            sizes.append(len(whole.cells))
            return whole

    cut = best_cut(Chunked(Batch(scores, y)), Goal(phicut.metrics.mcc))
    assert cut.threshold(scores.dtype) == phicut.optimize(y, scores).rule.threshold
    assert len(sizes) == 2
    assert sum(sizes) < len(y) / 20


def test_a_function_works_as_a_metric(every_path):
    y, scores, _ = large("common", 300)

    def near_forty(tp, fp, fn, tn):
        return -abs(tp + fp - 40)

    best = phicut.optimize(y, scores, metric=near_forty)
    assert best.rule.predict(scores).sum() == 40
    assert pickle.loads(pickle.dumps(best)) == best


def test_infeasible_constraints_say_how_close_one_can_get():
    y, scores = [0, 1, 0, 1, 0], [1, 2, 3, 4, 5]
    with pytest.raises(phicut.InfeasibleError, match=r"the highest precision is 0\.5"):
        phicut.optimize(y, scores, constraints="precision>=0.8")
    with pytest.raises(phicut.InfeasibleError, match=r"lowest fpr with recall>=1 is 0\.6667"):
        phicut.optimize(y, scores, constraints=["recall>=1", "fpr<=0.5"])


@pytest.mark.parametrize("kind", ["ties", "zeros", "integers"])
def test_a_few_thousand_rows_agree_with_every_cut(kind):
    rng = np.random.default_rng(0)
    y = rng.random(9000) < 0.1
    scores = (rng.normal(size=len(y)) + y).round(2)
    scores = {
        "ties": scores,
        "zeros": scores * (abs(scores) > 1),
        "integers": (scores * 9).astype(int),
    }[kind]
    assert phicut.optimize(y, scores).value == phicut.curve(y, scores).metrics["mcc"].max()
    with pytest.raises(phicut.InputError, match="NaN or missing in 100 rows"):
        phicut.optimize(y, np.where(np.arange(len(y)) < 100, np.nan, scores))
