import gzip
from pathlib import Path

import polars as pl
import pytest

import phicut

CSV = (
    "id,sick,risk\n007,no,0.10\n008,no,0.20\n009,yes,0.30\n010,no,0.35\n011,yes,0.40\n012,yes,0.9\n"
)
TUNE = ("tune", "scores.csv", "--score", "risk", "--method", "exact")


@pytest.fixture(autouse=True)
def _scores(cli):
    Path("scores.csv").write_text(CSV)


def test_from_scores_to_decisions(cli):
    tuned = cli(*TUNE, "--out", "rule.json", "--sql", "duckdb")
    assert "Predict yes when risk is 0.375 or higher; otherwise no." in tuned.stdout
    assert "0.447 with a cut at 0.5" in " ".join(tuned.stdout.split())
    assert 'isnan("risk")' in tuned.stdout
    assert "Taking 'sick' as the label" in tuned.stderr
    lines = cli("apply", "rule.json", "scores.csv").stdout.splitlines()
    assert [line.rpartition(",")[0] for line in lines] == CSV.splitlines()
    assert [line.rpartition(",")[2] for line in lines] == ["prediction", *["no"] * 4, "yes", "yes"]
    measured = cli.json("evaluate", "rule.json", "scores.csv")
    assert measured["counts"] == {"tp": 2, "fp": 0, "fn": 1, "tn": 3}
    assert measured["value"] == pytest.approx(0.5**0.5)


def test_gzip_and_parquet_give_the_same(cli):
    Path("scores.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    pl.read_csv("scores.csv").write_parquet("scores.parquet")
    expected = cli.json(*TUNE, "--out", "rule.json")
    for name in ("scores.csv.gz", "scores.parquet"):
        assert cli.json("tune", name, *TUNE[2:]) == expected
    cli("apply", "rule.json", "scores.parquet", "--out", "decided.parquet")
    assert pl.read_parquet("decided.parquet")["prediction"].to_list() == ["no"] * 4 + ["yes"] * 2


def test_calibrated_needs_no_labels(cli):
    result = cli.json("tune", "scores.csv", "--score", "risk", "--calibrated")
    assert result["delta"] == phicut.bayes_classifier([0.1, 0.2, 0.3, 0.35, 0.4, 0.9]).delta
    assert "--label" in cli.error("tune", "scores.csv", "--calibrated", "--label", "sick")


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        ("", [], "scores.csv is empty"),
        ("sick,risk\n", ["--label", "sick"], "no rows"),
        (CSV, ["--label", "sik"], "Did you mean 'sick'"),
        (CSV, ["--metric", "f11"], "Did you mean 'f1'"),
        (CSV, ["--score", "id"], "--score was given 2 times"),
        (CSV, ["--out", "scores.csv"], "would replace"),
        (CSV, ["--out", "nowhere/rule.json"], "no folder"),
        (CSV.replace("0.20", "NA"), [], "1 row, first at line 3 of scores.csv. Fill"),
        (CSV.replace("0.20", "high"), [], "1 row with no number, first 'high' at line 3"),
        (CSV.replace("009,yes", "009,"), [], "'sick' is missing in 1 row, first at line 4"),
        (CSV.replace("yes", "ill"), [], "with --positive"),
    ],
)
def test_a_mistake_exits_with_2(cli, content, more, message):
    Path("scores.csv").write_text(content)
    assert message in cli.error(*TUNE, *more)
    assert Path("scores.csv").read_text() == content


def test_rival_columns_are_not_guessed(cli):
    assert "'id', 'risk' could each be it" in cli.error("tune", "scores.csv")


def test_rows_are_dropped_on_request_and_counted(cli):
    Path("scores.csv").write_text(CSV.replace("0.35", "NA"))
    assert "Dropped 1 row" in cli(*TUNE, "--drop-missing").stderr


def test_unmet_constraints_exit_with_3(cli):
    told = cli.error(*TUNE, "--require", "recall>=1", "--require", "ppv>=0.9", status=3)
    assert "the highest precision with recall>=1 is 0.75" in told


def test_help_and_version(cli):
    assert cli("--version").stdout == f"phicut {phicut.__version__}\n"
    for command in ("tune", "apply", "evaluate"):
        assert f"phicut {command} " in cli(command, "--help").stdout.partition("Examples:")[2]


def test_a_missing_score_leaves_long_integers_exact(cli):
    Path("scores.csv").write_text(f"y,risk\n0,{2**53}\n1,{2**53 + 1}\n0,\n")
    assert cli.json(*TUNE, "--drop-missing", "--out", "rule.json")["in_sample"]["value"] == 1
    applied = cli("apply", "rule.json", "scores.csv")
    assert [line.split(",")[2] for line in applied.stdout.splitlines()[1:]] == ["0", "1", ""]
    assert "Left 1 row blank for want of a score, first at line 4" in applied.stderr


def test_evaluate_names_a_broken_constraint_and_a_strange_class(cli):
    cli(*TUNE, "--out", "rule.json")
    Path("other.csv").write_text(CSV.replace("no", "unknown"))
    told = cli("evaluate", "rule.json", "other.csv", "--require", "recall>=0.9").stderr
    assert "break recall>=0.9: it is 0.667" in told
    assert "these rows have 'unknown'" in told


def test_apply_names_the_labels_that_it_left_blank(cli):
    rows = pl.DataFrame({"a": [0, 1] * 5, "b": [0, 1] * 5, "p": range(10), "q": range(10)})
    phicut.tune(["a", "b"], ["p", "q"], data=rows, n_resamples=0).rule.save("rule.json")
    rows.with_columns(q=None).write_csv("new.csv")
    told = cli("apply", "rule.json", "new.csv", "--out", "out.csv").stderr
    assert "Decided 10 rows, but left 'prediction_b' blank" in told


def test_a_written_pair_of_cuts_is_told_its_form(cli):
    assert "rule out x<5, rule in x>=52" in cli.error("evaluate", "0.075<=s<0.435", "rows.csv")
