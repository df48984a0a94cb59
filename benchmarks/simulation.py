"""How good `tune`'s rule and its honest figures are, on laws whose MCC is known exactly."""

import argparse
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from harness import print_table
from joblib import Parallel, delayed
from laws import LAWS, links

import phicut

POSITIVES = (10, 25, 50, 100, 300, 1000)
PREVALENCES = (0.01, 0.05, 0.2)
METHODS = ("smooth", "bagged", "exact")
GROUP_SIZE, CORRELATION = 5, 0.6


def grid_threshold(y: np.ndarray, scores: np.ndarray) -> float:
    """TunedThresholdClassifierCV's choice: the best of 100 evenly spaced thresholds."""
    grid = np.linspace(scores.min(), scores.max(), 100)
    fn, tn = (np.searchsorted(np.sort(scores[rows]), grid) for rows in (y, ~y))
    return float(grid[phicut.metrics.mcc(y.sum() - fn, (~y).sum() - tn, fn, tn).argmax()])


def simulate(
    name: str,
    positives: int,
    prevalence: float,
    grouped: bool,
    runs: int,
    seed: int,
    methods: Sequence[str] = METHODS,
) -> list[dict[str, Any]]:
    """With groups, ``positives`` counts the positive groups."""
    law, records = LAWS[name], []
    rng = np.random.default_rng([seed, list(LAWS).index(name), positives, int(100 * prevalence)])
    best_cut = law.best_cut(prevalence)
    for (link_name, link), _ in itertools.product(links(law, prevalence).items(), range(runs)):
        size = round(positives / prevalence)
        drawn = max(rng.binomial(size, prevalence), 2)
        groups = np.repeat(np.arange(size), GROUP_SIZE) if grouped else None
        if grouped:
            y, x = law.draw_groups(drawn, size - drawn, GROUP_SIZE, CORRELATION, rng)
        else:
            y, x = law.draw(drawn, size - drawn, rng)
        scores = link.forward(x)
        for method in methods:
            tuned = phicut.tune(y, scores, method=method, groups=groups, random_state=rng)
            counts = law.counts(link.cut(tuned.rule.threshold), prevalence)
            truth = float(phicut.metrics.mcc(*counts))
            low, high = map(link.cut, tuned.threshold_interval)
            target = best_cut - 0.5 * law.discrete
            record = {
                "law": name,
                "link": link_name,
                "positives": positives,
                "method": method,
                "lost": law.mcc(best_cut, prevalence) - truth,
                "bias": tuned.estimate - truth,
                "optimism": tuned.in_sample.value - truth,
                "cut covered": low <= target <= high,
                "cut width": high - low,
                "interval": tuned.interval,
                "truth": truth,
                "cut interval": (low, high),
                "best cut": target,
            }
            records.append(record)
        on_grid = law.mcc(link.cut(grid_threshold(y, scores)), prevalence)
        records.append(record | {"method": "grid", "lost": law.mcc(best_cut, prevalence) - on_grid})
    return records


def run(runs: int, seed: int) -> pl.DataFrame:
    jobs = itertools.product(LAWS, POSITIVES, PREVALENCES, [False], [runs], [seed])
    parts = Parallel(n_jobs=-1)(delayed(simulate)(*job) for job in jobs)
    return pl.DataFrame([record for part in parts for record in part])


def slices(results: pl.DataFrame, *columns: str) -> list[tuple[str, pl.DataFrame]]:
    parts = [
        (f"{key[0]:,} positives" if column == "positives" else key[0], part)
        for column in columns
        for key, part in results.group_by(column, maintain_order=True)
    ]
    return [*parts, ("**all**", results)]


def print_losses(results: pl.DataFrame) -> None:
    rows = []
    for name, part in slices(results, "law", "link", "positives"):
        exact, grid, *ours = (
            1000 * part.filter(method=method)["lost"].mean()
            for method in ("exact", "grid", "bagged", "smooth")
        )
        losses = (f"{lost:.1f}" for lost in (exact, grid, *ours))
        rows.append([name, *losses, *(f"{lost / min(exact, grid):.2f}×" for lost in ours)])
    head = ["MCC lost ×1000", "exact", "grid", "bagged", "smooth", "bagged's ratio", "smooth's"]
    print_table(head, rows)


def print_honesty(title: str, parts: list[tuple[str, pl.DataFrame]]) -> None:
    head = [title, "in-sample bias", "estimate's bias", "threshold's covers", "median width"]
    rows = []
    for name, part in parts:
        mean = part.mean().row(0, named=True)
        rows.append(
            [
                name,
                f"{mean['optimism']:+.4f}",
                f"{mean['bias']:+.4f}",
                f"{mean['cut covered']:.1%}",
                f"{part['cut width'].median():.2f}",
            ]
        )
    print_table(head, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=12, help="for each law, link, size and rate")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    plain = run(options.runs, options.seed)
    print_losses(plain)
    print_honesty("smooth", slices(plain.filter(method="smooth"), "law", "positives"))
    print_honesty("all sizes", [(method, plain.filter(method=method)) for method in METHODS[1:]])
