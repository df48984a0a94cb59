"""Many classes or segments: the time of tune, and its answers, beside those of another checkout.

Each run draws its own rows. The truth is the rule's MCC on four million new rows.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from harness import print_machine, print_table
from scipy import special

import phicut

NEW_ROWS, ROWS_IN_A_SEGMENT = 4 * 10**6, 100
USUAL_ROWS = {"classes": 10**6, "segments": 200_000}


def classes(rows: int, rng: np.random.Generator, shift: float) -> tuple[Any, Any, dict[str, Any]]:
    shares = 0.7 ** np.arange(10)
    y = rng.choice(10, rows, p=shares / shares.sum())
    scores = rng.normal(size=(rows, 10))
    scores[np.arange(rows), y] += shift
    return y, special.softmax(shift * scores, axis=1), {}


def segments(
    rows: int, rng: np.random.Generator, shift: float, odds: np.ndarray, moves: np.ndarray
) -> tuple[Any, Any, dict[str, Any]]:
    by = rng.integers(len(odds), size=rows)
    y = rng.random(rows) < special.expit(odds - 2)[by]
    return y, special.expit(rng.normal(size=rows) + shift * y + moves[by] - 2), {"by": by}


def run(part: str, rows: int, shift: float, seed: int) -> list[float]:
    """Seconds of the processor, the truth, the estimate's error, the width, and its coverage."""
    rng = np.random.default_rng(seed)
    law = rng.normal(0, 0.6, (2, rows // ROWS_IN_A_SEGMENT)) if part == "segments" else ()
    draw: Any = segments if part == "segments" else classes
    y, scores, by = draw(rows, rng, shift, *law)
    start = time.process_time()
    tuned = phicut.tune(y, scores, **by)
    seconds = time.process_time() - start
    y, scores, by = draw(NEW_ROWS, rng, shift, *law)
    decided, size = tuned.rule.predict(scores, **by).astype(int), int(y.max()) + 1
    table = np.bincount(size * y + decided, minlength=size**2).reshape(size, size) / NEW_ROWS
    true, predicted = table.sum(axis=1), table.sum(axis=0)
    truth = (table.trace() - true @ predicted) / np.sqrt(
        (1 - true @ true) * (1 - predicted @ predicted)
    )
    low, high = tuned.interval
    return [seconds, truth, tuned.estimate - truth, high - low, float(low <= truth <= high)]


def measured(source: str) -> list[str]:
    command = [sys.executable, *sys.argv, "--alone"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": source})
    seconds, *answers, covered = np.mean(json.loads(printed), axis=0)
    return [f"{seconds:.1f}", *(f"{value:.5f}" for value in answers), f"{covered:.0%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(USUAL_ROWS))
    parser.add_argument("other", help="the other checkout's src")
    parser.add_argument("--rows", type=int, help="a segment has about 100")
    parser.add_argument("--shift", type=float, default=2, help="of the true class's score")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.alone:
        warnings.simplefilter("ignore")
        y, scores, by = segments(500, np.random.default_rng(0), 2, *np.zeros((2, 3)))
        phicut.tune(y, scores, **by)  # loads the modules
        size = options.rows or USUAL_ROWS[options.part]
        print(
            json.dumps(
                [run(options.part, size, options.shift, seed) for seed in range(options.runs)]
            )
        )
    else:
        print_machine()
        sources = {"the other": options.other, "this one": str(Path(__file__).parents[1] / "src")}
        head = ["", "seconds", "true MCC", "estimate's error", "interval's width", "covered"]
        print_table(head, ([name, *measured(source)] for name, source in sources.items()))
