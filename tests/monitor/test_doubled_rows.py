"""New rows that were added twice stop `monitor`, and scores that only happen to agree do not."""

import numpy as np
import polars as pl
import pytest
from helpers import binormal

import phicut

FEW = {"n_resamples": 20}
Y, S = binormal(600, 0.3)
MONTHS = np.random.default_rng(3).normal(0.5, 1.3, (12, 400))
FORMS = {
    "fine": lambda scores: scores,
    "rounded": lambda scores: scores.round(1),
    "grades": lambda scores: scores.round().clip(-1, 3),
    "binary": lambda scores: 1.0 * (scores > 0.7),
    "sorted": np.sort,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_one_month_in_twelve_is_found(form):
    rule, months = phicut.tune(Y, form(S[:, None])[:, 0], **FEW).rule, form(MONTHS)
    phicut.monitor(rule, new_scores=months.ravel(), **FEW)
    with pytest.raises(phicut.InputError, match=r"added twice.* new_groups="):
        phicut.monitor(rule, new_scores=np.append(months, months[4]), **FEW)


@pytest.mark.parametrize(
    "scores",
    [
        np.sort(MONTHS.round(1)).ravel(),
        np.tile(np.arange(400) / 400, 12),
        np.tile([0.0, 1, 2, 1], 2000),
        1.0 * (np.random.default_rng(0).random(600_000) < 0.05),
        1.0 * ((np.arange(5000) % 4 == 0) ^ (np.random.default_rng(0).random(5000) < 0.03)),
    ],
    ids=["sorted each month", "ranks", "cycle", "rare flags", "matched sets"],
)
def test_coarse_scores_repeat_honestly(scores):
    rule = phicut.tune(Y, S, **FEW).rule
    assert phicut.monitor(rule, new_scores=scores, **FEW).n_rows == len(scores)


def test_the_command_names_the_cause_and_its_remedies_work(cli):
    pl.DataFrame({"y": Y, "s": S}).write_csv("past.csv")
    cli("tune", "past.csv", "--resamples=20", "--out=rule.json")
    rows = {"s": np.tile(MONTHS[0], 2), "case": np.tile(np.arange(400), 2)}
    pl.DataFrame(rows | {"month": np.repeat([1, 2], 400), "year": 1}).write_csv("live.csv")
    words = "monitor", "rule.json", "live.csv", "--resamples=20"
    for flags in (), ("--period=year",):
        assert "added twice" in cli.error(*words, *flags)
    cli(*words, "--period=month")
    cli(*words, "--group=case")
