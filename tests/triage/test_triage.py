"""Two cuts, against every pair of cuts in exact fractions, and against known populations."""

import itertools
import json
import pickle
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from helpers import AWKWARD, binormal, covers, often_enough, problems
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import phicut
from phicut import InfeasibleError, InputError, TriageRule

pytestmark = pytest.mark.filterwarnings("ignore:The positives tend")

Y, SCORES = binormal(3000, 0.15)
RATES = {"rule_out": "sensitivity>=0.95", "rule_in": "specificity>=0.98"}
PREDICTIVE = {"rule_out": "npv>=0.98", "rule_in": "precision>=0.7"}


def share(part, rest):
    return part / (part + rest) if part + rest else 0


FORMULAS = {
    "recall": lambda tp, fp, fn, tn: share(tp, fn),
    "specificity": lambda tp, fp, fn, tn: share(tn, fp),
    "precision": lambda tp, fp, fn, tn: share(tp, fp),
    "npv": lambda tp, fp, fn, tn: share(tn, fn),
    "f1": lambda tp, fp, fn, tn: share(2 * tp, fp + fn),
    "accuracy": lambda tp, fp, fn, tn: share(tp + tn, fp + fn),
}


class Rows:
    """A tiny problem, in exact shares of the population."""

    def __init__(self, problem, direction, prevalence):
        self.labels, self.scores, self.weights = problem
        mass = [Fraction(w) for w in self.weights or [1] * len(self.labels)]
        totals = [sum(w for w, y in zip(mass, self.labels, strict=True) if y == c) for c in (0, 1)]
        rate = totals[1] / sum(totals) if prevalence is None else Fraction(prevalence)
        scales = (1 - rate) / totals[0], rate / totals[1]
        self.mass = [w * scales[y] for w, y in zip(mass, self.labels, strict=True)]
        self.keywords = {"direction": direction, "prevalence": prevalence, "n_resamples": 0}
        values = sorted(set(self.scores.tolist()), reverse=direction == "higher")
        self.cuts = [
            self.counts([score in values[:size] for score in self.scores.tolist()])
            for size in range(len(values) + 1)
        ]

    def counts(self, flags):
        rows = list(zip(self.mass, flags, self.labels, strict=True))
        cells = itertools.product((1, 0), repeat=2)
        return [sum(w for w, *place in rows if tuple(place) == cell) for cell in cells]

    def pairs(self):
        return ((o, i) for i, o in itertools.combinations_with_replacement(self.cuts, 2))

    def triage(self, **asked):
        """The counts of both cuts, by what the rule predicts."""
        given = {"sample_weight": self.weights, **self.keywords, **asked}
        found = phicut.triage(self.labels, self.scores, **given)
        decided = found.rule.predict(self.scores)
        pair = self.counts(decided != 0), self.counts(decided == 1)
        assert found.undecided == pytest.approx(float(width(*pair)))
        return pair


def width(outer, inner):
    return sum(outer[:2]) - sum(inner[:2])


TINY = st.builds(
    Rows, problems(), st.sampled_from(["higher", "lower"]), st.sampled_from([None, 0.25])
)
LIMITS = st.sampled_from([0.25, 0.5, 0.75, 1])


@settings(max_examples=25)
@given(
    rows=TINY,
    rule_out=st.tuples(st.sampled_from(["recall", "npv", "f1"]), LIMITS),
    rule_in=st.tuples(st.sampled_from(["specificity", "precision", "accuracy"]), LIMITS),
)
def test_no_pair_of_cuts_leaves_fewer_undecided(every_path, rows, rule_out, rule_in):
    def allowed(pair):
        limits = zip((rule_out, rule_in), pair, strict=True)
        return all(FORMULAS[name](*counts) >= limit for (name, limit), counts in limits)

    asked = {"rule_out": "{}>={}".format(*rule_out), "rule_in": "{}>={}".format(*rule_in)}
    widths = [width(*pair) for pair in rows.pairs() if allowed(pair)]
    if not widths:
        with pytest.raises(InfeasibleError):
            rows.triage(**asked)
        return
    pair = rows.triage(**asked)
    assert (allowed(pair), width(*pair)) == (True, min(widths))


