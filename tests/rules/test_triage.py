"""A triage rule decides alike in every form, and survives saving."""

import json
import math
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from helpers import SAMPLES, binormal

import phicut
from phicut import InputError, TriageRule

SCORES = [-math.inf, 0.5, 1.0, 1.5, 2.0, 2.5, math.inf]
FRAME = pl.DataFrame({"s": [*SCORES, None, math.nan]})
NAMES = {"negative": "-", "undecided_label": "'; ?", "positive": "+", "score_column": "s"}
CASES = {
    (1, 2, "higher"): "--??+++",
    (1, 2, "lower"): "+++??--",
    (1.5, 1.5, "higher"): "---++++",
    (1.5, 1.5, "lower"): "++++---",
    (-math.inf, None, "higher"): "???????",
    (None, 1, "lower"): "???----",
    (None, None, "higher"): "-------",
}


@pytest.mark.parametrize("cuts", CASES)
def test_every_form_decides_alike(database, cuts, tmp_path):
    rule = TriageRule(*cuts, **NAMES)
    expected = [sign.replace("?", "'; ?") for sign in CASES[cuts]]
    assert rule.predict(SCORES).tolist() == expected
    rows = database.select(rule.to_sql(dialect=database.dialect), FRAME)
    assert [row[0] for row in rows] == [*expected, None, None]
    assert FRAME.select(rule.to_polars())["prediction"].to_list() == [*expected, None, None]
    rule.save(tmp_path / "rule")
    assert phicut.load_rule(tmp_path / "rule") == rule


def test_labels_keep_their_type_where_they_share_one(database):
    rule, frame = TriageRule(1, 2, score_column="s"), pl.DataFrame({"s": [0, 1, 2]})
    assert rule.predict([0, 1, 2]).tolist() == [0, "undecided", 1]
    for label, expected in (("undecided", ["0", "undecided", "1"]), (-1, [0, -1, 1])):
        named = replace(rule, undecided_label=label)
        rows = database.select(named.to_sql(dialect=database.dialect), frame)
        assert (
            [row[0] for row in rows] == frame.select(named.to_polars())[:, 0].to_list() == expected
        )


def test_it_reads_as_it_decides():
    assert str(TriageRule(1, 2, "lower", score_column="Hb")) == (
        "Predict 0 when Hb is above 2, and 1 when it is 1 or lower; otherwise undecided."
    )


@pytest.mark.parametrize(
    "change",
    [{"low": 60}, {"low": None}, {"high": "52"}, {"undecided_label": "admit"}, {"direction": "up"}],
)
def test_the_saved_sample_opens_and_damage_is_named(change, tmp_path):
    stored = json.loads((SAMPLES / "rule-v2-triage.json").read_text())
    rule = phicut.load_rule(SAMPLES / "rule-v2-triage.json")
    assert {"format": "phicut-rule", "version": 2, **rule.to_dict()} == stored
    assert rule.predict([4, 5, 52]).tolist() == ["discharge", "observe", "admit"]
    (tmp_path / "rule").write_text(json.dumps(stored | change))
    with pytest.raises(InputError, match="damaged"):
        phicut.load_rule(tmp_path / "rule")


def test_the_commands_agree_with_python(cli):
    y, scores = binormal(400, 0.3)
    pl.DataFrame({"ill": y.astype(int), "level": -scores}).write_csv("rows.csv")
    flags = (
        "--max-undecided",
        0.2,
        "--direction",
        "lower",
        "--undecided-label",
        9,
        "--resamples",
        20,
    )
    printed = cli.json("triage", "rows.csv", *flags, "--out", "rule.json")
    asked = {"max_undecided": 0.2, "direction": "lower", "undecided_label": 9, "n_resamples": 20}
    found = phicut.triage("ill", "level", data="rows.csv", **asked)
    assert printed == found.to_dict() | {"notes": []}
    cli("apply", "rule.json", "rows.csv", "--out", "decided.csv")
    assert (
        pl.read_csv("decided.csv")["prediction"].to_list() == found.rule.predict(-scores).tolist()
    )
    seen = cli.json("evaluate", "rule.json", "rows.csv", "--resamples", 0)
    assert seen["counts"] == printed["counts"]
    pl.read_csv("rows.csv")[::2].write_csv("some.csv")
    gate = "evaluate", "rule.json", "some.csv", "--resamples", 0, "--check", "--require"
    cli(*gate, "recall>=0.5")
    cli(*gate, "recall>=1", status=3)
    assert "--rule-out and --rule-in" in cli.error("triage", "rows.csv")
    assert "--require" in cli.error("triage", "rows.csv", *flags, "--require", "recall>=0.5")
    Path("new.csv").write_text("level\n<-5\n<0\n")
    assert "detection limit" in cli("apply", "rule.json", "new.csv").stderr


@pytest.mark.parametrize("cuts", [(0.5, 52, "higher"), (0.5, 52, "lower"), (52, None, "higher")])
def test_apply_warns_only_of_scores_on_another_scale(cli, cuts):
    TriageRule(*cuts, score_column="s").save("rule")
    for unit, warned in ((1, False), (0.01, True)):
        pl.DataFrame({"s": [unit * at for at in range(100)]}).write_csv("rows.csv")
        assert ("Check that it has the scale" in cli("apply", "rule", "rows.csv").stderr) == warned
