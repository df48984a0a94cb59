"""An option that is given its default changes nothing, and any other is honoured or refused."""

import inspect

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import phicut

RNG = np.random.default_rng(0)
CLASS = RNG.choice(3, 400, p=[0.5, 0.3, 0.2])
SCORES = softmax(RNG.normal(size=(400, 3)) + 2.5 * np.eye(3)[CLASS], axis=1)
TAGS = np.eye(3, dtype=int)[CLASS]
Y, S = TAGS[:, 1], SCORES[:, 1]
BY, COSTS = {"by": RNG.choice(["a", "b"], 400)}, {"costs": {"fp": 2, "fn": RNG.integers(1, 9, 400)}}
RULE = phicut.ThresholdRule(0.4)
TUNINGS = {
    "binary": ((Y, S), {}),
    "pair": ((Y, np.c_[1 - S, S]), {}),
    "multiclass": ((CLASS, SCORES), {}),
    "multilabel": ((TAGS, SCORES), {}),
    "segments": ((Y, S), BY),
    "costs": ((Y, S), COSTS),
}
CALLS = {f"tune {task}": (phicut.tune, *given) for task, given in TUNINGS.items()} | {
    "bayes_classifier": (phicut.bayes_classifier, (S,), {}),
    "calibrate": (phicut.calibrate, (Y, S), {}),
    "calibrate segments": (phicut.calibrate, (Y, S), BY),
    "compare": (phicut.compare, (Y, {"a": S, "b": 1 - SCORES[:, 0]}), {}),
    "compare costs": (phicut.compare, (Y, {"a": S, "b": 1 - SCORES[:, 0]}), COSTS),
    "curve": (phicut.curve, (Y, S), {}),
    "estimate_prevalence": (phicut.estimate_prevalence, (Y, S, S[:200]), {}),
    "monitor": (phicut.monitor, (RULE, Y, S, S[:200]), {}),
    "optimize": (phicut.optimize, (Y, S), {}),
    "triage": (phicut.triage, (Y, S), {"max_undecided": 0.1}),
}


def assert_defaults_change_nothing(function, arguments, keywords):
    if "n_resamples" in inspect.signature(function).parameters:
        keywords = keywords | {"n_resamples": 20}
    given = inspect.signature(function).bind(*arguments, **keywords)
    given.apply_defaults()
    assert function(*given.args, **given.kwargs) == function(*arguments, **keywords)


@pytest.mark.parametrize("call", CALLS)
def test_every_default_may_be_given(call):
    assert_defaults_change_nothing(*CALLS[call])


@pytest.mark.parametrize("task", [*TUNINGS, "triage"])
def test_every_default_may_be_given_to_evaluate_any_rule(task):
    function, rows, keywords = CALLS.get(task) or CALLS[f"tune {task}"]
    rule = function(*rows, **keywords, n_resamples=0).rule
    assert_defaults_change_nothing(phicut.evaluate, (rule, *rows), TUNINGS.get(task, [0, {}])[1])


# What the docs say that leaving an option out means, and the tasks that refuse it by name.
MEANT = {
    "metric": ("mcc", {"costs": "metric= cannot be used with costs="}),
    "method": ("smooth", {"multiclass": "method='smooth' cannot be used with more than two"}),
    "direction": ("higher", {}),
}


@pytest.mark.parametrize("name", MEANT)
@pytest.mark.parametrize("task", TUNINGS)
def test_what_none_stands_for_may_be_given_or_is_refused_by_name(task, name):
    (rows, keywords), (value, refusals) = TUNINGS[task], MEANT[name]
    keywords = keywords | {"n_resamples": 20}
    if task in refusals:
        with pytest.raises(phicut.InputError, match=refusals[task]):
            phicut.tune(*rows, **keywords, **{name: value})
    else:
        assert phicut.tune(*rows, **keywords, **{name: value}) == phicut.tune(*rows, **keywords)


@pytest.mark.parametrize("method", ["bagged", "exact"])
@pytest.mark.parametrize("task", ["binary", "pair", "multilabel"])
def test_the_method_is_the_one_that_is_given(task, method):
    assert phicut.tune(*TUNINGS[task][0], method=method, n_resamples=20).method == method


def test_bagging_needs_resamples():
    with pytest.raises(phicut.InputError, match="method='bagged' needs resamples"):
        phicut.tune(Y, S, method="bagged", n_resamples=0)


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_weights_and_groups_may_be_arrays_or_columns(task):
    weights, groups = np.arange(400) % 4, np.arange(400) // 3
    labels, scores = (pl.DataFrame(part) for part in TUNINGS[task][0])
    labels, scores = (
        labels.select(pl.all().name.prefix("y")),
        scores.select(pl.all().name.prefix("s")),
    )
    frame = labels.hstack(scores).with_columns(w=weights, g=groups)
    names = [part.columns if part.width > 1 else part.columns[0] for part in (labels, scores)]
    named = phicut.tune(*names, sample_weight="w", groups="g", data=frame, n_resamples=20)
    columns = (frame[name] for name in names)
    given = phicut.tune(*columns, sample_weight=weights, groups=groups, n_resamples=20)
    assert given.to_dict() == named.to_dict()
