"""Constraints and guarantees on each of several labels."""

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr
from scipy.stats import beta, binom
from sklearn.base import clone

import phicut

NAMES = ["spam", "a [b]: c>=1", "threat"]
WANTED = {"spam": "precision>=0.7", "a [b]: c>=1": ["recall>=0.7", "fpr<=0.5"]}


def draw(n=1200, seed=0, unlabelled=0.2):
    rng = np.random.default_rng(seed)
    y = rng.random((n, 3)) < [0.4, 0.3, 0.2]
    scores = rng.normal(size=y.shape) + 2 * y
    partly = np.where(rng.random(y.shape) < unlabelled, np.nan, y)
    return pl.DataFrame(partly, NAMES), scores


def alone(y, scores, name):
    known = y[name].is_not_nan().to_numpy()
    return y[name].to_numpy()[known], scores[known, NAMES.index(name)]


@pytest.mark.parametrize(
    ("method", "guarantee"),
    [("bagged", False), ("bagged", True), ("exact", False)],
)
def test_each_label_gets_the_cut_that_it_would_alone(method, guarantee):
    y, scores = draw()
    tuned = phicut.tune(y, scores, constraints=WANTED, guarantee=guarantee, method=method)
    for name, rule in zip(NAMES, tuned.rule.rules, strict=True):
        own = {"constraints": WANTED.get(name), "guarantee": guarantee and name in WANTED}
        binary = phicut.tune(*alone(y, scores, name), method=method, confidence=0.975, **own)
        assert rule.threshold == binary.rule.threshold
        assert dict(tuned.per_class[name].chances) == pytest.approx(dict(binary.chances), abs=0.07)
    assert ("for all labels together" in repr(tuned)) == tuned.guarantee == guarantee
    again = phicut.tune(
        y, scores, constraints=tuned.constraints, guarantee=guarantee, method=method
    )
    assert again == tuned


@pytest.mark.slow
def test_the_guarantee_is_for_all_labels_together():
    """With 80% confidence for each label alone, 60 of these 200 rules would break it."""
    runs, broken = 200, 0
    for seed in range(runs):
        options = {"guarantee": True, "confidence": 0.8, "n_resamples": 0}
        rule = phicut.tune(*draw(600, seed), constraints="recall>=0.9", **options).rule
        broken += any(ndtr(2 - each.threshold) < 0.9 for each in rule.rules)
    assert 0 < broken <= binom.ppf(0.99, runs, 0.2)


def test_evaluate_passes_by_each_labels_exact_bound():
    y, scores = draw()
    rule = phicut.tune(*draw(seed=1), n_resamples=0).rule
    tp, _, fn, _ = phicut.evaluate(rule.rules[2], *alone(y, scores, "threat")).counts
    bound = beta.ppf(0.05, tp, fn + 1)
    for limit, passed in ((bound - 1e-4, True), (bound + 1e-4, False)):
        wanted = {"spam": "recall>=0.5", "threat": f"recall>={limit}"}
        assert phicut.evaluate(rule, y, scores, constraints=wanted).passed
        seen = phicut.evaluate(rule, y, scores, constraints=wanted, guarantee=True)
        assert [*seen.per_class["threat"].bounds.values()] == pytest.approx([bound])
        assert seen.passed == passed == ("Passed" in repr(seen))
    assert "The constraints are not shown to hold for 'threat'." in seen.warnings
    assert seen.per_class["threat"].chances[wanted["threat"]] == pytest.approx(0.95, abs=0.03)
    seen = phicut.evaluate(rule, y, scores, constraints={"spam": "recall>=0.99"})
    assert not seen.passed
    assert seen.warnings[0] == "These rows break recall>=0.99 for 'spam'."