@settings(max_examples=25)
@given(
    rows=TINY,
    budget=st.sampled_from([0, 0.125, 0.25, 0.5]),
    metric=st.sampled_from(["f1", "accuracy", "recall"]),
)
def test_no_pair_of_cuts_does_better_within_the_budget(every_path, rows, budget, metric):
    def rank(pair):
        (tp, _, fn, _), (_, fp, _, tn) = pair
        return FORMULAS[metric](tp, fp, fn, tn), -fn, -fp, -width(*pair)

    best = max(rank(pair) for pair in rows.pairs() if width(*pair) <= budget)
    assert rank(rows.triage(max_undecided=budget, metric=metric)) == best


@pytest.mark.parametrize(
    "asked",
    [
        PREDICTIVE,
        PREDICTIVE | {"guarantee": True},
        RATES | {"rule_in": "lr_positive>=3", "guarantee": True},
        {"max_undecided": 0.1},
    ],
)
def test_binning_order_and_direction_change_nothing(asked, monkeypatch):
    whole = phicut.triage(Y, SCORES, n_resamples=20, **asked)
    mirrored = phicut.triage(Y, -SCORES, direction="lower", n_resamples=0, **asked).rule
    assert (-mirrored.high, -mirrored.low) == (whole.rule.low, whole.rule.high)
    monkeypatch.setattr("phicut._data.sources.IN_MEMORY_BYTES", 0)
    for name, size in {"capacity": 50, "n_bins": 64}.items():
        monkeypatch.setattr(f"phicut._search.source.Source.{name}", size)
    frame = pl.DataFrame({"y": Y, "s": SCORES}).sort("s").lazy()
    streamed = phicut.triage("y", "s", data=frame, n_resamples=20, **asked)
    assert streamed.zones == whole.zones
    assert (streamed.rule.low, streamed.rule.high) == (whole.rule.low, whole.rule.high)


def test_one_cut_that_meets_both_is_the_best_such_cut():
    found = phicut.triage(Y, SCORES, rule_out="recall>=0.8", rule_in="fpr<=0.3", metric="f1")
    best = phicut.optimize(Y, SCORES, constraints=["recall>=0.8", "fpr<=0.3"], metric="f1")
    assert found.rule.low == found.rule.high == best.rule.threshold
    assert (found.undecided, found.undecided_interval) == (0, (0, 0))
    assert "There is no undecided zone" in repr(found)


def test_guaranteed_rates_spend_no_more_than_the_chance_of_error():
    found = phicut.triage(Y, SCORES, **RATES, guarantee=True, n_resamples=0)
    (missed, _), _, (_, false_alarms) = found.counts

    def spent(misses, alarms):
        return stats.binom.cdf(misses, Y.sum(), 0.05) + stats.binom.cdf(alarms, (~Y).sum(), 0.02)

    assert spent(missed, false_alarms) <= 0.05 < spent(missed, false_alarms + 1)
    assert found.rule.low in SCORES[Y]


def test_a_guarantee_holds_where_precision_is_just_too_low_everywhere(monkeypatch):
    """The hardest case for a search: any rule that is returned breaks the constraint."""
    monkeypatch.setattr("phicut._triage.aims.advice_for", lambda *_: "")  # it simulates studies
    rng, returned = np.random.default_rng(0), []
    for _ in range(150):
        y, scores = rng.random(300) < 0.699, rng.integers(100, size=300)
        asked = {"rule_out": "recall>=0.01", "rule_in": "precision>=0.7", "confidence": 0.6}
        try:
            returned.append(bool(phicut.triage(y, scores, **asked, guarantee=True, n_resamples=0)))
        except InfeasibleError:
            returned.append(False)
    assert any(returned)
    assert often_enough(~np.array(returned), 0.8)  # precision has half of the chance of error


