"""`tune`, `calibrate` and `evaluate` with a threshold for each segment."""

import itertools
import json
import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import oracle
import polars as pl
import pytest
from helpers import AWKWARD, covers, often_enough
from matplotlib.figure import Figure
from scipy import special, stats
from sklearn.metrics import confusion_matrix, matthews_corrcoef, recall_score

import phicut

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SHIFTS, PREVALENCES = np.array([0.0, 1.0, -0.7]), np.array([0.1, 0.25, 0.05])


def markets(n=3000, seed=0, shifts=SHIFTS, prevalences=PREVALENCES):
    rng = np.random.default_rng(seed)
    by = rng.integers(len(shifts), size=n)
    y = rng.random(n) < prevalences[by]
    return y, rng.normal(size=n) + 2 * y + shifts[by], by


def population(cuts, shifts=SHIFTS, p=PREVALENCES):
    """Each segment's tp, fp, fn and tn under `markets`."""
    fpr, tpr = stats.norm.sf(cuts - shifts), stats.norm.sf(cuts - shifts - 2)
    return np.array([p * tpr, (1 - p) * fpr, p * (1 - tpr), (1 - p) * (1 - fpr)])


def cuts_of(rule):
    return np.array([np.inf if r.threshold is None else r.threshold for r in rule.rules.values()])


def quick(*rows, **options):
    y, scores, by = rows
    return phicut.tune(y, scores, by=by, **{"n_resamples": 0} | options)


def counted(y, flagged, weights=None):
    tn, fp, fn, tp = confusion_matrix(y, flagged, labels=[0, 1], sample_weight=weights).ravel()
    return pytest.approx((tp, fp, fn, tn))


def tiny(seed):
    """Three segments that have both classes, with ties."""
    rng = np.random.default_rng(seed)
    by = np.repeat([0, 1, 2], rng.integers(3, 7, 3))
    y = rng.random(len(by)) < 0.4
    firsts = np.searchsorted(by, [0, 1, 2])
    y[firsts], y[firsts + 1] = True, False
    weights = rng.integers(1, 4, len(by)).tolist() if seed % 2 else [1] * len(by)
    return y, rng.integers(0, 5, len(by)) + y, by, np.array(weights)


def every_choice(y, scores, by, weights):
    """Each segment's exact counts, under every set of cuts."""
    options = [
        [
            tuple(map(Fraction, oracle.count(y[at], scores[at] >= cut, weights[at].tolist())))
            for cut in [*np.unique(scores[at]), np.inf]
        ]
        for at in (by == value for value in np.unique(by))
    ]
    return itertools.product(*options)


def total(each):
    return tuple(map(sum, zip(*each, strict=True)))


def recalls(each):
    return [tp / (tp + fn) for tp, _, fn, _ in each]


def rates(each):
    return [fp / (fp + tn) for _, fp, _, tn in each]


LIMITS = {
    "": lambda each: True,
    "flag_rate<=0.3": lambda each: sum(total(each)[:2]) <= Fraction(3, 10) * sum(total(each)),
    "precision>=0.8": lambda each: total(each)[0] >= 4 * total(each)[1] and total(each)[0] > 0,
    "each:recall>=0.6": lambda each: min(recalls(each)) >= Fraction(3, 5),
    "gap:recall<=0.2": lambda each: np.ptp(recalls(each)) <= Fraction(1, 5),
    "gap:recall<=0.2 gap:fpr<=0.25": lambda each: (
        np.ptp(recalls(each)) <= Fraction(1, 5) and np.ptp(rates(each)) <= Fraction(1, 4)
    ),
    "each:recall>=0.5 flag_rate<=0.3": lambda each: (
        min(recalls(each)) >= 0.5 and LIMITS["flag_rate<=0.3"](each)
    ),
}


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("average", ["micro", "macro"])
def test_the_exact_method_matches_brute_force(limits, average):
    for seed, name in zip(range(8), itertools.cycle(["mcc", "f1", "gmean"])):
        y, scores, by, weights = tiny(seed)

        def merit(each, name=name):
            parts = each if average == "macro" else [total(each)]
            return np.mean([oracle.as_float(name, oracle.EXACT[name](*part)) for part in parts])

        feasible = filter(LIMITS[limits], every_choice(y, scores, by, weights))
        best, way = max(map(merit, feasible), default=None), (1, -1)[seed % 4 == 3]
        asked = {"metric": name, "average": average, "constraints": limits.split()}
        asked |= {"sample_weight": weights, "direction": "higher" if way > 0 else "lower"}
        if best is None:
            with pytest.raises(phicut.InfeasibleError):
                quick(y, way * scores, by, method="exact", **asked)
            continue
        for method in ("smooth", "exact"):
            tuned = quick(y, way * scores, by, method=method, **asked)
            flagged = tuned.rule.predict(way * scores, by=by)
            each = [oracle.count(y[by == v], flagged[by == v], weights[by == v]) for v in range(3)]
            each = [tuple(Fraction(int(count)) for count in own) for own in each]
            assert LIMITS[limits](each)
            assert tuned.in_sample.value == pytest.approx(merit(each))
        assert tuned.in_sample.value == pytest.approx(best)