def test_one_error_names_every_infeasible_label_and_how_close_it_gets():
    y, scores = draw()
    hard = ["recall>=0.99", "precision>=0.9"]
    with pytest.raises(phicut.InfeasibleError) as caught:
        phicut.tune(y, scores, constraints={"spam": hard, NAMES[1]: "recall>=0.5", "threat": hard})
    assert NAMES[1] not in str(caught.value)
    for name in ("spam", "threat"):
        with pytest.raises(phicut.InfeasibleError, match="the highest") as binary:
            phicut.tune(*alone(y, scores, name), constraints=hard)
        assert f"For the label {name!r}: {binary.value}" in str(caught.value)
    with pytest.raises(
        phicut.InfeasibleError, match=r"too few.*3 labels together, each needs 98.3"
    ):
        phicut.tune(y, scores, constraints="precision>=0.999", guarantee=True)


@pytest.mark.parametrize(
    ("value", "cause"), [(0.0, "No row has"), (1.0, "Every row has"), (None, "No row is labelled")]
)
def test_a_label_of_one_value_is_never_said_to_meet_what_it_does_not(value, cause):
    y, scores = draw()
    y, both = y.with_columns(threat=pl.lit(value, pl.Float64)), ["recall>=0.5", "specificity>=0.5"]
    for options in ({"constraints": {"threat": both}}, {"constraints": both, "guarantee": True}):
        with pytest.raises(phicut.InfeasibleError, match=f"'threat': {cause}"):
            phicut.tune(y, scores, **options)
    tuned = phicut.tune(y, scores, constraints=both)
    assert any("cannot be checked for 'threat'" in w for w in tuned.warnings)
    assert "nan" not in repr(tuned)
    fresh = phicut.evaluate(tuned.rule, y[100:], scores[100:], constraints=both, guarantee=True)
    assert not fresh.passed
    assert phicut.tune(y, scores, constraints={"spam": both}, guarantee=True).guarantee


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"constraints": {"thret": "recall>=0.5"}}, "Unknown label 'thret'. Did you mean 'threat'"),
        ({"constraints": {"thret": []}}, "Unknown label 'thret'"),
        ({"constraints": {"spam": "recall>=0.5", "thret": None}}, "Unknown label 'thret'"),
        ({"constraints": "each:recall>=0.5"}, "each: cannot be used with several labels"),
        ({"constraints": {"spam": "gap:recall<=0.1"}}, "gap: cannot be used for the label"),
        ({"constraints": {"spam": "recall[threat]>=0.5"}}, "Name it once"),
        ({"constraints": {"recall": 0.9}}, "Cannot read the constraint 0.9"),
        ({"guarantee": True}, "needs a constraint"),
        ({"constraints": WANTED, "guarantee": True, "groups": np.arange(1200) // 2}, "with groups"),
        ({"constraints": WANTED, "guarantee": True, "sample_weight": [2] * 1200}, "importance"),
    ],
)
def test_refusals(options, words):
    y, scores = draw()
    with pytest.raises(phicut.InputError, match=words):
        phicut.tune(y, scores, **options)
    with pytest.raises(phicut.InputError, match=words):
        phicut.evaluate(phicut.tune(y, scores, n_resamples=0).rule, y, scores, **options)


@pytest.mark.parametrize("wanted", [{"spam": "recall>=0.5"}, "recall[spam]>=0.5"])
def test_a_label_is_refused_where_there_are_not_several(wanted):
    y, s = alone(*draw(), "spam")
    for call in (
        lambda **kw: phicut.tune(y, s, **kw),
        lambda **kw: phicut.tune(y, np.c_[-s, s], **kw),
        lambda **kw: phicut.tune(y, s, costs={"fp": 1, "fn": 2}, **kw),
        lambda **kw: phicut.optimize(y, s, **kw),
        lambda **kw: phicut.evaluate(phicut.ThresholdRule(1), y, s, **kw),
        lambda **kw: phicut.compare(y, {"a": s, "b": s**3}, **kw),
        lambda **kw: phicut.PlugInClassifier(**kw).fit(s[:, None], y),
    ):
        with pytest.raises(phicut.InputError, match="constraints names the label 'spam', but"):
            call(constraints=wanted)


