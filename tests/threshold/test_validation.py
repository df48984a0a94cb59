import datetime
import itertools
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import binormal, often_enough
from scipy import special, stats

import phicut
from phicut import ThresholdRule

Y, S = binormal(900, 0.3)
SITE = np.random.default_rng(1).choice(["north", "south", "east"], len(Y))
FRAME = pl.DataFrame({"y": np.where(Y, "Poor", "Good"), "s": S, "site": SITE})
RULE = ThresholdRule(1.0)
# 26 of 41 and 58 of 72, as s100b gets at 0.205.
STUDY = np.repeat([1, 1, 0, 0], [26, 15, 14, 58]), np.repeat([2, 0, 2, 0], [26, 15, 14, 58])


@pytest.mark.parametrize(
    ("kind", "recall"), [("exact", (0.469363, 0.778772)), ("wilson", (0.481207, 0.764102))]
)
def test_named_intervals(kind, recall):
    seen = phicut.evaluate(RULE, *STUDY, interval=kind)
    assert seen.intervals["recall"] == pytest.approx(recall, abs=1e-6)
    assert seen.intervals["npv"] == pytest.approx(stats.binomtest(58, 73).proportion_ci(0.95, kind))
    assert seen.interval == phicut.evaluate(RULE, *STUDY).interval
    alone = phicut.evaluate(RULE, *STUDY, interval=kind, n_resamples=0, prevalence=0.1)
    assert (set(alone.intervals), alone.interval) == ({"recall", "specificity", "fpr", "fnr"}, None)
    with pytest.raises(phicut.InputError, match="cannot be used with groups"):
        phicut.evaluate(RULE, *STUDY, interval=kind, groups=np.arange(113) // 2)


def test_a_guarantee_is_the_one_sided_binomial_test():
    bound = stats.binomtest(26, 41, alternative="greater").proportion_ci().low
    for limit, passed in ((bound - 1e-6, True), (bound + 1e-6, False)):
        wanted = f"recall>={limit}"
        assert phicut.evaluate(RULE, *STUDY, constraints=wanted).passed
        assert phicut.evaluate(RULE, *STUDY, constraints=wanted, guarantee=True).passed == passed


@pytest.mark.parametrize("name", ["mcc", "f1", "lr_positive", "precision"])
def test_a_guarantee_seldom_passes_what_is_just_false(name):
    tpr, fpr = special.ndtr([1, -1])
    truth = phicut.metrics.get(name)(0.3 * tpr, 0.7 * fpr, 0.3 * (1 - tpr), 0.7 * (1 - fpr))

    def passes(limit, *rows):
        wanted = {"constraints": f"{name}>={limit}", "guarantee": True, "n_resamples": 0}
        return phicut.evaluate(RULE, *rows, **wanted).passed

    assert often_enough([not passes(truth, *binormal(200, 0.3, seed)) for seed in range(100)])
    assert passes(0.9 * truth, *binormal(20_000, 0.3))


def test_each_segment_is_its_own_rows_evaluation(tmp_path):
    rule = ThresholdRule(1.0, "higher", "Poor", "Good", "s", "y")
    frame = FRAME.with_columns(site=pl.when(pl.int_range(len(Y)) > 9).then("site"))
    frame.write_csv(tmp_path / "rows")
    seen = phicut.evaluate(rule, data=frame, by="site")
    assert list(seen.segments) == ["east", "north", "south", None]
    for site, own in seen.segments.items():
        assert own == phicut.evaluate(rule, data=frame.filter(pl.col("site").eq_missing(site)))
    assert phicut.evaluate(rule, data=tmp_path / "rows", by="site") == seen
    recalls = [seen.segments[site].metrics["recall"] for site in ("east", "north", "south")]
    assert seen.gaps["recall"].value == pytest.approx(np.ptp(recalls))


def test_the_gap_of_two_segments_is_newcombes():
    """His example of 56/70 against 48/80, by method 10."""
    scores, by = np.repeat([2, 0, 2, 0], [56, 14, 48, 32]), np.repeat(["a", "b"], [70, 80])
    gap = phicut.evaluate(RULE, np.ones(150), scores, by=by, interval="wilson").gaps["recall"]
    assert (gap.highest, gap.interval) == ("a", pytest.approx((0.0524, 0.3339), abs=1e-4))


@pytest.mark.slow
def test_many_segments_that_are_alike_seldom_show_a_gap():
    options = {"by": np.arange(1200) % 6, "interval": "wilson", "n_resamples": 0}
    runs = (phicut.evaluate(RULE, *binormal(1200, 0.3, seed), **options) for seed in range(80))
    assert often_enough([seen.gaps["recall"].interval[0] <= 0 for seen in runs])


@pytest.mark.parametrize(
    ("truth", "options"),
    list(
        itertools.product(
            [0, 1],
            [{}, {"sample_weight": [1.0] * 4}, {"groups": [1, 1, 2, 2]}, {"prevalence": 0.1}],
        )
    ),
)
def test_one_class_gives_what_is_defined(truth, options):
    seen = phicut.evaluate(RULE, [truth] * 4, [0, 2, 2, 2], constraints="mcc>=0", **options)
    known, unknown = ("recall", "fpr") if truth else ("fpr", "recall")
    assert seen.intervals[known][0] < seen.metrics[known] == 0.75
    assert (seen.to_dict()["value"], seen.to_dict()["metrics"][unknown], seen.auc) == (None,) * 3
    assert not seen.passed
    assert "n/a" in str(seen)


def test_several_classes_by_segment():
    kind = np.arange(len(Y)) % 3
    scores = np.eye(3)[kind] + np.random.default_rng(0).normal(size=(len(Y), 3))
    rule = phicut.MulticlassRule((0, 1, 2), np.eye(3), np.zeros(3))
    seen = phicut.evaluate(rule, kind, scores, by=SITE)
    assert seen.segments["east"] == phicut.evaluate(
        rule, kind[SITE == "east"], scores[SITE == "east"]
    )
    assert "largest gap" in str(seen)
    with pytest.raises(phicut.InputError, match="interval= cannot be used"):
        phicut.evaluate(rule, kind, scores, interval="exact")


def test_by_and_groups_point_to_each_other():
    assert "use by=" in phicut.tune(Y, S, groups=SITE).warnings[-1]
    assert (
        "use groups=" in phicut.evaluate(RULE, Y[:40], S[:40], by=np.arange(40) // 2).warnings[-1]
    )
    with pytest.raises(phicut.InputError, match="over 2,000"):
        phicut.evaluate(RULE, *binormal(2001), by=range(2001))


def test_a_rule_that_is_no_better_than_none_or_rests_on_few_rows(shared):
    data, metric = shared / "formats" / "recid.csv", "cost:fp=0.25,fn=1"
    tuned = phicut.tune("two_year_recid", "logitpredprobs", metric=metric, data=data)
    assert "Flagging every row does about as well" in tuned.warnings[0]


def test_cautions_are_given_only_where_due():
    assert not (plain := phicut.tune(Y, S)).warnings + plain.peaks
    assert "Flagging no row" in phicut.evaluate(RULE, Y, S, metric="cost:fp=9,fn=1").warnings[0]
    few = phicut.evaluate(ThresholdRule(np.sort(S)[-3]), Y, S)
    assert "flags only 3 rows" in few.warnings[0]
    scores = np.repeat([0, 1, 2, 3], [300, 100, 100, 100])
    assert phicut.tune(scores % 2, scores, metric="accuracy").peaks == (2.5, 0.5)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (("0.2",), "must be a number, not '0.2'"),
        ((np.nan,), "must be a number, not nan"),
        ((0.2, "up"), "Unknown direction 'up'"),
        ((0.2, "higher", 0), "Both of the rule's labels are 0"),
    ],
)
def test_a_rule_by_hand_is_checked(given, cause):
    with pytest.raises(phicut.InputError, match=cause):
        ThresholdRule(*given)