@pytest.mark.slow
def test_on_many_rows_the_exact_method_finds_the_best_pair_of_cuts():
    for seed in range(4):
        y, scores, by = markets(3000, seed, SHIFTS[:2], PREVALENCES[:2])
        first, second = (phicut.curve(y[by == v], scores[by == v]).counts for v in (0, 1))
        best = phicut.metrics.mcc(*(a[:, None] + b for a, b in zip(first, second, strict=True)))
        assert quick(y, scores, by, method="exact").in_sample.value == pytest.approx(best.max())


def test_exact_and_macro_is_each_segment_alone():
    y, scores, by = markets()
    tuned = quick(y, scores, by, method="exact", average="macro", metric="youden")
    for value, rule in tuned.rule.rules.items():
        assert rule == phicut.optimize(y[by == value], scores[by == value], metric="youden").rule


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_with_many_rows_the_cuts_are_the_theorems(average):
    tuned = quick(*markets(300_000), average=average)
    grid = np.linspace(-1, 4, 501)[:, None]
    best = phicut.metrics.mcc(*population(grid)).argmax(axis=0)
    expected = grid[best, 0]
    if average == "micro":
        at_deltas = SHIFTS + 1 + (grid - 2 - special.logit(PREVALENCES)) / 2
        expected = at_deltas[phicut.metrics.mcc(*population(at_deltas).sum(axis=2)).argmax()]
    assert cuts_of(tuned.rule) == pytest.approx(expected, abs=0.06)


def test_segments_on_quite_other_scales_are_followed():
    y, scores, by = markets(20_000)
    scores = np.choose(by, [scores, 1000 + 50 * scores, np.exp(scores) / 1e4])
    exact, smooth = (quick(y, scores, by, method=m).in_sample.value for m in ("exact", "smooth"))
    assert smooth > exact - 0.01
    risks = phicut.calibrate(y, scores, by=by).predict(scores, by=by)
    truth = special.expit(
        2 * (markets(20_000)[1] - SHIFTS[by] - 1) + special.logit(PREVALENCES)[by]
    )
    assert np.abs(risks - truth).mean() < 0.01


@pytest.mark.slow
def test_segments_that_are_alike_stay_together():
    alike = np.zeros(12), np.full(12, 0.1)
    spreads = [
        [np.ptp(cuts_of(quick(*markets(3000, seed, *alike), method=m).rule)) for seed in range(5)]
        for m in ("smooth", "exact")
    ]
    assert np.median(spreads[0]) < 0.25 * np.median(spreads[1])


@pytest.mark.slow
def test_estimates_intervals_and_the_gain_hold_on_the_population():
    runs, errors, flattery = [], [], []
    for seed in range(40):
        tuned = quick(*markets(600, seed), method="exact", n_resamples=200)
        own, one = population(cuts_of(tuned.rule)), population(tuned.rule.default.threshold)
        truth, single = (phicut.metrics.mcc(*counts.sum(axis=1)) for counts in (own, one))
        pairs = [(truth, tuned.interval), (truth - single, tuned.gain_interval)]
        pairs.append((phicut.metrics.mcc(*own[:, 1]), tuned.segments[1].interval))
        runs.append(pairs)
        errors.append(tuned.estimate - truth)
        flattery.append(tuned.in_sample.value - truth)
    for pairs in zip(*runs, strict=True):
        truths, intervals = zip(*pairs, strict=True)
        assert covers(intervals, truths)
    assert abs(np.mean(errors)) < np.mean(flattery) / 2


