import itertools

import numpy as np
import polars as pl
import pytest
from helpers import covers
from scipy.special import expit, logit, ndtr
from sklearn.metrics import f1_score, matthews_corrcoef

import phicut
from phicut._messages import Message, spelled

PREVALENCES = np.array([0.4, 0.15, 0.06])


def draw(n=500, seed=0, stretch=(1, 3, 0.5)):
    rng = np.random.default_rng(seed)
    y = rng.random((n, 3)) < PREVALENCES
    return y.astype(int), expit((rng.normal(size=(n, 3)) + 1.8 * y - 2) * stretch)


def population_mcc(rule, stretch, average):
    """What the rule gets under the law of `draw`, exactly."""
    cuts = [1 if each.threshold is None else max(each.threshold, 0) for each in rule.rules]
    z = logit(np.array(cuts, float)) / stretch + 2
    tp, fp = PREVALENCES * ndtr(1.8 - z), (1 - PREVALENCES) * ndtr(-z)
    counts = np.array([tp, fp, PREVALENCES - tp, 1 - PREVALENCES - fp])
    return phicut.metrics.mcc(*(counts.sum(axis=1) if average == "micro" else counts)).mean()


@pytest.mark.parametrize("method", ["bagged", "exact"])
def test_the_other_methods_tune_each_label_alone(method):
    y, scores = draw()
    asked = {"constraints": "recall>=0.5", "method": method, "n_resamples": 100}
    tuned = phicut.tune(y, scores, **asked)
    alone = [phicut.tune(*pair, **asked) for pair in zip(y.T, scores.T, strict=True)]
    assert tuned.method == method
    assert tuned.rule.rules == tuple(each.rule for each in alone)
    assert tuned.estimate == pytest.approx(np.mean([each.estimate for each in alone]))
    predicted = tuned.rule.predict(scores)
    assert tuned.in_sample.metrics["f1"] == pytest.approx(f1_score(y, predicted, average="macro"))


@pytest.mark.parametrize("metric", ["mcc", "f1"])
@pytest.mark.parametrize("seed", range(15))
def test_the_exact_micro_rule_is_the_best_of_all_thresholds(metric, seed):
    rng = np.random.default_rng(seed)
    y = rng.random((9, 3)) < 0.4
    scores = rng.integers(0, 5, (9, 3)) + y
    flagged = scores >= np.array(list(itertools.product(range(7), repeat=3)))[:, None]
    counts = [
        ((flagged == f) & (y == t)).sum(axis=(1, 2)) for f, t in ((1, 1), (1, 0), (0, 1), (0, 0))
    ]
    tuned = phicut.tune(y, scores, metric=metric, average="micro", method="exact", n_resamples=0)
    assert tuned.in_sample.value == pytest.approx(phicut.metrics.get(metric)(*counts).max())


@pytest.mark.slow
@pytest.mark.parametrize(("average", "stretch"), [("macro", 1), ("micro", (1, 3, 0.5))])
def test_estimates_hold_on_new_rows(average, stretch):
    runs = []
    for seed in range(40):
        tuned = phicut.tune(*draw(500, seed, stretch), average=average, n_resamples=200)
        truth = population_mcc(tuned.rule, stretch, average)
        runs.append((tuned.interval, truth, tuned.estimate))
    intervals, truths, estimates = zip(*runs, strict=True)
    assert abs(np.mean(estimates) - np.mean(truths)) < 0.02
    assert covers(intervals, truths, estimates)


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_empty_full_and_rare_labels_do_not_stop_the_rest(average):
    y, scores = draw()
    odd = np.column_stack([np.zeros(500, int), np.ones(500, int), np.arange(500) == 7])
    tuned = phicut.tune(np.hstack([y, odd]), np.hstack([scores, scores]), average=average)
    predicted = tuned.rule.predict(np.hstack([scores, scores]))
    assert predicted[:, 3:5].mean(axis=0).tolist() == [0, 1]
    assert matthews_corrcoef(y[:, 0], predicted[:, 0]) > 0.5
    assert {w.split("label ")[1][:3] for w in tuned.warnings} == {"'3'", "'4'", "'5'"}


def test_options_with_no_meaning_are_refused_by_name():
    for options in ({"prevalence": 0.1}, {"classes": [0, 1, 2]}):
        with pytest.raises(phicut.InputError, match=f"{next(iter(options))}= cannot"):
            phicut.tune(*draw(), **options)
    with pytest.raises(phicut.InputError, match="constraints= cannot be used with the micro"):
        phicut.tune(*draw(), average="micro", constraints="recall>=0.5")


def test_an_infeasible_label_is_named_and_its_message_keeps_its_options(monkeypatch):
    def refuse(*_):
        raise phicut.InfeasibleError(Message("Relax {constraints}."))

    monkeypatch.setattr("phicut._classes.shared_curve.best_cut", refuse)
    with pytest.raises(phicut.InfeasibleError) as caught:
        phicut.tune(*draw())
    spelt = spelled(caught.value, lambda name, _: f"<{name}>")
    assert "For the label '0': Relax <constraints>." in spelt


