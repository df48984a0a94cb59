"""Several labels as the positive class decide as the merged labels do."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import phicut

BOTH = "--label", "grade", "--positive", 3, "--positive", 4
QUICK = "--resamples", 0


@pytest.fixture
def rows(cli):
    rng = np.random.default_rng(0)
    grade = rng.integers(0, 5, 300)
    risk = 1 / (1 + np.exp(2.5 - grade - rng.normal(size=300)))
    columns = {"grade": grade, "severe": (grade > 2) * 1, "risk": risk, "other": risk**2}
    rows = pl.DataFrame(columns | {"site": ["a", "b"] * 150, "days": rng.integers(1, 99, 300)})
    rows.write_csv("rows.csv")
    return rows


@pytest.mark.parametrize(
    "command",
    [
        "tune rows.csv --score risk",
        "tune rows.csv --score risk --by site",
        "tune rows.csv --score risk --cost fp=1 --cost fn=3",
        "tune rows.csv --score risk --follow-up days --horizon 50",
        "triage rows.csv --score risk --max-undecided 0.2",
        "compare rows.csv --score risk --score other",
        "fit rows.csv --model logistic --ignore days --ignore other",
    ],
)
def test_every_command_saves_them(cli, rows, command):
    found = []
    for labels, unused in ((BOTH, "severe"), (("--label", "severe"), "grade")):
        out = labels[1] + (".skops" if command.startswith("fit") else ".json")
        more = ["--ignore", unused] if command.startswith("fit") else []
        if "--horizon" in command and labels is BOTH:
            more = ["--censored", 0, "--censored", 1, "--censored", 2]
        cli(*command.split(), *labels, *more, "--resamples", 200, "--out", out)
        judged = cli.json("evaluate", out, "rows.csv", *QUICK)
        cli("apply", out, "rows.csv", "--out", f"{unused}.parquet")
        decided = pl.read_parquet(f"{unused}.parquet")[:, -1].cast(pl.String)
        flags = decided.is_in(["3 or 4", "1"]).to_list()
        watched = cli.json("monitor", out, "rows.csv", "--label", labels[1])
        found.append((judged["metrics"], len(judged["warnings"]), flags, watched["status"]))
    assert found[0] == found[1]
    assert any(found[0][2])


def test_a_written_rule(cli, rows):
    counts = cli.json("evaluate", "risk>=0.5", "rows.csv", *BOTH, *QUICK)["counts"]
    assert counts["tp"] == ((rows["grade"] > 2) & (rows["risk"] >= 0.5)).sum()
    assert counts["tn"] == ((rows["grade"] <= 2) & (rows["risk"] < 0.5)).sum()
    cli("monitor", "risk>=0.5", "rows.csv", "--reference", "rows.csv", *BOTH)


def test_a_list_in_python(rows):
    grade, severe, risk = (rows[name].to_numpy() for name in ("grade", "severe", "risk"))
    best, merged = phicut.optimize(grade, risk, pos_label=[4, 3]), phicut.optimize(severe, risk)
    assert best.counts == merged.counts
    best.rule.save("rule.json")
    for rule in (phicut.load_rule("rule.json"), pickle.loads(pickle.dumps(best.rule))):
        assert rule == best.rule
        assert set(rule.predict(risk)) == {"3 or 4", "0, 1 or 2"}
        assert phicut.evaluate(rule, grade * 1.0, risk, n_resamples=0).counts == merged.counts
    assert "'3 or 4'" in best.rule.to_sql("risk")
    assert phicut.calibrate(grade, risk, pos_label=(3, 4)).positive == "3 or 4"
    assert phicut.estimate_prevalence(grade, risk, risk, pos_label=[3, 4]).estimate == (
        phicut.estimate_prevalence(severe, risk, risk).estimate
    )


def test_the_estimator(rows):
    X, grade, severe = rows[["risk"]].to_numpy(), rows["grade"], rows["severe"]
    merged = phicut.PlugInClassifier(LogisticRegression(), n_resamples=0).fit(X, severe)
    model = phicut.PlugInClassifier(LogisticRegression(), n_resamples=0, pos_label=[3, 4])
    assert model.fit(X, grade).score(X, grade) == merged.score(X, severe)
    model.save("model.skops")
    saved = phicut.load_model("model.skops")
    assert ((saved.predict(X) == "3 or 4") == merged.predict(X)).all()
    assert saved.rule_.positive.members == (3, 4)


def test_a_grade_that_no_row_has_is_a_mistake(cli, rows):
    command = "tune", "rows.csv", "--score", "risk"
    assert "not the positive class 55" in cli.error(*command, *BOTH, "--positive", 55)
    assert "name each with --positive" in cli.error(*command, *BOTH[:4])


@pytest.mark.parametrize("flag", ["--metric", "--weight", "--seed", "--out", "--sheet"])
def test_no_other_flag_takes_the_last(cli, flag):
    assert f"{flag} takes one value" in cli.error("tune", "rows.csv", flag, 1, f"{flag}=2")


def test_a_flag_may_be_given_one_value_twice(cli, rows):
    again = "--metric", "f1", "--metric", "f1", "--score", "risk"
    assert cli.json("tune", "rows.csv", *BOTH, *again, *QUICK)["metric"] == "f1"


def test_monitor_and_evaluate_stop_at_a_label_of_neither_class(cli, rows):
    cli("tune", "rows.csv", "--score", "risk", *BOTH, *QUICK, "--out", "rule.json")
    rule, grades = phicut.load_rule("rule.json"), rows["grade"].to_numpy().astype(float)
    grades[7] = 9
    new = rows["risk"].to_numpy()
    with pytest.raises(phicut.InputError, match=r"9.* neither positive \(3 or 4\) nor negative"):
        phicut.monitor(rule, new_scores=new, new_labels=grades)
    with pytest.raises(phicut.InputError, match=r"9.* neither positive \(3 or 4\) nor negative"):
        phicut.evaluate(rule, grades, new)
    for mended in (0, np.nan):
        grades[7] = mended
        assert phicut.monitor(rule, new_scores=new, new_labels=grades).status


def test_fit_counts_the_dropped_rows_of_each_class(cli, rows):
    gap = (pl.int_range(300) < 5) & (pl.col("severe") == 1)
    rows.select("severe", "risk", days=pl.when(~gap).then("days")).write_csv("gaps.csv")
    fit = "--label", "severe", "--time", "days", "--model", "logistic", "--drop-missing"
    told = cli("fit", "gaps.csv", *fit, *QUICK, "--out", "model").output
    assert f"include {rows['severe'][:5].sum()} of the class 1." in " ".join(told.split())
