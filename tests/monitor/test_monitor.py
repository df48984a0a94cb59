"""`monitor`, against populations whose figures are known, and against the hidden labels."""

import json
import pickle
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.metrics import matthews_corrcoef

import phicut
from phicut._data import table as tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RULE = phicut.ThresholdRule(1.7, score_column="s", label_column="y")
QUICK = {"n_resamples": 100}


def draw(seed, prevalence=0.1, n=5000, slide=0.0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < prevalence
    return y, rng.normal(2 * y + slide * ~y)


def true_mcc(prevalence, cut=1.7):
    tpr, fpr = norm.sf(cut - 2), norm.sf(cut)
    shares = np.array([tpr, fpr, 1 - tpr, 1 - fpr]) * ([prevalence, 1 - prevalence] * 2)
    return phicut.metrics.mcc(*shares)


Y, S = draw(0)
HIDDEN, MORE = draw(1, 0.3)
DAYS = np.datetime64("2025-01-01") + np.arange(5000) * 90 // 5000
KNOWN, LIVE = pl.DataFrame({"y": Y, "s": S}), pl.DataFrame({"s": MORE, "day": DAYS})


@pytest.mark.parametrize("periods", [1, 12])
@pytest.mark.slow
def test_no_change_seldom_raises_an_alarm(periods):
    period = np.arange(2400) % periods
    calm = [
        phicut.monitor(
            RULE, *draw(seed, n=2400), draw(~seed % 999, n=2400)[1], period=period, n_resamples=20
        ).status
        == "stable"
        for seed in range(40)
    ]
    assert np.mean(calm) >= 0.9


@pytest.mark.slow
def test_a_new_prevalence_is_named_and_its_figures_hold():
    found = [
        phicut.monitor(RULE, *draw(seed), draw(seed + 100, 0.3)[1], metric="mcc", n_resamples=200)
        for seed in range(40)
    ]
    assert np.mean([watch.status == "prevalence" for watch in found]) >= 0.9
    assert np.mean([abs(watch.estimate - true_mcc(0.3)) for watch in found]) < 0.02
    assert np.mean([watch.prevalence for watch in found]) == pytest.approx(0.3, abs=0.005)
    assert np.mean([w.interval[0] < true_mcc(0.3) < w.interval[1] for w in found]) >= 0.9
    found = [watch for watch in found if watch.suggested]
    assert len(found) >= 30
    gains = [(w.gain, true_mcc(0.3, w.suggested.threshold) - true_mcc(0.3)) for w in found]
    stated, true = np.mean(gains, axis=0)
    assert true > 0.01
    assert stated == pytest.approx(true, abs=0.004)


def test_sliding_negatives_are_drift():
    watch = phicut.monitor(RULE, Y, S, draw(1, slide=0.5)[1])
    assert (watch.status, watch.advice, watch.passed) == ("drift", "label", False)
    assert 500 < watch.rows_to_label < 1100
    assert "still carries the risk" in " ".join(str(watch).split())


@pytest.mark.parametrize("score", [expit, lambda odds: 3 * odds + 1])
def test_under_drift_the_curve_gives_the_figures(score):
    rng = np.random.default_rng(0)
    old, new = rng.normal(-3, 1.5, 20_000), rng.normal(-1.5, 1, 20_000)
    y, hidden = rng.random((2, 20_000)) < expit([old, new])
    watch = phicut.monitor(phicut.ThresholdRule(score(-1.0)), y, score(old), score(new))
    assert watch.status == "drift"
    assert watch.estimate == pytest.approx(matthews_corrcoef(hidden, new >= -1), abs=0.025)
    assert watch.prevalence == pytest.approx(hidden.mean(), abs=0.015)


def test_a_real_but_slight_change_is_within_the_tolerance():
    rows = *draw(0, n=400_000), draw(1, n=400_000, slide=0.03)[1]
    assert phicut.monitor(RULE, *rows, **QUICK).status == "stable"
    assert phicut.monitor(RULE, *rows, tolerance=0, **QUICK).status == "drift"


@pytest.mark.slow
def test_groups_keep_the_alarms_rare():
    def grouped(seed):
        rng = np.random.default_rng(seed)
        y, own = np.repeat(rng.random(300) < 0.2, 12), np.repeat(rng.normal(size=300), 12)
        return y, 2 * y + 0.9 * own + rng.normal(0, 0.4, len(y))

    ids = np.repeat(np.arange(300), 12)
    ways = {}, {"groups": ids}, {"groups": ids, "new_groups": ids}
    ignoring, assumed, given = np.mean(
        [
            [
                phicut.monitor(RULE, *grouped(s), grouped(s + 99)[1], **way, n_resamples=20).status
                != "stable"
                for way in ways
            ]
            for s in range(25)
        ],
        axis=0,
    )
    assert ignoring > 0.3
    assert max(assumed, given) <= 0.12


def test_frequencies_are_repeated_rows_and_a_scale_of_weights_is_nothing():
    times = np.random.default_rng(0).integers(4, size=len(Y))
    weighted = phicut.monitor(RULE, Y, S, MORE, sample_weight=times, weight_kind="frequency")
    repeated = phicut.monitor(RULE, Y.repeat(times), S.repeat(times), MORE)
    assert weighted.estimates == pytest.approx(dict(repeated.estimates), abs=2e-3)
    assert weighted.interval == pytest.approx(repeated.interval, abs=5e-3)
    one, other = (phicut.monitor(RULE, Y, S, MORE, sample_weight=k * times) for k in (1, 1e-6))
    assert one.interval == pytest.approx(other.interval, abs=1e-3)


def test_a_lower_rule_mirrors_a_higher_one():
    higher = phicut.monitor(RULE, Y, S, MORE, metric="mcc")
    lower = phicut.monitor(phicut.ThresholdRule(-1.7, "lower"), Y, -S, -MORE, metric="mcc")
    assert lower.estimates == higher.estimates
    assert (lower.suggested.predict(-MORE) == higher.suggested.predict(MORE)).all()


def test_a_suggestion_leaves_out_the_periods_before_the_alarm():
    new, period = np.r_[S, S, MORE], np.repeat([1, 2, 3], [len(Y), len(Y), len(MORE)])
    watch = phicut.monitor(RULE, Y, S, new, period=period, constraints="flag_rate<=0.12")
    assert watch.suggested_since == "3"
    assert 0.11 < watch.suggested.predict(MORE).mean() <= 0.12
    assert "rows from 3 on, it would flag 11." in " ".join(str(watch).split())
    assert watch.gain < 0


def test_a_suggestion_meets_a_broken_budget():
    watch = phicut.monitor(RULE, Y, S, MORE, metric="recall", constraints="flag_rate<=0.12")
    assert watch.flag_rate == pytest.approx((MORE >= 1.7).mean())
    assert watch.expected_flag_rate == pytest.approx((S >= 1.7).mean())
    assert (watch.advice, watch.failing, watch.passed) == ("replace", ("flag_rate<=0.12",), False)
    assert 0.11 < watch.suggested.predict(MORE).mean() <= 0.12
    assert watch.suggested_flag_rate == pytest.approx(watch.suggested.predict(MORE).mean())


def test_periods_may_be_empty_tiny_or_partly_missing():
    days = np.r_[DAYS[:1700], [np.datetime64("2025-03-05")] * 5, [np.datetime64("NaT")] * 40]
    scores = np.r_[np.nan, 99, draw(5, n=1743)[1]]
    watch = phicut.monitor(RULE, Y, S, scores, period=days, every="month")
    assert [(p.period, p.n_rows, p.status) for p in watch.periods] == [
        ("2025-01", 1699, "stable"),
        ("2025-02", 0, None),
        ("2025-03", 5, None),
        (None, 40, "stable"),
    ]
    outside = ((scores < S.min()) | (scores > S.max())).sum()
    assert (watch.n_missing, watch.n_outside) == (1, outside)
    assert "Left out 1 new row" in watch.warnings[0]
    assert "'2025-02', '2025-03'" in watch.warnings[1]
    assert (
        json.loads(json.dumps(watch.to_dict(), allow_nan=False))["periods"][1]["estimate"] is None
    )
    assert pickle.loads(pickle.dumps(watch)) == watch
    assert watch.to_html().count("<figure>") == 3
    assert "outside the reference's range" in phicut.monitor(RULE, Y, S, 100 * MORE).warnings[0]


LATE = datetime(2025, 1, 31, 23, tzinfo=timezone(timedelta(hours=-5)))


@pytest.mark.parametrize(
    ("values", "every", "named"),
    [
        ([date(2025, 1, 5), date(2025, 1, 6)], "week", ["2024-12-30", "2025-01-06"]),
        (["31/01/2025", "01/02/2025"], "day", ["2025-01-31", "2025-02-01"]),
        (["31/01/2025", "01/02/2025"], None, ["2025-01-31", "2025-02-01"]),
        (["2025-10", "2025-09"], None, ["2025-09", "2025-10"]),
        (pd.period_range("2025-09", periods=2, freq="M"), "month", ["2025-09", "2025-10"]),
        ([LATE, LATE], "month", ["2025-01"]),
        (["week 10", "week 9"], None, ["week 9", "week 10"]),
        ([10, 9], None, [9, 10]),
    ],
)
def test_periods_are_named_and_ordered(values, every, named):
    watch = phicut.monitor(RULE, Y, S, S[:100], period=[*values] * 50, every=every, **QUICK)
    assert [period.period for period in watch.periods] == named


def test_labels_are_shown_beside_the_estimate_and_may_contradict_it():
    labels = np.where(np.datetime64("2025-02-01") > DAYS, HIDDEN, np.nan)
    asked = {"period": DAYS, "every": "month"}
    first, second, _ = phicut.monitor(RULE, Y, S, MORE, new_labels=labels, **asked).periods
    seen = ~np.isnan(labels)
    assert first.observed == pytest.approx(matthews_corrcoef(HIDDEN[seen], MORE[seen] >= 1.7))
    assert (first.n_labelled, second.observed) == (seen.sum(), None)
    watch = phicut.monitor(RULE, Y, S, S, new_labels=Y[::-1], constraints="recall>=0.5")
    assert (watch.status, watch.advice, watch.passed) == ("worse", "label", False)
    assert "contradict" in watch.warnings[0]


def test_containers_order_and_batches_change_nothing(tmp_path, monkeypatch):
    asked = {"period": "day", "every": "month", **QUICK}
    expected = phicut.monitor(RULE, Y, S, MORE, **asked | {"period": DAYS})
    monkeypatch.setattr(tables, "BATCH_ROWS", 700)
    LIVE.reverse().write_csv(tmp_path / "live.csv")
    KNOWN.reverse().write_parquet(tmp_path / "known.parquet")
    for known, live in (
        (KNOWN.to_pandas(), LIVE.to_pandas()),
        (KNOWN.to_dict(), LIVE.lazy()),
        (tmp_path / "known.parquet", tmp_path / "live.csv"),
    ):
        assert phicut.monitor(RULE, data=known, new_data=live, **asked) == expected


def test_a_triage_rule_is_judged_after_review():
    rule = phicut.TriageRule(0.5, 2)
    watch = phicut.monitor(rule, Y, S, MORE, constraints=["recall>=0.9", "specificity>=0.9"])
    real = phicut.evaluate(rule, HIDDEN, MORE, n_resamples=0)
    assert (watch.status, watch.suggested, watch.passed) == ("prevalence", None, True)
    assert watch.estimates["undecided"] == pytest.approx(real.metrics["undecided"])
    assert watch.estimate == pytest.approx(real.value, abs=0.03)
    assert watch.estimates["recall"] == pytest.approx(real.metrics["recall"], abs=0.03)


@pytest.mark.parametrize("kind", ["by", "costs"])
def test_a_rule_finds_its_further_columns(kind):
    extra = np.random.default_rng(3).integers(1, 4, 5000)
    known = KNOWN.with_columns(x=extra, s=S + extra * (kind == "by"))
    live = pl.DataFrame({"y": HIDDEN, "x": extra, "s": MORE + extra * (kind == "by")})
    asked = {"by": "x"} if kind == "by" else {"costs": {"fp": 1, "fn": "x"}}
    rule = phicut.tune("y", "s", data=known, n_resamples=0, **asked).rule
    watch = phicut.monitor(rule, data=known, new_data=live)
    real = phicut.evaluate(rule, data=live, n_resamples=0).metrics
    assert (watch.metric, watch.observed) == (
        rule.tuned_for.metric,
        pytest.approx(real[watch.metric]),
    )
    assert watch.estimates["mcc"] == pytest.approx(real["mcc"], abs=0.04)
    with pytest.raises(phicut.InputError, match="also reads the column 'x'"):
        phicut.monitor(rule, Y, S, MORE)


def classes(seed, shares, slide=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), 4000, p=shares)
    odds = rng.normal(size=(4000, len(shares))) + (2 + slide) * np.eye(len(shares))[y]
    return y, softmax(odds, axis=1)


