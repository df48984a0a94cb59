"""A new kind of rule is one class, and is judged by its decisions wherever it goes."""

import json
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import SAMPLES
from scipy.stats import beta
from sklearn.metrics import (
    confusion_matrix,
    matthews_corrcoef,
    multilabel_confusion_matrix,
    roc_auc_score,
)

import phicut
from phicut._data import sources
from phicut._rules import storage
from phicut._rules.base import Rule
from phicut._rules.needs import Category, Needs, Output

QUICK = {"n_resamples": 50}


@dataclass(frozen=True)
class Either(Rule):
    """Flags a high CRP or a low blood pressure."""

    crp: float
    pressure: float

    _kind = "either"
    _needs = Needs(["crp", "pressure"], ("crp", "pressure"), ["ill"])
    _outputs = (Output((0, 1)),)

    def _decide(self, scores, extra_columns=None):
        return [(scores[0] >= self.crp) | (scores[1] <= self.pressure)]


class Band(phicut.ThresholdRule):
    """Flags from the threshold up to 2."""

    def _decide(self, scores, extra_columns=None):
        return [(scores[0] >= self.threshold) & (scores[0] < 2)]


class OrFever(phicut.ThresholdRule):
    """It reads a column of names too."""

    _needs = Needs([None], ("crp",), ["ill"], {"symptom": Category("fever")})

    def _decide(self, scores, extra_columns):
        return [(scores[0] >= self.threshold) | (np.asarray(extra_columns["symptom"]) == "yes")]


def patients(seed=0, n=600, prevalence=0.3):
    rng = np.random.default_rng(seed)
    ill = (rng.random(n) < prevalence).astype(int)
    return pl.DataFrame(
        {
            "ill": ill,
            "crp": rng.normal(1.5 * ill),
            "pressure": rng.normal(-1.5 * ill),
            "fever": np.where(rng.random(n) < 0.1 + 0.3 * ill, "yes", "no"),
            "site": rng.choice(["north", "south"], n),
            "loss": rng.uniform(5, 50, n),
            "ward": rng.integers(0, 60, n),
        }
    )


ROWS = patients()
EITHER, BAND = Either(1.5, -1.2), Band(0.5, score_column="crp", label_column="ill")
# Each rule, and its decisions as Polars makes them.
NEW = {
    "two columns": (EITHER, (pl.col("crp") >= 1.5) | (pl.col("pressure") <= -1.2)),
    "a subclass": (BAND, pl.col("crp").is_between(0.5, 2, "left")),
    "a category": (OrFever(1.5), (pl.col("crp") >= 1.5) | (pl.col("fever") == "yes")),
}
new_kinds = pytest.mark.parametrize(("rule", "flags"), NEW.values(), ids=NEW)


def counts(rows, flags, weights=None):
    flagged = rows.select(flags).to_series()
    (tn, fp), (fn, tp) = confusion_matrix(rows["ill"], flagged, sample_weight=weights)
    return tp, fp, fn, tn


@pytest.mark.parametrize(("rule", "columns"), [(EITHER, ["crp", "pressure"]), (BAND, "crp")])
def test_arrays_are_evaluated_as_they_are_predicted(rule, columns):
    y, scores = ROWS["ill"].to_numpy(), ROWS[columns].to_numpy()
    seen = phicut.evaluate(rule, y, scores, **QUICK)
    assert seen.rule is rule
    assert seen.value == pytest.approx(matthews_corrcoef(y, rule.predict(scores)))
    assert seen.interval[0] < seen.value < seen.interval[1]
    assert seen.auc == (None if rule is EITHER else pytest.approx(roc_auc_score(y, scores)))


@new_kinds
@pytest.mark.parametrize("place", ["frame", "file"])
def test_each_segment_is_counted_by_the_decisions(rule, flags, place, tmp_path):
    ROWS.write_csv(path := tmp_path / "rows.csv")
    seen = phicut.evaluate(rule, data=ROWS if place == "frame" else path, by="site", **QUICK)
    assert seen.counts == counts(ROWS, flags)
    assert list(seen.segments) == ["north", "south"]
    for site, own in seen.segments.items():
        assert (own.rule, own.counts) == (rule, counts(ROWS.filter(site=site), flags))
    assert str(rule) in " ".join(str(seen).split())
    assert json.loads(json.dumps(seen.to_dict()))["rule"] == rule.to_dict()