def test_the_command(cli):
    y, scores = draw()
    labels = {"a": np.where(y[:, 0], "yes", "no"), "b": y[:, 1]}
    pl.DataFrame(labels | {"p": scores[:, 0], "q": scores[:, 1]}).write_csv("rows.csv")
    columns = ("--label", "a", "--label", "b", "--score", "p", "--score", "q", "--average", "micro")
    shown = cli.json(
        "tune", "rows.csv", *columns, "--out", "rule", "--report", "r", "--sql", "ansi"
    )
    decided = pl.read_csv(cli("apply", "rule", "rows.csv").stdout_bytes)
    predicted = np.column_stack([decided["prediction_a"] == "yes", decided["prediction_b"]])
    reached = matthews_corrcoef(y[:, :2].ravel(), predicted.ravel())
    assert shown["in_sample"]["value"] == pytest.approx(reached)
    assert cli.json("evaluate", "rule", "rows.csv", *columns[-2:])["value"] == pytest.approx(
        reached
    )


@pytest.mark.parametrize("average", ["macro", "micro"])
@pytest.mark.parametrize("method", ["smooth", "bagged", "exact"])
def test_backward_scores_stop_it_unless_a_direction_is_given(average, method):
    y, scores = draw()
    asked = {"average": average, "method": method, "n_resamples": 20}
    forward, mixed = phicut.tune(y, scores, **asked), np.where([0, 1, 0], 1 - scores, scores)
    with pytest.raises(phicut.InputError, match=r"For '1', .* class, 1, .*direction='auto'"):
        phicut.tune(y, mixed, **asked)
    with pytest.raises(phicut.InputError, match="direction='lower'"):
        phicut.tune(y, 1 - scores, **asked)
    with pytest.warns(UserWarning, match="The scores of '1' run against"):
        obeyed = phicut.tune(y, mixed, direction="higher", **asked)
    assert {rule.direction for rule in obeyed.rule.rules} == {"higher"}
    for direction, given in (("auto", mixed), ("lower", 1 - scores)):
        tuned = phicut.tune(y, given, direction=direction, **asked)
        assert (tuned.method, tuned.rule.rules[1].direction) == (method, "lower")
        assert tuned.in_sample.value == pytest.approx(forward.in_sample.value, abs=0.04)


def test_many_labels_of_noise_are_not_taken_to_run_backwards():
    rng = np.random.default_rng(0)
    y = rng.random((200, 300)) < 0.2
    tuned = phicut.tune(y, rng.random(y.shape), method="exact", n_resamples=0)
    assert "run against" not in str(tuned.warnings)


def test_tags_per_row_are_shown():
    y, scores = draw()
    tuned = phicut.tune(y, scores, n_resamples=0)
    tags = {"flagged": tuned.rule.predict(scores).sum(axis=1).mean(), "true": y.sum(axis=1).mean()}
    for result in (tuned, phicut.evaluate(tuned.rule, y, scores, n_resamples=0)):
        assert result.to_dict()["tags_per_row"] == pytest.approx(tags)
        assert f"gives {tags['flagged']:.3g}, and these rows have {tags['true']:.3g}" in str(result)


@pytest.mark.parametrize("guarantee", [False, True])
@pytest.mark.parametrize("gate", ["precision>=0.5", "fpr<=0.5"])
def test_a_gate_that_a_labels_rows_cannot_measure_does_not_pass(gate, guarantee):
    y, scores = draw()
    rule, y[:, 1] = phicut.MultilabelRule((phicut.ThresholdRule(0.3),) * 3), 1
    seen = phicut.evaluate(rule, y, scores, constraints={"1": gate}, guarantee=guarantee)
    assert not seen.passed
    assert np.isnan(seen.per_class["1"].chances[gate])
    assert f"{gate} cannot be checked for '1', since no row is negative" in seen.warnings[0]
    assert "nan" not in str(seen)
    assert phicut.evaluate(rule, y, scores, constraints={"1": "recall>=0.01"}).passed


def test_broken_constraints_are_named():
    y, scores = draw()
    rule = phicut.tune(y, scores, constraints="recall>=0.7", n_resamples=0).rule
    measured = phicut.evaluate(rule, y, scores * [1, 1, 0], constraints="recall>=0.7")
    assert measured.warnings[0] == "These rows break recall>=0.7 for '2'."


def test_a_label_that_is_always_flagged_has_exact_intervals_and_a_warning():
    y, scores = draw()
    scores[np.flatnonzero(y[:, 2])[0], 2] = 0
    tuned = phicut.tune(y, scores, constraints="recall>=1")
    always = tuned.per_class["2"].intervals
    assert (always["mcc"], always["recall"], always["specificity"]) == ((0, 0), (1, 1), (0, 0))
    assert any("one answer for the label '2'" in warning for warning in tuned.warnings)
    assert tuned.intervals["npv"][1] <= 2 / 3


def test_each_labels_metrics_are_of_its_counts():
    y, scores = draw()
    tuned = phicut.tune(y, scores)
    rarest = tuned.per_class["2"]
    seen = matthews_corrcoef(y[:, 2], tuned.rule.predict(scores)[:, 2])
    assert rarest.metrics["mcc"] == pytest.approx(seen)
    assert rarest.intervals["mcc"][0] < rarest.estimates["mcc"] < rarest.intervals["mcc"][1]
    assert phicut.evaluate(tuned.rule, y, scores).per_class["2"].estimates is None