def test_several_classes():
    rule, usual = phicut.MulticlassRule((0, 1, 2), np.eye(3), np.zeros(3)), [0.6, 0.3, 0.1]
    hidden, new = classes(1, usual[::-1])
    watch = phicut.monitor(rule, *classes(0, usual), new)
    assert watch.status == "prevalence"
    assert list(watch.prevalences.values()) == pytest.approx(usual[::-1], abs=0.05)
    assert watch.estimate == pytest.approx(matthews_corrcoef(hidden, new.argmax(axis=1)), abs=0.04)
    assert "estimated share now" in watch.to_html()
    for slide, status in ((0, "stable"), (-1, "drift")):
        assert (
            phicut.monitor(rule, *classes(0, usual), classes(2, usual, slide)[1]).status == status
        )


def test_two_columns_of_class_scores():
    rule = phicut.PairRule(0.8, positive=0, negative=1)
    (y, old), (_, new) = classes(0, [0.1, 0.9]), classes(1, [0.4, 0.6])
    watch = phicut.monitor(rule, y, old, new, metric="mcc")
    assert watch.prevalence == pytest.approx(0.4, abs=0.03)
    assert watch.suggested_flag_rate == pytest.approx((watch.suggested.predict(new) == 0).mean())


def test_each_of_several_labels_has_its_own_status():
    rule = phicut.MultilabelRule((phicut.ThresholdRule(1.7),) * 2)
    partly = np.where(np.arange(5000) % 3, Y, np.nan)
    rows = np.c_[partly, Y], np.c_[S, S], np.c_[draw(7)[1], MORE]
    watch = phicut.monitor(
        rule, *rows, constraints="flag_rate[1]<=0.15", period=DAYS, every="month"
    )
    assert [each.status for each in watch.labels.values()] == ["stable", "prevalence"]
    assert watch.estimate == pytest.approx(np.mean([e.estimate for e in watch.labels.values()]))
    assert watch.failing == ("flag_rate<=0.15 for 1",)
    assert watch.suggested.rules == (rule.rules[0], watch.labels["1"].suggested)
    assert "means over the labels" in watch.to_html()


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"every": "month"}, "Name it with period="),
        ({"every": "year", "period": DAYS}, "Unknown period 'year'"),
        ({"every": "day", "period": np.arange(5000)}, "holds no dates"),
        ({"period": np.arange(5000)}, "over 2,000 periods"),
        ({"period": [1, 2]}, "lengths differ"),
        ({"tolerance": -1}, "tolerance must be a number from 0"),
        ({"n_resamples": 0}, "needs resamples"),
        ({"new_scores": [np.nan]}, "no row with a score"),
        ({"new_scores": "live.csv"}, "as new_data="),
        ({"new_labels": ["ill"] * 5000}, "'ill' at row 1 of the new rows"),
        ({"y_true": Y * 0}, "no row where 'y_true' is 1"),
        ({"y_score": np.r_[np.nan, S[1:]]}, "missing in 1 row, first at row 1 of the reference"),
        ({"sample_weight": -S}, "sample_weight is negative"),
        ({"by": "x"}, "by= cannot be used"),
        ({"rule": 0.5}, "takes a rule"),
    ],
)
def test_bad_input_is_refused(change, told):
    with pytest.raises(phicut.InputError, match=told):
        phicut.monitor(**{"rule": RULE, "y_true": Y, "y_score": S, "new_scores": MORE} | change)


