"""Time of `tune` with its intervals, beside a bare curve and a bootstrap over rows.

Give the ``src`` of another checkout to time that too.
"""

import sys
from functools import partial

import polars as pl
import rapidstats
from against_checkout import HEAD, work_compared
from harness import binormal, print_machine, print_table, race
from peers import PEERS, by_rapidstats
from scipy.special import expit

import phicut


def both_methods(y: object, scores: object) -> dict[str, partial[object]]:
    tune = partial(phicut.tune, y, scores)
    return {"default": tune, "bagged": partial(tune, method="bagged")}


if __name__ == "__main__":
    print_machine(*PEERS)
    y, margins = binormal(10**7, 0.01)
    scores = expit(margins)
    rivals = {name: partial(run, y, scores) for name, run in PEERS.items()}
    large = race(both_methods(y, scores), 11) | race(rivals, 3)

    frame = pl.DataFrame({"y": y[: 10**5], "score": scores[: 10**5]})
    bootstrap = rapidstats.Bootstrap(iterations=1000, seed=0)
    small = race(both_methods(frame["y"], frame["score"]), 11) | race(
        {"rapidstats": lambda: bootstrap.run(frame, lambda f: by_rapidstats(f["y"], f["score"]))}, 1
    )
    rows = []
    for work, seconds in {
        "1e7 rows, a bare curve": large,
        "1e5 rows, 1,000 replicates": small,
    }.items():
        ours, bagged = seconds.pop("default"), seconds.pop("bagged")
        theirs = min(seconds.values())
        rows.append(
            [work, f"{ours:.3f}", f"{bagged:.3f}", f"{theirs:.2f}", f"{theirs / ours:.0f}×"]
        )
    print_table(["the peer's work", "tune, s", "bagged, s", "fastest peer, s", "lead"], rows)
    if len(sys.argv) > 1:
        print_table(HEAD, [work_compared("tune, 1e7 rows, 1% positive")])