@pytest.mark.slow
def test_the_summary_says_whether_separate_thresholds_help():
    assert "Separate thresholds do better than one" in repr(
        quick(*markets(20_000), n_resamples=200)
    )
    loss = quick(*markets(20_000), n_resamples=200, metric="cost:fp=1,fn=5")
    assert loss.gain < 0
    assert "Separate thresholds do better than one" in repr(loss)
    alike = quick(*markets(3000, 0, np.zeros(3), np.full(3, 0.1)), n_resamples=200)
    assert "do not show that separate" in repr(alike)


def test_a_shared_budget_is_spent():
    y, scores, by = markets(20_000)
    tuned = quick(y, scores, by, metric="recall", constraints="flag_rate<=0.05")
    assert 0.049 <= tuned.rule.predict(scores, by=by).mean() <= 0.05


@pytest.mark.slow
def test_a_guarantee_holds_in_all_the_segments_together():
    same, broken = (np.zeros(6), np.full(6, 0.5)), []
    for seed in range(60):
        asked = {"constraints": "each:recall>=0.8", "guarantee": True, "confidence": 0.8}
        tuned = quick(*markets(900, seed, *same), metric="specificity", method="exact", **asked)
        broken.append((stats.norm.sf(cuts_of(tuned.rule) - 2) < 0.8).any())
    assert often_enough(np.logical_not(broken), 0.8)
    assert any(broken)


def test_chances_are_for_all_the_segments_at_once():
    y, scores, by = markets()
    rule, limits = phicut.ThresholdRule(1.0), ["each:recall>=0.6", "gap:recall<=0.35"]
    seen = phicut.evaluate(rule, y, scores, by=by, constraints=limits, n_resamples=4000)
    counts = [each.counts for each in seen.segments.values()]
    draws = np.array(
        [stats.beta.rvs(c.tp + 0.5, c.fn + 0.5, size=9999, random_state=c.tp) for c in counts]
    )
    expected = [(draws.min(axis=0) >= 0.6).mean(), (np.ptp(draws, axis=0) <= 0.35).mean()]
    assert list(seen.chances.values()) == pytest.approx(expected, abs=0.03)
    assert 0.05 < expected[0] < 0.95
    assert 0.05 < expected[1] < 0.95


def test_evaluate_judges_each_segment_and_the_gap():
    y, scores, by = markets()
    rule = replace(quick(y, scores, by).rule)  # which forgets the rows that tuned it
    flagged = rule.predict(scores, by=by)
    own = [recall_score(y[by == value], flagged[by == value]) for value in range(3)]

    def passes(limit, **more):
        return phicut.evaluate(rule, y, scores, by=by, constraints=limit, **more).passed

    assert passes(f"each:recall>={min(own)}")
    assert not passes(f"each:recall>={min(own) + 1e-4}")
    assert passes(f"gap:recall<={np.ptp(own)}")
    assert not passes(f"gap:recall<={np.ptp(own) - 1e-4}")
    hits = [(flagged[y & (by == v)].sum(), (y & (by == v)).sum()) for v in range(3)]
    bound = min(stats.beta.ppf(0.05, k, n - k + 1) for k, n in hits)
    assert passes(f"each:recall>={bound - 1e-4}", guarantee=True)
    assert not passes(f"each:recall>={bound + 1e-4}", guarantee=True)


def test_unseen_and_missing_segments_get_the_default():
    y, scores, by = markets()
    names = np.array(["north", "south", None], dtype=object)[by]
    tuned = quick(y, scores, names, n_resamples=100, constraints="each:recall>=0.9")
    assert list(tuned.rule.rules) == ["north", "south"]
    assert tuned.segments[None].rule == tuned.rule.default
    assert tuned.in_sample.counts == counted(y, tuned.rule.predict(scores, by=names))
    frame = pl.DataFrame({"y": y, "s": scores, "m": np.array(["north", "south", "west"])[by]})
    seen = phicut.evaluate(tuned.rule, "y", "s", by="m", data=frame)
    assert seen.counts == tuned.in_sample.counts
    assert f"decided {(by == 2).sum():,} rows" in " ".join(seen.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["smooth", "exact"])