def test_the_estimator():
    y, X = draw()
    model = clone(phicut.PlugInClassifier(cv=0.5, constraints=WANTED, guarantee=True)).fit(X, y)
    held = ~np.isnan(model.held_out_scores_[:, 0])
    same = phicut.tune(
        y.filter(held), model.held_out_scores_[held], constraints=WANTED, guarantee=True
    )
    assert [r.threshold for r in model.rule_.rules] == [r.threshold for r in same.rule.rules]
    model = phicut.PlugInClassifier(constraints={2: iter(["recall>=0.95"])})
    for _ in range(2):
        assert model.fit(X, y.to_numpy()).tuning_.per_class["2"].metrics["recall"] >= 0.95
    with pytest.raises(phicut.InputError, match="very model that is deployed"):
        model.retune(guarantee=True)
    with pytest.raises(phicut.InputError, match="Unknown label '2'"):
        model.set_params(cv="never reached").fit(X, y)


def test_the_command(cli):
    y, scores = draw()
    y.fill_nan(None).hstack(pl.DataFrame(scores, ["p", "q", "r"])).write_csv("rows.csv")
    labels = [word for name in NAMES for word in ("--label", name)]
    tune = ("tune", "rows.csv", *labels, "--score", "p", "--score", "q", "--score", "r")
    require = ("--require", f"recall[{NAMES[1]}] >= 90%", "--require", "fpr<=0.6", "--guarantee")
    shown = cli.json(*tune, *require, "--out", "rule.json")
    wanted = dict.fromkeys(NAMES, "fpr<=0.6") | {NAMES[1]: ["recall>=90%", "fpr<=0.6"]}
    same = phicut.tune(y, scores, constraints=wanted, guarantee=True)
    assert shown["per_class"] == same.to_dict()["per_class"]
    assert "tuned the rule" in cli.error("evaluate", "rule.json", "rows.csv", *require, "--check")
    y.fill_nan(None).hstack(
        pl.DataFrame(scores + 0.4 * y.fill_nan(0).to_numpy(), ["p", "q", "r"])
    ).write_csv("new.csv")
    cli("evaluate", "rule.json", "new.csv", *require, "--check")
    cli("evaluate", "rule.json", "new.csv", "--require", "recall[spam]>=1", "--check", status=3)
    fit = ("fit", "rows.csv", *labels, "--model", "logistic", "--out", "model.skops")
    assert cli.json(*fit, "--require", "recall[spam]>=0.8", "--guarantee")["guarantee"]
    binary = ("tune", "rows.csv", "--label", "spam", "--score", "p", "--drop-missing")
    assert "--require names the label" in cli.error(*binary, *require)


def test_a_key_with_no_constraint_must_still_be_a_label():
    y, scores = draw(200, unlabelled=0)
    free = {"constraints": {"spam": []}, "n_resamples": 0}
    for average in ("macro", "micro"):
        assert phicut.tune(y, scores, average=average, **free).constraints == ()
    with pytest.raises(phicut.InputError, match="not several labels"):
        phicut.tune(y["spam"], scores[:, 0], **free)
    with pytest.raises(phicut.InputError, match="Unknown label 'typo'"):
        phicut.PlugInClassifier("logistic", constraints={"typo": []}).fit(scores, y)


@pytest.mark.parametrize("guarantee", [False, True])
@pytest.mark.parametrize(("metric", "limit"), [("recall", "precision>=0.6"), ("npv", "fpr<=0.1")])
def test_a_shared_curve_allows_each_label_just_the_cuts_that_it_would_alone(
    metric, limit, guarantee
):
    y, scores = draw()
    asked = {"metric": metric, "guarantee": guarantee, "n_resamples": 0}
    tuned = phicut.tune(y, scores, constraints={"spam": limit}, **asked)
    binary = phicut.tune(*alone(y, scores, "spam"), constraints=limit, **asked)
    assert tuned.per_class["spam"].counts == binary.in_sample.counts