def test_the_command(cli):
    RULE.save("rule.json")
    KNOWN.write_csv("known.csv")
    LIVE.with_columns(site=pl.lit("<script>$x^$")).write_csv("live.csv")
    KNOWN.select(pl.col("s") + 0.6).write_csv("slid.csv")
    given = "monitor", "rule.json", "--reference", "known.csv", "--check"
    asked = "--period", "day", "--every", "month", "--metric", "mcc", "--out", "new.json"
    found = cli.json(*given, "live.csv", *asked)
    expected = phicut.monitor(RULE, Y, S, MORE, metric="mcc", period=DAYS, every="month")
    assert found == {**expected.to_dict(), "notes": []}
    assert phicut.load_rule("new.json") == expected.suggested
    cli(*given, "live.csv", "--require", "flag_rate<=0.12", status=3)
    cli(*given, "slid.csv", status=3)
    cli(*given[:-1], "slid.csv")
    assert "the same one" in cli(*given, "known.csv", "--out", "same.json").stderr
    cli(*given, "live.csv", "--period", "site", "--report", "page.html")
    assert "&lt;script&gt;$x^$" in Path("page.html").read_text()
    assert "No such option" in cli.error(*given, "live.csv", "--prevalence", "0.1")


@pytest.mark.slow
def test_a_model_is_monitored_from_its_features(cli):
    model = phicut.PlugInClassifier(n_resamples=20).fit(pl.DataFrame({"s": draw(9)[1]}), draw(9)[0])
    model.save("model.skops")
    KNOWN.write_csv("known.csv")
    LIVE.write_csv("live.csv")
    scores = [model.predict_proba(rows.select("s"))[:, 1] for rows in (KNOWN, LIVE)]
    expected, loaded = phicut.monitor(model.rule_, Y, *scores), phicut.load_model("model.skops")
    for watch in (
        phicut.monitor(model, Y, KNOWN.select("s"), LIVE.select("s")),
        phicut.monitor(model, "y", data=KNOWN, new_data=LIVE),
        phicut.monitor(loaded, "y", data="known.csv", new_data="live.csv"),
    ):
        assert watch.estimate == pytest.approx(expected.estimate)
    cli("monitor", "model.skops", "live.csv", "--reference", "known.csv", "--out", "next.skops")
    assert phicut.load_model("next.skops").threshold_ == pytest.approx(expected.suggested.threshold)