@pytest.mark.parametrize("average", ["micro", "macro"])
def test_small_and_one_class_segments_are_handled_and_named(method, average):
    y, scores, by = markets(1000)
    y, scores = np.append(y, [0, 0, 0, 1, 1, 0, 1]), np.append(scores, [0, 1, -1, 3, 2, 0, 2])
    by = np.append(by.astype(str), ["well"] * 3 + ["sick"] * 2 + ["pair"] * 2)
    asked = {"method": method, "average": average, "n_resamples": 50}
    tuned = quick(y, scores, by, **asked, constraints=["each:recall>=0.5", "gap:recall<=0.3"])
    told = " ".join(tuned.warnings)
    assert set(tuned.rule.rules) == set(by)
    assert "one class only: 'sick', 'well'" in told
    assert "leaves out 'well'" in told
    assert "handful of rows in 'pair', 'sick'" in told
    assert json.dumps(tuned.to_dict(), allow_nan=False)
    assert "n/a" in repr(tuned.segments["well"])
    if method == "smooth":
        free = quick(y, scores, by, **asked).rule
        assert abs(free.rules["well"].threshold - free.default.threshold) < 1


@pytest.mark.parametrize("kind", AWKWARD)
def test_the_counts_are_what_the_rule_gets(kind, tmp_path):
    y, scores, by = markets(900)
    scores = AWKWARD[kind](scores)
    for method, direction in (("smooth", "auto"), ("exact", "lower")):
        tuned = quick(y ^ (direction == "lower"), scores, by, method=method, direction=direction)
        tuned.rule.save(tmp_path / "rule.json")
        flagged = phicut.load_rule(tmp_path / "rule.json").predict(scores, by=by)
        assert tuned.in_sample.counts == counted(y ^ (direction == "lower"), flagged)
    if kind == "long integers":
        assert quick(y, scores, by).in_sample.value > 0.5
        with pytest.raises(phicut.InputError, match="Subtract the least"):
            phicut.calibrate(y, scores, by=by)
        return
    risks = phicut.calibrate(y, scores, by=by).predict(scores, by=by)
    assert np.bincount(by, risks) == pytest.approx(np.bincount(by, y), rel=0.25)


@pytest.mark.parametrize("method", ["smooth", "exact"])
def test_a_step_is_kept_in_every_segment(method):
    y, scores, by = markets()
    tuned = quick(y, scores, by, step=0.25, method=method)
    assert not (np.append(cuts_of(tuned.rule), tuned.rule.default.threshold) % 0.25).any()
    if method == "exact":
        sets = itertools.product(np.arange(1, 3, 0.25), repeat=3)
        flags = (scores >= np.take(cuts, by) for cuts in sets)
        best = max(phicut.metrics.mcc(*np.bincount(2 * ~f + ~y)) for f in flags)
        assert tuned.in_sample.value == pytest.approx(best)


@pytest.mark.slow
def test_weights_prevalence_and_row_order():
    y, scores, by = markets(900)
    times = np.random.default_rng(1).integers(1, 4, len(y))
    weighted = quick(y, scores, by, sample_weight=times, weight_kind="frequency", n_resamples=50)
    order = np.random.default_rng(2).permutation(times.sum())
    repeated = quick(*(np.repeat(c, times)[order] for c in (y, scores, by)), n_resamples=50)
    assert (weighted.rule, weighted.interval) == (repeated.rule, pytest.approx(repeated.interval))

    to_field = np.where(y, 0.02 / y.mean(), 0.98 / (1 - y.mean()))
    rare = quick(y, scores, by, prevalence=0.02)
    flagged = rare.rule.predict(scores, by=by)
    assert rare.in_sample.value == pytest.approx(
        matthews_corrcoef(y, flagged, sample_weight=to_field)
    )
    assert (cuts_of(rare.rule) > cuts_of(quick(y, scores, by).rule)).all()
    seen, own = phicut.evaluate(rare.rule, y, scores, by=by, prevalence=0.02), by == 1
    expected = matthews_corrcoef(y[own], flagged[own], sample_weight=to_field[own])
    assert seen.segments[1].value == rare.segments[1].in_sample.value == pytest.approx(expected)


@pytest.mark.slow
def test_groups_that_span_segments_are_resampled_whole():
    y, scores, _ = markets(500)
    rows = np.tile(y, 4), np.tile(scores, 4), np.repeat(np.arange(4), 500)
    grouped = quick(*rows, groups=np.tile(np.arange(500), 4), n_resamples=1000)
    once = phicut.evaluate(grouped.rule.default, y, scores)
    assert np.ptp(grouped.interval) == pytest.approx(np.ptp(once.interval), rel=0.2)
    assert np.ptp(quick(*rows, n_resamples=1000).interval) < 0.65 * np.ptp(once.interval)


