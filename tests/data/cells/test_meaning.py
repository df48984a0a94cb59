"""What a cell means: odd cells among numbers, spaces, codes, and advice that can be followed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import SAMPLES
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef

import phicut
from phicut import InputError, PlugInClassifier, SegmentRule, ThresholdRule
from phicut._labels import SPACES

FAULTS = SAMPLES / "faults"
FIT = ("--label", "y", "--model", "logistic", "--out", "model")
EXACT = ("--method", "exact", "--resamples", "0")
RNG = np.random.default_rng(0)
GRADE = RNG.integers(1, 9, 300)
Y = (GRADE + RNG.normal(size=300) > 5) * 1
SCORE = (Y + RNG.normal(size=300)).round(3)


def best(cli, file, label, score, *more):
    found = cli.json("tune", file, "--label", label, "--score", score, *EXACT, *more)
    return found["in_sample"]["value"]


def applied(cli, file, column="prediction"):
    return pl.read_csv(cli("apply", "model", file).stdout.encode())[column].to_numpy()


def spoiled(numbers, odd):
    return pd.DataFrame({"x": [*odd, *map(str, numbers[len(odd) :])]})


@pytest.mark.parametrize(
    ("numbers", "odd"),
    [
        (SCORE, ["n.d."]),
        (GRADE, ["3a"]),
        (GRADE, ["#DIV/0!"] * 40),
        (GRADE, ["2-3", "4+"]),
        (GRADE // 5, ["y", "unk", "see note"]),
        (GRADE * 3 + Y, ["refused", "not done", "lost", "n.d."] * 15),
        ([f"{age} y" for age in range(300)], [f"{age} mo" for age in range(100)]),
    ],
)
def test_odd_cells_among_numbers_stop_python_and_the_command(cli, numbers, odd):
    X = spoiled(numbers, odd)
    X.assign(y=Y).to_csv("rows.csv", index=False)
    assert repr(odd[0]) in cli.error("fit", "rows.csv", *FIT)
    with pytest.raises(InputError) as error:
        PlugInClassifier("logistic").fit(X, Y)
    assert repr(odd[0]) in str(error.value)


@pytest.mark.parametrize("odd", ["n.d.", "3a", "#DIV/0!"])
def test_the_advice_for_an_odd_cell_works(cli, odd):
    X = spoiled(GRADE, [odd])
    X.assign(y=Y).to_csv("rows.csv", index=False)
    X.replace(odd, "").assign(y=Y).to_csv("blank.csv", index=False)
    told = cli.error("fit", "rows.csv", *FIT)
    assert ("Write them all one way" if odd == "3a" else "--missing") in told
    assert "--category" in told
    cli("fit", "rows.csv", *FIT, "--category", "x")
    PlugInClassifier("logistic").fit(X.astype("category"), Y)
    cli("fit", "rows.csv", *FIT, "--missing", odd)
    named = applied(cli, "blank.csv", "score")
    cli("fit", "blank.csv", *FIT)
    assert np.array_equal(applied(cli, "blank.csv", "score"), named)


def staged(*segments):
    """The rule flags a score of 0 in these segments alone."""
    cut = ThresholdRule(0, score_column="s")
    return SegmentRule(dict.fromkeys(segments, cut), ThresholdRule(1, score_column="s"), "g")


@pytest.mark.parametrize(
    ("segments", "column", "flags"),
    [
        (["a b"], [*(f"{space}a{space}b{space}" for space in SPACES), "ab"], [1] * 18 + [0]),
        (["a\u00a0b"], ["a b", "a\u202fb", "a\u00a0b", "a_b"], [1, 1, 1, 0]),
        (["02134", 60601], [2134, 60601, 213], [1, 1, 0]),
        (["02134", "x"], ["2134", "02134", "002134"], [1, 1, 0]),
    ],
)
def test_a_segment_is_found_alike_everywhere(cli, database, segments, column, flags):
    rule, frame = staged(*segments), pl.DataFrame({"s": 0.0, "g": column})
    assert rule.predict(frame["s"], by=column).tolist() == flags
    assert frame.select(rule.to_polars()).to_series().to_list() == flags
    assert [
        row[0] for row in database.select(rule.to_sql(dialect=database.dialect), frame)
    ] == flags
    rule.save("model")
    frame.write_csv("rows.csv")
    assert applied(cli, "rows.csv").tolist() == flags


def test_a_number_that_may_be_two_codes_is_not_decided(database):
    rule = staged("07", "007")
    with pytest.raises(InputError, match="7 may be any of the codes '07', '007'"):
        rule.predict([0], by=[7])
    assert rule.predict([0], by=["07"]).tolist() == [1]
    sql = rule.to_sql(dialect=database.dialect)
    assert database.select(sql, pl.DataFrame({"s": [0.0], "g": [7]})) == [(None,)]


def test_spaces_split_no_segment_group_label_or_id(cli):
    clean = pl.DataFrame({"y": np.where(Y, "is ill", "is well"), "s": SCORE})
    clean = clean.with_columns(
        by=pl.Series([f"ward {grade % 2}" for grade in GRADE]),
        group=pl.Series([f"p {row // 4}" for row in range(300)]),
        id=pl.Series([f"r {row}" for row in range(300)]),
    )
    text, odd = pl.col(pl.String), pl.int_range(300) % 2 == 1
    mixed = clean.with_columns(pl.when(odd).then(text.str.replace(" ", "\u00a0")).otherwise(text))
    clean.drop("y").write_csv("scores.csv")
    found = []
    for frame in (clean, mixed):
        frame.write_csv("rows.csv")
        frame.select("id", "y").write_csv("labels.csv")
        asked = "--label", "y", "--score", "s", "--positive", "is ill", "--resamples", "50"
        split = cli.json("tune", "rows.csv", *asked, "--by", "by", "--group", "group")
        joined = cli.json("tune", "scores.csv", *asked, "--labels", "labels.csv", "--id", "id")
        tuned = phicut.tune(Y, SCORE, by=frame["by"], groups=frame["group"], n_resamples=50)
        found.append((split["rule"], split["interval"], joined["rule"], tuned.rule, tuned.interval))
    assert found[0] == found[1]


def test_labels_that_lost_their_zeros_are_found():
    rule = ThresholdRule(0.5, positive="01", negative="02")
    found = phicut.evaluate(rule, 2 - Y, SCORE, n_resamples=0)
    assert found.value == pytest.approx(matthews_corrcoef(Y, SCORE >= 0.5))
    classes, scores = GRADE % 3 + 1, np.eye(3)[GRADE % 3] + SCORE[:, None] * [0.5, 0, 0.2]
    codes = [f"0{number}" for number in classes]
    rule = phicut.tune(codes, scores, n_resamples=0).rule
    found = phicut.evaluate(rule, classes, scores, n_resamples=0)
    assert found.value == pytest.approx(matthews_corrcoef(codes, rule.predict(scores)))


@pytest.mark.parametrize("learnt_as_numbers", [False, True])
def test_categories_that_lost_their_zeros_are_found(cli, learnt_as_numbers):
    whole, lost = FAULTS / "postcodes.csv", FAULTS / "postcodes_as_numbers.csv"
    pd.read_csv(whole).to_csv("numbers.csv", index=False)
    file = "numbers.csv" if learnt_as_numbers else whole
    cli("fit", file, "--label", "churned", *FIT[2:], "--category", "postcode")
    scores = applied(cli, file, "score")
    assert np.array_equal(applied(cli, whole, "score"), scores)
    assert np.array_equal(applied(cli, lost, "score"), scores)
    floats = pd.read_csv(lost).astype(float)
    assert phicut.load_model("model").predict_proba(floats)[:, 1] == pytest.approx(scores)


def test_a_category_that_may_be_two_codes_stops():
    X = pd.DataFrame({"code": np.where(GRADE > 4, "07", "007")}, dtype="category")
    with pytest.raises(InputError, match="7 may be any of the codes"):
        PlugInClassifier("logistic").fit(X, Y).predict(pd.DataFrame({"code": [7]}))


def test_a_sheet_keeps_the_zeros_that_it_shows(cli):
    cli("apply", "pct>=0.1", FAULTS / "zip_codes.ods", "--out", "out.csv")
    assert pl.read_csv("out.csv", infer_schema=False)["zip"][:2].to_list() == ["00501", "00502"]


@pytest.mark.parametrize("learner", ["logistic", LogisticRegression()])
@pytest.mark.parametrize("y", [Y, GRADE % 3, np.c_[Y, GRADE % 2]])
def test_no_rows_get_an_empty_answer(tmp_path, learner, y):
    X = pd.DataFrame({"a": SCORE, "b": GRADE})
    fitted = PlugInClassifier(learner, n_resamples=0).fit(X, y)
    fitted.save(tmp_path / "model")
    saved = phicut.load_model(tmp_path / "model")
    for model, more in ((fitted, []), (saved, [{"a": [], "b": []}])):
        for method in (model.predict, model.predict_proba, model.decision_function):
            like = method(X)[:0]
            for empty in (X[:0], pl.from_pandas(X[:0]), X.to_numpy()[:0], [], *more):
                assert (method(empty).shape, method(empty).dtype) == (like.shape, like.dtype)


def test_truth_values_in_a_file_suit_a_model_from_python(cli):
    rows = pd.read_csv(FAULTS / "booleans.csv")
    X = rows[["amount", "abroad"]]
    model = PlugInClassifier("logistic").fit(X, rows["fraud"])
    model.save("model")
    assert np.array_equal(applied(cli, FAULTS / "booleans.csv"), model.predict(X))
    assert np.array_equal(model.predict(X.astype(str)), model.predict(X))


def pasted(cli, file, label, score):
    told = cli.error("tune", file, "--label", label, "--score", score)
    assert "holds several values per row" in told
    exec(told.partition("Python writes: ")[2], {})
    return best(cli, "flat.parquet", label, score)


def test_the_code_for_nested_probabilities_can_be_pasted(cli):
    lines = pasted(cli, FAULTS / "label_probs.jsonl", "churn", "predicted_churn_probs")
    vectors = pasted(cli, FAULTS / "spark_vector.parquet", "label", "probability")
    assert lines == vectors == pytest.approx(0.750375, abs=1e-6)


@pytest.mark.parametrize("nest", [lambda p: [1 - p, p], lambda p: {"yes": p, "no": 1 - p}])
def test_so_can_that_for_lists_and_records(cli, nest):
    cells = [nest(score) for score in SCORE.tolist()]
    pl.DataFrame({"y": Y, "p": cells}).write_parquet("rows.parquet")
    pl.DataFrame({"y": Y, "p": list(map(json.dumps, cells))}).write_csv("rows.csv")
    right = phicut.optimize(Y, SCORE).value
    for file in ("rows.parquet", "rows.csv"):
        assert pasted(cli, file, "y", "p") == pytest.approx(right)


def test_a_repeated_column_stops_only_where_its_copies_differ(cli):
    file = FAULTS / "repeated_column.csv"
    assert best(cli, file, "sick", "risk") == pytest.approx(0.750375, abs=1e-6)
    cli("fit", file, "--label", "sick", *FIT[2:])
    assert len(applied(cli, file)) == 200
    Path("rows.csv").write_text(file.read_text() + "0.5,1,0.6\n")
    assert "Rename" in cli.error("tune", "rows.csv", "--label", "sick", "--score", "risk")


@pytest.mark.parametrize("more", [(), ("--drop-missing",)])
def test_labels_and_scores_that_share_no_row(cli, more):
    file = FAULTS / "repeating_instrument.csv"
    told = cli.error("tune", file, "--label", "sepsis", "--score", "pct", *more)
    assert "'sepsis' and column 'pct' are never filled on one row" in told
    rows = pl.read_csv(file).with_columns(pl.col("sepsis").forward_fill()).drop_nulls("pct")
    rows.write_csv("rows.csv")
    right = phicut.optimize(rows["sepsis"], rows["pct"]).value
    assert best(cli, "rows.csv", "sepsis", "pct", "--group", "record_id") == pytest.approx(right)


def test_monitor_finds_labels_that_lost_their_zeros(cli):
    rows = pl.DataFrame({"y": [f"0{2 - y}" for y in Y], "s": SCORE})
    rows.write_csv("codes.csv")
    rows.cast({"y": int}).write_csv("numbers.csv")
    cli("tune", "codes.csv", "--label", "y", "--score", "s", "--positive", "01", "--out", "rule")
    whole, lost = (
        cli.json("monitor", "rule", file, "--label", "y") for file in ("codes.csv", "numbers.csv")
    )
    assert whole["periods"] == lost["periods"]


@pytest.mark.parametrize("separator", [";", "\t"])
def test_the_code_for_nested_scores_keeps_the_delimiter(cli, separator):
    cells = {"y": [0, 1], "p": ["[0.8, 0.2]", "[0.3, 0.7]"]}
    pl.DataFrame(cells).write_csv("nested.csv", separator=separator)
    with pytest.raises(phicut.InputError) as refused:
        phicut.tune("y", "p", data="nested.csv")
    exec(str(refused.value).partition("writes: ")[2], {})
    assert pl.read_parquet("flat.parquet")["p"].to_list() == [0.2, 0.7]
