"""Triage on known laws: how often a guarantee is broken, and what it costs.

    python benchmarks/triage.py [--runs N] [--only ROW]

Each sample is 3,000 independent rows, of which 15% are positive: 450 on average.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import print_table
from laws import LAWS, Law
from scipy import stats

import phicut
from phicut.metrics._constraints import parse_constraints

ROWS, PREVALENCE = 3000, 0.15
PAIRS = [
    {"rule_out": "sensitivity>=0.95", "rule_in": "specificity>=0.98"},
    {"rule_out": "sensitivity>=0.98", "rule_in": "precision>=0.8"},
    {"rule_out": "npv>=0.98", "rule_in": "precision>=0.7"},
]


def samples(law: Law, runs: int, *seed: int) -> Iterator[tuple[Any, Any]]:
    rng = np.random.default_rng(seed)
    for positives in rng.binomial(ROWS, PREVALENCE, runs):
        yield law.draw(positives, ROWS - positives, rng)


def population(law: Law, cut: Any) -> np.ndarray:
    cut = np.inf if cut is None else cut
    # A guaranteed cut lies one float above a score, which `Law.counts` would take for that score.
    return np.array(law.counts(np.ceil(cut) if law.discrete else cut, PREVALENCE))


def holds(text: str, counts: np.ndarray) -> Any:
    (constraint,) = parse_constraints(text)
    return constraint.admits(constraint.metric(*counts))


def smallest_zone(law: Law, rule_out: str, rule_in: str) -> tuple[float, float]:
    """Its share of the population, and the share that it rules in."""
    counts = population(law, law.cuts)
    flagged = counts[:2].sum(axis=0)
    kept, ruled_in = flagged[holds(rule_out, counts)], flagged[holds(rule_in, counts)]
    if not (len(kept) and len(ruled_in)):
        return np.nan, np.nan
    return kept.min() - ruled_in.max(), ruled_in.max()


def one_sided_zone(law: Law, y: Any, x: Any, rule_out: str, ruled_in: float) -> float:
    """The zone if the cut that rules in were known, and the other needed only one test at 5%."""
    (constraint,) = parse_constraints(rule_out)
    cuts = np.sort(x[y])
    misses, cleared = (np.searchsorted(np.sort(x[rows]), cuts) for rows in (y, ~y))
    trials = y.sum() if constraint.metric.name == "recall" else misses + cleared
    passed = cuts[stats.binom.cdf(misses, trials, 1 - constraint.limit) <= 0.05]
    return float(population(law, passed.max())[:2].sum() - ruled_in)


def guarantee_rows(runs: int, only: int | None) -> Iterator[list[str]]:
    for row, pair in enumerate(PAIRS):
        for at, (name, law) in enumerate(LAWS.items() if only in (None, row) else ()):
            least, ruled_in = smallest_zone(law, **pair)
            broken, zones, floors = 0, [], []
            for y, x in samples(law, runs, 0, row, at):
                try:
                    rule = phicut.triage(y, x, **pair, guarantee=True, n_resamples=0).rule
                except phicut.InfeasibleError:
                    continue
                outer, inner = population(law, rule.low), population(law, rule.high)
                broken += not (holds(pair["rule_out"], outer) and holds(pair["rule_in"], inner))
                zones.append((outer - inner)[:2].sum())
                floors.append(one_sided_zone(law, y, x, pair["rule_out"], ruled_in))
            ratios = (np.mean(each) / least if zones else np.nan for each in (zones, floors))
            yield [
                ", ".join(pair.values()) if at == 0 else "",
                name,
                f"{broken / runs:.1%}",
                f"{1 - len(zones) / runs:.0%}",
                "no rule" if np.isnan(least) else f"{max(least, 0):.1%}",
                f"{np.mean(zones):.1%}" if zones else "",
                *(f"{ratio:.2f}" if ratio > 0 else "" for ratio in ratios),
            ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500, help="for each law")
    parser.add_argument("--only", type=int, help="one set of constraints, counted from 0")
    asked = parser.parse_args()
    head = ["constraints", "law", "broken", "refused", "smallest zone", "zone", "ratio", "floor"]
    print_table(head, guarantee_rows(asked.runs, asked.only))
