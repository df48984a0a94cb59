"""Whether a model's stated rates hold on new rows, under a budget and with none."""

import argparse
import warnings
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

from phicut import PlugInClassifier

ROWS, NEW_ROWS = 3000, 20_000
TABLES = "law", "mammography", "jm1_defects", "insurance_fraud", "bioassay_tdp1"
LEARNERS = {
    "boosting": HistGradientBoostingClassifier(random_state=0),
    "forest": RandomForestClassifier(random_state=0),
    "auto": "auto",
    "logistic": "logistic",
}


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


def inside(tuning: Any, name: str, flagged: np.ndarray) -> bool:
    """The new rows are a sample too, so their own error widens the interval."""
    low, high = np.array(tuning.intervals[name]) - tuning.estimates[name]
    own = 1.96 * flagged.std() / np.sqrt(len(flagged))
    return bool(
        -np.hypot(low, own) <= flagged.mean() - tuning.estimates[name] <= np.hypot(high, own)
    )


def trial(learner: str, table: str, data: Path, seed: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    X, y, new, truth = drawn(table, data, seed)
    budget = {"metric": "recall", "constraints": "flag_rate<=0.02", "random_state": seed}
    with threadpool_limits(1):
        # The two halves of `fit`, so that one set of folds serves both rules.
        model = PlugInClassifier(LEARNERS[learner], random_state=seed)
        folds = model._cross_validate(X, y, None, None, {})
        model._choose_rule(folds)
        free, mean = model.tuning_, model.predict_proba(new)[:, 1]
        uncorrected = model.retune(**budget).tuning_
        model._choose_rule(folds)
        changed = model.estimator_.drawn is not None or model.rule_ != uncorrected.rule
        averaged = uncorrected.rule.predict(mean)
        flagged, unbound = model.predict(new) if changed else averaged, free.rule.predict(mean)
    tuning = model.tuning_
    return {
        "learner": learner,
        "table": table,
        "the mean flags": averaged.mean(),
        "and is inside": inside(uncorrected, "flag_rate", averaged),
        "changed": changed,
        "the model flags": flagged.mean(),
        "inside": inside(tuning, "flag_rate", flagged),
        "recall inside": inside(tuning, "recall", flagged[truth == 1]),
        "recall lost": truth[np.argsort(-mean)[: flagged.sum()]].sum() / truth.sum()
        - flagged[truth == 1].mean(),
        "budget warned": any("may not hold on new" in told for told in tuning.warnings),
        "warned": any("miss their intervals" in told for told in free.warnings),
        "flag rate": inside(free, "flag_rate", unbound),
        "recall": inside(free, "recall", unbound[truth == 1]),
        "specificity": inside(free, "specificity", 1 - unbound[truth == 0]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--runs", type=int, default=20, help="on each table")
    options = parser.parse_args()
    seeds = range(100, 100 + options.runs)
    jobs = ((name, table, options.data, s) for name in LEARNERS for table in TABLES for s in seeds)
    results = pd.DataFrame(Parallel(-1)(delayed(trial)(*job) for job in jobs))
    bound, unbound = results.columns[2:10], results.columns[11:]
    for key, columns in (("learner", bound), ("table", bound), ("warned", unbound)):
        rows = [
            [
                name,
                len(own),
                *(f"{own[c].mean():.{0 if own[c].dtype == bool else 2}%}" for c in columns),
            ]
            for name, own in results.groupby(key, sort=False)
        ]
        print_table([key, "runs", *columns], rows)
    print(results.groupby("learner")["warned"].mean().to_string())
