"""How often each task's 95% intervals cover, and how wide they are, under each study design.

    python benchmarks/intervals.py [--runs 200] [--tasks "one cut" costs] [--designs groups]

With ``--data``, the tasks on one score also run on real scores, each set of which is a population.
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
REAL, REAL_POSITIVES, ON_REAL_SCORES = "60, real", 60, ("one cut", "a fixed rule")
PARTIAL = "audit", "rising", "chance"
COMPLETE = "plain", "importance", "frequency", "groups", "prevalence"
DESIGNS = *COMPLETE, *PARTIAL, "censored"
HEADLINES = "MCC", "cost"
AUDITED, REVIEWED = 0.1, 0.2  # shares: of the rows below the cut, and of all that lie above it

Law = (
    float | tuple[Path, int]
)  # the positives' shift, or a folder of real scores and one of its sets


@functools.cache
def real_sets(data: Path) -> list[Rows]:
    from real_scores import score_sets

    return [{"y": y, "s": scores} for _, _, y, scores in score_sets(data)]


def draw(task: str, size: int, law: Law, design: str, rng: np.random.Generator) -> Rows:
    """A group is one to five rows of a class. Their scores correlate at 0.6, or if real are one."""
    sizes = rng.integers(1, 6, size // 3) if design == "groups" else np.ones(size, int)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    if isinstance(law, tuple):
        real = real_sets(law[0])[law[1]]
        chosen = rng.integers(len(real["y"]), size=len(sizes))[groups]
        return {name: column[chosen] for name, column in real.items()} | {"groups": groups}

    def noise(*columns: int, shared: bool = False) -> np.ndarray:
        common = rng.normal(size=(len(sizes), *columns))[groups]
        return common if shared else 0.6**0.5 * common + 0.4**0.5 * rng.normal(size=common.shape)

    rows = TASKS[task].rows((rng.random(len(sizes)) < PREVALENCE)[groups], noise, law)
    if design == "frequency":  # so that many rows are alike
        rows = {n: (2 * c).round() / 2 if c.dtype.kind == "f" else c for n, c in rows.items()}
    return rows | {"groups": groups}


def key_score(rows: Rows) -> np.ndarray:
    return rows["s"] if rows["s"].ndim == 1 else rows["s"][:, -1]


def ranks_of(rows: Rows, new: Rows) -> np.ndarray:
    """The share of the population that scores lower."""
    return np.searchsorted(new["percentiles"], key_score(rows)) / len(new["percentiles"])


def chances_of(rows: Rows, new: Rows, design: str) -> np.ndarray:
    """Of a label. Known chances depend on the class too, as those of a second model would."""
    above = key_score(rows) >= new["cut"]
    if design in ("importance", "audit"):
        return np.where(above, 1, AUDITED if design == "importance" else AUDITED * 0.75)
    if design not in PARTIAL:
        return np.ones(len(above))
    rising = 0.04 + 0.9 * ranks_of(rows, new) ** 5
    return rising if design == "rising" else rising * np.where(rarest(rows), 1, 0.5)


def rarest(rows: Rows) -> np.ndarray:
    return rows["y"][:, 0] if rows["y"].ndim == 2 else rows["y"] == rows["y"].max()


def censored(rows: Rows, new: Rows, rng: np.random.Generator) -> tuple[Rows, Keywords]:
    """Half the rows are lost before the horizon, and those at higher risk sooner."""
    ranks, size = ranks_of(rows, new), len(rows["y"])
    events = np.where(rows["y"], rng.random(size) ** (0.5 + ranks), 1 + rng.exponential(5, size))
    lost = rng.exponential(1 / (0.3 + 0.9 * ranks))
    return rows | {"y": events <= lost}, {"follow_up": np.minimum(events, lost), "horizon": 1}


@functools.lru_cache(40)
def population(task: str, law: Law, design: str) -> Population:
    if isinstance(law, tuple):
        rows = dict(real_sets(law[0])[law[1]])
    else:
        rows = draw(task, TASKS[task].population, law, design, np.random.default_rng(0))
    y, weights = rows["y"], np.ones(len(rows["y"]))
    if design == "prevalence":
        weights = np.where(y, IN_THE_FIELD / y.mean(), (1 - IN_THE_FIELD) / (1 - y.mean()))
    # Above the least score, which in a forest's scores most rows may have.
    scores = key_score(rows)
    rows["cut"] = max(np.quantile(scores, 1 - REVIEWED), scores[scores > scores.min()].min())
    rows["percentiles"] = np.quantile(scores, np.linspace(0, 1, 1000))
    rows["sampled positives"] = np.mean(rarest(rows) * chances_of(rows, rows, design))
    found = Population(rows, weights)
    if task == "a fixed rule":
        rows |= {"counts": found.counts(scores >= rows["cut"]), "auc": auc_of(y, scores)}
    return found


def sample(
    task: str, positives: int, law: Law, design: str, rng: np.random.Generator
) -> tuple[Rows, Keywords]:
    """Rows that hold so many positives on average, and the keywords that state their design."""
    new = population(task, law, design).rows
    rows = draw(task, round(positives / new["sampled positives"]), law, design, rng)
    groups = rows.pop("groups")
    if design == "censored":
        return censored(rows, new, rng)
    if design in PARTIAL and rows["y"].ndim == 2:  # each label has its own gaps
        chances = np.transpose([chances_of({"s": own}, new, design) for own in rows["s"].T])
        kept = rng.random(chances.shape) < chances
        return rows | {"y": np.where(kept, rows["y"], np.nan)}, {"partial_labels": True}
    if design in ("importance", *PARTIAL):
        kept = rng.random(len(groups)) < (chances := chances_of(rows, new, design))
        if design == "importance":
            return {n: c[kept] for n, c in rows.items()}, {"sample_weight": 1 / chances[kept]}
        stated = {"label_chance": chances} if design == "chance" else {"partial_labels": True}
        return rows | {"y": np.where(kept, rows["y"], np.nan)}, stated
    if design == "frequency":
        table = np.column_stack(list(rows.values()))
        _, kept, counts = np.unique(table, return_index=True, return_counts=True, axis=0)
        stated = {"sample_weight": counts, "weight_kind": "frequency"}
        return {name: column[kept] for name, column in rows.items()}, stated
    stated = {"groups": {"groups": groups}, "prevalence": {"prevalence": IN_THE_FIELD}}
    return rows, stated.get(design, {})


def simulate(
    task: str, design: str, setting: str, seeds: range, data: Path | None = None
) -> list[Figure]:
    warnings.simplefilter("ignore")
    figures: list[Figure] = []
    for seed in seeds:
        positives, law = SETTINGS.get(setting) or (
            REAL_POSITIVES,
            (data, seed % len(real_sets(data))),
        )
        rng = np.random.default_rng([seed, *f"{task} {design} {setting}".encode()])
        rows, keywords = sample(task, positives, law, design, rng)
        keywords |= {"random_state": seed}
        try:
            figures += TASKS[task].figures(rows, population(task, law, design), keywords)
        except (phicut.InputError, phicut.InfeasibleError) as error:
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
        if name in HEADLINES:
            for setting in dict.fromkeys(setting for _, setting in own):
                headlines.append([task, setting, *(shown.get((d, setting), "") for d in designs)])
        covered, widths = np.transpose([judged(figures) for figures in own.values()])
        ends = (f"{shown[cell]}: {', '.join(cell)}" for cell in _extremes(list(own), covered))
        errors = [each.estimate - each.truth for figures in own.values() for each in figures]
        overall = f"{covered.mean():.1%} ({widths.mean():.1f})"
        others.append([task, name, f"{np.nanmean(errors):+.3f}", overall, *ends])
    print_table(["task", "positives", *designs], headlines)
    print_table(["task", "interval", "bias", "all cells", "lowest", "highest"], others)
    print_incomplete(cells)
    print_pooled({task: own for (task, name), own in cells.items() if name in HEADLINES})


def print_pooled(tasks: dict[str, dict[tuple[str, str], list[Figure]]]) -> None:
    """Each task's headline interval, over all the cells of a kind of labels."""

    def pooled(cells: list[list[Figure]]) -> str:
        cells = [own for own in cells if any(each.interval for each in own)]
        if not cells:
            return ""
        covered, widths = np.transpose([judged(own) for own in cells])
        runs = [sum(each.interval is not None for each in own) for own in cells]
        return f"{np.average(covered, weights=runs):.1%} ({np.median(widths):.1f}) of {sum(runs)}"

    kinds = {"complete": COMPLETE, "partial": PARTIAL, "censored": ("censored",)}
    lines = []
    for (task, own), real in itertools.product(tasks.items(), (False, True)):
        chosen = {cell: figures for cell, figures in own.items() if (cell[1] == REAL) == real}
        each = ([chosen[cell] for cell in chosen if cell[0] in kind] for kind in kinds.values())
        if chosen:
            lines.append([f"{task}, real scores" if real else task, *map(pooled, each)])
    print_table(["task", *kinds], lines)


