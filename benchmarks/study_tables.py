"""The study's tables and plot."""

from pathlib import Path

import pandas as pd
from harness import print_table
from matplotlib.figure import Figure
from scipy import stats

LEARNERS = ("logistic", "forest", "boosting")
PAIRS = [
    ("MCC-classifier", "MCC-base"),
    ("MCC-classifier", "SVM-imba"),
    ("default", "SVM-imba"),
    *((f"{name}, phicut", f"{name}, scikit-learn") for name in LEARNERS),
    ("auto", "SVM-imba"),
    ("auto", "forest, scikit-learn"),
]


def print_study(results: pd.DataFrame, plots: Path | None) -> None:
    figure = Figure(figsize=(11, 4), layout="constrained")
    for ax, (collection, part) in zip(
        figure.subplots(1, 2), results.groupby("collection"), strict=True
    ):
        mcc, seconds, estimate = (
            part.pivot_table(column, "set", "method", sort=False, dropna=False)
            for column in ("mcc", "seconds", "estimate")
        )
        enough = part.groupby("set")["positives"].first() >= 10
        print(f"\n{collection}: {len(mcc)} sets, {enough.sum()} with at least 10 positives")
        ranks = mcc.round(9).rank(axis=1, ascending=False).mean()
        errors = (estimate - mcc).mean()
        print_table(
            ["method", "MCC", "from 10 positives", "rank", "CPU s", "estimate − held out"],
            (
                [
                    name,
                    f"{mcc[name].mean():.3f}",
                    f"{mcc[name][enough].mean():.3f}",
                    f"{ranks[name]:.1f}",
                    f"{seconds[name].mean():.2f}",
                    "" if pd.isna(errors[name]) else f"{errors[name]:+.3f}",
                ]
                for name in mcc
            ),
        )
        print_pairs(mcc)
        shown = mcc.mean().sort_values()
        ax.plot(shown, [f"{name} ({seconds[name].mean():.2f} s)" for name in shown.index], "o")
        ax.set(title=f"{collection}: {len(mcc)} sets", xlabel="mean held-out MCC")
        ax.grid(alpha=0.3)
    if plots is not None:
        figure.savefig(plots / "study.png", dpi=90)


def print_pairs(mcc: pd.DataFrame) -> None:
    if rows := [_compare(mcc, one, other) for one, other in PAIRS if one in mcc and other in mcc]:
        heading = ["method", "against", "mean gain", "wins–ties–losses", "Wilcoxon p", "worst loss"]
        print_table(heading, rows)


def _compare(mcc: pd.DataFrame, one: str, other: str) -> list[str]:
    gain = (mcc[one] - mcc[other]).round(9)
    return [
        one,
        other,
        f"{gain.mean():+.3f}",
        f"{(gain > 0).sum()}–{(gain == 0).sum()}–{(gain < 0).sum()}",
        f"{stats.wilcoxon(gain).pvalue:.1g}",
        f"{gain.min():+.3f} ({gain.idxmin().split('.')[0]})",
    ]
