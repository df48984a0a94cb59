"""The recall that 500 labels reach under a guaranteed precision, beside BARGAIN.

Each method's recall is a share of that of the best cut that meets the floor on the pool, and counts
as 1 if it is more. BARGAIN's answer includes the positives that it labelled, so every method is
measured both with those and by its cut alone. A refusal is a cut that flags nothing.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import binormal, print_table
from real_scores import score_sets

import phicut

FLOOR, LABELS = 0.8, 500
AIM: dict[str, Any] = {"metric": "recall", "constraints": f"precision>={FLOOR}", "guarantee": True}
USEFUL = 0.2  # the best recall, below which a pool counts only toward the guarantees broken
# The risk of a row, by the share of the population that scores higher.
MISLEADING: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "just under the floor at every cut": lambda r: np.where(r < 0.08, 0.795, 0.002),
    "a good top, then just under": lambda r: np.select(
        [r < 0.015, r < 0.03, r < 0.08], [1, 0.59, 0.795]
    ),
    "a bad top": lambda r: np.select([r < 0.002, r < 0.05], [0.2, 0.97], 0.002),
    "waves": lambda r: np.where(r < 0.08, 0.78 + 0.22 * np.cos(r * 300), 0.002),
    "a good top, then a slow fall": lambda r: (1 - 5 * r).clip(min=0.002),
}


class Answer(NamedTuple):
    flagged: np.ndarray
    labelled: np.ndarray
    threshold: float = np.inf


def tuned(y: np.ndarray, scores: np.ndarray, labelled: np.ndarray, chance: Any) -> Answer:
    labels = np.where(labelled, y, np.nan)
    try:
        rule = phicut.tune(labels, scores, label_chance=chance, n_resamples=0, **AIM).rule
    except (phicut.InfeasibleError, phicut.InputError):  # the second is for labels of one class
        return Answer(np.zeros(len(y), bool), labelled)
    return Answer(rule.predict(scores) == 1, labelled, rule.threshold)


def in_rounds(
    rounds: tuple[int, ...], y: np.ndarray, scores: np.ndarray, seed: int, *, eager: bool = False
) -> Answer:
    """An ``eager`` user stops at the first round that gives a rule."""
    labelled, batch = np.zeros(len(y), bool), None
    for size in rounds:
        so_far = {"labels": np.where(labelled, y, np.nan), "after": batch} if batch else {}
        batch = phicut.sample(scores, size, random_state=seed, **so_far, **AIM)
        labelled[batch.rows] = True
        if eager and (answer := tuned(y, scores, labelled, batch)).flagged.any():
            return answer
    return tuned(y, scores, labelled, batch)


def at_random(y: np.ndarray, scores: np.ndarray, seed: int) -> Answer:
    labelled = np.random.default_rng(seed).permutation(len(y)) < LABELS
    return tuned(y, scores, labelled, np.full(len(y), LABELS / len(y)))


def by_bargain(thresholds: int, y: np.ndarray, scores: np.ndarray, seed: int) -> Answer:
    from BARGAIN import BARGAIN_P, Oracle, Proxy

    labelled = np.zeros(len(y), bool)

    class Scores(Proxy):
        def get_preds_and_scores(self, indxs: Any, data_records: Any) -> Any:
            return np.ones(len(indxs)), scores[data_records]

    class Labels(Oracle):
        def get_pred(self, data_records: Any, indxs: Any = None) -> Any:
            labelled[data_records] = True
            return y[data_records].astype(int)

    peer = BARGAIN_P(Scores(), Labels(), 0.05, FLOOR, LABELS, M=thresholds, seed=seed)
    answer, order = np.zeros(len(y), bool), np.argsort(scores)[::-1]
    answer[peer.process(np.arange(len(y)))] = True
    answer[order] = np.logical_and.accumulate(answer[order])  # its cut, which may part equal scores
    return Answer(answer, labelled)


METHODS = {
    "`sample`, 170 + 330": partial(in_rounds, (170, 330)),
    "`sample`, one round": partial(in_rounds, (LABELS,)),
    "at random": at_random,
    "BARGAIN, default": partial(by_bargain, 20),
    "BARGAIN, `M=200`": partial(by_bargain, 200),
}


def most_found(y: np.ndarray, scores: np.ndarray) -> int:
    order = np.argsort(-scores)
    found, is_cut = np.cumsum(y[order]), np.diff(scores[order], append=-np.inf) != 0
    return int(found[is_cut & (found >= FLOOR * np.arange(1, len(y) + 1))].max(initial=0))


def is_broken(y: np.ndarray, answer: Answer) -> bool:
    return bool(y[answer.flagged].sum() < FLOOR * answer.flagged.sum())


def pools(data: Path, large: int) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    for table, model, y, scores in score_sets(data):
        if 0.005 <= y.mean() <= 0.1:
            rows = rng.permutation(len(y))
            yield "real", f"{table}, {model}", y[rows], scores[rows]
            if most_found(y, scores) >= USEFUL * y.sum():
                rows = rng.integers(len(y), size=large)
                yield "enlarged", f"{table}, {model}", y[rows], scores[rows]
    for prevalence, shift in ((0.005, 3.5), (0.01, 3), (0.02, 3), (0.05, 2.5)):
        y, scores = binormal(large, prevalence, shift)
        yield "binormal", f"{prevalence:.1%}", y == 1, scores


def compare(data: Path, runs: int, large: int, *, each: bool) -> None:
    reached: dict[tuple[str, str], list[np.ndarray]] = {}
    broken: dict[str, list[bool]] = {name: [] for name in METHODS}
    for at, (kind, pool, y, scores) in enumerate(pools(data, large)):
        best, told = most_found(y, scores), []
        for name, method in METHODS.items():
            answers = [method(y, scores, at * runs + run) for run in range(runs)]
            broken[name] += [is_broken(y, answer) for answer in answers]
            if best >= USEFUL * y.sum():
                found = [(y[a.flagged | a.labelled].sum(), y[a.flagged].sum()) for a in answers]
                shares = (np.array(found) / best).clip(max=1).mean(axis=0)
                reached.setdefault((name, kind), []).append(shares)
                told.append("{:.3f} ({:.2f})".format(*shares))
        if each and told:
            print(kind, pool, best, *told, sep=" | ", flush=True)
    kinds = {kind: len(own) for (_, kind), own in reached.items()}
    rows = [
        [name]
        + ["{:.3f} ({:.2f})".format(*np.mean(reached[name, kind], axis=0)) for kind in kinds]
        + [f"{sum(broken[name])} of {len(broken[name])}"]
        for name in METHODS
    ]
    print_table(["labels", *(f"{n} {kind} pools" for kind, n in kinds.items()), "broken"], rows)


def mislead(runs: int, size: int = 10_000) -> None:
    """Each run has a new pool. In every other one, the scores are rounded to a few values."""
    grid, rows = (np.arange(100_000) + 0.5) / 100_000, []
    for name, risk in MISLEADING.items():
        outcomes = []
        for run in range(runs):
            rng, steps = np.random.default_rng(run), 10**9 if run % 2 else 100
            ranks = rng.random(size)
            y, scores = rng.random(size) < risk(ranks), -np.floor(ranks * steps)
            answer = in_rounds((100,) * 5, y, scores, run, eager=run % 4 < 2)
            beyond = risk(grid)[-np.floor(grid * steps) >= answer.threshold]
            on_population = beyond.sum() < FLOOR * len(beyond)
            outcomes.append((answer.flagged.any(), on_population, is_broken(y, answer)))
        rows.append([name, *(f"{share:.1%}" for share in np.mean(outcomes, axis=0))])
    print_table(["score", "rule found", "broken on the population", "on the pool"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=2, help="on each pool")
    parser.add_argument("--large", type=int, default=100_000, help="the rows of an enlarged pool")
    parser.add_argument("--misleading", type=int, default=20, help="runs on each such score")
    parser.add_argument("--each", action="store_true", help="print each pool's figures")
    args = parser.parse_args()
    if args.runs:
        compare(args.data, args.runs, args.large, each=args.each)
    if args.misleading:
        mislead(args.misleading)
