import math
import pickle

import numpy as np
import paired
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest

import phicut
from phicut import ThresholdRule, parse_rule
from phicut._stats.binomial import wilson
from phicut._stats.paired import Discordance

RULES = dict.fromkeys(["old", "new"], ThresholdRule(0.5))


def rows(cases, controls=(80, 0, 0, 20)):
    """Of each class, the rows that both get right, only the new, only the old, and neither."""
    sick = np.repeat([1, 0], [sum(cases), sum(controls)])
    old, new = (np.repeat(2 * own, [*cases, *controls]) for own in ([1, 0, 1, 0], [1, 1, 0, 0]))
    return sick, {"old": 1.0 * (old == sick), "new": 1.0 * (new == sick)}


def compared(*counts, **options):
    return phicut.compare(*rows(*counts), rules=RULES, **options)


def words(result):
    return " ".join(str(result).split())


def study():
    rng = np.random.default_rng(0)
    sick = rng.random(300) < 0.3
    doctor = np.where(rng.random(300) < np.where(sick, 0.7, 0.2), "yes", "no")
    crp = (60 + 40 * sick + 30 * rng.normal(size=300)).round()
    return pl.DataFrame({"sick": 1 * sick, "crp": crp, "doctor": doctor})


def test_the_published_example():
    """Bentur's 21 children, in Fagerland, Lydersen and Laake (2014), Stat. Med. 33, 2850."""
    pair = compared((1, 1, 7, 12), metric="sensitivity").difference("new", "old")
    assert pair.interval == pytest.approx((-0.517, -0.026), abs=5e-4)
    assert pair.p_value == pytest.approx(0.0703125)
    assert pair.sensitivity.interval == pair.interval
    assert (pair.sensitivity.only_first, pair.sensitivity.only_second) == (1, 7)


def test_the_statistics_of_any_table():
    rng = np.random.default_rng(0)
    for size in [1, 2, 5, 30, 1000, 10**9] * 10:
        first, second, _ = rng.multinomial(size, rng.dirichlet([0.2] * 3)).tolist()
        table = Discordance(first, second, size)
        low, high = table.tango(0.95)
        assert -1 <= low <= (first - second) / size <= high <= 1
        assert high - low < 4 / math.sqrt(size)
        if 0 < first + second <= 1000:
            assert table.mcnemar() == pytest.approx(binomtest(first, first + second).pvalue)
    assert Discordance(0, 0, 40).tango(0.9)[1] == pytest.approx(wilson(0, 40, 0.9)[1])


@pytest.mark.parametrize(("cases", "margin"), [(36, 0.05), (40, 0.05), (34, 0.1), (75, 0.05)])
def test_false_non_inferiority_by_enumeration(cases, margin):
    assert 0.015 < paired.worst_error(cases, margin) < 0.03


def test_swapped_rules_are_told_which_was_the_standard():
    found = phicut.compare(*rows((100, 3, 0, 10)), rules=dict(reversed(RULES.items())), margin=0.5)
    assert "old is non-inferior to new" in words(found)
    assert "new was given first, and so is the standard" in words(found)


def test_the_exact_test_can_overrule_the_interval():
    assert paired.worst_error(34, 0.1, paired.by_tango) > 0.035
    found = compared((0, 21, 13, 0), margin=0.1)
    assert found.difference("new", "old").sensitivity.interval[0] > -0.1
    assert found.non_inferior_in == {"new": ("specificity",)}
    assert "the exact test fails" in words(found)


@pytest.mark.parametrize(
    ("metric", "gains", "losses"),
    [("recall", 9, 1), ("fnr", 1, 9), ("specificity", 2, 5), ("fpr", 5, 2), ("accuracy", 11, 6)],
)
def test_each_share_has_its_own_discordant_rows(metric, gains, losses):
    found = compared((20, 9, 1, 5), (70, 2, 5, 9), metric=metric, n_resamples=0)
    pair, exact = found.difference("new", "old"), binomtest(gains, gains + losses).pvalue
    assert pair.p_value == pytest.approx(exact)
    assert pair.interval[0] < pair.estimate < pair.interval[1]
    assert found.settled == (exact < 0.05)
    assert (pair.specificity.only_first, pair.specificity.only_second) == (2, 5)


def test_frequencies_count_as_rows():
    sick, scores = rows((1, 1, 1, 1), (1, 1, 1, 1))
    weights = {"sample_weight": [20, 9, 1, 5, 70, 2, 5, 9], "weight_kind": "frequency"}
    found = phicut.compare(sick, scores, rules=RULES, **weights).differences[0]
    assert found.sensitivity == compared((20, 9, 1, 5)).differences[0].sensitivity


@pytest.mark.parametrize("metric", ["recall", "mcc", "f1"])
@pytest.mark.parametrize("design", [{}, {"groups": np.arange(140)}, {"prevalence": 0.1}])
def test_a_few_discordant_rows_settle_nothing(metric, design):
    few = compared((30, 3, 0, 7), metric=metric, **design)
    assert (few.best, few.settled) == ("new", False)
    assert few.difference("new", "old").interval[0] < 0
    assert compared((23, 10, 0, 7), metric=metric, **design).settled


