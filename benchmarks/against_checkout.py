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
scores = 1 / (1 + np.exp(-rng.normal(size=len(y)) - 2 * y))
print(min(timeit.repeat(lambda: phicut.{function}(y, scores), number=1, repeat=5)))
"""


def seconds(source: str, arguments: list[str]) -> float:
    """What a program prints as its time, or else how long the command takes."""
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": source}
    printed = subprocess.check_output([sys.executable, *arguments], env=environment)
    return float(printed) if arguments[0] == "-c" else time.perf_counter() - start


def compared(name: str, arguments: list[str], rounds: int) -> list[str]:
    sources = sys.argv[1], str(Path(__file__).parents[1] / "src")
    turns = [[seconds(source, arguments) for source in sources] for _ in range(rounds)]
    other, own = map(statistics.median, zip(*turns, strict=True))
    return [name, f"{1e3 * other:.0f}", f"{1e3 * own:.0f}", f"{own / other:.2f}×"]


if __name__ == "__main__":
    rows = []
    for function, prevalence in (("optimize", 0.01), ("optimize", 0.3), ("tune", 0.01)):
        program = TIMING.format(function=function, prevalence=prevalence)
        rows.append(compared(f"{function}, 1e7 rows, {prevalence:.0%}", ["-c", program], 3))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "scores.csv")
        np.savetxt(path, np.transpose(binormal(500, 0.1)), "%g", ",", header="y,s", comments="")
        for command in (["--version"], ["tune", path, "--label", "y", "--score", "s"]):
            rows.append(compared(f"phicut {command[0]}", ["-m", "phicut", *command], 9))
    print_table(["", "the other, ms", "this one, ms", "ratio"], rows)