@new_kinds
def test_weights_groups_costs_and_guarantees_go_by_the_decisions(rule, flags):
    def evaluated(**options):
        return phicut.evaluate(rule, data=ROWS, **options, **QUICK)

    weighted = evaluated(sample_weight="loss", groups="ward")
    assert weighted.counts == pytest.approx(counts(ROWS, flags, ROWS["loss"]))

    tp, fp, fn, _ = counts(ROWS, flags)
    missed = ROWS.filter(~flags, ill=1)["loss"].sum()
    priced = evaluated(costs={"fp": 3, "fn": "loss"}, by="site")
    assert priced.value == pytest.approx((3 * fp + missed) / len(ROWS))
    assert priced.segments["north"].counts == counts(ROWS.filter(site="north"), flags)
    assert ("cut" in priced.baselines) == (rule is not EITHER)
    assert "flag" in str(priced)

    least = beta.ppf(0.05, tp, fn + 1)
    for limit in (least - 0.01, least + 0.01):
        sure = evaluated(constraints=f"recall>={limit:.3f}", guarantee=True)
        assert sure.passed == (limit < least)


def test_only_a_plain_cut_is_counted_from_a_stream(tmp_path, monkeypatch):
    ROWS.write_parquet(path := tmp_path / "rows.parquet")
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 0)
    assert phicut.evaluate(BAND, data=path, **QUICK).counts == counts(ROWS, NEW["a subclass"][1])

    monkeypatch.setattr(sources, "MAX_LOADED_BYTES", 100)
    plain = phicut.evaluate(phicut.ThresholdRule(0.5), "ill", "crp", data=path, **QUICK)
    assert plain.counts == counts(ROWS, pl.col("crp") >= 0.5)
    with pytest.raises(phicut.InputError, match="not a threshold, the rows are held in memory"):
        phicut.evaluate(BAND, data=path)


def test_a_threshold_for_each_segment_and_two_class_scores_are_priced():
    y, crp, site = (ROWS[name].to_numpy() for name in ("ill", "crp", "site"))
    by_site = phicut.SegmentRule({"north": phicut.ThresholdRule(0.2)}, phicut.ThresholdRule(1.1))
    for rule, scores, by, flags in [
        (by_site, crp, site, pl.col("crp") >= pl.when(site="north").then(0.2).otherwise(1.1)),
        (phicut.PairRule(1, difference=True), np.c_[-crp, crp], None, pl.col("crp") >= 0.5),
    ]:
        seen = phicut.evaluate(rule, y, scores, by=by, costs={"fp": 1, "fn": 5}, **QUICK)
        _, fp, fn, _ = counts(ROWS, flags)
        assert seen.value == pytest.approx((fp + 5 * fn) / len(ROWS))
        assert "cost" in str(seen)


@new_kinds
def test_it_is_monitored_by_its_decisions(rule, flags):
    reference, later = patients(1, 3000), patients(2, 3000, prevalence=0.6)
    watch = phicut.monitor(rule, data=reference, new_data=later.drop("ill"), **QUICK)
    flagged = later.select(flags).to_series()
    assert watch.flag_rate == pytest.approx(flagged.mean())
    assert watch.prevalence == pytest.approx(0.6, abs=0.08)
    assert watch.estimate == pytest.approx(matthews_corrcoef(later["ill"], flagged), abs=0.08)
    assert (watch.status, watch.suggested) == ("prevalence", None)
    assert str(watch)


@new_kinds
def test_it_is_a_polars_expression_and_no_sql_of_another_rule(rule, flags):
    rows = ROWS.with_columns(pl.when(pl.col("ward") > 0).then("crp").alias("crp"))
    wanted = pl.when(pl.col("crp").is_not_null()).then(flags.cast(int))
    assert rows.select(rule.to_polars())["prediction"].equals(rows.select(wanted).to_series())
    for export in (rule.to_sql, rule.to_spark):
        with pytest.raises(phicut.InputError, match=f"{type(rule).__name__} cannot be written"):
            export()


def test_a_rule_on_two_columns_is_saved_loaded_applied_and_reported(cli, monkeypatch):
    EITHER.save("rule")
    ROWS.reverse().select(reversed(ROWS.columns)).write_csv("rows.csv")
    assert "does not know" in cli.error("apply", "rule", "rows.csv")
    monkeypatch.setitem(storage.KINDS, "either", Either)
    assert phicut.load_rule("rule") == EITHER

    cli("apply", "rule", "rows.csv", "--out", "decided.csv")
    decided, (_, flags) = pl.read_csv("decided.csv"), NEW["two columns"]
    assert decided["prediction"].equals(decided.select(flags.cast(int)).to_series())
    seen = cli.json("evaluate", "rule", "rows.csv", "--resamples", 50, "--report", "page.html")
    assert tuple(seen["counts"].values()) == counts(ROWS, flags)
    assert "Either cannot be written as SQL" in Path("page.html").read_text()


def test_a_column_that_the_rule_reads_is_asked_for():
    for call in (OrFever(1).predict, lambda scores: phicut.evaluate(OrFever(1), [0, 1], scores)):
        with pytest.raises(phicut.InputError, match=r"also reads.*'fever'"):
            call([1, 2])


def test_a_subclass_is_not_saved_as_the_rule_that_it_differs_from(tmp_path):
    BAND.save(tmp_path / "rule")
    with pytest.raises(phicut.InputError, match="kind 'Band'"):
        phicut.load_rule(tmp_path / "rule")


