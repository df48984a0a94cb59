"""The paper's study, by our protocol. Stop it at any time: it resumes from its results file."""

import argparse
import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from consistency import consistency
from harness import print_machine
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import GridSearchCV, StratifiedKFold, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from study_tables import print_study
from threadpoolctl import threadpool_limits

from phicut import PlugInClassifier

ROOT = Path(__file__).parents[1]
FOLDS = {"keel": 5, "large": 3}
SVM_ROWS = 4000  # the grid search sees no more; the SVM that it picks is fitted on all rows


def contestants(features: int) -> dict[str, Any]:
    learners = {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "forest": RandomForestClassifier(random_state=0),
        "boosting": HistGradientBoostingClassifier(random_state=0),
    }
    inner = StratifiedKFold(5, shuffle=True, random_state=0)
    grid = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": [g / features for g in (0.25, 1, 4)]}
    svm = make_pipeline(StandardScaler(), SVC(class_weight="balanced"))
    models = {
        "MCC-base": learners["logistic"],
        "MCC-classifier": PlugInClassifier(cv=0.3, method="exact", n_resamples=0),
        "SVM-imba": GridSearchCV(svm, grid, scoring="matthews_corrcoef", cv=inner, refit=False),
        "default": PlugInClassifier(),
        "auto": PlugInClassifier("auto"),
    }
    for name, learner in learners.items():
        tuner = TunedThresholdClassifierCV(learner, scoring="matthews_corrcoef", cv=inner)
        models[f"{name}, scikit-learn"] = tuner
        models[f"{name}, phicut"] = PlugInClassifier(learner, cv=inner)
    return models


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    if path.suffix == ".dat":
        table = pd.read_csv(path, comment="@", header=None)
        y = table.pop(table.columns[-1]).str.strip() == "positive"
    else:
        table = pd.read_csv(path)
        y = table.pop("label")
    return pd.get_dummies(table).to_numpy(float), y.to_numpy(int)


def trial(path: Path, fold: int, names: list[str]) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    X, y = read(path)
    outer = StratifiedKFold(FOLDS[path.parent.name], shuffle=True, random_state=0)
    train, test = list(outer.split(X, y))[fold]
    records = []
    for name in names:
        model, start = contestants(X.shape[1])[name], time.process_time()
        with threadpool_limits(1):
            if isinstance(model, GridSearchCV):
                some = np.random.default_rng(0).permutation(train)[:SVM_ROWS]
                model = model.estimator.set_params(**model.fit(X[some], y[some]).best_params_)
            predicted = model.fit(X[train], y[train]).predict(X[test])
        records.append(
            {
                "collection": path.parent.name,
                "set": path.name,
                "positives": int(y.sum()),
                "fold": fold,
                "method": name,
                "mcc": matthews_corrcoef(y[test], predicted),
                "seconds": time.process_time() - start,
                "estimate": model.tuning_.estimate if hasattr(model, "tuning_") else None,
            }
        )
    return records


def resume(data: Path, results: Path, names: list[str], n_jobs: int) -> pd.DataFrame:
    lines = results.read_text().splitlines() if results.exists() else []
    records = [json.loads(line) for line in lines if line.endswith("}")]
    done = {(record["set"], record["fold"], record["method"]) for record in records}
    jobs = []
    for collection, folds in FOLDS.items():
        for path in sorted((data / collection).iterdir()):
            for fold in range(folds):
                if left := [name for name in names if (path.name, fold, name) not in done]:
                    jobs.append(delayed(trial)(path, fold, left))
    for fresh in Parallel(n_jobs, return_as="generator_unordered")(jobs):
        records += fresh
        with results.open("a") as file:
            file.writelines(f"\n{json.dumps(record)}" for record in fresh)
    return pd.DataFrame(records)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--results", type=Path, default=ROOT / "build" / "study.jsonl")
    parser.add_argument("--plots", type=Path, default=ROOT / "docs" / "images")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument(
        "--method",
        action="append",
        choices=list(contestants(1)),
        help="run only this one, and draw no plot; may be repeated",
    )
    options = parser.parse_args()
    for folder in (options.results.parent, options.plots):
        folder.mkdir(parents=True, exist_ok=True)
    print_machine("scikit-learn")
    names = options.method or list(contestants(1))
    results = resume(options.data, options.results, names, options.jobs)
    print_study(results, None if options.method else options.plots)
    if not options.method:
        consistency(options.plots)
