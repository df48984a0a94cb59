"""The time of the search and of the command, beside those of a checkout whose ``src`` is given."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import binormal, print_table

TIMING = """
import timeit, numpy as np, phicut
rng = np.random.default_rng(0)
y = (rng.random(10**7) < {prevalence}).astype(int)
scores = 1 / (1 + np.exp(-rng.normal(size=len(y)) - {shift} * y))
run = lambda: phicut.{function}(y, scores)
print(min(timeit.repeat(run, number=1, repeat=5)), run().rule.threshold)
"""
# The function, the share of positives, and how many standard deviations part the classes.
WORK = {
    "optimize, 1e7 rows, 1% positive": ("optimize", 0.01, 2),
    "optimize, 1e7 rows, 40% positive": ("optimize", 0.4, 2),
    "optimize, 1e7 rows, weak scores": ("optimize", 0.01, 0.7),
    "tune, 1e7 rows, 1% positive": ("tune", 0.01, 2),
}
HEAD = ["", "the other, ms", "this one, ms", "ratio", "same answer"]


def timed(source: str, arguments: list[str]) -> tuple[float, bytes]:
    """The time and the answer that a program prints, or else the command's own."""
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": source}
    printed = subprocess.check_output([sys.executable, *arguments], env=environment)
    if arguments[0] != "-c":
        return time.perf_counter() - start, printed
    seconds, threshold = printed.split()
    return float(seconds), threshold


def compared(name: str, arguments: list[str], rounds: int) -> list[str]:
    sources = sys.argv[1], str(Path(__file__).parents[1] / "src")
    turns = [[timed(source, arguments) for source in sources] for _ in range(rounds)]
    other, own = (statistics.median(turn[at][0] for turn in turns) for at in (0, 1))
    same = "yes" if all(theirs[1] == ours[1] for theirs, ours in turns) else "no"
    return [name, f"{1e3 * other:.0f}", f"{1e3 * own:.0f}", f"{own / other:.2f}×", same]


def work_compared(name: str) -> list[str]:
    function, prevalence, shift = WORK[name]
    program = TIMING.format(function=function, prevalence=prevalence, shift=shift)
    return compared(name, ["-c", program], 3)


if __name__ == "__main__":
    rows = [work_compared(name) for name in WORK]
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "scores.csv")
        np.savetxt(path, np.transpose(binormal(500, 0.1)), "%g", ",", header="y,s", comments="")
        for command in (["--version"], ["tune", path, "--label", "y", "--score", "s"]):
            rows.append(compared(f"phicut {command[0]}", ["-m", "phicut", *command], 9))
    print_table(HEAD, rows)
