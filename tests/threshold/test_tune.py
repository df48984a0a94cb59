import pickle
import re

import numpy as np
import polars as pl
import pytest
from helpers import AWKWARD, binormal, covers
from laws import LAWS
from scipy import stats
from simulation import simulate
from sklearn.metrics import matthews_corrcoef

import phicut


@pytest.mark.slow
def test_bagging_beats_the_exact_cut_and_both_are_honest():
    runs = pl.DataFrame(
        [r for law in LAWS for r in simulate(law, 40, 0.1, False, 12, 0, ["bagged", "exact"])]
    )
    bagged, exact = (runs.filter(method=method) for method in ("bagged", "exact"))
    assert bagged["lost"].mean() < 0.75 * exact["lost"].mean()
    assert abs(bagged["bias"].mean()) < exact["optimism"].mean() / 3
    assert abs(exact["bias"].mean()) < exact["optimism"].mean() / 2
    for part in (bagged, exact):
        assert covers(part["interval"].to_list(), part["truth"].to_numpy())
        assert covers(part["cut interval"].to_list(), part["best cut"].to_numpy())


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize(("method", "direction"), [(None, None), ("bagged", "auto")])
def test_awkward_scores_get_a_sound_rule(kind, method, direction, every_path):
    y, scores = binormal(800)
    scores = AWKWARD[kind](scores)
    tuned = phicut.tune(y, scores, method=method, direction=direction, n_resamples=200)
    assert tuned.in_sample.value == pytest.approx(matthews_corrcoef(y, tuned.rule.predict(scores)))
    # The curve heeds the sample's own peak less than bagging does.
    assert tuned.in_sample.value >= phicut.optimize(y, scores).value - (0.06 if method else 0.08)
    assert tuned.interval[0] <= tuned.estimate <= tuned.interval[1]
    assert "On new rows" in repr(tuned)


def test_two_separate_optima_are_not_averaged_into_the_valley():
    y = np.repeat([0, 1, 0, 1], 200)
    tuned = phicut.tune(y, np.arange(800))
    assert tuned.in_sample.value > 0.9 * phicut.optimize(y, np.arange(800)).value


@pytest.mark.slow
@pytest.mark.parametrize("method", ["smooth", "bagged", "exact"])
def test_no_method_is_drawn_into_the_dip_between_two_peaks(method):
    lost = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = rng.random(60) < 0.5
        scores = rng.normal(0, 0.4, 60) + 2 * y + 4 * (rng.random(60) < 0.5)
        cut = phicut.tune(y, scores, method=method, n_resamples=200).rule.threshold
        tpr, fpr = (stats.norm.sf(cut, [mean, mean + 4], 0.4).mean() for mean in (2, 0))
        lost.append(3**-0.5 - phicut.metrics.mcc(tpr, fpr, 1 - tpr, 1 - fpr))
    assert max(lost) < 0.1


def test_perfect_separation_is_cut_in_the_gap_and_not_called_certain():
    tuned = phicut.tune([0] * 30 + [1] * 30, [*range(30), *range(100, 130)])
    assert 29 < tuned.rule.threshold < 100
    assert tuned.interval[0] < 0.97


def test_much_data_converges_to_the_true_cut():
    law = LAWS["binormal"]
    tuned = phicut.tune(*law.draw(100_000, 900_000, np.random.default_rng(0)))
    assert tuned.rule.threshold == pytest.approx(law.best_cut(0.1), abs=0.03)
    assert tuned.estimate == pytest.approx(law.mcc(tuned.rule.threshold, 0.1), abs=0.004)


def test_the_result_depends_on_the_rows_and_the_seed_alone():
    y, scores = binormal(20_000)
    order = np.random.default_rng(1).permutation(len(y))
    tuned = phicut.tune(y, scores)
    assert phicut.tune(y[order], scores[order]).to_dict() == tuned.to_dict()
    assert phicut.tune(y, scores, random_state=1).interval != tuned.interval
    assert pickle.loads(pickle.dumps(tuned)) == tuned


def test_no_resampling_gives_the_same_cut_and_no_estimate():
    y, scores = binormal()
    bare, exact = phicut.tune(y, scores, n_resamples=0), phicut.tune(y, scores, method="exact")
    assert (bare.method, bare.rule) == ("smooth", phicut.tune(y, scores).rule)
    assert exact.rule == phicut.optimize(y, scores).rule
    assert bare.estimate is bare.interval is bare.threshold_interval is None
    assert exact.estimate < exact.in_sample.value


