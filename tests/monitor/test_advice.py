"""The aim that a rule is held to, and the rules that are suggested for it."""

import html
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import matthews_corrcoef, precision_score, recall_score

import phicut

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"n_resamples": 200}
BUDGET = {"metric": "recall", "constraints": "flag_rate<=0.1"}


def rows(seed, prevalence=0.1, n=6000, slide=0.0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < prevalence
    others = {"amount": rng.lognormal(4, 0.8, n), "site": rng.integers(3, size=n), "month": seed}
    return pl.DataFrame({"y": y * 1, "s": expit(2 * rng.normal(2 * y + slide) - 4.2), **others})


def tuned(**aim):
    return phicut.tune("y", "s", data=rows(0), **QUICK, **aim).rule


def flags(rule, frame):
    return frame.select(rule.to_polars()).to_series().to_numpy()


def told(result):
    return " ".join(str(result).split())


def test_the_saved_rule_keeps_its_aim_and_makes_no_promise_that_is_not_its_own(cli):
    rule = tuned(metric="specificity", constraints="recall>=0.95", guarantee=True)
    rule.save("old.json")
    rows(1, 0.02, 30_000).select("s").write_csv("rarer.csv")
    shown = cli("monitor", "old.json", "rarer.csv", "--out", "same.json", "--check").stdout
    assert "guaranteed with 95% confidence" in " ".join(shown.split())
    assert Path("same.json").read_text() == Path("old.json").read_text()

    rows(2, n=20_000, slide=-0.6).write_csv("slid.csv")
    cli("monitor", "old.json", "slid.csv", "--out", "new.json", "--check", status=3)
    new, later = phicut.load_rule("new.json"), rows(3, n=20_000, slide=-0.6)
    aim = new.tuned_for
    assert (aim.metric, aim.constraints, aim.guarantee) == ("specificity", ("recall>=0.95",), False)
    assert recall_score(later["y"], flags(new, later)) == pytest.approx(0.95, abs=0.015)
    assert aim.expected["flag_rate"].estimate == pytest.approx(flags(new, later).mean(), abs=0.015)
    watch = phicut.monitor(new, new_data=later, **QUICK)
    assert (watch.status, watch.passed, watch.advice) == ("stable", True, "keep")


def test_a_remembered_limit_may_be_missed_narrowly_and_a_given_one_may_not():
    rule, live = tuned(**BUDGET), rows(1, 0.1, 100_000, slide=0.03).drop("y")
    assert 0.102 < flags(rule, live).mean() < 0.11
    assert phicut.monitor(rule, new_data=live, **QUICK).passed
    assert not phicut.monitor(rule, new_data=live, **BUDGET, **QUICK).passed
    assert phicut.monitor(rule, new_data=rows(1, 0.3), constraints=(), **QUICK).passed


def test_a_budget_that_broke_once_has_held_since():
    months = pl.concat(rows(seed, 0.2 if seed == 2 else 0.1) for seed in range(1, 6)).drop("y")
    rule, asked = phicut.ThresholdRule(0.35), {"metric": "recall", "constraints": "flag_rate<=0.12"}
    watch = phicut.monitor(rule, "y", "s", data=rows(0), new_data=months, period="month", **asked)
    assert [period.aim_met for period in watch.periods] == [True, False, True, True, True]
    assert (watch.passed, watch.advice, watch.suggested) == (True, "keep", None)
    assert "flag_rate<=0.12 broke once, in 2, and has held since." in told(watch)


@pytest.mark.slow
@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize(
    "aim",
    [
        BUDGET,
        BUDGET | {"step": 0.01},
        BUDGET | {"by": "site"},
        {"constraints": "flag_rate<=0.1", "costs": {"fp": 10, "fn": "amount"}},
    ],
)
def test_a_suggestion_mends_every_period_that_it_is_for(aim, labels, tmp_path):
    rule, months = tuned(**aim), [rows(1), rows(2, 0.2), rows(3, 0.16)]
    live = pl.concat(months).drop([] if labels else ["y"])
    watch = phicut.monitor(rule, new_data=live, period="month", **QUICK)
    assert (watch.passed, watch.advice, watch.suggested_since) == (False, "replace", "2")
    assert type(watch.suggested) is type(rule)
    assert 0.09 < flags(watch.suggested, months[1]).mean() <= 0.1
    assert watch.suggested_flag_rate == pytest.approx(
        flags(watch.suggested, pl.concat(months[1:])).mean()
    )
    if "step" in aim:
        assert watch.suggested.threshold == round(watch.suggested.threshold, 2)
    watch.suggested.save(tmp_path / "next.json")
    later = phicut.monitor(
        phicut.load_rule(tmp_path / "next.json"), new_data=rows(4, 0.18), **QUICK
    )
    assert (later.passed, later.status) == (True, "stable")


def test_labels_choose_the_cut_where_the_scores_have_slid():
    rule, live = tuned(), rows(1, n=20_000, slide=1.2)
    blind = phicut.monitor(rule, new_data=live.drop("y"), **QUICK)
    assert (blind.status, blind.advice, blind.suggested) == ("drift", "label", None)
    watch, later = phicut.monitor(rule, new_data=live, **QUICK), rows(2, n=50_000, slide=1.2)
    assert (watch.status, watch.advice) == ("worse", "replace")
    old, new = (matthews_corrcoef(later["y"], flags(r, later)) for r in (rule, watch.suggested))
    assert watch.gain == pytest.approx(new - old, abs=0.03)
    assert new == pytest.approx(rule.tuned_for.expected["mcc"].estimate, abs=0.04)


def test_reviews_alone_can_mend_a_precision():
    rule, live = tuned(metric="recall", constraints="precision>=0.7"), rows(1, n=20_000, slide=0.6)
    reviewed = live.with_columns(pl.when(pl.Series(flags(rule, live) == 1)).then("y"))
    watch = phicut.monitor(rule, new_data=reviewed, **QUICK)
    assert (watch.status, watch.advice) == ("worse", "replace")
    assert 0.7 <= precision_score(live["y"], flags(watch.suggested, live)) < 0.73


def test_drift_fails_no_check_while_the_aim_is_met_but_another_scale_does():
    rule, live = tuned(metric="specificity", constraints="recall>=0.8"), rows(1, slide=-0.4)
    live = live.with_columns(pl.when(y=1).then(rows(1)["s"]).otherwise("s").alias("s"))
    watch = phicut.monitor(rule, new_data=live, **QUICK)
    assert (watch.status, watch.aim_met, watch.passed) == ("drift", True, True)
    assert str(watch).startswith("The aim is still met, by the labels.")
    assert phicut.monitor(rule, new_data=live.drop("y"), **QUICK).passed
    plain = phicut.tune(rows(0)["y"], rows(0)["s"] * 10, **QUICK).rule
    watch = phicut.monitor(plain, new_scores=rows(1)["s"] * 10 + 50, **QUICK)
    assert (watch.passed, watch.suggested) == (False, None)
    assert "outside the reference's range" in told(watch).split(".")[0]


def test_no_cut_is_suggested_without_the_aim_or_its_function():
    def profit(tp, fp, fn, tn):
        return (tp - fp) / (tp + fp + fn + tn)

    live = rows(1, 0.3).drop("y")
    written = phicut.ThresholdRule(0.4, score_column="s", label_column="y")
    cases = (written, {"data": rows(0)}, "give its aim"), (tuned(metric=profit), {}, "'profit'")
    for rule, reference, remedy in cases:
        watch = phicut.monitor(rule, new_data=live, **reference, **QUICK)
        assert (watch.status, watch.aim_met, watch.suggested) == ("prevalence", None, None)
        assert remedy in told(watch)
        new = phicut.monitor(rule, new_data=live, metric=profit, **reference, **QUICK).suggested
        assert (new.tuned_for.metric, new.tuned_for.own_metric) == ("profit", True)


@pytest.mark.slow
def test_a_remembered_constraint_on_segments_is_left_to_evaluate():
    rule = tuned(by="site", constraints="each:recall>=0.6")
    watch = phicut.monitor(rule, new_data=rows(1, 0.3), **QUICK)
    assert watch.suggested is None
    assert "Only evaluate can check each:recall>=0.6." in told(watch)
    calm = phicut.monitor(rule, new_data=rows(1), **QUICK)
    assert (calm.aim_met, calm.passed) == (None, True)
    assert told(calm).startswith("Part of the aim is unknown. each:recall>=0.6 was not checked")


@pytest.mark.slow
def test_a_limit_on_each_segment_fails_when_all_of_them_together_break_it():
    rule = tuned(by="site", metric="recall", constraints="each:flag_rate<=0.1")
    watch = phicut.monitor(rule, new_data=rows(1, 0.3), **QUICK)
    assert (watch.passed, watch.failing) == (False, ("flag_rate<=0.1",))


def test_a_queue_without_the_other_rows_gets_no_suggestion():
    rule, live = tuned(metric="precision", constraints="recall>=0.8"), rows(1)
    watch = phicut.monitor(rule, new_data=live.filter(flags(rule, live) == 1), **QUICK)
    assert (watch.passed, watch.aim_met, watch.suggested) == (False, None, None)
    assert told(watch).startswith("The rule flags every one of these rows.")


def test_a_triage_rule_is_held_to_its_cuts_and_its_undecided_share():
    rule = phicut.triage("y", "s", data=rows(0), max_undecided=0.15, **QUICK).rule
    assert phicut.monitor(rule, new_data=rows(1), **QUICK).passed
    assert "undecided<=0.15" in phicut.monitor(rule, new_data=rows(1, slide=0.5), **QUICK).failing
    limits = {"rule_out": "recall>=0.95", "rule_in": "specificity>=0.97"}
    rule = phicut.triage("y", "s", data=rows(0), **limits, **QUICK).rule
    assert phicut.monitor(rule, new_data=rows(1), **QUICK).passed
    assert "recall>=0.95" in phicut.monitor(rule, new_data=rows(1, slide=-0.7), **QUICK).failing


def test_several_labels_keep_their_own_aims_and_summaries(tmp_path):
    def tags(*parts):
        return pl.DataFrame(
            {n + c: own[c] for n, own in zip("ab", parts, strict=True) for c in "ys"}
        )

    known = tags(rows(0), rows(1))
    rule = phicut.tune(["ay", "by"], ["as", "bs"], data=known, **BUDGET, **QUICK).rule
    watch = phicut.monitor(rule, new_data=tags(rows(2), rows(3, 0.2)).select("as", "bs"), **QUICK)
    assert (watch.failing, watch.advice) == (("flag_rate<=0.1 for by",), "replace")
    watch.suggested.save(tmp_path / "next.json")
    new = phicut.load_rule(tmp_path / "next.json")
    assert new.rules[0] == rule.rules[0]
    assert phicut.monitor(new, new_data=tags(rows(4), rows(5, 0.2)), **QUICK).passed


def test_the_page_names_both_rules_and_a_written_rule_has_the_rows_labels(cli):
    for name, frame in {"known": rows(0), "live": rows(1, 0.3)}.items():
        frame.select("s", y=pl.when(y=1).then(pl.lit("yes")).otherwise(pl.lit("no"))).write_csv(
            f"{name}.csv"
        )
    given = "--reference", "known.csv", "--metric", "mcc", "--report", "page.html"
    shown = cli("monitor", "s>=0.6", "live.csv", *given, "--out", "new.json").stdout
    assert "The present rule: Predict yes when s is 0.6 or higher; otherwise no." in shown
    new, page = phicut.load_rule("new.json"), html.unescape(Path("page.html").read_text())
    present, suggested = page.split("The present rule as SQL")[1].split("The suggested rule as SQL")
    assert (">= 0.6" in present, new.to_sql() in suggested) == (True, True)
    assert (new.positive, new.negative, new.label_column) == ("yes", "no", "y")


@pytest.mark.parametrize("spreads", [(1, 1), (0.5, 2.5)])
def test_a_limit_on_the_flag_rate_is_restored_in_each_period_without_labels(spreads):
    """The cut lies inside the summary's last bin, and the widest period need not flag the most."""
    rng = np.random.default_rng(0)
    y, period = rng.random(1000) < 0.1, np.repeat([0, 1], 1000)
    aim = {"metric": "recall", "constraints": "flag_rate<=0.05", "n_resamples": 50}
    rule = phicut.tune(y, rng.normal(2 * y), **aim).rule
    scores = rng.normal(np.array([2.2, 0.8])[period], np.array(spreads)[period])
    watch = phicut.monitor(rule, new_scores=scores, period=period, n_resamples=50)
    assert watch.advice == "replace"
    assert watch.suggested.predict(scores).reshape(2, -1).sum(axis=1).max() in (49, 50)