def test_compare_goes_by_a_fixed_rules_decisions():
    rules = {"crp": BAND, "pressure": phicut.ThresholdRule(-0.7, "lower")}
    found = phicut.compare("ill", list(rules), rules=rules, data=ROWS, **QUICK)
    flags = NEW["a subclass"][1], pl.col("pressure") <= -0.7
    first, second = (matthews_corrcoef(ROWS["ill"], ROWS.select(f).to_series()) for f in flags)
    difference = found.difference("crp", "pressure")
    assert difference.estimate == pytest.approx(first - second)
    assert np.mean(difference.interval) == pytest.approx(first - second, abs=0.04)
    assert "its rule says (fixed)" in found.to_html()


def reversing(rule):
    """The same fields, in a subclass that gives the outcomes in the opposite order."""

    class Reversed(type(rule)):
        def _decide(self, scores, extra_columns={}):  # noqa: B006
            last = len(self._outputs[0].outcomes) - 1
            return [last - own.astype(int) for own in super()._decide(scores, extra_columns)]

    return Reversed(**{f.name: getattr(rule, f.name) for f in fields(rule) if f.init})


def test_a_subclass_of_each_binary_kind_is_evaluated_by_its_own_decisions():
    y, crp, site, loss = (ROWS[name].to_numpy() for name in ("ill", "crp", "site", "loss"))
    for scores, given in [
        (np.column_stack([-crp, crp]), {}),
        (crp, {"by": site}),
        (crp, {"costs": {"fp": 9, "fn": loss}}),
    ]:
        rule = phicut.tune(y, scores, n_resamples=0, **given).rule
        tp, fp, fn, tn = phicut.evaluate(rule, y, scores, n_resamples=0, **given).counts
        seen = phicut.evaluate(reversing(rule), y, scores, n_resamples=0, **given)
        assert seen.counts == (fn, tn, tp, fp)


def test_a_subclass_for_triage_classes_or_labels_is_evaluated_by_its_own_decisions():
    y, crp = ROWS["ill"].to_numpy(), ROWS["crp"].to_numpy()
    zones = phicut.TriageRule(0, 1.5)
    seen = phicut.evaluate(reversing(zones), y, crp, by=ROWS["site"], **QUICK)
    assert seen.counts == phicut.evaluate(zones, y, crp, **QUICK).counts[::-1]
    assert str(seen.segments["north"].rule) in " ".join(str(seen).split())

    rng = np.random.default_rng(0)
    scores, kinds = rng.random((200, 3)), rng.integers(0, 3, 200)
    classes = reversing(phicut.MulticlassRule((0, 1, 2), np.eye(3), np.zeros(3)))
    table = confusion_matrix(kinds, 2 - scores.argmax(axis=1))
    assert np.array_equal(phicut.evaluate(classes, kinds, scores, **QUICK).counts, table)

    labels, truth = reversing(phicut.MultilabelRule((phicut.ThresholdRule(0.3),) * 3)), scores > 0.5
    tables = multilabel_confusion_matrix(truth, scores < 0.3)
    each = phicut.evaluate(labels, truth, scores, **QUICK).per_class.values()
    assert [own.counts for own in each] == [(tp, fp, fn, tn) for (tn, fp), (fn, tp) in tables]


class ReviewAbroad(phicut.ThresholdRule):
    """Its three outcomes fit no task."""

    _needs = Needs([None], ("risk",), ["bad"], {"by": Category("market")})
    _outputs = (Output(("approve", "decline", "review")),)

    def _decide(self, scores, extra_columns):
        return [self._flags(scores[0]) * np.where(extra_columns["by"] == "home", 1, 2)]


def test_a_rule_with_no_table_of_counts_is_applied_and_not_evaluated(cli, monkeypatch):
    monkeypatch.setitem(storage.KINDS, "ReviewAbroad", ReviewAbroad)
    ReviewAbroad(0.5).save("rule")
    Path("rows.csv").write_text("risk,market\n0.1,home\n0.9,home\n0.9,abroad\n,home\n")
    lines = cli("apply", "rule", "rows.csv").stdout.splitlines()
    assert [line.split(",")[2] for line in lines[1:]] == ["approve", "decline", "review", ""]
    assert "no other column" in cli.error("apply", "rule", "rows.csv", "--by", "risk")
    with pytest.raises(phicut.InputError, match="3 outcomes"):
        phicut.evaluate(ReviewAbroad(0.5), ["approve", "review"], [0, 1], by=["home", "away"])


def test_an_unknown_kind_is_not_called_damaged(tmp_path):
    stored = json.loads((SAMPLES / "rule-v1-threshold.json").read_text())
    (tmp_path / "rule").write_text(json.dumps(stored | {"kind": "spline"}))
    with pytest.raises(phicut.InputError, match=r"'spline'.*later phicut") as caught:
        phicut.load_rule(tmp_path / "rule")
    assert "damaged" not in str(caught.value)