def test_calibrate_finds_each_segments_risk():
    y, scores, by = markets(30_000)
    for prevalence in (None, 0.01):
        shift = 0 if prevalence is None else special.logit(prevalence) - special.logit(y.mean())
        odds = 2 * (scores - SHIFTS[by] - 1) + special.logit(PREVALENCES)[by] + shift
        curve = phicut.calibrate(y, scores, by=by, prevalence=prevalence)
        assert np.abs(curve.predict(scores, by=by) - special.expit(odds)).mean() < 0.004
    common = phicut.calibrate(y, scores, prevalence=0.01)
    assert curve.predict(2.0, by="unseen") == curve.predict(2.0, by=None) == common.predict(2.0)
    own = curve.segments[1]
    assert (own.lower <= own.risks).all()
    assert (own.risks <= own.upper).all()
    assert curve.predict(2.0, by=1) == own.predict(2.0)
    with pytest.raises(phicut.InputError, match="by="):
        curve.predict(scores)
    with pytest.raises(phicut.InputError, match="by"):
        common.predict(scores, by=by)


def test_results_are_records_with_pages():
    y, scores, by = markets(600)
    names = np.array(["<script>x</script>", "$a_$", "=1+1"])[by]
    tuned, curve = quick(y, scores, names, n_resamples=50), phicut.calibrate(y, scores, by=names)
    for result in (tuned, curve, phicut.evaluate(tuned.rule, y, scores, by=names)):
        assert pickle.loads(pickle.dumps(result)) == result
        assert set(result.to_dict()["segments"]) == set(names)
        assert "&lt;script&gt;x" in (page := result.to_html())
        assert "<script>x" not in page
    assert phicut.plot.roc(tuned.segments["=1+1"], ax=Figure().subplots()).lines
    assert phicut.plot.calibration(curve.segments["=1+1"], ax=Figure().subplots()).lines
    with pytest.raises(phicut.InputError, match="one of the result's segments"):
        phicut.plot.roc(tuned)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {"fp": 1, "fn": 5}}, "costs= cannot be used with by="),
        ({"constraints": "recall>=0.5", "guarantee": True}, "each:recall>=0.9"),
        ({"constraints": "gap:recall<=0.1", "guarantee": True}, "No guarantee .* gap:recall"),
        ({"constraints": "each:npv>=0.5", "guarantee": True, "prevalence": 0.1}, "Drop prevalence"),
        ({"constraints": "each:recall>=0.999", "guarantee": True}, "segment 0 falls short"),
        ({"constraints": ["each:recall>=1", "each:fpr<=0"]}, "segment 0 falls short.*highest"),
        ({"constraints": ["each:recall>=0.9", "flag_rate<=0.01"]}, "No thresholds were found"),
        ({"constraints": "gap:recall>=0.1"}, "takes a ceiling"),
        ({"constraints": "each:recall>=0.5", "by": None}, "needs by="),
        ({"by": [None] * 600}, "has no values"),
        ({"by": np.arange(600), "average": "macro"}, "No segment has both"),
        ({"y_score": np.ones((600, 3))}, "several classes or labels"),
    ],
)
def test_refusals_name_their_cause(options, message):
    y, scores, by = markets(600)
    with pytest.raises((phicut.InputError, phicut.InfeasibleError), match=message):
        phicut.tune(**{"y_true": y, "y_score": scores, "by": by, "n_resamples": 0} | options)


def test_the_command_tunes_evaluates_and_applies(cli, tmp_path):
    y, scores, by = markets(900)
    frame = pl.DataFrame({"fraud": y, "risk": scores, "market": np.array(["n", "s", "w"])[by]})
    frame.write_csv(tmp_path / "rows.csv")
    limit = ["--require", "each:recall>=0.7"]
    expected = phicut.tune("fraud", "risk", by="market", data=frame, constraints=limit[1])
    tuned = cli("tune", "rows.csv", "--by", "market", *limit, "--out", "rule.json", "--json")
    assert json.loads(tuned.stdout)["estimate"] == expected.estimate
    assert phicut.load_rule(tmp_path / "rule.json") == expected.rule
    seen = cli("evaluate", "rule.json", "rows.csv", *limit, "--json")
    assert json.loads(seen.stdout)["counts"] == expected.in_sample.counts.to_dict()


