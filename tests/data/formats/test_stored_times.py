"""A rule or a model that knows a date as a number, or a duration as a clock, decides alike."""

import numpy as np
import pandas as pd
import pytest

pyreadstat = pytest.importorskip("pyreadstat")

RNG = np.random.default_rng(0)
KIND = RNG.integers(0, 3, 300)
ROWS = pd.DataFrame({"y": (RNG.random(300) < 0.1 + 0.35 * KIND) * 1})
ROWS["s"] = np.round(RNG.random(300) * 0.6 + 0.3 * ROWS["y"], 3)
CLOCKS = np.array(["00:00:00", "05:00:00", "10:00:00"])[KIND]


@pytest.mark.parametrize(
    "learn", ["tune --score s --by when", "fit --model logistic"], ids=["rule", "model"]
)
@pytest.mark.parametrize(
    ("suffix", "shown", "stored", "known"),
    [
        ("sav", "TIME8", KIND * 18_000, CLOCKS),
        ("sav", "QYR8", (156_250 + KIND * 92) * 86_400, None),
        ("dta", "%tcHH:MM:SS", KIND * 18e6, CLOCKS),
        ("dta", "%tm", KIND * 7 - 3, None),
        ("dta", "%tw", KIND * 25 + 3_000, None),
        ("dta", "%tdDD/NN/CCYY", KIND * 30 + 22_000, None),
    ],
)
def test_the_file_decides_as_what_was_learnt_from(cli, learn, suffix, shown, stored, known):
    ROWS.assign(when=stored if known is None else known).to_csv("rows.csv", index=False)
    write = getattr(pyreadstat, f"write_{suffix}")
    write(ROWS.assign(when=stored), f"rows.{suffix}", variable_format={"when": shown})
    saved = "rule.json" if "tune" in learn else "model"
    cli(*learn.split(), "rows.csv", "--label", "y", "--resamples", 0, "--out", saved)
    added = []
    for file in ("rows.csv", f"rows.{suffix}"):
        cli("apply", saved, file, "--out", f"{file}.csv")
        added.append(pd.read_csv(f"{file}.csv").iloc[:, 3:])
    pd.testing.assert_frame_equal(*added)
