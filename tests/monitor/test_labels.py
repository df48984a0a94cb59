"""Labels that have arrived outrank the estimates, however few rows have one."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import beta
from sklearn.metrics import precision_score

import phicut
from phicut._data import table as tables
from phicut._monitor import counting

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"n_resamples": 100}


def payments(seed, n=6000, collapsed=False):
    """Once the model has ``collapsed``, the scores fall as they did and mean nothing."""
    rng = np.random.default_rng(seed)
    fraud = rng.random(n) < 0.06
    risk = expit(2 * rng.normal(2 * fraud) - 4.75)
    columns = {"fraud": rng.permutation(fraud) if collapsed else fraud, "risk": risk}
    return pl.DataFrame({"id": np.arange(n) + n * seed, "month": seed, **columns}).with_columns(
        pl.col("fraud").cast(int), amount=rng.lognormal(4, 0.8, n).round(2)
    )


def tuned(seed=0, **aim):
    return phicut.tune("fraud", "risk", data=payments(seed), n_resamples=200, **aim).rule


def flags(rule, rows):
    return rows.select(rule.to_polars()).to_series().to_numpy() == 1


def labelled(rows, chosen):
    return rows.with_columns(pl.when(pl.Series(chosen)).then("fraud"))


def reviewed(rule, rows, count=50, top=False):
    flagged = np.flatnonzero(flags(rule, rows))
    if top:
        amounts = {"fn": rows["amount"]} if isinstance(rule, phicut.CostRule) else None
        keywords = {"costs": amounts} if amounts else {}
        return labelled(rows, rule.predict(rows["risk"], top=count, **keywords) == 1)
    return labelled(rows, np.isin(np.arange(len(rows)), flagged[:count]))


RULE, COSTS = tuned(), {"fp": 20, "fn": "amount"}


@pytest.mark.parametrize("top", [False, True])
@pytest.mark.parametrize("aim", [{}, {"constraints": "precision>=0.6"}, {"costs": COSTS}])
def test_fifty_reviews_show_a_collapse_and_pass_a_sound_rule(aim, top):
    rule = tuned(**aim)
    for collapsed in (False, True):
        live = reviewed(rule, payments(1, collapsed=collapsed), top=top)
        watch = phicut.monitor(rule, new_data=live, **QUICK)
        assert (watch.passed, watch.status == "worse") == (not collapsed, collapsed)
    assert (watch.advice, watch.suggested) == ("label", None)
    assert str(watch).startswith("The labels show that the aim is not met.")


@pytest.mark.slow
def test_reviews_give_precision_and_only_an_audit_gives_recall():
    rows = payments(1, 30_000)
    flagged, audited = flags(RULE, rows), np.arange(len(rows)) % 10 == 0
    seen = phicut.monitor(RULE, new_data=labelled(rows, flagged), **QUICK)
    assert seen.observed_metrics["precision"] == pytest.approx(
        precision_score(rows["fraud"], flagged)
    )
    assert np.isnan([seen.observed, seen.observed_metrics["recall"]]).all()
    assert (seen.aim_met, seen.by_labels) == (True, False)
    live = labelled(rows, flagged | audited).with_columns(chance=np.where(flagged, 1, 0.1))
    for design in ({}, {"partial_labels": True}, {"label_chance": "chance"}):
        watch = phicut.monitor(RULE, new_data=live, metric="recall", **design, **QUICK)
        alike = phicut.evaluate(
            RULE, data=live, metric="recall", **design or {"partial_labels": True}
        )
        assert watch.observed == pytest.approx(alike.value, abs=0.005)
        assert watch.observed_interval == pytest.approx(alike.interval, abs=0.015)
        assert (watch.flag_rate, watch.by_labels) == (pytest.approx(flagged.mean()), True)
    with pytest.raises(phicut.InputError, match="Give every row, labelled or not"):
        phicut.monitor(RULE, new_data=live.drop_nulls(), label_chance="chance", **QUICK)


def test_one_blank_label_hides_no_collapse(cli):
    payments(0).write_csv("reference.csv")
    rows = payments(1, collapsed=True)
    labelled(rows, np.arange(len(rows)) > 0).write_csv("live.csv")
    given = "--reference", "reference.csv", "--label", "fraud", "--require", "precision>=0.35"
    told = cli("monitor", "risk>=0.305", "live.csv", *given, "--check", status=3).stdout
    assert told.startswith("The labels show that the aim is not met.")
    assert "holds is under 1%" in told
    assert "Stable" not in told


def test_no_positive_among_the_reviews_is_a_finding():
    live = reviewed(RULE, payments(1).with_columns(fraud=0))
    watch = phicut.monitor(RULE, new_data=live, constraints="precision>=0.35", **QUICK)
    assert (watch.observed_metrics["precision"], watch.chances["precision>=0.35"]) == (0, 0)
    assert not watch.passed


def test_a_file_of_reviews_with_no_positive_fails_the_check(cli):
    RULE.save("rule.json")
    rows = payments(1).with_columns(fraud=0)
    rows.drop("fraud").write_csv("live.csv")
    reviewed(RULE, rows).select("id", "fraud").drop_nulls().write_csv("reviews.csv")
    joined = "--labels", "reviews.csv", "--id", "id"
    told = cli("monitor", "rule.json", "live.csv", *joined, "--check", status=3).stdout
    assert told.startswith("The labels show that the aim is not met.")


@pytest.mark.parametrize("design", [{"partial_labels": True}, {"label_chance": "chance"}])
def test_an_audit_does_not_blur_what_the_reviews_show(design):
    rows = payments(1, 1500)
    flagged = flags(RULE, rows)
    rows = rows.with_columns(
        fraud=np.where(flagged, 0, np.roll(rows["fraud"], 1)), chance=np.where(flagged, 1, 0.05)
    )
    live = labelled(rows, flagged | (np.arange(len(rows)) % 20 == 0))
    watch = phicut.monitor(RULE, new_data=live, **design, **QUICK)
    seen = phicut.evaluate(RULE, data=live, **design)
    jeffreys = beta.ppf(0.975, 0.5, flagged.sum() + 0.5)
    for intervals in watch.observed_intervals, seen.intervals:
        assert intervals["precision"] == pytest.approx((0, jeffreys), rel=0.3)
    assert not watch.passed


def test_known_chances_show_that_only_the_quick_labels_have_come():
    rows = pl.concat([payments(1), payments(2)])
    flagged, old = flags(RULE, rows), rows["month"].to_numpy() == 1
    rows = rows.with_columns(chance=np.where(flagged, 1, 0.1))
    asked = flagged | (np.arange(len(rows)) % 10 == 0)
    given = {"label_chance": "chance", "period": "month", **QUICK}
    quick = old | (rows["fraud"].to_numpy() == 1)
    with pytest.raises(phicut.InputError, match="one class may be reported sooner"):
        phicut.monitor(RULE, new_data=labelled(rows, asked & quick), **given)
    watch = phicut.monitor(RULE, new_data=labelled(rows, asked & (old | flagged)), **given)
    assert watch.periods[1].observed_metrics["precision"] == pytest.approx(
        precision_score(rows["fraud"].filter(~old), flagged[~old])
    )
    assert np.isnan(watch.periods[1].observed_metrics["recall"])


def test_a_collapse_stands_until_later_labels_show_it_mended():
    first, bad = reviewed(RULE, payments(1)), reviewed(RULE, payments(2, collapsed=True))

    def after(last):
        return phicut.monitor(RULE, new_data=pl.concat([first, bad, last]), period="month", **QUICK)

    for count in (0, 3):
        watch = after(reviewed(RULE, payments(3), count))
        assert (watch.passed, bool(watch.periods[-1].aim_met)) == (False, False)
        assert "reviewed in 2, far too few" in " ".join(str(watch).split())
    watch = after(reviewed(RULE, payments(3)))
    assert [period.status for period in watch.periods] == ["stable", "worse", "stable"]
    assert (watch.passed, watch.advice) == (True, "keep")


def test_a_rule_that_was_tuned_on_reviews_alone_has_no_estimates():
    rows, aim = payments(0), {"metric": "recall", "constraints": "precision>=0.5"}
    known = labelled(rows, rows["risk"] > 0.1)
    rule = phicut.tune("fraud", "risk", data=known, partial_labels=True, **aim, **QUICK).rule
    watch = phicut.monitor(rule, new_data=reviewed(rule, payments(1)), **QUICK)
    assert (watch.passed, watch.aim_met, np.isnan(watch.estimate)) == (True, None, True)
    assert not phicut.monitor(rule, new_data=reviewed(rule, payments(1, collapsed=True))).passed


def test_a_labelled_period_with_no_scores_fails():
    live = pl.concat([payments(1), payments(2).with_columns(risk=np.nan)])
    watch = phicut.monitor(RULE, new_data=live, period="month", **QUICK)
    assert (watch.passed, [period.aim_met for period in watch.periods]) == (False, [True, None])


def test_a_few_labels_in_each_period_add_up():
    months = [reviewed(RULE, payments(seed, 1000, collapsed=True), 5) for seed in range(1, 11)]
    assert not phicut.monitor(RULE, new_data=pl.concat(months), period="month", **QUICK).passed


def test_a_label_stands_only_for_its_own_period():
    bad, good = payments(1, collapsed=True), payments(2)
    live = pl.concat([reviewed(RULE, bad, 25), reviewed(RULE, good, 6000)])
    first, second = (each := phicut.monitor(RULE, new_data=live, period="month", **QUICK)).periods
    precisions = [period.observed_metrics["precision"] for period in (first, second)]
    pooled = np.average(precisions, weights=[first.flag_rate, second.flag_rate])
    assert each.observed_metrics["precision"] == pytest.approx(pooled)


def test_a_cost_rule_is_priced_as_far_as_its_labels_allow():
    rule, rows = tuned(costs=COSTS), payments(1)
    flagged, fraud, amount = (
        flags(rule, rows),
        rows["fraud"].to_numpy() == 1,
        rows["amount"].to_numpy(),
    )
    paid = np.where(flagged, 20 * ~fraud, amount * fraud).mean()
    whole = phicut.monitor(rule, new_data=rows, **QUICK)
    assert (whole.metric, whole.observed, whole.by_labels) == ("cost", pytest.approx(paid), True)
    assert whole.observed_interval == pytest.approx(
        phicut.evaluate(rule, data=rows).interval, rel=0.05
    )
    seen = phicut.monitor(rule, new_data=labelled(rows, flagged), **QUICK).observed_metrics
    assert seen["saving"] == pytest.approx((amount * fraud).mean() - paid)
    assert np.isnan(seen["cost"])
    assert phicut.monitor(rule, new_data=rows.drop("fraud"), **QUICK).aim_met is None


@pytest.mark.parametrize("aim", [{}, {"costs": COSTS}])
def test_rows_too_many_to_keep_give_the_same_figures(aim, tmp_path, monkeypatch):
    rule, rows = tuned(**aim), payments(1, 40_000)
    live = labelled(rows, flags(rule, rows) | (np.arange(len(rows)) % 4 == 0))
    exact = phicut.monitor(rule, new_data=live, **QUICK)
    monkeypatch.setattr(counting, "_MOST_ENTRIES", 6000)
    rounded = phicut.monitor(rule, new_data=live, **QUICK)
    assert rounded.observed != exact.observed
    assert rounded.observed_interval == pytest.approx(exact.observed_interval, rel=0.03)
    assert rounded.observed_metrics["precision"] == pytest.approx(
        exact.observed_metrics["precision"]
    )
    monkeypatch.setattr(tables, "BATCH_ROWS", 3000)
    live.reverse().write_parquet(tmp_path / "live.parquet")
    streamed = phicut.monitor(rule, new_data=tmp_path / "live.parquet", **QUICK)
    assert streamed.observed_interval == pytest.approx(rounded.observed_interval)


def test_the_command_needs_only_the_rule_and_joins_the_labels(cli, tmp_path):
    RULE.save("rule.json")
    (tmp_path / "live").mkdir()
    months = [payments(1), payments(2, collapsed=True)]
    for at, rows in enumerate(months, 1):
        rows.select("id", "risk", date=pl.date(2025, at, 9)).write_csv(f"live/{at}.csv")
    given = "monitor", "rule.json", "live", "--period", "date", "--every", "month", "--check"
    joined = "--labels", "reviews.csv", "--id", "id"
    for count, status in ((1, 0), (2, 3)):
        reviews = pl.concat(reviewed(RULE, rows) for rows in months[:count])
        reviews.select("id", "fraud").drop_nulls().write_csv("reviews.csv")
        cli(*given, *joined, status=status)
    months[0].filter(fraud=1).select("id").write_csv("reviews.csv")
    found = cli.json("monitor", "rule.json", "live/1.csv", *joined, "--unlisted-negative")
    assert found["observed"] == pytest.approx(phicut.evaluate(RULE, data=months[0]).value)
    assert found["late_labels"]["n_unmatched"] == 0
    assert "with --reference" in cli.error("monitor", "risk>=0.3", "live")


def test_the_weights_of_an_audit_leave_the_flag_rate_alone(cli):
    def audited(rows):
        chance = np.where(rows["risk"] >= 0.305, 1, 0.1)
        chosen = np.random.default_rng(0).random(len(rows)) < chance
        return labelled(rows, chosen).with_columns(chance=chance, w=np.where(chosen, 1 / chance, 1))

    audited(payments(0, 20_000)).drop_nulls().write_csv("reference.csv")
    (live := audited(payments(1, 20_000))).write_csv("live.csv")
    given = "monitor", "risk>=0.305", "live.csv", "--reference", "reference.csv", "--label", "fraud"
    found = cli.json(*given, "--weight", "w", "--label-chance", "chance", "--check")
    assert (found["status"] == "drift", found["advice"]) == (False, "keep")
    assert found["flag_rate"] == pytest.approx((live["risk"] >= 0.305).mean())
    weighted = np.average(live["risk"] >= 0.305, weights=live["w"])
    assert cli.json(*given, "--new-weight", "w")["flag_rate"] == pytest.approx(weighted)
    RULE.save("rule.json")
    assert "--label-chance" in cli.error("monitor", "rule.json", "live.csv", "--weight", "w")
    cli("monitor", "rule.json", "live.csv", "--label-chance", "chance")


def test_a_cost_rule_whose_reviews_were_chosen_by_score_gets_no_false_figure():
    rule, rows = tuned(costs={"fp": 40, "fn": "amount"}), payments(1)
    queue = rows["risk"].rank(descending=True).to_numpy() <= 400
    watch = phicut.monitor(rule, new_data=labelled(rows, queue), **QUICK)
    assert np.isnan([watch.observed, watch.observed_metrics["prevalence"]]).all()
    audited = labelled(rows, queue | (np.arange(len(rows)) % 10 == 0))
    watch = phicut.monitor(rule, new_data=audited, **QUICK)
    assert watch.observed_metrics["prevalence"] == pytest.approx(rows["fraud"].mean(), abs=0.02)
    assert watch.passed


def test_a_bad_label_is_found_in_its_own_file(cli):
    RULE.save("rule.json")
    payments(1).drop("fraud").write_csv("live.csv")
    pl.DataFrame({"id": [6100, 6200, 6300], "fraud": ["1", "0", "?!"]}).write_csv("reviews.csv")
    given = "rule.json", "live.csv", "--labels", "reviews.csv", "--id", "id"
    for command in (["monitor"], ["evaluate", "--partial-labels"]):
        assert "line 4 of reviews.csv (for line 302 of live.csv)" in cli.error(*command, *given)


def test_a_weight_that_would_go_unused_is_refused(cli):
    weights = "--weight", "n", "--weight-kind", "frequency", "--new-weight", "amount"
    assert "--weight cannot be used" in cli.error("monitor", "rule.json", "live.csv", *weights)


def test_censored_rows_are_not_negatives():
    def cohort(seed):
        rng = np.random.default_rng(seed)
        score = rng.normal(size=4000)
        event, lost = rng.exponential(10 * np.exp(-1.5 * score)), rng.exponential(4, 4000)
        columns = {"died": event <= lost, "years": np.minimum(event, lost), "by_then": event <= 5}
        return pl.DataFrame({"s": score, **columns})

    rule = phicut.tune("died", "s", follow_up="years", horizon=5, data=cohort(0), **QUICK).rule
    live = cohort(1)
    true = precision_score(live["by_then"], rule.predict(live["s"]))
    assert precision_score(live["died"], rule.predict(live["s"])) < true - 0.1
    watch = phicut.monitor(rule, new_data=live, **QUICK)
    assert (watch.passed, watch.observed_metrics["precision"]) == (
        True,
        pytest.approx(true, abs=0.03),
    )
    assert phicut.monitor(rule, new_data=live.select("s"), **QUICK).passed
    with pytest.raises(phicut.InputError, match="needs each row's follow-up"):
        phicut.monitor(rule, new_data=live.drop("years"), **QUICK)
    with pytest.raises(phicut.InputError, match="reference's censored rows"):
        phicut.monitor(rule, data=cohort(0), new_data=live, **QUICK)
    known = phicut.monitor(rule, new_data=live, new_labels="by_then", horizon="none", **QUICK)
    assert known.observed_metrics["precision"] == pytest.approx(true)