def test_a_month_with_no_scores_fails_the_check():
    lost = np.where(np.datetime64("2025-03-01") <= DAYS, np.nan, draw(2)[1])
    watch = phicut.monitor(RULE, Y, S, lost, period=DAYS, every="month", **QUICK)
    assert (watch.status, watch.passed) == ("stable", False)
    assert str(watch).startswith("Over a quarter of the rows in '2025-03'")
    assert not phicut.monitor(RULE, Y, S, lost, **QUICK).passed


@pytest.mark.parametrize(
    "names", [["Feb", "march", "Apr"], ["Dec 2024", "Jan 2025", "Apr 2025"], ["w9", "w10", "w11"]]
)
def test_named_periods_come_in_the_order_of_time(names):
    watch = phicut.monitor(RULE, Y, S, MORE, period=np.resize(names[::-1], 5000), **QUICK)
    assert [period.period for period in watch.periods] == names


def test_no_cut_is_suggested_for_scores_on_another_scale():
    watch = phicut.monitor(RULE, Y, S, 100 * MORE, **QUICK)
    assert (watch.status, watch.suggested) == ("drift", None)
    assert watch.rows_to_label == pytest.approx(100 / Y.mean(), rel=0.05)


def test_a_constraint_on_segments_is_refused():
    with pytest.raises(phicut.InputError, match="all segments together"):
        phicut.monitor(RULE, Y, S, MORE, constraints="each:flag_rate<=0.1")


