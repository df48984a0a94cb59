"""Time to the exact best MCC, in memory, beside the peers. Pass --huge to add 1e8 rows."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import binormal, peak_megabytes, print_machine, print_table, python, race
from peers import PEERS
from scipy.special import expit

import phicut

WORK = [
    ("1e4, 1% positive", 10**4, 0.01),
    ("1e7, 1% positive", 10**7, 0.01),
    ("1e7, 30% positive", 10**7, 0.3),
    ("1e7, weighted", 10**7, 0.01),
    ("1e7, crowded into 1e-6", 10**7, 0.01),
    ("1e7, weak scores", 10**7, 0.01),
    ("1e7, pure noise", 10**7, 0.01),
]


def rows() -> Iterator[list[str]]:
    for name, n, prevalence in WORK + [("1e8, 1% positive", 10**8, 0.01)] * ("--huge" in sys.argv):
        y, margins = binormal(n, prevalence, 0 if "noise" in name else 1 if "weak" in name else 2)
        scores = 0.5 + 1e-6 * expit(margins) if "crowded" in name else expit(margins)
        weights = np.random.default_rng(1).random(n) + 0.5 if "weighted" in name else None
        ours = partial(phicut.optimize, y, scores, sample_weight=weights)
        rivals = {peer: partial(run, y, scores, weights) for peer, run in PEERS.items()}
        assert abs(ours().value - rivals["scikit-learn"]()) < 1e-9
        rounds = {10**4: 101, 10**7: 3, 10**8: 1}[n]
        theirs = race(rivals, rounds)
        own = race({"phicut": ours, "read": scores.sum}, max(rounds, 11))
        yield [
            name,
            *(f"{1e3 * seconds:,.2f}" for seconds in (own["phicut"], *theirs.values())),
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
