"""How often each task's 95% intervals cover, and how wide they are, under each study design.

python benchmarks/intervals.py [--runs 200] [--tasks "one cut" costs] [--designs groups]
"""

import argparse
import functools
import itertools
import pickle
import warnings
from collections import defaultdict
from pathlib import Path

import joblib
import numpy as np
from harness import print_machine, print_table
from interval_tasks import TASKS, Figure, Keywords, Population, Rows, auc_of

import phicut

PREVALENCE, IN_THE_FIELD = 0.1, 0.02
SETTINGS = {"30": (30, 2.0), "300": (300, 2.0), "noise": (100, 0.0)}  # positives, and their shift
DESIGNS = "plain", "importance", "frequency", "groups", "prevalence"
POPULATION = 200_000
AUDITED, REVIEWED = 0.1, 0.2  # shares: of the rows below the cut, and of all that lie above it


def draw(task: str, size: int, shift: float, design: str, rng: np.random.Generator) -> Rows:
    """With groups, from one to five rows share a class, and their scores correlate at 0.6."""
    sizes = rng.integers(1, 6, size // 3) if design == "groups" else np.ones(size, int)
    groups = np.repeat(np.arange(len(sizes)), sizes)

    def noise(*columns: int, shared: bool = False) -> np.ndarray:
        common = rng.normal(size=(len(sizes), *columns))[groups]
        return common if shared else 0.6**0.5 * common + 0.4**0.5 * rng.normal(size=common.shape)

    rows = TASKS[task].rows((rng.random(len(sizes)) < PREVALENCE)[groups], noise, shift)
    if design == "frequency":  # so that many rows are alike
        rows = {n: (2 * c).round() / 2 if c.dtype.kind == "f" else c for n, c in rows.items()}
    return rows | {"groups": groups}


def key_score(rows: Rows) -> np.ndarray:
    return rows["s"] if rows["s"].ndim == 1 else rows["s"][:, -1]


@functools.cache
def population(task: str, shift: float, design: str) -> Population:
    rows = draw(task, POPULATION, shift, design, np.random.default_rng(0))
    y, weights = rows["y"], np.ones(len(rows["y"]))
    if design == "prevalence":
        weights = np.where(y, IN_THE_FIELD / y.mean(), (1 - IN_THE_FIELD) / (1 - y.mean()))
    rows["cut"] = np.quantile(key_score(rows), 1 - REVIEWED)
    found = Population(rows, weights)
    if task == "a fixed rule":
        rows |= {"counts": found.counts(rows["s"] >= rows["cut"]), "auc": auc_of(y, rows["s"])}
    return found


def sample(task: str, setting: str, design: str, rng: np.random.Generator) -> tuple[Rows, Keywords]:
    """Rows that hold so many positives on average, and the keywords that state their design."""
    positives, shift = SETTINGS[setting]
    size = positives / PREVALENCE
    if design == "importance":
        new = population(task, shift, design).rows
        rare = new["y"][:, 0] if new["y"].ndim == 2 else new["y"] == new["y"].max()
        size /= np.where(key_score(new) >= new["cut"], 1, AUDITED)[rare].mean()
    rows = draw(task, round(size), shift, design, rng)
    groups = rows.pop("groups")
    if design == "importance":
        chances = np.where(key_score(rows) >= new["cut"], 1, AUDITED)
        kept = rng.random(len(chances)) < chances
        return {n: c[kept] for n, c in rows.items()}, {"sample_weight": 1 / chances[kept]}
    if design == "frequency":
        table = np.column_stack(list(rows.values()))
        _, kept, counts = np.unique(table, return_index=True, return_counts=True, axis=0)
        stated = {"sample_weight": counts, "weight_kind": "frequency"}
        return {name: column[kept] for name, column in rows.items()}, stated
    stated = {"groups": {"groups": groups}, "prevalence": {"prevalence": IN_THE_FIELD}}
    return rows, stated.get(design, {})


def simulate(task: str, design: str, setting: str, seeds: range) -> list[Figure]:
    warnings.simplefilter("ignore")
    new, figures = population(task, SETTINGS[setting][1], design), []
    for seed in seeds:
        rng = np.random.default_rng([seed, *f"{task} {design} {setting}".encode()])
        rows, keywords = sample(task, setting, design, rng)
        try:
            figures += TASKS[task].figures(rows, new, keywords | {"random_state": seed})
        except phicut.InputError as error:
            print(f"{task}, {design}, {setting}, seed {seed}: {error}")
    return figures


def judged(figures: list[Figure]) -> tuple[float, float]:
    """The share that cover, and their mean width over the width that their errors call for."""
    estimates, truths = np.array([(each.estimate, each.truth) for each in figures], float).T
    low, high = np.array([each.interval or (np.nan, np.nan) for each in figures], float).T
    given = ~np.isnan(low)
    covered = (low - 1e-9 <= truths) & (truths <= high + 1e-9)
    needed = 3.92 * np.sqrt(np.mean((estimates - truths)[given] ** 2))
    return covered[given].mean(), np.mean((high - low)[given]) / needed


def print_results(found: dict[tuple[str, str, str], list[Figure]]) -> None:
    """The headline interval in every cell, and then each other interval's cells together."""
    cells: dict[tuple[str, str], dict[tuple[str, str], list[Figure]]] = defaultdict(dict)
    for (task, design, setting), figures in found.items():
        for figure in figures:
            cells[task, figure.name].setdefault((design, setting), []).append(figure)
    designs = list(dict.fromkeys(design for _, design, _ in found))
    headlines, others = [], []
    for (task, name), own in cells.items():
        shown = {cell: "{:.1%} ({:.1f})".format(*judged(figures)) for cell, figures in own.items()}
        if name in ("MCC", "cost"):
            for setting in SETTINGS:
                headlines.append([task, setting, *(shown.get((d, setting), "") for d in designs)])
        covered, widths = np.transpose([judged(figures) for figures in own.values()])
        ends = (f"{shown[cell]}: {', '.join(cell)}" for cell in _extremes(list(own), covered))
        others.append([task, name, f"{covered.mean():.1%} ({widths.mean():.1f})", *ends])
    print_table(["task", "positives", *designs], headlines)
    print_table(["task", "interval", "all cells", "lowest", "highest"], others)


def _extremes(cells: list[tuple[str, str]], covered: np.ndarray) -> list[tuple[str, str]]:
    return [cells[covered.argmin()], cells[covered.argmax()]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="that of the first run")
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--designs", nargs="+", default=DESIGNS, choices=DESIGNS)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--save", type=Path, help="where to pickle every interval")
    asked = parser.parse_args()
    print_machine("phicut")
    cells = [
        (task, design, setting)
        for task, design, setting in itertools.product(asked.tasks, asked.designs, SETTINGS)
        if design != "prevalence" or TASKS[task].takes_a_prevalence
    ]
    seeds = range(asked.seed, asked.seed + asked.runs)
    figures = joblib.Parallel(asked.jobs)(joblib.delayed(_simulate)(*cell, seeds) for cell in cells)
    found = dict(zip(cells, figures, strict=True))
    if asked.save:
        asked.save.write_bytes(pickle.dumps(found))
    print_results(found)


def _simulate(*arguments: object) -> list[Figure]:
    """Workers import this module by name, so that each keeps its populations."""
    import intervals

    return intervals.simulate(*arguments)


if __name__ == "__main__":
    main()
