"""Every combination of options takes effect, or is refused by name."""

import random

import numpy as np
import polars as pl
import pytest
from oracle import REFERENCES
from scipy.special import softmax

import phicut
from phicut._data import samples

RNG = np.random.default_rng(0)
CLASS = RNG.choice(3, 450, p=[0.5, 0.3, 0.2])
SCORES = softmax(RNG.normal(size=(450, 3)) + 2.5 * np.eye(3)[CLASS], axis=1)
FRAME = pl.DataFrame(SCORES, ["p0", "p1", "p2"]).with_columns(
    rest=1 - SCORES[:, 1],
    kind=CLASS,
    y1=(CLASS == 1).astype(int),
    y2=(CLASS == 2).astype(int),
    w=RNG.integers(0, 4, 450),
    g=CLASS * 1000 + np.arange(450) // 12,
)
TASKS = {
    "binary": ("y1", "p1"),
    "pair": ("y1", ["rest", "p1"]),
    "multiclass": ("kind", ["p0", "p1", "p2"]),
    "multilabel": (["y1", "y2"], ["p1", "p2"]),
}
OPTIONS = {
    "metric": ["f1", "balanced_accuracy", "kappa"],
    "method": ["exact", "smooth"],
    "direction": ["lower", "auto"],
    "sample_weight": ["w"],
    "weight_kind": ["frequency"],
    "groups": ["g"],
    "constraints": ["recall>=0.8"],
    "guarantee": [True],
    "prevalence": [0.05],
    "average": ["micro"],
}


# What docs/classes.md and docs/tuning.md promise. Every other combination must work.
REFUSED = {
    "binary": {"average"},
    "pair": {"average"},
    "multiclass": {"average", "direction", "constraints", "guarantee", "prevalence"},
    "multilabel": {"prevalence"},
}


def refusal(task, options):
    """Some words, one of which the refusal must have; none if the combination must work."""
    if names := REFUSED[task] & options.keys():
        return [f"{name}=" for name in names]
    if task == "multiclass" and options.get("method") == "smooth":
        return ["method='smooth'"]
    if "average" in options:
        return [f"{name}=" for name in options.keys() & {"constraints", "guarantee"}]
    if "guarantee" not in options:
        return []
    if "constraints" not in options:
        return ["guarantee=True needs a constraint"]
    important = "sample_weight" in options and "weight_kind" not in options
    return ["with groups"] if "groups" in options else ["importance weights"] if important else []


def draw_options(choose, task, must_work):
    while True:
        options = {name: choose.choice(v) for name, v in OPTIONS.items() if choose.random() < 0.35}
        if must_work != bool(refusal(task, options)):
            return options


@pytest.mark.filterwarnings("ignore:The positives tend")
@pytest.mark.parametrize("seed", range(60))
def test_a_combination_with_no_meaning_is_refused_by_name(seed):
    task = list(TASKS)[seed % 4]
    options = draw_options(random.Random(seed), task, must_work=False)
    with pytest.raises(phicut.InputError, match="|".join(refusal(task, options))):
        phicut.tune(*TASKS[task], data=FRAME, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "bagged", "by": "y2"}, "method='bagged' cannot be used with by="),
        ({"method": "bagged", "costs": {"fn": "w"}}, "method='bagged' cannot be used with costs="),
        ({"metric": "mcc", "costs": {"fn": "w"}}, "metric= cannot be used with costs="),
        ({"method": "bagged", "n_resamples": 0}, "method='bagged' needs resamples"),
    ],
)
def test_an_option_that_is_given_is_never_taken_for_one_left_out(options, cause):
    with pytest.raises(phicut.InputError, match=cause):
        phicut.tune("y1", "p1", data=FRAME, **options)


@pytest.mark.parametrize("method", [None, "smooth", "bagged", "exact"])
@pytest.mark.parametrize("task", ["binary", "pair", "multilabel"])
def test_the_method_is_smooth_unless_another_is_given(task, method):
    tuned = phicut.tune(*TASKS[task], data=FRAME, method=method, n_resamples=40)
    assert tuned.method == (method or "smooth")


def by_hand(task, rule, options):
    """The metric and each recall, from the rule's own decisions."""
    labels, scores = TASKS[task]
    truth, predicted = FRAME[labels].to_numpy(), rule.predict(FRAME[scores])
    weights = FRAME["w"].to_numpy() if "sample_weight" in options else np.ones(len(truth))
    if task == "multiclass":
        return REFERENCES[options.get("metric", "mcc")](truth, predicted, sample_weight=weights), []
    truth, predicted = (part.reshape(len(truth), -1) for part in (truth, predicted))
    counts = np.array(
        [weights @ ((predicted == p) & (truth == t)) for p, t in ((1, 1), (1, 0), (0, 1), (0, 0))]
    )
    recalls = counts[0] / (counts[0] + counts[2])
    if share := options.get("prevalence"):
        counts = counts / (counts + counts[[2, 3, 0, 1]]) * np.c_[[share, 1 - share] * 2]
    counts = counts.sum(axis=1) if "average" in options else counts
    return phicut.metrics.get(options.get("metric", "mcc"))(*counts).mean(), recalls


@pytest.mark.filterwarnings("ignore:The positives tend", "ignore:The scores of")
@pytest.mark.parametrize("seed", range(120))
def test_any_other_combination_takes_effect(seed, tmp_path, monkeypatch):
    choose = random.Random(seed)
    task, source = list(TASKS)[seed % 4], choose.choice(["arrays", "frame", "file", "stream"])
    options = draw_options(choose, task, must_work=True)
    FRAME.write_parquet(tmp_path / "rows")
    monkeypatch.setattr(samples, "IN_MEMORY_BYTES", 0 if source == "stream" else 10**6)

    def tune(source, **options):
        if source != "arrays":
            data = FRAME if source == "frame" else tmp_path / "rows"
            return phicut.tune(*TASKS[task], data=data, n_resamples=100, **options)
        columns = {k: FRAME[v] for k, v in options.items() if k in ("sample_weight", "groups")}
        return phicut.tune(*(FRAME[c] for c in TASKS[task]), n_resamples=100, **options | columns)

    tuned = tune(source, **options)
    value, recalls = by_hand(task, tuned.rule, options)
    assert tuned.in_sample.value == pytest.approx(value)
    assert tuned.to_dict() == tune("frame", **options).to_dict()
    assert "constraints" not in options or min(recalls) >= 0.8
    if options.get("direction") == "lower":
        assert "higher" not in str(tuned.rule.to_dict())
    for name in options.keys() & {"groups", "weight_kind", "guarantee"}:
        degenerate = options.get("direction") == "lower"
        unweighted = name == "weight_kind" and (
            "sample_weight" not in options or "groups" in options
        )
        if not (degenerate or unweighted or (name == "weight_kind" and "guarantee" in options)):
            without = tune("frame", **{k: v for k, v in options.items() if k != name})
            assert without.to_dict() != tuned.to_dict()