def test_labels_that_show_another_prevalence_are_heeded():
    y, scores = draw(3)
    wave = y | (np.arange(5000) % 4 == 0)
    watch = phicut.monitor(RULE, Y, S, scores, new_labels=wave, metric="specificity", **QUICK)
    assert (watch.status, watch.advice) == ("stable", "keep")  # the specificity is as it was
    assert "contradict" in watch.warnings[0]


def test_a_rule_at_its_limit_passes_on_its_own_reference():
    asked = {"metric": "specificity", "constraints": "recall>=0.9"}
    for seed in range(5):
        y, scores = draw(seed)
        rule = phicut.optimize(y, scores, **asked).rule
        watch = phicut.monitor(rule, y, scores, scores, **asked, **QUICK)
        assert (watch.passed, watch.advice) == (True, "keep")


def test_a_label_with_no_score_at_all_is_named():
    tags, scores = np.c_[Y, HIDDEN], np.c_[S, MORE]
    rule = phicut.tune(tags, scores, n_resamples=0).rule
    with pytest.raises(phicut.InputError, match="no row with a score for '1'"):
        phicut.monitor(rule, tags, scores, scores * [1, np.nan])


def test_periods_whose_names_read_alike_are_all_shown():
    period = np.array(["(missing)", None] * 2500, dtype=object)
    assert str(phicut.monitor(RULE, Y, S, MORE, period=period, **QUICK)).count("2,500") == 2


