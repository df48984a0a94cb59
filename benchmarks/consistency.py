"""Regret against sample size, on a law where the best possible MCC is known."""

from pathlib import Path

import numpy as np
from harness import print_table
from matplotlib.figure import Figure
from scipy.special import expit
from scipy.stats import norm, qmc

import phicut

SIZES, RUNS = (300, 1000, 3000, 10_000, 30_000, 100_000), 20


def with_square(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x, x[:, 1] ** 2])


def eta(x: np.ndarray) -> np.ndarray:
    return expit(with_square(x) @ [1.5, 0, 0.6] - 5)


def consistency(plots: Path) -> None:
    population = norm.ppf(qmc.Sobol(2, seed=0).random(2**18))
    truth = eta(population)
    best = phicut.bayes_classifier(truth).value

    def regret(flagged: np.ndarray) -> float:
        shares = np.mean(truth * flagged), flagged.mean(), truth.mean()
        return float(best - phicut.metrics.mcc_from_shares(*shares))

    def run(size: int) -> list[float]:
        x = rng.normal(size=(size, 2))
        y = rng.random(size) < eta(x)
        paper = phicut.PlugInClassifier(cv=0.3, method="exact", n_resamples=0).fit(
            with_square(x), y
        )
        default = phicut.PlugInClassifier().fit(with_square(x), y)
        decisions = [model.predict(with_square(population)) for model in (paper, default)]
        decisions.append(default.predict_proba(with_square(population))[:, 1] >= 0.5)
        decisions.append(phicut.PlugInClassifier().fit(x, y).predict(population))
        return [regret(flagged) for flagged in decisions]

    rng = np.random.default_rng(0)
    means = np.array([np.mean([run(size) for _ in range(RUNS)], axis=0) for size in SIZES])
    names = ["MCC-classifier", "default", "cut at 0.5", "misspecified"]
    print(f"\nprevalence {truth.mean():.3f}, best possible MCC {best:.3f}")
    print_table(
        ["rows", *names],
        ([f"{size:,}", *(f"{x:.4f}" for x in row)] for size, row in zip(SIZES, means, strict=True)),
    )
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    ax = figure.subplots()
    for name, column, marker in zip(names, means.T, "os^x", strict=True):
        ax.loglog(SIZES, column, marker=marker, label=name)
    ax.set(xlabel="training rows", ylabel="MCC short of the best possible")
    ax.legend()
    figure.savefig(plots / "consistency.png", dpi=90)
