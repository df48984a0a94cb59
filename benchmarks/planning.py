"""Do studies of the planned size get the planned power and width?

Each study draws rows at random from a pool, and goes to the real `evaluate` or `tune`. The pools
are real scores, or a million rows of a law. The last table follows the advice of a refusal.
"""

import argparse
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from harness import print_table
from laws import LAWS
from real_scores import score_sets

import phicut

MOST_ROWS = 100_000  # of a study that is simulated


class Pool:
    def __init__(self, y: np.ndarray, scores: np.ndarray, rng: np.random.Generator) -> None:
        self.y, self.scores, self.rng = y, scores, rng
        self.sorted = [np.sort(scores[~y]), np.sort(scores[y])]
        self.every_cut = self.counts(np.append(np.unique(scores), np.inf))

    def draw(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = self.rng.integers(len(self.y), size=rows)
        return self.y[chosen], self.scores[chosen]

    def pilot(self, positives: int) -> tuple[np.ndarray, np.ndarray]:
        return self.draw(round(positives / self.y.mean()))

    def counts(self, cut: Any) -> tuple[Any, ...]:
        tn, fn = (np.searchsorted(own, cut) for own in self.sorted)
        return len(self.sorted[1]) - fn, len(self.sorted[0]) - tn, fn, tn

    def guarantee(self, name: str) -> dict[str, Any]:
        """For precision, the limit is four fifths of that at a recall of a half."""
        if name == "recall":
            return {"metric": "mcc", "constraints": "recall>=0.9"}
        limit = 0.8 * phicut.metrics.precision(*self.counts(np.median(self.sorted[1])))
        return {"metric": "recall", "constraints": f"precision>={limit:.2f}"}

    def outcomes(self, rows: int, aim: dict[str, Any], studies: int) -> list[str]:
        """What the guarantee gives in each study. A constant rule gains nothing in either aim."""
        metric, (name, limit) = phicut.metrics.get(aim["metric"]), aim["constraints"].split(">=")
        allowed = phicut.metrics.get(name)(*self.every_cut) >= float(limit)
        best, found = metric(*self.every_cut)[allowed].max(), []
        for _ in range(studies):
            try:
                tuned = phicut.tune(*self.draw(rows), **aim, guarantee=True, n_resamples=0)
            except (phicut.InfeasibleError, phicut.InputError):
                found.append("refused")
                continue
            counts = self.counts(np.inf if tuned.rule.threshold is None else tuned.rule.threshold)
            if not (tuned.in_sample.counts.fn or tuned.in_sample.counts.tn):
                found.append("flags everyone")
            else:
                found.append("useful" if metric(*counts) >= 2 / 3 * best else "poor")
        return found


def pools_of(data: Path, count: int, rng: np.random.Generator) -> dict[str, list[Pool]]:
    real = [(y, s) for *_, y, s in score_sets(data) if 0.005 < y.mean() < 0.1 and y.sum() >= 200]
    laws = [law.draw(50_000, 950_000, rng) for law in LAWS.values()]
    return {
        kind: [Pool(*sets[at], rng) for at in rng.permutation(len(sets))[:count]]
        for kind, sets in (("real", real), ("laws", laws))
    }


def fixed_rule(pool: Pool, studies: int) -> Iterator[tuple[str, float, float]]:
    rule = phicut.ThresholdRule(float(np.quantile(pool.sorted[1], 0.2, method="lower")))
    counts = pool.counts(rule.threshold)
    expect = {name: float(phicut.metrics.get(name)(*counts)) for name in ("recall", "precision")}
    given = {"expect": expect, "prevalence": pool.y.mean()}
    plan = phicut.plan(**given, metric="mcc", width=0.1)
    seen = [phicut.evaluate(rule, *pool.draw(plan.n_rows)) for _ in range(studies // 10)]
    yield "width of MCC", plan.width, np.median([np.ptp(each.interval) for each in seen])
    limits = [f"{name}>={0.85 * value:.3f}" for name, value in expect.items()]
    for name, constraints in (("recall", limits[:1]), ("recall and precision", limits)):
        plan = phicut.plan(**given, constraints=constraints)
        asked = {"constraints": constraints, "guarantee": True, "n_resamples": 0}
        seen = [phicut.evaluate(rule, *pool.draw(plan.n_rows), **asked) for _ in range(studies)]
        yield f"power for {name}", plan.power, np.mean([each.passed for each in seen])


def from_pilot(pool: Pool, positives: int, studies: int) -> Iterator[tuple[str, float, float]]:
    """NaN where the plan is refused, or is too large to simulate."""
    pilot = pool.pilot(positives)
    plan = phicut.plan(*pilot, width=0.1)
    widths = [np.ptp(phicut.tune(*pool.draw(plan.n_rows)).interval) for _ in range(studies // 4)]
    yield "width of MCC", plan.width, np.median(widths)
    for name in ("recall", "precision"):
        aim, planned, got = pool.guarantee(name), np.nan, np.nan
        try:
            plan = phicut.plan(*pilot, **aim)
            if plan.n_rows <= MOST_ROWS:
                planned, got = plan.power, pool.outcomes(plan.n_rows, aim, studies).count("useful")
        except phicut.InfeasibleError:
            pass
        yield f"power for {name}", planned, got / studies


def summarised(source: str, found: list[tuple[str, float, float]]) -> Iterator[list[str]]:
    for name in dict.fromkeys(name for name, *_ in found):
        pairs = np.array([pair for own, *pair in found if own == name])
        planned, got = pairs[~np.isnan(pairs[:, 0])].T
        spread = "{:.3f} to {:.3f}".format(*np.quantile(got, [0.1, 0.9]))
        plans = f"{len(got)} of {len(pairs)}"
        yield [source, name, plans, f"{planned.mean():.3f}", f"{got.mean():.3f}", spread]


def advised(pool: Pool, name: str, studies: int) -> list[str]:
    aim = pool.guarantee(name)
    try:
        phicut.tune(*pool.pilot(20), **aim, guarantee=True, n_resamples=0)
    except phicut.InfeasibleError as error:
        advice = re.search(r"About ([\d,]+) rows(?!.*half the time)", str(error))
        if advice and (rows := int(advice[1].replace(",", ""))) <= MOST_ROWS:
            return pool.outcomes(rows, aim, studies)
    return []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", default=["expected", "pilot", "advice"])
    parser.add_argument("--pools", type=int, default=3, help="of each kind")
    parser.add_argument("--pilots", type=int, default=1, help="from each pool")
    parser.add_argument("--positives", type=int, default=100, help="in a pilot")
    parser.add_argument("--studies", type=int, default=24, help="for each plan from a pilot")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    pools, rows = pools_of(asked.data, asked.pools, np.random.default_rng(asked.seed)), []
    for kind, own in pools.items():
        if "expected" in asked.parts:
            found = [row for pool in own for row in fixed_rule(pool, 10 * asked.studies)]
            rows += summarised(f"expected rates, {kind}", found)
        if "pilot" in asked.parts:
            each = (from_pilot(pool, asked.positives, asked.studies) for pool in own * asked.pilots)
            rows += summarised(f"a pilot, {kind}", [row for found in each for row in found])
    print_table(["from", "aim", "plans", "planned", "got", "middle 80% of plans"], rows)
    if "advice" in asked.parts:
        outcomes, rows = ["useful", "poor", "flags everyone", "refused"], []
        for kind, own in pools.items():
            for name in ("recall", "precision"):
                found = [each for pool in own * 4 * asked.pilots for each in advised(pool, name, 6)]
                shares = (f"{found.count(each) / max(len(found), 1):.2f}" for each in outcomes)
                rows.append([kind, name, len(found), *shares])
        print_table(["pools", "floor on", "studies of the advised size", *outcomes], rows)


if __name__ == "__main__":
    main()
