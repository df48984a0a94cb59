"""Held-out scores: the estimator's attribute, and ``phicut fit --scores-out``."""

import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

import phicut
from phicut._estimator import workflow

RNG = np.random.default_rng(0)
KIND = RNG.choice(3, 240)
X = (RNG.normal(size=(240, 3)) + 2 * np.eye(3)[KIND]).round(3)
ROWS = pl.DataFrame(X, ["a", "b", "c"]).with_columns(
    id=np.array([f"{at:05}" for at in range(240)]),
    kind=np.array(["mild", "none", "bad, very"])[KIND],
    sick=np.where(KIND == 0, "ill", "well"),
    y1=(KIND == 1).astype(int),
    y2=pl.Series((KIND == 2).astype(int)).scatter([3, 50], None),
    w=RNG.integers(0, 4, 240),
    g=np.arange(240) // 2,
)
TASKS = {
    "binary": (["--label", "sick", "--positive", "ill"], ["score"]),
    "multiclass": (["--label", "kind"], ["score_bad, very", "score_mild", "score_none"]),
    "multilabel": (["--label", "y1", "--label", "y2"], ["score_y1", "score_y2"]),
}


def fit(*more, task="binary", file="rows.csv", out="scored.csv", cv="2"):
    given = [*TASKS[task][0], *more]
    ignored = [w for name in ROWS.columns[3:] if name not in given for w in ("--ignore", name)]
    quick = ["--model", "logistic", "--cv", cv, "--resamples", "20", "--out", "model.skops"]
    return "fit", file, *quick, *given, *ignored, "--scores-out", out


def advised(told):
    command = told.partition("To tune on them: phicut ")[2].splitlines()[0]
    return [*shlex.split(command), "--resamples", "20"]


def test_the_attribute_holds_the_out_of_fold_scores():
    folds = KFold(4, shuffle=True, random_state=0)
    for y, column in ((KIND, slice(None)), (KIND == 0, 1)):
        model = phicut.PlugInClassifier(LogisticRegression(), cv=folds, n_resamples=0).fit(X, y)
        known = cross_val_predict(LogisticRegression(), X, y, cv=folds, method="predict_proba")
        assert model.held_out_scores_ == pytest.approx(known[:, column])
    assert model.retune(pos_label=False).held_out_scores_ == pytest.approx(known[:, 0])
    train, test = np.arange(0, 240, 2), np.arange(239, 0, -2)
    scores = model.set_params(cv=[(train, test)]).fit(X, y).held_out_scores_
    assert np.isnan(scores[train]).all()
    assert scores[test] == pytest.approx(model.predict_proba(X[test])[:, 0])
    frozen = phicut.PlugInClassifier(FrozenEstimator(model.estimator_)).fit(X, y)
    assert frozen.held_out_scores_ == pytest.approx(model.predict_proba(X)[:, 1])
    assert not hasattr(phicut.PlugInClassifier(), "held_out_scores_")


@pytest.mark.parametrize(
    ("task", "more"),
    [("binary", ("--weight", "w", "--group", "g")), ("multiclass", ()), ("multilabel", ())],
)
def test_tuning_on_the_file_gives_the_models_rule_and_decisions(cli, task, more):
    ROWS.write_csv("rows.csv")
    told = cli(*fit(*more, task=task)).stderr
    lines = (Path(name).read_text().splitlines() for name in ("rows.csv", "scored.csv"))
    assert all(after.startswith(before + ",") for before, after in zip(*lines, strict=True))
    scored = pl.read_csv("scored.csv")
    assert scored.columns[ROWS.width :] == TASKS[task][1]
    assert (scored[:, -1].is_null() == ((ROWS["w"] == 0) & bool(more))).all()
    cli(*advised(told), "--out", "rule.json")
    assert phicut.load_rule("rule.json") == phicut.load_rule("model.skops")
    cli("apply", "model.skops", "rows.csv", "--out", "new.csv")
    cli("apply", "rule.json", "new.csv", "--prediction-name", "again", "--out", "both.csv")
    both = pl.read_csv("both.csv")
    assert both.select("^again.*$").rows() == both.select("^prediction.*$").rows()


@pytest.mark.parametrize("out", ["scored.parquet", "scored.xlsx"])
def test_rows_that_were_dropped_or_never_held_out_are_blank(cli, out):
    text = ROWS.with_columns(ROWS["sick"].scatter([0, 7], None)).write_csv()
    told = cli(*fit("--drop-missing", file="-", out=out, cv="0.25"), stdin=text).stderr
    assert "Left 180 rows blank: 178 learnt from and never held out" in told
    assert "2 dropped for a missing value" in told
    cli(*advised(told), "--out", "rule.json")
    assert phicut.load_rule("rule.json") == phicut.load_rule("model.skops")
    # With one split the saved model is the one that gave the scores, so it shows whose they are.
    cli("apply", "model.skops", out, "--score-name", "again", "--out", "both.csv")
    both = pl.read_csv("both.csv").drop_nulls("score")
    assert both.height == 60
    assert both["score"].to_numpy() == pytest.approx(both["again"].to_numpy())


def test_a_name_that_is_taken_gives_way_so_that_two_models_can_be_compared(cli):
    ROWS.write_csv("rows.csv")
    about = cli.json(*fit())["held_out_scores"]
    assert about == {"columns": ["score"], "n_scored": 240, "n_blank": 0}
    again = fit("--ignore", "score", "--ignore", "a", file="scored.csv", out="two.csv")
    assert "--score-name score2" in cli(*again).stderr
    rivals = ("--score", "score", "--score", "score2", "--resamples", "20")
    assert cli.json("compare", "two.csv", *TASKS["binary"][0], *rivals)["best"] == "score"


def test_a_file_with_no_header_gets_none(cli):
    ROWS["a", "b", "y1"].write_csv("rows.csv", include_header=False)
    quick = (
        "--model",
        "logistic",
        "--resamples",
        "20",
        "--out",
        "model.skops",
        "--scores-out",
        "scored.csv",
    )
    command = advised(cli("fit", "rows.csv", "--label", "3", *quick).stderr)
    threshold = phicut.load_rule("model.skops").threshold
    assert cli.json(*command)["rule"]["threshold"] == threshold


@pytest.mark.parametrize("out", ["rows.csv", "model.skops", "no/scored.csv", "a.pdf", ".", "-"])
def test_a_bad_path_is_refused_before_the_fit(cli, out):
    ROWS.write_csv("rows.csv")
    assert cli.error(*fit(out=out)).startswith("Error: ")
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]


def test_a_failure_costs_neither_the_fit_nor_an_earlier_file(cli, monkeypatch):
    ROWS.write_csv("rows.csv")
    Path("scored.csv").write_text("earlier")
    cli(*fit("--require", "recall>=1", "--require", "precision>=1"), status=3)
    learn = workflow.fit_table

    def learn_while_the_file_is_edited(*arguments):
        fitted = learn(*arguments)
        ROWS[1:].write_csv("rows.csv")
        return fitted

    monkeypatch.setattr(workflow, "fit_table", learn_while_the_file_is_edited)
    failed = cli(*fit("--report", "report.html"), status=2)
    assert "rows.csv changed during the fit" in failed.stderr
    assert "On new rows" in failed.stdout
    assert Path("scored.csv").read_text() == "earlier"
    assert {p.name for p in Path().iterdir()} == {
        "rows.csv",
        "scored.csv",
        "model.skops",
        "report.html",
    }