@pytest.mark.slow
def test_noise_is_not_mistaken_for_signal_when_the_direction_is_chosen():
    rng = np.random.default_rng(0)
    y = np.arange(300) < 40
    runs = [phicut.tune(y, rng.random(300), direction="auto", n_resamples=200) for _ in range(150)]
    assert np.mean([r.estimate for r in runs]) < 0.6 * np.mean([r.in_sample.value for r in runs])
    assert covers([r.interval for r in runs], 0, [r.estimate for r in runs])


def test_frequencies_are_rows_and_importance_has_no_scale():
    y, scores = binormal(600)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = phicut.tune(np.repeat(y, counts), np.repeat(scores, counts))
    counted = phicut.tune(y, scores, sample_weight=counts, weight_kind="frequency")
    assert (counted.rule, counted.interval) == (repeated.rule, repeated.interval)
    one, other = (phicut.tune(y, scores, sample_weight=counts * scale) for scale in (1, 1e-7))
    assert one.rule == other.rule
    assert one.interval == pytest.approx(other.interval)
    assert np.ptp(one.interval) > 1.2 * np.ptp(counted.interval)


def test_copies_within_a_group_add_no_certainty():
    y, scores = binormal(600)
    copies = np.repeat(y, 9), np.repeat(scores, 9)
    width = np.ptp(phicut.tune(y, scores).interval)
    grouped = phicut.tune(*copies, groups=np.repeat(np.arange(600), 9))
    assert np.ptp(grouped.interval) == pytest.approx(width, rel=0.15)
    assert np.ptp(phicut.tune(*copies).interval) == pytest.approx(width / 3, rel=0.15)


def test_a_fixed_rules_intervals_are_jeffreys():
    y, scores = binormal(400)
    found = phicut.evaluate(phicut.optimize([0, 1], [0, 2]).rule, y, scores, n_resamples=20_000)
    tp, fp, fn, tn = found.counts
    ratios = {"recall": (tp, fn), "specificity": (tn, fp), "precision": (tp, fp), "npv": (tn, fn)}
    for name, (hits, misses) in ratios.items():
        expected = stats.beta.interval(0.95, hits + 0.5, misses + 0.5)
        assert found.intervals[name] == pytest.approx(expected, abs=0.005)


def test_constraints_hold_in_sample_and_their_chance_is_told():
    y, scores = binormal()
    tuned = phicut.tune(y, scores, constraints=["recall>=0.9", "fpr<=0.9"])
    assert (tuned.rule.predict(scores) & y).sum() >= 0.9 * y.sum()
    assert 0.2 < tuned.chances["recall>=0.9"] < 0.9
    assert tuned.chances["fpr<=0.9"] == 1


def test_few_rows_are_warned_of():
    assert "too few" in phicut.tune(*binormal(100)).warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize("constraint", ["recall>=0.8", "precision>=0.5", "fpr<=0.05", "f1>=0.3"])
def test_guarantees_hold_on_the_population(constraint):
    law, rng, broken = LAWS["binormal"], np.random.default_rng(0), 0
    name, limit = constraint.replace("<", ">").split(">=")
    for _ in range(100):
        drawn = rng.binomial(2000, 0.1)
        rule = phicut.tune(
            *law.draw(drawn, 2000 - drawn, rng),
            metric="specificity" if name == "recall" else "recall",
            constraints=constraint,
            guarantee=True,
            n_resamples=0,
        ).rule
        truth = phicut.metrics.get(name)(*law.counts(rule.threshold, 0.1))
        broken += truth > float(limit) if "<" in constraint else truth < float(limit)
    assert broken <= stats.binom.ppf(0.99, 100, 0.05)


def test_a_guarantee_says_how_many_rows_would_do():
    # With no miss, 0.95 ** n <= 0.05 first holds at n = 59.
    options = {"constraints": "recall>=0.95", "guarantee": True}
    assert phicut.tune([0] * 59 + [1] * 59, range(118), **options).in_sample.value == 1
    with pytest.raises(phicut.InfeasibleError, match=r"About 1\d0 rows"):
        phicut.tune([0] * 58 + [1] * 58, range(116), **options)


