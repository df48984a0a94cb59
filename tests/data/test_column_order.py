"""Columns are paired by their names, and those that seem to be something else are refused."""

import numpy as np
import polars as pl
import pytest
from scipy import special

import phicut

RNG = np.random.default_rng(0)
KIND = RNG.integers(0, 3, 200)
SCORES = RNG.normal(size=(200, 3)) + 3 * np.eye(3)[KIND]
GRADES = ["absent", "mild", "marked"]


FORMS = [".pred_{}", "P({})", "{} probability", "prob{}", "{}", "proba[{}]", "P_{}_V2"]


@pytest.mark.parametrize("case", [str, str.title, str.upper])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", [2, 3])
def test_class_columns_are_paired_by_name(form, case, size):
    grades = ["mild", "absent", "marked"][:size]
    y, scores = np.array(grades)[KIND[size > KIND]], SCORES[size > KIND, :size]
    frame = pl.DataFrame(scores, [form.format(case(grade)) for grade in grades])
    tuned = phicut.tune(y, frame, method="exact", n_resamples=0)
    assert tuned.rule.classes == tuple(grades)
    assert (tuned.rule.predict(scores) == y).mean() > 0.95
    assert not tuned.warnings


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        ([2, 0, 1], ["proba[2]", "proba[0]", "proba[1]"]),
        ([1.0, -1.0, 10.0], ["p1", "p-1", "p10"]),
        (["B", "A-", "A+"], ["p_B", "p_A-", "p_A+"]),
        (["severe", "mild", "none"], ["p_sev", "p_mild", "p_no_disease"]),
        (["very high", "high", "low"], ["pVeryHigh", "score_high", "low risk"]),
        ([1, 2, 3], ["p0", "p1", "p2"]),
        ([0, 1, 2], ["score_1", "score_2", "score_3"]),
        (["a", "b", "p"], ["p_one", "p_two", "p_three"]),
        (["legit", "fraud"], ["p_not_fraud", "p_fraud"]),
        ([True, False], ["p1", "p0"]),
        ([0, 1], ["rest", "p1"]),
    ],
)
def test_harder_names(classes, names):
    rows = len(classes) > KIND
    frame = pl.DataFrame(SCORES[rows, : len(classes)], names)
    tuned = phicut.tune(np.array(classes)[KIND[rows]], frame, method="exact", n_resamples=0)
    assert tuned.rule.classes == tuple(classes)


@pytest.mark.parametrize(
    "names", [["healthy", "p_mild", "bad"], ["mild_1", "mild_2", "x"], ["p2", "p0", "p1"]]
)
def test_names_that_settle_only_some_classes_need_the_rest_named(names):
    y, frame = np.array(GRADES)[KIND], pl.DataFrame(SCORES, names)
    with pytest.raises(phicut.InputError, match=r"do not settle which.*with classes="):
        phicut.tune(y, frame, n_resamples=0)
    assert phicut.tune(y, frame, classes=GRADES, n_resamples=0).in_sample.value > 0.9


def test_classes_that_are_given_outrank_the_names():
    frame = pl.DataFrame(SCORES, GRADES[::-1])
    with pytest.warns(UserWarning, match="their names point to another order"):
        tuned = phicut.tune(np.array(GRADES)[KIND], frame, classes=GRADES, n_resamples=0)
    assert (tuned.rule.predict(frame) == np.array(GRADES)[KIND]).mean() > 0.9
    assert phicut.evaluate(tuned.rule, np.array(GRADES)[KIND], frame).value > 0.9


def test_the_positive_of_two_classes_does_not_follow_the_columns():
    frame = {"y": np.where(KIND == 0, "cat", "dog"), "p_cat": SCORES[:, 0], "p_dog": -SCORES[:, 0]}
    rules = [
        phicut.tune("y", names, data=frame, n_resamples=0).rule
        for names in (["p_cat", "p_dog"], ["p_dog", "p_cat"])
    ]
    assert [rule.positive for rule in rules] == ["dog", "dog"]


@pytest.mark.parametrize("remembered", [False, True])
@pytest.mark.parametrize("size", [2, 3])
def test_a_rule_finds_its_classes_among_other_names(remembered, size, cli):
    y, scores = np.array(GRADES)[KIND[size > KIND]], SCORES[size > KIND, :size]
    own = pl.DataFrame(scores, [f"old {g}" for g in GRADES[:size]]) if remembered else scores
    tuned = phicut.tune(y, own, classes=GRADES[:size], n_resamples=0)
    rule, names = tuned.rule, [f"P({grade})" for grade in GRADES[:size]][::-1]
    frame, expected = pl.DataFrame(scores[:, ::-1], names), rule.predict(scores).tolist()
    assert rule.predict(frame).tolist() == expected
    assert frame.select(rule.to_polars(names))["prediction"].to_list() == expected
    assert phicut.evaluate(rule, y, frame, n_resamples=0).value == tuned.in_sample.value
    frame.with_columns(y=y).write_csv("rows.csv")
    rule.save("rule.json")
    flags = ["rule.json", "rows.csv", *(f"--score={name}" for name in names)]
    assert pl.read_csv(cli("apply", *flags).stdout_bytes)["prediction"].to_list() == expected
    assert cli.json("evaluate", *flags, "--label=y")["value"] == tuned.in_sample.value
    shown = cli.json("tune", *flags[1:], "--label=y", "--resamples=0")
    assert shown["rule"]["classes"] == GRADES[:size][::-1]