def print_incomplete(cells: dict[tuple[str, str], dict[tuple[str, str], list[Figure]]]) -> None:
    """Each interval of one score under partial or censored labels, with its estimate's bias."""
    designs, lines = (*PARTIAL, "censored"), []
    for (task, name), own in cells.items():
        for setting in dict.fromkeys(setting for _, setting in own if task in ON_REAL_SCORES):
            each = [own.get((design, setting)) for design in designs]
            lines.append([task, name, setting, *(_in_full(f) if f else "" for f in each)])
    print("Coverage, mean width and bias:")
    print_table(["task", "interval", "positives", *designs], lines)


def _in_full(figures: list[Figure]) -> str:
    width = np.nanmean([np.ptp(each.interval) for each in figures if each.interval])
    bias = np.nanmean([each.estimate - each.truth for each in figures])
    withheld = sum(np.isnan(each.estimate) for each in figures)
    return f"{judged(figures)[0]:.1%}, {width:.3f}, {bias:+.3f}" + f" ({withheld} n/a)" * bool(
        withheld
    )


def _extremes(cells: list[tuple[str, str]], covered: np.ndarray) -> list[tuple[str, str]]:
    return [cells[covered.argmin()], cells[covered.argmax()]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="that of the first run")
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--designs", nargs="+", default=DESIGNS, choices=DESIGNS)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--save", type=Path, help="where to pickle every interval")
    asked = parser.parse_args()
    print_machine("phicut")
    settings = [*SETTINGS, *([REAL] if asked.data else [])]
    cells = [
        (task, design, setting)
        for task, design, setting in itertools.product(asked.tasks, asked.designs, settings)
        if design not in TASKS[task].refuses
        if setting != REAL or task in ON_REAL_SCORES
    ]
    seeds = range(asked.seed, asked.seed + asked.runs)
    figures = joblib.Parallel(asked.jobs)(
        joblib.delayed(_simulate)(*cell, seeds, asked.data) for cell in cells
    )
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