def test_a_segment_that_flags_every_row_is_sure_to_find_every_positive():
    """Its lowest score is a positive's, so the fold that holds that row out cuts higher."""
    y, scores = np.tile(np.arange(40) >= 20, 2), np.tile(np.arange(40.0), 2)
    y[40], by = True, np.repeat([0, 1], 40)
    tuned = quick(y, scores, by, method="exact", constraints="each:recall>=1", n_resamples=200)
    own = tuned.segments[1]
    assert own.rule.threshold == -np.inf
    assert own.intervals["recall"] == (1, 1)
    assert own.intervals["specificity"] == (0, 0)


def test_a_small_gain_is_not_shown_as_zero():
    tuned = quick(*markets(900), metric="cost:fp=0.001,fn=0.002", n_resamples=20)
    shown = " ".join(str(tuned).split()).split("Cost per row by ")[1].split()[0]
    assert float(shown) == pytest.approx(tuned.gain, rel=0.01)


@pytest.mark.parametrize(("limit", "advised"), [("precision>=0.6", False), ("recall>=0.9", True)])
def test_a_guarantee_is_advised_only_where_it_is_given(limit, advised):
    tuned = quick(*markets(900), constraints=f"each:{limit}", prevalence=0.05, n_resamples=50)
    told = " ".join(str(tuned).split())
    assert "To be surer" in told
    assert ("use guarantee=True" in told) == advised


def test_one_segment_that_clearly_runs_backwards_stops_it():
    y, scores, by = markets(1500)
    turned = np.where(by == 2, -scores, scores)
    with pytest.raises(phicut.InputError, match=r"In '2', .*class, True, .*direction='higher'"):
        phicut.tune(y, turned, by=by, n_resamples=0)
    obeyed = phicut.tune(y, turned, by=by, direction="higher", n_resamples=0)
    assert any("side that is not flagged: '2'" in warning for warning in obeyed.warnings)
    with pytest.raises(phicut.InputError, match="method='bagged' cannot be used with by"):
        phicut.tune(y, scores, by=by, method="bagged")


def test_evaluating_by_another_column_says_that_it_decided_the_rows():
    y, scores, by = markets(600)
    frame = pl.DataFrame({"y": y, "s": scores, "site": by, "sex": np.arange(600) % 2})
    rule = quick("y", "s", "site", data=frame).rule
    frame = frame.with_columns(town="site")
    own, other = (phicut.evaluate(rule, by=c, data=frame, n_resamples=0) for c in ("site", "town"))
    assert "cuts by 'site', and 'town' was read in its place" in other.warnings[0]
    with pytest.raises(phicut.InputError, match="'sex' holds none of its segments"):
        phicut.evaluate(rule, by="sex", data=frame.with_columns(sex=pl.col("sex") + 100))
    assert "in its place" not in str(own.warnings)


def test_a_curve_refuses_segments_that_are_all_missing():
    y, scores, _ = markets(600)
    with pytest.raises(phicut.InputError, match="has no values"):
        phicut.calibrate(y, scores, by=[None] * 600)


@pytest.mark.usefixtures("undrawn")
def test_one_segments_report_does_not_claim_that_it_was_fitted_alone():
    y, scores, by = markets(600)
    page = quick(y, scores, by, n_resamples=20).segments[0].to_html()
    assert "corrected by cross-validation" in page
    assert "corrected by the bootstrap" not in page
    curve = phicut.calibrate(y, scores, by=by)
    assert "shrunk toward a common one" in curve.segments[0].to_html()
    assert "by=..." in curve._call()


def test_two_columns_of_segments_are_refused(cli):
    y, scores, by = markets(100)
    frame = pl.DataFrame({"y": y, "s": scores, "site": by, "sex": by % 2})
    frame.write_csv("rows.csv")
    with pytest.raises(phicut.InputError, match="each combination"):
        quick("y", "s", ["site", "sex"], data=frame)
    both = "rows.csv", "--label", "y", "--score", "s", "--by", "site", "--by", "sex"
    assert "each combination" in cli.error("tune", *both)
    assert "each combination" in cli.error("evaluate", "s>=1", *both)


def test_segments_that_are_spelled_nearly_alike_are_named():
    y, scores, by = markets()
    [told] = quick(y, scores, np.array(["Female", "FEMALE", "Male"])[by]).warnings
    assert "own threshold: 'FEMALE', 'Female'." in told
    assert not quick(y, scores, by).warnings
