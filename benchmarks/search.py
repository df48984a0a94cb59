"""Time to the exact best MCC, in memory, beside the peers. Pass --huge to add 1e8 rows."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import binormal, peak_megabytes, print_machine, print_table, python, race
from peers import PEERS
from scipy.special import expit

import phicut

# The rows, the share of positives, and how many standard deviations part the classes.
WORK = {
    "1e4, 1% positive": (10**4, 0.01, 2),
    "1e7, 1% positive": (10**7, 0.01, 2),
    "1e7, 40% positive": (10**7, 0.4, 2),
    "1e7, weak scores": (10**7, 0.01, 0.7),
    "1e7, crowded against 1": (10**7, 0.01, 2),
    "1e7, pure noise": (10**7, 0.01, 0),
    "1e7, sorted": (10**7, 0.01, 2),
    "1e7, weighted": (10**7, 0.01, 2),
} | ({"1e8, 1% positive": (10**8, 0.01, 2)} if "--huge" in sys.argv else {})


def rows() -> Iterator[list[str]]:
    for name, (n, prevalence, shift) in WORK.items():
        y, margins = binormal(n, prevalence, shift)
        scores = expit(margins + 12 * ("crowded" in name))
        if "sorted" in name:
            y, scores = y[order := np.argsort(scores)], scores[order]
        weights = np.random.default_rng(1).random(n) + 0.5 if "weighted" in name else None
        ours = partial(phicut.optimize, y, scores, sample_weight=weights)
        rivals = {peer: partial(run, y, scores, weights) for peer, run in PEERS.items()}
        assert abs(ours().value - rivals["scikit-learn"]()) < 1e-9
        rounds = {10**4: 101, 10**7: 3, 10**8: 1}[n]
        theirs = race(rivals, rounds)
        own = race({"phicut": ours, "read": scores.sum}, max(rounds, 11))
        yield [
            name,
            *(f"{1e3 * seconds:,.1f}" for seconds in (own["phicut"], *theirs.values())),
            f"{min(theirs.values()) / own['phicut']:.1f}×",
            f"{own['phicut'] / own['read']:.1f}×",
            f"{peak_megabytes(ours):.0f}",
        ]


if __name__ == "__main__":
    print_machine(*PEERS)
    print_table(["scores", "phicut, ms", *PEERS, "lead", "reads", "MB"], rows())
    imports = ["import numpy", "import phicut", "from phicut import optimize, tune"]
    starts = race({line: python("-c", line) for line in imports}, 11)
    for line in imports[1:]:
        print(f"\n{line}: {starts[line] - starts[imports[0]]:.3f} s beyond NumPy")
