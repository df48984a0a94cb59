"""A column's type is decided once, and the same way for scores and for features."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import SAMPLES

import phicut
from phicut._data.cells import dates

FAULTS = SAMPLES / "faults"
FIT = ("--label", "sick", "--model", "logistic", "--out", "model")
EXACT = ("--method", "exact", "--resamples", "0")
FEATURES = pl.read_csv(FAULTS / "features.csv", try_parse_dates=True)


def decided(cli, file, *more):
    result = cli("apply", "model", file, *more)
    return pl.read_csv(result.stdout.encode())["score"].to_list(), result.stderr


def changed(**columns):
    FEATURES.with_columns(**columns).write_csv("changed.csv")
    return "changed.csv"


@pytest.fixture
def clean(cli):
    cli("fit", FAULTS / "features.csv", *FIT)
    scores, told = decided(cli, FAULTS / "features.csv")
    assert "Warning" not in told
    return scores


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%b-%y", "%d%b%Y"),
        *("%B %d, %Y", "%A, %d %B %Y", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"),
        *("%m/%d/%Y %I:%M:%S %p", "%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%dT%H"),
        *("%Y-%m-%d %H:%M:%S+05:30", "%Y/%m/%d %H:%M -0800", "%d/%b/%Y:%H:%M:%S +0200"),
    ],
)
def test_dates_are_read_as_the_standard_library_reads_them(pattern):
    steps = np.random.default_rng(0).integers(0, 10**9, 200).tolist()
    cells = [(datetime(1995, 1, 1) + timedelta(seconds=s)).strftime(pattern) for s in steps]
    for offset in ("+05:30", "-0800", "+0200"):
        pattern = pattern.replace(offset, "%z")
    moments = (datetime.strptime(cell, pattern) for cell in cells)
    right = [m.replace(tzinfo=m.tzinfo or UTC).timestamp() for m in moments]
    found = dates.Spellings(pl.Series(cells))
    assert found.seconds(pl.Series(cells), found.order()).to_list() == right


def test_codes_are_not_dates():
    assert not dates.Spellings(
        pl.Series(["1.2.10", "10.0.0.1", "555-12-3456", "2023", "May"])
    ).share


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["slashes", "utc", "day_first", "units", "currency"])
def test_features_spelled_otherwise_give_the_same_model(cli, clean, kind):
    file = FAULTS / f"features_{kind}.csv"
    cli("fit", file, *FIT)
    assert decided(cli, file)[0] == pytest.approx(clean, abs=1e-6)


@pytest.mark.parametrize("kind", ["yyyymmdd", "excel_serials", "day_first", "currency"])
def test_a_model_reads_its_features_in_another_spelling(cli, clean, kind):
    scores, told = decided(cli, FAULTS / f"features_{kind}.csv")
    assert scores == clean
    cut = phicut.load_rule("model").threshold
    assert f" {sum(score >= cut for score in clean)} as yes" in told


def test_a_bad_date_is_named(cli, clean):
    file = FAULTS / "features_one_bad_date.csv"
    cells = pl.read_csv(file)["visit"]
    row = cells.str.to_date("%Y-%m-%d", strict=False).is_null().arg_true()[0]
    for command in (("fit", file, *FIT), ("apply", "model", file, "--out", "out.csv")):
        assert f"{cells[row]!r} at line {row + 2}" in cli.error(*command)


def test_a_day_and_month_that_could_swap_are_asked_about_and_remembered(cli):
    early = FEATURES.filter(pl.col("visit").dt.day() <= 12)
    early.write_csv("iso.csv")
    early.write_csv("swap.csv", date_format="%m/%d/%Y")
    cli("fit", "iso.csv", *FIT)
    right = decided(cli, "iso.csv")[0]
    assert "--date-format %d/%m/%Y" in cli.error("apply", "model", "swap.csv", "--out", "o.csv")
    assert "could swap" in cli.error("fit", "swap.csv", *FIT)
    assert "strptime" in cli.error("fit", "swap.csv", *FIT, "--date-format", "dd/mm/yyyy")
    cli("fit", "swap.csv", *FIT, "--date-format", "%m/%d/%Y")
    scores, told = decided(cli, "swap.csv")
    assert scores == right
    assert "month first, as the model's were" in told


def test_the_estimator_reads_dates_in_text():
    typed, y = FEATURES.drop("sick").to_pandas(), FEATURES["sick"] == "yes"
    text = typed.assign(visit=typed["visit"].dt.strftime("%d/%m/%Y"))
    one, other = (phicut.PlugInClassifier("logistic").fit(X, y.to_numpy()) for X in (typed, text))
    assert np.array_equal(one.predict_proba(typed), other.predict_proba(text))
    assert np.array_equal(one.predict_proba(typed[:1]), other.predict_proba(text[:1]))
    with pytest.warns(UserWarning, match="'soon'"):
        other.predict(text.assign(visit="soon"))


def test_dates_that_are_called_categories_stay_so(cli):
    cli("fit", FAULTS / "features.csv", *FIT, "--category", "visit")
    assert (
        decided(cli, changed(visit=pl.lit("x")))[0] == decided(cli, changed(visit=pl.lit("y")))[0]
    )


def test_mixed_units_are_never_passed_in_silence(cli):
    age = pl.col("age").cast(pl.String)
    mixed = changed(age=pl.when(pl.col("city") == "York").then(age + " mo").otherwise(age + " y"))
    assert "mixes numbers in 'y' with" in cli.error("fit", mixed, *FIT)
    assert "mixes numbers in 'y' with" in cli.error(
        "tune", mixed, "--label", "sick", "--score", "age"
    )
    cli("fit", FAULTS / "features_units.csv", *FIT)
    assert "learnt it in 'y'" in cli.error("apply", "model", changed(age=age + " mo"), "--out", "o")


@pytest.mark.parametrize(
    "cells", [["5 mg", "1 g"], ["< 1 year", *(f"{n} years" for n in range(1, 10)), "10+ years"]]
)
def test_a_few_bands_stay_categories(cli, cells):
    file = changed(age=pl.Series((cells * 60)[:120]))
    assert "'age' is taken for categories" in cli("fit", file, *FIT).stderr


def test_a_no_break_space_makes_no_new_category(cli, clean):
    city = pl.col("city")
    spaced = pl.when(pl.col("age") > 40).then(city.str.replace(" ", "\u00a0")).otherwise(city)
    assert decided(cli, changed(city=spaced))[0] == clean
    cli("fit", "changed.csv", *FIT)
    assert decided(cli, "changed.csv")[0] == clean


@pytest.mark.parametrize(
    ("name", "cells", "told"),
    [
        ("amount", pl.lit(None), "is blank in 120 of 120"),
        ("city", pl.lit(None), "is blank in 120 of 120"),
        ("city", pl.col("city").str.head(1), "holds nothing that the model knows"),
        ("amount", pl.col("amount") * 100, "runs from"),
        ("age", pl.col("age") / 100, "runs from"),
        ("visit", pl.col("visit").dt.epoch("ms"), "runs from"),
    ],
)
def test_a_changed_column_is_warned_of(cli, clean, name, cells, told):
    file, warning = changed(**{name: cells}), f"Warning: Column {name!r} {told}"
    assert warning in decided(cli, file)[1]
    assert any(warning in note for note in cli.json("evaluate", "model", file)["notes"])


def test_blank_cells_are_told_of(cli, clean):
    some = changed(age=pl.when(pl.int_range(120) > 1).then("age"))
    assert "median that the model learnt: 'age' in 2 rows" in decided(cli, some)[1]
    assert "Every cell of 'age' is blank" in cli("fit", changed(age=None), *FIT).stderr


def test_later_dates_are_no_surprise_but_dates_for_numbers_are(cli, clean):
    assert "Warning" not in decided(cli, changed(visit=pl.col("visit").dt.offset_by("3y")))[1]
    assert "holds dates" in cli.error("apply", "model", changed(age="visit"), "--out", "o.csv")


def test_a_rule_warns_of_scores_on_another_scale(cli):
    phicut.ThresholdRule(0.4, score_column="age").save("rule")
    assert "the rule cuts at 0.4" in cli("apply", "rule", FAULTS / "features.csv").stderr
    assert "Warning" not in cli("apply", "rule", changed(age=pl.col("age") / 100)).stderr


@pytest.mark.parametrize(
    ("file", "label", "score", "value"),
    [
        ("scores_units.csv", "sick", "risk", 0.740757),
        ("scores_currency.csv", "sick", "risk", 0.740757),
        ("detection_limit.csv", "ill", "level", 0.745356),
        ("weka_stars.csv", "actual", "column_6", 1.0),
    ],
)
def test_scores_with_marks_around_them(cli, file, label, score, value):
    positive = ("--positive", "2:faulty") if "weka" in file else ()
    found = cli.json("tune", FAULTS / file, "--label", label, "--score", score, *EXACT, *positive)
    assert found["in_sample"]["value"] == pytest.approx(value, abs=1e-6)
    assert found["notes"]


@pytest.mark.parametrize(
    "cells",
    [
        ("-$1,200.50", "$3"),
        ("($1,200.50)", "$ 3.00"),
        ("-1.200,50 €", "3 €"),
        ("EUR -1200.5", "EUR 3"),
        ("-1200.5kg", "3 KG"),
        ("-1.2005e3 10^9/L", "3 10^9/L"),
    ],
)
def test_the_number_in_a_quantity(cli, cells):
    pl.DataFrame({"y": [0, 1], "s": cells}).write_csv("rows.csv")
    assert phicut.optimize("y", "s", data="rows.csv").rule.threshold == (3 - 1200.5) / 2


@pytest.mark.parametrize("cells", [("20%", "26.2"), ("26.2", "20%"), ("2 kg", "3 lb")])
def test_a_folder_is_held_to_one_unit(cli, cells):
    Path("rows").mkdir()
    for name, cell in zip("ab", cells, strict=True):
        Path(f"rows/{name}.csv").write_text(f"y,s\n0,{cell}\n1,{cell}\n")
    told = cli.error("tune", "rows", "--label", "y", "--score", "s")
    assert all(part in told for part in ("mixes", "a.csv", "b.csv"))


@pytest.mark.parametrize("seed", range(12))
def test_no_cut_falls_where_a_cell_could_lie_on_either_side(cli, seed):
    from sklearn.metrics import matthews_corrcoef

    rng, direction = np.random.default_rng(seed), ("higher", "lower")[seed % 2]
    spans = {"<3": (-99, 2.99), "< 6": (-99, 5.99), "≤5": (-99, 5), "<=6": (-99, 6)}
    spans |= {">14": (14.01, 99), "≥ 12": (12, 99)}
    marked = rng.choice(list(spans), 3, replace=False).tolist()
    cells = [*map(str, rng.integers(0, 18, 30)), *marked]
    ends = np.array([spans.get(cell) or (int(cell),) * 2 for cell in cells])
    y = (ends[:, 1] + rng.normal(size=33) > rng.integers(2, 15)) ^ (direction == "lower")
    y[:2] = True, False
    Path("rows").mkdir()
    rows = pl.DataFrame({"y": y, "s": cells})
    rows[:25].write_csv("rows/a.csv")  # the limits show only in the second file
    rows[25:].write_csv("rows/b.csv")
    flags = [ends >= t if direction == "higher" else ends <= t for t in np.arange(-1, 19, 1 / 200)]
    allowed = {tuple(f[:, 0]) for f in flags if (f[:, 0] == f[:, 1]).all()}
    best = phicut.optimize("y", "s", data="rows", direction=direction)
    assert best.value == pytest.approx(max(0, *(matthews_corrcoef(y, f) for f in allowed)))
    assert any("3 cells beyond a detection limit" in warning for warning in best.warnings)
    for rule in (best.rule, phicut.tune("y", "s", data="rows", direction=direction).rule):
        rule.save("rule")
        applied = pl.read_csv(cli("apply", "rule", "rows").stdout.encode(), infer_schema=False)
        flagged = (applied["prediction"].str.to_lowercase() == "true").to_list()
        assert flagged == rule.predict(ends[:, 0]).tolist() == rule.predict(ends[:, 1]).tolist()
    assert phicut.evaluate(best.rule, "y", "s", data="rows").counts == best.counts


def test_a_given_cut_may_leave_a_cell_undecided(cli):
    Path("rows.csv").write_text("y,s\n0,<5\n0,<20\n0,7\n1,12\n1,>30\n")
    phicut.ThresholdRule(10, score_column="s", label_column="y").save("rule")
    applied = cli("apply", "rule", "rows.csv")
    assert applied.stdout.split()[1:] == ["0,<5,0", "0,<20,", "0,7,0", "1,12,1", "1,>30,1"]
    assert "Left 1 row blank, first at line 3" in applied.stderr
    assert "In 1 row, a cell beyond" in cli("evaluate", "rule", "rows.csv").stdout
    Path("rows.csv").write_text("y,s\n0,<LOD\n1,2\n")
    assert "write the limit" in cli.error("evaluate", "rule", "rows.csv")


def test_each_of_several_labels_keeps_its_cut_off_the_limits(cli):
    Path("rows.csv").write_text("a,b,p,q\n0,0,1,1\n1,0,3,2\n1,1,<5,3\n1,1,8,4\n")
    tuned = phicut.tune(["a", "b"], ["p", "q"], data="rows.csv", method="exact", n_resamples=0)
    assert [rule.threshold for rule in tuned.rule.rules] == [6.5, 2.5]


def test_a_feature_beyond_a_limit_is_a_number(cli):
    age = pl.col("age")
    cli("fit", changed(age=pl.max_horizontal(age, 39.96)), *FIT)
    right = decided(cli, "changed.csv")[0]
    limited = changed(age=pl.when(age < 40).then(pl.lit("<40")).otherwise(age.cast(pl.String)))
    assert "beyond a detection limit" in cli("fit", limited, *FIT).stderr
    assert decided(cli, limited)[0] == pytest.approx(right)


@pytest.mark.parametrize("kind", [pl.Decimal(3, 2), pl.Decimal(1, 0), pl.Int128])
def test_wide_numbers_as_labels_and_scores(cli, kind):
    scores = pl.Series([2**60 + step for step in range(4)], dtype=pl.Int128)
    rows = pl.DataFrame({"y": pl.Series([0, 0, 1, 1]).cast(kind), "s": scores})
    rows.write_parquet("rows.parquet")
    for data in (rows, rows.lazy(), "rows.parquet"):
        best = phicut.optimize("y", "s", data=data)
        assert (best.value, best.rule.positive, best.rule.threshold) == (1, 1, 2**60 + 2)


def test_decimal_labels_on_dask():
    dd, pa = pytest.importorskip("dask.dataframe"), pytest.importorskip("pyarrow")
    y = pd.Series(map(Decimal, ["0.0", "1.0"] * 2), dtype=pd.ArrowDtype(pa.decimal128(2, 1)))
    rows = dd.from_pandas(pd.DataFrame({"y": y, "s": [1, 3, 2, 4]}), npartitions=2)
    assert phicut.optimize("y", "s", data=rows).rule.threshold == 2.5


def test_levels_are_cut_in_their_order(cli):
    levels = pl.Series(["low", "high", "mid", "low"], dtype=pl.Enum(["low", "mid", "high"]))
    rows = pl.DataFrame({"y": [0, 1, 0, 0], "s": levels})
    rows.write_parquet("rows.parquet")
    for data in (rows.lazy(), "rows.parquet"):
        best = phicut.optimize("y", "s", data=data)
        assert (best.value, best.rule.threshold) == (1, 1.5)
        assert "'low', 'mid', 'high'" in best.warnings[0]
    rows.write_csv("rows.csv")
    assert "pl.Enum" in cli.error("tune", "rows.csv", "--label", "y", "--score", "s")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_name_is_never_a_pattern(cli, clean, suffix):
    file = f"rows.{suffix}"
    getattr(FEATURES.rename({"age": "^r$", "city": "*"}), f"write_{suffix}")(file)
    cli("fit", file, *FIT)
    assert decided(cli, file)[0] == clean
    cli("evaluate", "model", file)
    cli("tune", file, "--label", "sick", "--score", "^r$", *EXACT, "--out", "rule")
    for out in ("out.csv", "out.parquet"):
        assert "Decided 120" in cli("apply", "rule", file, "--score", "^r$", "--out", out).stderr


@pytest.mark.parametrize("given", ["--positive=yes", "--require=recall>=0.9"])
def test_fit_shows_the_dirty_label_that_makes_a_third_class(cli, given):
    pl.DataFrame({"x": range(41), "y": ["no", "yes"] * 20 + ["yes?"]}).write_csv("rows.csv")
    told = cli.error("fit", "rows.csv", "--label=y", "--out=model", given)
    assert f"{given.partition('=')[0]} cannot be used with more than two classes" in told
    assert "holds 'no', 'yes', 'yes?'. 'yes?' is in 1 row, first at line 42" in told


def graded(cells: dict[int, str], grades: int = 8):
    """A grade that decides the label, with these cells in place of some."""
    grade = np.random.default_rng(0).integers(1, grades + 1, 300)
    text = [cells.get(row, str(each)) for row, each in enumerate(grade)]
    return pl.DataFrame({"grade": text}), (grade > grades / 2).astype(int)


@pytest.mark.parametrize(
    ("cell", "rows", "grades"), [("n.d.", 1, 200), ("3a", 1, 8), ("x", 20, 3), ("#DIV/0!", 60, 8)]
)
def test_a_stray_cell_among_numbers_stops_python_and_the_command_alike(cli, cell, rows, grades):
    X, y = graded(dict.fromkeys(range(5, 5 + rows), cell), grades)
    X.with_columns(sick=y).write_csv("rows.csv")
    told = cli.error("fit", "rows.csv", *FIT)
    assert f"{cell!r} at line 7" in told
    assert "--category" in told
    for container in (X, X.to_pandas(), X.to_numpy()):
        with pytest.raises(phicut.InputError, match=f"{cell!r} at row 5 .*type category"):
            phicut.PlugInClassifier("logistic").fit(container, y)
    phicut.PlugInClassifier("logistic", n_resamples=0).fit(X.cast(pl.Categorical), y)


@pytest.mark.parametrize(("cell", "rows"), [("9+", 10), ("other", 60)])
def test_a_band_or_a_common_word_among_few_numbers_is_a_category(cell, rows):
    X, y = graded(dict.fromkeys(range(rows), cell))
    fitted = phicut.PlugInClassifier("logistic", n_resamples=0).fit(X, y)
    assert cell in fitted.estimator_.encoder.vocabularies[0]


def test_the_estimator_reads_numbers_in_text_and_remembers_their_unit(tmp_path):
    X, y = graded({})
    typed, text = X.cast(pl.Float64), X.select(pl.first() + " mg")
    plain = phicut.PlugInClassifier("logistic", n_resamples=0).fit(typed, y)
    with pytest.warns(UserWarning, match="read as numbers"):
        fitted = phicut.PlugInClassifier("logistic", n_resamples=0).fit(text, y)
    fitted.save(tmp_path / "model.skops")
    for model in (fitted, phicut.load_model(tmp_path / "model.skops")):
        assert np.array_equal(model.predict_proba(text), plain.predict_proba(typed))
        with pytest.raises(phicut.InputError, match="learnt it in 'mg'"):
            model.predict(X.select(pl.first() + " g"))