def test_a_rule_takes_automatic_names_for_positions_and_refuses_doubtful_ones():
    rule = phicut.MulticlassRule((2, 0, 1), np.eye(3), np.zeros(3))
    assert rule.predict(pl.DataFrame(np.eye(3))).tolist() == [2, 0, 1]
    rule = phicut.MulticlassRule(tuple(GRADES), np.eye(3), np.zeros(3))
    assert rule.predict(pl.DataFrame(np.eye(3), ["a", "p_mild", "c"])).tolist() == GRADES
    with pytest.raises(phicut.InputError, match="'p_mild' seems to be for 'mild'"):
        rule.predict(pl.DataFrame(np.eye(3), ["p_mild", "b", "c"]))


def test_label_columns_are_paired_by_name(cli):
    y = pl.DataFrame(np.eye(3, dtype=int)[KIND], ["is_spam", "is_toxic", "is_very_toxic"])
    scores = pl.DataFrame(SCORES, ["p_spam", "p_toxic", "p_very_toxic"])
    shuffled, asked = scores[:, [2, 0, 1]], {"method": "exact", "n_resamples": 0}
    tuned = phicut.tune(y, scores, **asked)
    assert phicut.tune(y, shuffled, **asked) == tuned
    renamed = shuffled.rename(str.upper)
    assert np.array_equal(tuned.rule.predict(renamed), tuned.rule.predict(SCORES))
    other = y[:, [1, 2, 0]].rename(lambda name: name.replace("is", "has"))
    assert phicut.evaluate(tuned.rule, other, renamed).value == tuned.in_sample.value
    y.hstack(scores).write_csv("rows.csv")
    flags = [*(f"--label={n}" for n in y.columns), *(f"--score={n}" for n in shuffled.columns)]
    shown = cli.json("tune", "rows.csv", *flags, "--method=exact", "--resamples=0")
    assert shown["in_sample"]["value"] == tuned.in_sample.value
    with pytest.raises(phicut.InputError, match="'p_spam' seems to be for 'is_spam'"):
        phicut.tune(y, pl.DataFrame(SCORES, ["a", "p_spam", "c"]), **asked)


@pytest.mark.filterwarnings("ignore:The positives tend")
@pytest.mark.parametrize("sign", [1, -1])
def test_rival_scores_are_not_taken_for_class_scores_in_silence(sign):
    y = KIND == 1
    rivals = sign * (RNG.normal(size=(200, 2)) + np.c_[y, 2 * y])
    with pytest.raises(phicut.InputError, match="use compare"):
        phicut.tune(y, rivals, n_resamples=0)
    with pytest.warns(UserWarning, match="use compare"):
        phicut.tune(y, rivals, direction="higher", n_resamples=0)
    assert not phicut.tune(y, SCORES[:, :2], n_resamples=0).warnings


def test_guesses_about_a_file_of_several_scores_are_reported(cli):
    frame = pl.DataFrame(SCORES, ["a", "b", "c"]).with_columns(y=KIND)
    frame.write_csv("rows.csv", separator=";")
    tuned = phicut.tune("y", ["a", "b", "c"], data="rows.csv", n_resamples=0)
    assert "semicolons" in tuned.warnings[0]
    assert "semicolons" in phicut.evaluate(tuned.rule, "y", [*"abc"], data="rows.csv").warnings[0]
    flags = ["--label=y", "--score=a", "--score=b", "--score=c", "--classes=0,1,2", "--report=r"]
    assert "semicolons" in cli("tune", "rows.csv", *flags, "--resamples=0").stdout
    with open("r", encoding="utf-8") as page:
        assert "semicolons" in page.read()


@pytest.mark.parametrize("side", [-1, 1])
def test_a_prevalence_at_its_bound_is_warned_of(side):
    y = np.arange(200) < (40 if side < 0 else 160)
    sizes = y.sum(), (~y).sum(), 300
    positives, negatives, normal = (special.ndtri((np.arange(n) + 0.5) / n) for n in sizes)
    scores, new = np.append(positives + 1, negatives), normal + (side > 0) + 0.3 * side
    with pytest.warns(UserWarning, match="at its bound|fit no mixture"):
        assert phicut.estimate_prevalence(y, scores, new).estimate == (side > 0)