def test_groups_and_weights_are_read_alike_from_any_container(tmp_path, monkeypatch):
    extra = {"g": pl.format("c{}", pl.int_range(5000) % 400), "w": 1 + pl.int_range(5000) % 3}
    known, live = KNOWN.with_columns(**extra), LIVE.with_columns(**extra, y=HIDDEN)
    asked = {"groups": "g", "sample_weight": "w", **QUICK}
    expected = phicut.monitor(RULE, data=known, new_data=live, **asked)
    monkeypatch.setattr(tables, "BATCH_ROWS", 700)
    known.reverse().write_csv(tmp_path / "known.csv")
    live.reverse().write_csv(tmp_path / "live.csv")
    files = {"data": tmp_path / "known.csv", "new_data": tmp_path / "live.csv"}
    found = phicut.monitor(RULE, **files, **asked)
    for name in ("interval", "observed_interval", "gain_interval"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name))


def test_fully_labelled_rows_get_the_interval_of_evaluate():
    y, scores = draw(4, n=300)
    asked = {"metric": "recall", "n_resamples": 4000}
    watch = phicut.monitor(RULE, Y, S, scores, new_labels=y, **asked)
    known = phicut.evaluate(RULE, y, scores, **asked)
    assert watch.observed_interval == pytest.approx(known.interval, abs=0.015)


def test_several_labels_are_matched_by_name_and_the_new_rows_may_lack_some():
    known = pl.DataFrame({"a": Y, "b": HIDDEN, "p_a": S, "p_b": MORE})
    rule = phicut.tune(["a", "b"], ["p_a", "p_b"], data=known, n_resamples=0).rule
    expected = phicut.monitor(rule, data=known, new_data=known.drop("a"), **QUICK)
    assert [each.n_labelled for each in expected.labels.values()] == [0, 5000]
    for live in (known.drop("a"), known.drop("a").lazy()):
        assert phicut.monitor(rule, ["b", "a"], data=known, new_data=live, **QUICK) == expected


@pytest.mark.parametrize("positives", [1, 2])
def test_a_few_positives_give_a_wide_interval_and_refute_no_mixture(positives):
    rng, y = np.random.default_rng(0), np.arange(300) < positives
    found = [
        phicut.estimate_prevalence(y, rng.normal(y), rng.normal(rng.random(10_000) < 0.4))
        for _ in range(60)
    ]
    assert np.mean([each.interval[0] <= 0.4 <= each.interval[1] for each in found]) >= 0.9
    assert np.mean(["say little" in str(each.warnings) for each in found]) >= 0.9
    assert np.mean(["no mixture" in str(each.warnings) for each in found]) < 0.05


def test_a_reference_of_one_group_is_refused():
    with pytest.raises(phicut.InputError, match="The reference has one group"):
        phicut.monitor(RULE, Y, S, MORE, groups=np.zeros(len(Y)))
    with pytest.raises(phicut.InputError, match="The reference has one group"):
        phicut.monitor(RULE, data=KNOWN.with_columns(g=pl.lit("a")), new_data=LIVE, groups="g")


def test_segments_that_flag_lower_scores_mirror_those_that_flag_higher_ones():
    by, found = np.array(["a", "b"])[np.arange(len(Y)) % 2], []
    for sign, side in (1, "higher"), (-1, "lower"):
        a, b = (phicut.ThresholdRule(sign * cut, side, 1, 0, "s", "y") for cut in (1.2, 2.1))
        rule = phicut.SegmentRule({"a": a, "b": b}, a, "by")
        old, new = {"y": Y, "s": sign * S, "by": by}, {"s": sign * MORE, "by": by}
        found.append(phicut.monitor(rule, data=old, new_data=new, **QUICK))
    higher, lower = found
    assert lower.status == "prevalence"
    assert dict(lower.estimates) == pytest.approx(dict(higher.estimates))
    flagged = np.where(by == "a", 1.2, 2.1) <= MORE
    assert lower.estimate == pytest.approx(matthews_corrcoef(HIDDEN, flagged), abs=0.04)