@pytest.mark.slow
def test_intervals_cover_and_estimates_allow_for_the_choice():
    runs, errors = [], []
    for seed in range(40):
        y, scores = binormal(500, 0.2, seed)
        found = phicut.triage(y, scores, **RATES, n_resamples=100)
        low, high = found.rule.low, found.rule.high
        laws = stats.norm(2), stats.norm()
        zone = np.dot([0.2, 0.8], [law.cdf(high) - law.cdf(low) for law in laws])
        runs.append((found.undecided_interval, zone))
        figures = found.ruling_out.estimates["recall"], found.ruling_out.metrics["recall"]
        errors.append(np.subtract(figures, laws[0].sf(low)))
    assert covers(*zip(*runs, strict=True))
    corrected, flattered = np.mean(errors, axis=0)
    assert corrected < flattered - 0.003


def test_groups_widen_the_intervals_and_frequencies_are_rows():
    y, scores = np.repeat(Y[:500], 4), np.repeat(SCORES[:500], 4)
    plain, grouped = (
        phicut.triage(y, scores, **RATES, groups=g, n_resamples=200)
        for g in (None, np.arange(2000) // 4)
    )
    assert np.ptp(grouped.undecided_interval) > 1.6 * np.ptp(plain.undecided_interval)
    asked = PREDICTIVE | {"guarantee": True, "n_resamples": 0}
    weighted = {"sample_weight": np.full(500, 4), "weight_kind": "frequency"}
    counted = phicut.triage(Y[:500], SCORES[:500], **asked, **weighted)
    assert counted.rule == phicut.triage(y, scores, **asked).rule


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_scores_give_the_table_that_predict_gets(kind):
    y, scores = Y[:400], AWKWARD[kind](SCORES[:400])
    for asked in (RATES, {"max_undecided": 0.2}):
        found = phicut.triage(y, scores, **asked, n_resamples=20)
        decided = found.rule.predict(scores)
        table = tuple(
            (sum(y[decided == label]), sum(~y[decided == label])) for label in (0, "undecided", 1)
        )
        assert found.counts == phicut.evaluate(found.rule, y, scores, n_resamples=0).counts == table
        assert pickle.loads(pickle.dumps(found)) == found
        json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("asked", "error", "told"),
    [
        ({}, InputError, "Give both rule_out= and rule_in="),
        ({"rule_out": "recall>=0.9"}, InputError, "Give both"),
        (RATES | {"max_undecided": 0.1}, InputError, "rule_out= and rule_in= cannot be used"),
        ({"max_undecided": 0.1, "guarantee": True}, InputError, "guarantee= cannot be used"),
        ({"max_undecided": 5}, InputError, "0.05 for 5%"),
        ({"max_undecided": 0.1, "metric": "flag_rate"}, InputError, "monotone"),
        (RATES | {"rule_in": "each:ppv>=0.5"}, InputError, "each:ppv>=0.5 cannot be used"),
        (RATES | {"rule_out": "gap:npv<=0.5"}, InputError, "gap:npv<=0.5 cannot be used"),
        (RATES | {"direction": "auto"}, InputError, "direction='auto' cannot"),
        (RATES | {"undecided_label": "True"}, InputError, "one of the two classes"),
        (RATES | {"undecided_label": None}, InputError, "must be a name"),
        (RATES | {"guarantee": True, "groups": np.arange(3000) // 2}, InputError, "with groups"),
        (RATES | {"rule_in": "mcc>=0.9"}, InfeasibleError, "For rule_in: .* the highest mcc"),
        (RATES | {"rule_out": "recall>=0.999", "guarantee": True}, InfeasibleError, "too few"),
        ({"rule_out": "fpr<=0.02", "rule_in": "recall>=0.95"}, InfeasibleError, "swapped"),
        (RATES | {"rule_out": "recall>=1", "guarantee": True}, InfeasibleError, "No number of"),
        (RATES | {"rule_in": "fpr<=0", "guarantee": True}, InfeasibleError, "No number of"),
        (PREDICTIVE | {"direction": "lower"}, InfeasibleError, "use direction='higher'"),
        (RATES | {"rule_in": "ppv[a]>=0.5"}, InputError, "triage takes only one"),
    ],
)
def test_refusals_name_the_cause(asked, error, told):
    with pytest.raises(error, match=told):
        phicut.triage(Y, SCORES, **asked)


@pytest.mark.parametrize(
    ("asked", "told"),
    [
        ({}, "It leaves 25% of these rows undecided."),
        ({"sample_weight": [1, 1, 0.5, 2.5]}, "It leaves 50% of these rows undecided, by weight."),
        ({"prevalence": 0.1}, "At a prevalence of 10%, it leaves 5% of the rows undecided."),
    ],
)
def test_the_summary_says_what_the_undecided_share_is_of(asked, told):
    rows = [0, 0, 1, 1], [1, 1, 5, 3]
    assert told in repr(phicut.evaluate(TriageRule(2, 4), *rows, n_resamples=0, **asked))


class TestEvaluate:
    rule = TriageRule(0.3, 2, positive=True, negative=False)

    def test_each_constraint_binds_its_own_cut(self):
        asked = {"guarantee": True, "interval": "exact", "n_resamples": 20}
        seen = phicut.evaluate(self.rule, Y, SCORES, constraints=["ppv>=0.9", "npv>=0.9"], **asked)
        for cut, text, name in ((0.3, "npv>=0.9", "npv"), (2, "ppv>=0.9", "precision")):
            alone = phicut.evaluate(phicut.ThresholdRule(cut), Y, SCORES, constraints=text, **asked)
            assert seen.metrics[name] == alone.metrics[name]
            assert (seen.intervals[name], seen.bounds[text]) == (
                alone.intervals[name],
                alone.bounds[text],
            )
        assert not seen.passed
        assert phicut.evaluate(self.rule, Y, SCORES, constraints="npv>=0.9", **asked).passed

    def test_a_zones_figures_are_bayes_rule_at_the_prevalence(self):
        zone = phicut.evaluate(self.rule, Y, SCORES, prevalence=0.01).zones["undecided"]
        inside = (SCORES >= 0.3) & (SCORES < 2)
        ratio = inside[Y].mean() / inside[~Y].mean()
        assert zone.likelihood_ratio == pytest.approx(ratio)
        assert zone.risk == pytest.approx(ratio / (ratio + 99))

    def test_segments_may_have_one_class(self):
        site = np.where(np.arange(3000) < 1500, "a", np.where(Y, "ill", "b"))
        seen = phicut.evaluate(self.rule, Y, SCORES, by=site, n_resamples=20)
        shares = {
            s: np.mean(self.rule.predict(SCORES[site == s]) == "undecided") for s in set(site)
        }
        assert {s: own.undecided for s, own in seen.segments.items()} == pytest.approx(shares)
        assert seen.gaps["undecided"].value == pytest.approx(np.ptp(list(shares.values())))
        assert "largest gap" in repr(seen)
        assert "n/a" in repr(seen.segments["ill"])
        json.dumps(seen.to_dict(), allow_nan=False)

    @pytest.mark.parametrize(
        ("asked", "told"),
        [
            ({"costs": {"fp": 1}}, "costs= cannot be used with a triage rule"),
            ({"average": "micro"}, "average= cannot be used with a triage rule"),
            ({"constraints": "mcc>=0.5"}, "mcc>=0.5 cannot be used"),
            ({"constraints": "each:recall>=0.5"}, "each:recall>=0.5 cannot be used"),
        ],
    )
    def test_the_rest_is_refused_by_name(self, asked, told):
        with pytest.raises(InputError, match=told):
            phicut.evaluate(self.rule, Y, SCORES, **asked)
