"""Pandas objects whose keys would pair the rows otherwise than their positions do are refused."""

import numpy as np
import pandas as pd
import pytest
from helpers import binormal
from sklearn.linear_model import LogisticRegression

import phicut

FRAME = pd.DataFrame(dict(zip("ys", binormal(200, 0.3), strict=True)))
FRAME = FRAME.assign(w=1.0 + FRAME.index % 3, g=FRAME.index % 20, site=FRAME.index % 2)
Y, S, SITE = FRAME.y, FRAME.s, FRAME.site
RULE, QUICK = phicut.ThresholdRule(1), {"n_resamples": 20}
MIXED = FRAME.sample(frac=1, random_state=0)
CALLS = {
    "tune": lambda f: phicut.tune(Y, f.s, **QUICK),
    "weights": lambda f: phicut.optimize(Y, S, sample_weight=f.w),
    "groups, past other keys": lambda f: phicut.tune(
        Y, S.set_axis(S.index + 1000), groups=f.g, **QUICK
    ),
    "by": lambda f: phicut.evaluate(RULE, Y, S, by=f.site, **QUICK),
    "costs": lambda f: phicut.tune(Y, S, costs={"fp": 1, "fn": f.w}, **QUICK),
    "costs beside data": lambda f: phicut.tune("y", "s", costs={"fp": f.w}, data=FRAME, **QUICK),
    "two columns": lambda f: phicut.tune(Y, pd.concat([-f.s, f.s], axis=1, keys=[0, 1]), **QUICK),
    "a dict as data": lambda f: phicut.tune("y", ["a", "b"], data={"y": Y, "a": -f.s, "b": f.s}),
    "compare": lambda f: phicut.compare(Y, {"a": S, "b": f.s}, **QUICK),
    "compare costs": lambda f: phicut.compare(Y, {"a": S, "b": S}, costs={"fp": f.w}, **QUICK),
    "triage": lambda f: phicut.triage(Y, f.s, max_undecided=0.1, **QUICK),
    "calibrate": lambda f: phicut.calibrate(Y, f.s),
    "curve": lambda f: phicut.curve(Y, f.s),
    "estimate_prevalence": lambda f: phicut.estimate_prevalence(Y, f.s, MIXED.s),
    "bayes_classifier": lambda f: phicut.bayes_classifier(S.rank(pct=True), f.w),
    "monitor": lambda f: phicut.monitor(RULE, Y, f.s, MIXED.s, **QUICK),
    "new labels": lambda f: phicut.monitor(RULE, Y, S, S, new_labels=f.y, **QUICK),
    "monitor a dict": lambda f: phicut.monitor(RULE, "y", "s", S, data={"y": Y, "s": f.s}, **QUICK),
    "predict by": lambda f: phicut.SegmentRule({0: RULE}, RULE).predict(S, by=f.site),
    "predict costs": lambda f: phicut.tune(Y, S, costs={"fp": 1, "fn": 2}, **QUICK).rule.predict(
        S, costs={"fn": f.w}
    ),
    "a curve by": lambda f: phicut.calibrate(Y, S, by=SITE).predict(S, by=f.site),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_same_keys_in_another_order_are_refused(call):
    with pytest.raises(phicut.InputError, match=r"another order.*by key.*by position"):
        call(MIXED)
    call(MIXED.loc[FRAME.index])


def test_rows_are_paired_by_position_where_the_keys_say_nothing_else():
    best = phicut.optimize(Y.to_numpy(), S.to_numpy()).counts
    for index in (MIXED.index + 1000, np.zeros(len(S)), pd.MultiIndex.from_frame(MIXED)):
        assert phicut.optimize(Y, S.set_axis(index)).counts == best
    assert phicut.optimize(MIXED.y, MIXED.s).counts == best


def test_the_estimator_refuses_them_too():
    features = FRAME[["s"]]
    model = phicut.PlugInClassifier(LogisticRegression(), **QUICK)
    model.fit(features, Y, costs={"fp": 1, "fn": FRAME.w})
    for call in (
        lambda: model.predict(features, costs={"fn": MIXED.w}),
        lambda: model.score(features, MIXED.y),
        lambda: model.fit(features, MIXED.y),
        lambda: model.fit(features, Y, costs={"fp": 1, "fn": MIXED.w}),
    ):
        with pytest.raises(phicut.InputError, match="another order"):
            call()
