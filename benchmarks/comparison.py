"""How honest `compare` is, on markers whose population figures are known exactly; and its time."""

import argparse
import itertools
import resource
import subprocess
import sys
import time
from typing import Any

import numpy as np
import polars as pl
from harness import print_table
from joblib import Parallel, delayed
from laws import LAWS, Law
from scipy import special

import phicut

POSITIVES = (25, 50, 100, 300)
# How many of a marker's positives look like negatives. Each list is one set of rivals.
RIVALS = {
    "2 equal": [0.2] * 2,
    "5 equal": [0.2] * 5,
    "2 unequal": [0.1, 0.25],
    "5 graded": [0.05, 0.15, 0.25, 0.35, 0.45],
    "1 ahead of 4": [0.1, 0.3, 0.3, 0.3, 0.3],
}


def diluted(law: Law, share: float) -> Law:
    positives = [(w * (1 - share), d) for w, d in law.positives]
    return Law(law.negatives, positives + [(w * share, d) for w, d in law.negatives], law.discrete)


def quantiles(mixture: Any, shares: np.ndarray, discrete: bool) -> np.ndarray:
    grid = np.arange(60.0) if discrete else np.sinh(np.linspace(-6, 6, 6001))
    cdf = sum(w * d.cdf(grid) for w, d in mixture)
    return grid[np.searchsorted(cdf, shares)] if discrete else np.interp(shares, cdf, grid)


def simulate(rivals: str, positives: int, runs: int, seed: int) -> list[dict[str, Any]]:
    """Each run draws its law, metric, prevalence and the correlation between its markers."""
    rng, records = np.random.default_rng([seed, list(RIVALS).index(rivals), positives]), []
    for _ in range(runs):
        base, metric = LAWS[rng.choice(list(LAWS))], rng.choice(["mcc", "youden"])
        prevalence, correlation = rng.choice([0.05, 0.2, 0.4]), rng.choice([0, 0.4, 0.8])
        laws = {str(at): diluted(base, share) for at, share in enumerate(RIVALS[rivals])}
        y = rng.random(round(positives / prevalence)) < prevalence
        common, scores = rng.normal(size=len(y)), {}
        for name, law in laws.items():
            z = np.sqrt(correlation) * common + np.sqrt(1 - correlation) * rng.normal(size=len(y))
            both = (
                quantiles(m, special.ndtr(z), law.discrete) for m in (law.positives, law.negatives)
            )
            scores[name] = np.where(y, *both)
        found = phicut.compare(y, scores, metric=metric, random_state=rng)
        truths = {}
        for name, result in found.results.items():
            cut = np.inf if result.rule.threshold is None else result.rule.threshold
            truths[name] = float(phicut.metrics.get(metric)(*laws[name].counts(cut, prevalence)))
        truth, pair = truths[found.best], found.difference("0", "1")
        records.append(
            {
                "rivals": rivals,
                "positives": positives,
                "uncorrected": found.results[found.best].estimate - truth,
                "bias": found.estimate - truth,
                "interval": found.interval,
                "truth": truth,
                "pair interval": pair.interval,
                "pair truth": truths["0"] - truths["1"],
                "settled": found.settled,
            }
        )
    return records


def honesty(runs: int, seed: int) -> None:
    jobs = itertools.product(RIVALS, POSITIVES, [runs], [seed])
    parts = Parallel(n_jobs=-1)(delayed(simulate)(*job) for job in jobs)
    results = pl.DataFrame([record for part in parts for record in part])
    slices = {name: results.filter(rivals=name) for name in RIVALS}
    slices |= {f"{size} positives": results.filter(positives=size) for size in POSITIVES}
    rows = []
    for name, part in (slices | {"**all**": results}).items():
        mean = part.drop("rivals").mean().row(0, named=True)
        biases = (f"{mean[key]:+.4f}" for key in ("uncorrected", "bias"))
        rows.append([name, f"{part.height:,}", *biases, f"{mean['settled']:.1%}"])
    head = ["", "runs", "uncorrected bias", "bias", "settled"]
    print_table(head, rows)


def timed(rows: int, count: int) -> None:
    rng = np.random.default_rng(0)
    y = rng.random(rows) < 0.05
    scores = {str(at): special.expit(rng.normal(size=rows) + 2 * y) for at in range(count)}
    start = time.perf_counter()
    phicut.compare(y, scores)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{count} scores on {rows:,} rows: {time.perf_counter() - start:.1f} s, {peak:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["honesty", "speed", "one"])
    parser.add_argument("--runs", type=int, default=100, help="for each set of rivals and size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shape", type=int, nargs=2, help="rows and scores, for one")
    options = parser.parse_args()
    if options.part == "honesty":
        honesty(options.runs, options.seed)
    elif options.part == "one":
        timed(*options.shape)
    else:
        for shape in (("100000", "10"), ("10000000", "2")):  # each has its own peak of memory
            subprocess.run([sys.executable, __file__, "one", "--shape", *shape], check=True)
