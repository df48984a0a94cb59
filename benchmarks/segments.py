"""A threshold for each segment: the MCC that it loses, and its time."""

import argparse
import resource
import time
import warnings
from typing import Any

import numpy as np
import polars as pl
from harness import print_machine, print_table
from joblib import Parallel, delayed
from segment_laws import ALIKE, DIFFERENT, Design, Population

import phicut

DESIGNS = {f"alike: {name}": design for name, design in ALIKE.items()} | DIFFERENT


def threshold(rule: phicut.ThresholdRule) -> float:
    return np.inf if rule.threshold is None else rule.threshold


def cuts_of(rule: phicut.SegmentRule, design: Design) -> np.ndarray:
    return np.array([threshold(rule.rules.get(at, rule.default)) for at in range(design.segments)])


def losses(design: Design, seed: Any) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    population = Population.of(design, rng)
    y, scores, by = population.draw(design.rows, rng)
    one = threshold(phicut.tune(y, scores, n_resamples=0).rule)

    def alone(rows: np.ndarray, **how: Any) -> float:
        both = 0 < y[rows].sum() < rows.sum()
        return threshold(phicut.tune(y[rows], scores[rows], **how).rule) if both else one

    parts = [by == at for at in range(design.segments)]
    cuts = {
        "one cut": one,
        "alone, bagged": np.array(
            [alone(rows, method="bagged", n_resamples=100) for rows in parts]
        ),
        "alone, smooth": np.array([alone(rows, n_resamples=0) for rows in parts]),
    }
    for name, method in (("by=, exact", "exact"), ("by=", "smooth")):
        rule = phicut.tune(y, scores, by=by, method=method, n_resamples=0).rule
        cuts[name] = cuts_of(rule, design)
    best = population.best_mcc()
    return {name: 1000 * (best - population.mcc(found)) for name, found in cuts.items()}


def repeated(trial: Any, cases: list[tuple[Any, ...]], seed: int) -> pl.DataFrame:
    def quietly(*arguments: Any) -> Any:
        warnings.simplefilter("ignore")
        return trial(*arguments)

    jobs = (delayed(quietly)(*case, [seed, run]) for run, case in enumerate(cases))
    return pl.DataFrame(Parallel(n_jobs=-1)(jobs))


def quality(runs: int, seed: int) -> None:
    rows = []
    for name, design in DESIGNS.items():
        lost = repeated(losses, [(design,)] * runs, seed).mean().row(0, named=True)
        ratios = (f"{lost['by='] / lost[f'alone, {how}']:.2f}×" for how in ("bagged", "smooth"))
        rows.append([name, *(f"{value:.1f}" for value in lost.values()), *ratios])
    print_table(["MCC lost ×1000", *lost, "ratio to bagged", "to smooth"], rows)


def speed() -> None:
    """In rising order, since the peak of memory cannot be reset."""
    print_machine()
    rows, rng = [], np.random.default_rng(0)
    for size, constraints in ((10**6, ()), (10**7, ()), (10**7, "gap:recall<=0.05")):
        by = rng.integers(100, size=size)
        y = rng.random(size) < np.linspace(0.01, 0.1, 100)[by]
        scores = rng.normal(size=size) + 2 * y + rng.normal(0, 0.5, 100)[by]
        start = time.perf_counter()
        phicut.tune(y, scores, by=by, constraints=constraints)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        rows.append(
            [
                f"{size:.0e}",
                constraints or "none",
                f"{time.perf_counter() - start:.1f}",
                f"{peak:.0f}",
            ]
        )
    print_table(["rows in 100 segments", "constraint", "seconds", "peak MB, inputs included"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["quality", "speed"])
    parser.add_argument("--runs", type=int, default=60, help="for each row of the table")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.part == "quality":
        quality(options.runs, options.seed)
    else:
        speed()