def test_the_command_takes_a_written_rule_and_gates_a_build(cli):
    FRAME.write_csv("rows")
    given = "evaluate", "s >= 1", "rows", "--label=y", "--positive=poor"
    found = cli.json(*given, "--by=site", "--interval=exact")
    assert (found["rule"]["positive"], found["rule"]["negative"]) == ("Poor", "Good")
    assert found["counts"] == phicut.evaluate(RULE, Y, S).counts.to_dict()
    assert set(found["segments"]) == set(SITE)
    for limit, extra, status in [(0.78, [], 0), (0.99, [], 3), (0.78, ["--guarantee"], 3)]:
        cli(*given, f"--require=recall>={limit}", *extra, "--check", status=status)
        assert cli.json(*given, f"--require=recall>={limit}", *extra)["passed"] == (status == 0)
    assert "--require" in cli.error(*given, "--check")
    assert "in quotes" in cli.error("evaluate", "s", "rows")
    assert "Cannot read the rule" in cli.error("evaluate", "s>=0,2", "rows")
    FRAME.filter(y="Good").write_csv("healthy")
    assert cli.json("evaluate", "s>=1", "healthy", *given[3:])["metrics"]["recall"] is None
    shifted = cli.json(*given, "--prevalence-from=rows")
    assert shifted["prevalence"] == pytest.approx(Y.mean(), abs=0.01)