def test_a_tie_is_called_a_tie():
    found = compared((30, 2, 2, 6))
    assert (found.best, found.tied, found.settled) == ("old", ("new",), False)
    assert words(found).startswith("old and new tie in MCC.")
    assert "DeLong" not in words(found)


@pytest.mark.parametrize("design", paired.DESIGNS)
def test_agreement_shows_non_inferiority_only_on_enough_cases(design):
    few, many = (
        paired.study(design, cases, 0, 0, np.random.default_rng(0), margin=0.05)
        for cases in (40, 400)
    )
    assert (few.non_inferior, many.non_inferior) == ({"new": False}, {"new": True})
    assert math.isnan(few.differences[0].sensitivity.p_value) == (design != "independent")


def test_labels_that_either_test_prompted_are_refused():
    sick, scores = rows((100, 50, 50, 20), (500, 50, 50, 10))
    verified = np.where(scores["old"] + scores["new"] > 0, sick, np.nan)
    with pytest.raises(phicut.InputError, match="one score alone decided"):
        phicut.compare(verified, scores, rules=RULES, partial_labels=True)
    rules = {"old": RULES["old"], "both": parse_rule("old>=1 and new>=1")}
    with pytest.raises(phicut.InputError, match="'new' is read only by the rule 'both'"):
        phicut.compare(verified, scores, rules=rules, partial_labels=True)


@pytest.mark.parametrize(("sign", "cut", "audit"), [(1, 1.5, 0), (-1, 1.5, 0.02), (1, 3, 0)])
def test_labels_that_either_tuned_score_prompted_are_refused(sign, cut, audit):
    rng = np.random.default_rng(0)
    sick = rng.random(4000) < 0.1
    old, new = rng.normal(1.5 * sick, size=(2, 4000))
    scores = {"old": old, "new": sign * new}
    options = {"direction": {"new": "higher" if sign > 0 else "lower"}, "n_resamples": 0}
    verified = np.where((old > 1.5) | (new > cut) | (rng.random(4000) < audit), sick, np.nan)
    with pytest.raises(phicut.InputError, match="one score alone decided"):
        phicut.compare(verified, scores, partial_labels=True, **options)
    verified = np.where((old > 1.5) | (rng.random(4000) < 0.2), sick, np.nan)
    assert phicut.compare(verified, scores, partial_labels=True, **options).best in scores


def test_resampled_intervals_are_about_as_wide_as_tangos():
    counts = (200, 30, 20, 50), (80, 0, 0, 20)
    exact, resampled = (
        compared(*counts, **design).differences[0].sensitivity.interval
        for design in ({}, {"groups": np.arange(400)})
    )
    assert resampled == pytest.approx(exact, abs=0.008)


def test_written_rules_and_two_on_one_column():
    frame = study()
    texts = {"doctor": "doctor==yes", "low": "crp>=70", "high": "crp>=90"}
    texts["either"] = "crp>=90 or doctor==yes"
    rules = {name: parse_rule(text) for name, text in texts.items()}
    found = phicut.compare("sick", rules=rules, data=frame, margin=0.1)
    cases = frame.filter(sick=1)
    gained = len(cases.filter(pl.col("crp") >= 90, doctor="no"))
    rate = found.difference("either", "doctor").sensitivity
    assert (rate.only_first, rate.only_second) == (gained, 0)
    assert rate.estimate == pytest.approx(gained / len(cases))
    assert math.isnan(found.difference("low", "high").auc_p_value)
    assert found.results["low"].rule.score_column == "crp"
    assert found.non_inferior_in["either"] == ("sensitivity",)
    assert found == phicut.compare(frame["sick"], frame.drop("sick"), rules=rules, margin=0.1)
    assert found == pickle.loads(pickle.dumps(found))
    assert "Tango" in found.to_html()


def test_decision_curves_are_drawn_together():
    frame, rules = study(), {"doctor": parse_rule("doctor==yes")}
    found = phicut.compare("sick", ["crp"], rules=rules, data=frame, n_resamples=0)
    ax = phicut.plot.decision_curve(found, ax=Figure().subplots())
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert lines.keys() == {"crp", "doctor", "treat all", "treat none"}
    tp, fp = (len(frame.filter(doctor="yes", sick=sick)) for sick in (1, 0))
    assert lines["doctor"][19] == pytest.approx([0.2, (tp - fp / 4) / 300])


def test_the_command(cli):
    study().write_csv("rows.csv")
    given = "compare", "rows.csv", "--label=sick", "--rule=crp>=90"
    found = cli.json(*given, "--rule=crp>=89", "--margin=0.1", "--check", "--out=best.json")
    assert found["non_inferior"] == {"crp>=89": True}
    assert phicut.load_rule("best.json").score_column == "crp"
    assert cli.json(*given, "--score=crp")["results"].keys() == {"crp", "crp>=90"}
    cli(*given, "--rule=doctor==yes", "--margin=0.01", "--check", status=3)
    assert "--margin" in cli.error(*given, "--rule=doctor==yes", "--check")
    assert "would be tuned" in cli.error(*given, "--score=crp", "--margin=0.1")
    assert "between 0 and 1" in cli.error(*given, "--rule=crp>=80", "--margin=5")