@pytest.mark.parametrize("obstacle", ["groups", "importance", "estimated"])
def test_a_guarantee_is_refused_where_its_argument_fails(obstacle):
    y, scores = binormal()
    option = {
        "groups": {"groups": np.arange(len(y)) // 2},
        "importance": {"sample_weight": 1 + y},
        "estimated": {"prevalence": phicut.estimate_prevalence(y, scores, scores)},
    }[obstacle]
    with pytest.raises(phicut.InputError, match=obstacle):
        phicut.tune(y, scores, constraints="recall>=0.5", guarantee=True, **option)


def test_tuning_for_an_estimated_prevalence():
    law, rng = LAWS["binormal"], np.random.default_rng(0)
    labelled, (_, field) = law.draw(200, 19_800, rng), law.draw(2000, 18_000, rng)
    found = phicut.estimate_prevalence(*labelled, field)
    assert found.interval[0] < 0.1 < found.interval[1] < 0.13
    rule = phicut.tune(*labelled, prevalence=found).rule
    assert law.mcc(rule.threshold, 0.1) > law.mcc(law.best_cut(0.1), 0.1) - 0.01
    with pytest.raises(phicut.InputError, match="fit no mixture"):
        phicut.estimate_prevalence(*labelled, field * 0.6)


def test_the_command_passes_every_option_on(cli):
    y, scores = binormal()
    groups, weights = np.arange(len(y)) // 3, 1 + np.arange(len(y)) % 2
    pl.DataFrame({"y": y, "s": scores, "g": groups, "w": weights}).write_csv("rows.csv")
    pl.DataFrame({"s": binormal(5000, 0.3, 1)[1]}).write_csv("field.csv")
    flags = [
        "--group",
        "g",
        "--weight",
        "w",
        "--confidence",
        "0.9",
        "--seed",
        "3",
        "--prevalence-from",
        "field.csv",
    ]
    shown = cli.json("tune", "rows.csv", *flags)
    shared = {"sample_weight": weights, "confidence": 0.9}
    field = phicut.estimate_prevalence(y, scores, pl.read_csv("field.csv")["s"], **shared)
    tuned = phicut.tune(y, scores, groups=groups, prevalence=field, random_state=3, **shared)
    assert shown["rule"]["threshold"] == tuned.rule.threshold
    assert shown["interval"] == pytest.approx(tuned.interval)
    assert "--group" in cli.error(
        "tune", "rows.csv", "--score", "s", "--calibrated", "--group", "g"
    )


def test_a_budget_is_spent_unless_nothing_is_left_to_gain():
    rng = np.random.default_rng(0)
    y = np.arange(10_000) < 60
    options = {"metric": "recall", "constraints": "flag_rate<=0.02", "n_resamples": 100}
    for _ in range(10):
        tuned = phicut.tune(y, rng.normal(size=len(y)) + 0.7 * y, **options)
        assert 0.0175 < tuned.in_sample.metrics["flag_rate"] <= 0.02
    assert phicut.tune(y, rng.random(len(y)) + 2 * y, **options).in_sample.counts.fp == 0


def test_a_constant_rule_is_warned_of_and_known_exactly():
    y, scores = binormal(400)
    scores[y.argmax()] = -9
    tuned = phicut.tune(y, scores, constraints="recall>=1")
    assert "same answer" in tuned.warnings[0]
    for result in (tuned, phicut.evaluate(tuned.rule, y, scores)):
        assert (result.interval, result.intervals["recall"]) == ((0, 0), (1, 1))


@pytest.mark.slow
def test_a_guarantee_does_not_move_the_interval_for_the_best_threshold():
    rng, y, intervals = np.random.default_rng(0), np.arange(300) >= 200, []
    goal = {"metric": "specificity", "constraints": "recall>=0.9", "n_resamples": 300}
    for _ in range(200):
        tuned = phicut.tune(y, rng.normal(size=300) + 1.5 * y, guarantee=True, **goal)
        intervals.append(tuned.threshold_interval)
    assert covers(intervals, 1.5 + stats.norm.ppf(0.1))


def test_summaries_say_what_is_undefined_weighted_or_estimated():
    y, scores = binormal()
    everyone = str(phicut.tune([1, 0, 1, 1] * 9, [1, 2, 3, 4] * 9, constraints="recall>=1"))
    assert re.search(r"NPV +n/a +n/a +n/a", everyone)
    assert "sums of weights" in str(phicut.optimize(y, scores, sample_weight=1 + y))
    assert "weights" not in str(phicut.optimize(y, scores))
    field = phicut.estimate_prevalence(y, scores, binormal(seed=1)[1])
    tuned = phicut.tune(y, scores, prevalence=field)
    assert tuned.prevalence_interval == field.interval
    assert "(estimated: " in str(tuned)
    with pytest.raises(phicut.InputError, match="the scores themselves"):
        phicut.estimate_prevalence(y, scores, "live.csv")


@pytest.mark.filterwarnings("ignore:The positives tend")
def test_scores_that_run_backwards_are_named_when_no_cut_is_feasible():
    with pytest.raises(phicut.InfeasibleError, match="direction='lower'"):
        phicut.tune(
            [1] * 30 + [0] * 30, range(60), constraints="precision>=0.9", direction="higher"
        )