@pytest.mark.parametrize(
    ("rule", "decided"), [("s>=2", "011"), ("s>2", "001"), ("s ≤ 2", "110"), ("s<2", "100")]
)
def test_apply_takes_a_written_rule(cli, rule, decided):
    pl.DataFrame({"s": [1, 2, 3]}).write_csv("rows")
    assert "".join(line[-1] for line in cli("apply", rule, "rows").stdout.split()[1:]) == decided
    named = cli("apply", rule, "rows", "--positive=ill", "--negative=well").stdout
    assert named.count("ill") == decided.count("1")


NORTH = SITE == "north"
DAYS = np.where(NORTH, "2024-01-01", "2024-02-01")


@pytest.mark.parametrize(
    "by",
    [
        DAYS.astype("datetime64[D]"),
        pd.Series(pd.to_datetime(DAYS, utc=True)),
        pd.Series(pd.PeriodIndex(DAYS, freq="M")),
        pd.cut(NORTH * 1.0, 2),
        NORTH.astype("timedelta64[D]"),
        NORTH,
    ],
)
def test_any_segment_reaches_json_under_one_name(by):
    seen = json.loads(json.dumps(phicut.evaluate(RULE, Y, S, by=by, n_resamples=0).to_dict()))
    gap = seen["gaps"]["recall"]
    high, low = (seen["segments"][gap[end]]["metrics"]["recall"] for end in ("highest", "lowest"))
    assert high - low == pytest.approx(gap["value"])


def test_times_in_nanoseconds_stay_times():
    seen = phicut.evaluate(RULE, Y, S, by=DAYS.astype("datetime64[ns]"), n_resamples=0)
    assert list(seen.segments) == [datetime.datetime(2024, 1, 1), datetime.datetime(2024, 2, 1)]


def test_no_segment_hides_another():
    seen = phicut.evaluate(RULE, Y, S, by=["None" if n else None for n in NORTH], n_resamples=0)
    assert list(seen.to_dict()["segments"]) == ["None", "(missing)"]
    with pytest.raises(phicut.InputError, match="both 1 and '1'"):
        phicut.evaluate(RULE, Y, S, by=[1 if n else "1" for n in NORTH])


@pytest.mark.parametrize(("label", "positive"), [("Poor", "poor"), ("1", 1)])
def test_misspelled_positives_are_not_taken_for_negatives(label, positive):
    with pytest.raises(phicut.InputError, match="spelled alike"):
        phicut.evaluate(ThresholdRule(1.0, positive=positive), [label] * 3, [0, 1, 2])


@pytest.mark.parametrize("flag", ["--by", "--group"])
def test_a_header_with_no_rows(cli, tmp_path, flag):
    (tmp_path / "none.csv").write_text("y,s,site\n")
    assert "no rows" in cli.error("evaluate", "s>=1", "none.csv", "--label", "y", flag, "site")


def test_a_rule_that_the_shell_cut_short(cli):
    FRAME.write_csv("rows.csv")
    assert "in quotes" in cli.error("evaluate", "s", "rows.csv", "--positive", "Poor")
