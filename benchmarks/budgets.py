"""Whether a model's stated rates hold on new rows, under a budget and with none."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import print_table
from joblib import Parallel, delayed
from scipy import special
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from study import ROOT, read
from threadpoolctl import threadpool_limits

import phicut

ROWS, NEW_ROWS = 3000, 20_000
TABLES = "law", "mammography", "jm1_defects", "insurance_fraud", "bioassay_tdp1"
LEARNERS = {
    "boosting": HistGradientBoostingClassifier(random_state=0),
    "forest": RandomForestClassifier(random_state=0),
    "auto": "auto",
    "logistic": "logistic",
}
AIMS = {"2% budget": {"metric": "recall", "constraints": "flag_rate<=0.02"}, "best MCC": {}}
RATES = "flag_rate", "recall", "specificity"


def drawn(table: str, data: Path, seed: int) -> Any:
    """Training rows, and others from the same population."""
    rng = np.random.default_rng(seed)
    if table == "law":
        X = rng.normal(size=(ROWS + NEW_ROWS, 10))
        y = 1 * (rng.random(len(X)) < special.expit(1.5 * X[:, 0] + X[:, 1] * X[:, 2] - 4))
    else:
        X, y = read(data / "large" / f"{table}.csv.gz")
        X = X[:, :40]  # for time's sake
    known, new = np.split(rng.permutation(len(y)), [ROWS])
    return X[known], y[known], X[new], y[new]


def measured(tuning: Any, plain: Any, name: str, hits: np.ndarray) -> dict[str, Any]:
    """The new rows are a sample too, so their own variance is allowed for."""
    low, high = np.array(tuning.intervals[name]) - tuning.estimates[name]
    error, own = hits.mean() - tuning.estimates[name], hits.var() / len(hits)
    reach = np.hypot([low, high], 1.96 * np.sqrt(own))
    return {
        "rate": name,
        "inside": -reach[0] <= error <= reach[1],
        "width": high - low,
        "plain width": np.ptp(plain.intervals[name]),
        "squared error": error**2 - own,
    }


def trial(learner: str, table: str, data: Path, seed: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    X, y, new, truth = drawn(table, data, seed)
    found = []
    with threadpool_limits(1):
        model = phicut.PlugInClassifier(LEARNERS[learner], random_state=seed).fit(X, y)
        scores = model.predict_proba(new)[:, 1]
        for aim, options in AIMS.items():
            tuning = model.retune(**{"metric": None, "constraints": ()} | options).tuning_
            plain = phicut.tune(y, model.held_out_scores_, direction="higher", **options)
            flagged = tuning.rule.predict(scores)
            run = {"aim": aim, "learner": learner, "table": table, "flagged": flagged.mean()}
            hits = flagged, flagged[truth == 1], 1 - flagged[truth == 0]
            found += [
                run | measured(tuning, plain, *each) for each in zip(RATES, hits, strict=True)
            ]
    return found


def cells(runs: pd.DataFrame) -> Iterator[Any]:
    yield len(runs) // len(RATES)
    yield f"{runs['flagged'].mean():.2%}"
    by_rate = [runs[runs["rate"] == name] for name in RATES]
    yield from (f"{own['inside'].mean():.0%}" for own in by_rate)
    yield f"{100 * by_rate[0]['width'].mean():.2f}"
    yield f"{runs['width'].sum() / runs['plain width'].sum():.2f}"
    # A normal interval that is just wide enough spans 3.92 root mean squared errors.
    used = runs[runs["width"] > 0]
    yield f"{1 / (3.92 * np.sqrt((used['squared error'] / used['width'] ** 2).mean())):.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--runs", type=int, default=20, help="of each learner on each table")
    parser.add_argument("--seed", type=int, default=100, help="the first run's")
    parser.add_argument("--learner", action="append", choices=LEARNERS, help="run only this one")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.runs)
    names = options.learner or LEARNERS
    jobs = ((name, table, options.data, s) for name in names for table in TABLES for s in seeds)
    trials = Parallel(options.jobs)(delayed(trial)(*job) for job in jobs)
    results = pd.DataFrame([row for rows in trials for row in rows])
    inside = [f"{name.replace('_', ' ')} inside" for name in RATES]
    widths = "flag rate's width ×100", "width / tune's", "width / needed"
    for key in ("learner", "table"):
        rows = []
        for aim, runs in results.groupby("aim", sort=False):
            parts = [*runs.groupby(key, sort=False), *([("all", runs)] if key == "learner" else [])]
            rows += [[aim, name, *cells(own)] for name, own in parts]
        print_table(["aim", key, "runs", "flagged", *inside, *widths], rows)
