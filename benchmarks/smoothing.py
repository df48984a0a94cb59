"""The smooth method and `calibrate` on real scores: a sample tunes, and the other rows test."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import print_table
from joblib import Parallel, delayed
from real_scores import sample_of, score_sets
from scipy import special
from simulation import grid_threshold
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import phicut

POSITIVES = (15, 30, 60, 150)


def platt(y: np.ndarray, known: np.ndarray, new: np.ndarray) -> np.ndarray:
    """With his targets, a little short of 0 and 1."""
    targets = np.where(y, (y.sum() + 1) / (y.sum() + 2), 1 / ((~y).sum() + 2))
    both = np.tile(known, 2)[:, None], np.repeat([1, 0], len(y)), np.r_[targets, 1 - targets]
    return LogisticRegression(C=np.inf, tol=1e-7).fit(*both).predict_proba(new[:, None])[:, 1]


def trial(y: np.ndarray, scores: np.ndarray, chosen: np.ndarray) -> dict[str, float]:
    known, truth, new = (y[chosen], scores[chosen]), y[~chosen], scores[~chosen]

    def mcc(flagged: np.ndarray) -> float:
        return float(phicut.metrics.mcc(*np.bincount(2 * ~flagged + ~truth, minlength=4)))

    found = {"grid": mcc(new >= grid_threshold(*known))}
    for method in ("exact", "bagged", "smooth"):
        tuned = phicut.tune(*known, method=method, n_resamples=0 if method == "exact" else 1000)
        found[method] = mcc(tuned.rule.predict(new))
    found["bias"] = tuned.estimate - found["smooth"]
    odds = (
        special.logit(scores.clip(1e-6, 1 - 1e-6))
        if 0 <= scores.min() <= scores.max() <= 1
        else scores
    )
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(known[1], known[0])
    risks = {
        "isotonic": isotonic.predict(new),
        "Platt": platt(*known, new),
        "Platt on log odds": platt(known[0], odds[chosen], odds[~chosen]),
        "calibrate": phicut.calibrate(*known).predict(new),
    }
    return found | {name: float(np.mean((risk - truth) ** 2)) for name, risk in risks.items()}


def trials(model: str, y: Any, scores: Any, runs: int, seed: Any) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    return [
        {"scores": model, "positives": size, **trial(y, scores, chosen)}
        for size in POSITIVES * runs
        if (chosen := sample_of(y, size, rng)) is not None
    ]


def real(data: Path, runs: int, seed: int) -> None:
    sets = list(score_sets(data))
    jobs = (delayed(trials)(*each[1:], runs, [seed, at]) for at, each in enumerate(sets))
    results = pl.DataFrame([record for part in Parallel(n_jobs=-1)(jobs) for record in part])
    slices = {f"{size} positives": results.filter(positives=size) for size in POSITIVES}
    slices |= {key[0]: part for key, part in results.group_by("scores", maintain_order=True)}
    slices["**all**"] = results
    methods, rows = ["exact", "grid", "bagged", "smooth"], []
    for name, part in slices.items():
        gain = part["smooth"] - part["bagged"]
        gained = f"{gain.mean():+.4f} ± {gain.std() / len(gain) ** 0.5:.4f}"
        means = (f"{part[method].mean():.4f}" for method in methods)
        rows.append([name, *means, gained, f"{part['bias'].mean():+.4f}"])
    print(f"{len(sets)} sets of scores, {results.height:,} samples")
    print_table(["held-out MCC", *methods, "smooth less bagged", "its estimate's bias"], rows)
    curves = ["isotonic", "Platt", "Platt on log odds", "calibrate"]
    briers = ([name, *(f"{part[c].mean():.5f}" for c in curves)] for name, part in slices.items())
    print_table(["held-out Brier score", *curves], briers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds large/ and formats/")
    parser.add_argument("--runs", type=int, default=15, help="for each set of scores and size")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    real(options.data, options.runs, options.seed)
