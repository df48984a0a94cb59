"""Labels that `sample` chooses, against random ones, for the cut that is best for MCC.

Each pool is a set of real scores with 0.5% to 10% positives, whose labels are hidden until they are
asked for. The truth is what the tuned rule gets on the whole pool.
"""

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import numpy as np
from real_scores import score_sets
from scipy.stats import rankdata

import phicut

WAYS = {
    "300 at random": 300,
    "600 at random": 600,
    "900 at random": 900,
    "300 chosen, in one round": (300,),
    "300 chosen, in three": (100, 100, 100),
}


def tuned(truth: np.ndarray, scores: np.ndarray, way: int | Sequence[int], seed: int):
    options = {"n_resamples": 300, "direction": "higher", "random_state": seed}
    if isinstance(way, int):
        rows = np.random.default_rng(seed).choice(len(truth), way, replace=False)
        return phicut.tune(truth[rows] * 1.0, scores[rows], **options)
    labels, batch = np.full(len(truth), np.nan), None
    for size in way:
        batch = phicut.sample(scores, size, labels=labels, after=batch, random_state=seed)
        labels[batch.rows] = truth[batch.rows]
    return phicut.tune(labels, scores, label_chance=batch, **options)


def run(truth: np.ndarray, scores: np.ndarray, way: int | Sequence[int], seed: int) -> list[float]:
    """The rule's true MCC, its estimate, and the ends of its interval. With no rule, MCC is 0."""
    try:
        result = tuned(truth, scores, way, seed)
    except phicut.InputError as error:
        if "only one class" in str(error) or "in every labelled row" in str(error):
            return [0, np.nan, np.nan, np.nan]
        raise
    flagged = result.rule.predict(scores) == 1
    tp, fp, fn, tn = (np.sum((flagged == f) & (truth == t)) for f in (1, 0) for t in (1, 0))
    return [phicut.metrics.mcc(tp, fp, fn, tn), result.estimate, *result.interval]


def measured(runs: np.ndarray, best: float) -> list[float]:
    true, estimate, low, high = runs[~np.isnan(runs[:, 1])].T
    return [
        1000 * (best - runs[:, 0].mean()),
        1000 * np.sqrt(np.mean((estimate - true) ** 2)),
        1000 * np.mean(estimate - true),
        1000 * np.mean(high - low),
        100 * np.mean((low - 1e-9 <= true) & (true <= high + 1e-9)),
    ]


def no_findings(*_: object) -> tuple[()]:
    return ()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=12, help="on each pool")
    parser.add_argument("--only", default="", help="the ways whose names hold this text")
    parser.add_argument("--each", action="store_true", help="print every pool")
    parser.add_argument("--ranks", action="store_true", help="give ranks, and not probabilities")
    args = parser.parse_args()
    pools = [pool for pool in score_sets(args.data) if 0.005 <= pool[2].mean() <= 0.1]
    if args.ranks:
        pools = [(*pool[:3], rankdata(pool[3])) for pool in pools]
    warnings.simplefilter("ignore", UserWarning)  # a few labels may make a score seem backwards
    print(f"{len(pools)} pools, {args.repeats} runs on each. MCC is in thousandths.\n")
    print("| labels | MCC lost | RMS error | bias | width | covered | on the worst pool |")
    print("|---" * 7 + "|")
    for name, way in WAYS.items():
        if args.only not in name:
            continue
        found = []
        for at, (table, model, truth, scores) in enumerate(pools):
            seeds = range(at * args.repeats, (at + 1) * args.repeats)
            runs = np.array([run(truth, scores, way, seed) for seed in seeds])
            found.append(measured(runs, phicut.optimize(truth, scores).value))
            if args.each:
                print(table, model, np.round(found[-1]))
        *means, covered = np.mean(found, axis=0)
        cells = [
            *(f"{mean:.1f}" for mean in means),
            f"{covered:.1f}%",
            f"{np.min(found, axis=0)[-1]:.0f}%",
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    # What each round says changes no draw, and takes half the time.
    with mock.patch("phicut._sampling.rounds.findings", new=no_findings):
        main()
