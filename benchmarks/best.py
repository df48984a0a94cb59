"""A candidate for a stronger learner than auto, beside auto and AutoGluon on the same folds.

It would be released as "best" if it led auto by 0.008 on both collections, and AutoGluon too.
Its learners were chosen on 26 tables that are in neither. Stop it at any time: it resumes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from harness import print_machine, print_table
from joblib import Parallel, delayed
from scipy import linalg
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.covariance import ShrunkCovariance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import euclidean_distances, matthews_corrcoef
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.svm import SVC
from study import FOLDS, ROOT, read
from threadpoolctl import threadpool_limits

from phicut import PlugInClassifier
from phicut._estimator.auto import learners
from phicut._estimator.auto.learners import Learner

EVERY = 8  # AutoGluon gets every eighth set of each collection, in the order of their names

AUTOGLUON = """
import sys, time, numpy as np, pandas as pd
from autogluon.tabular import TabularPredictor
folder = sys.argv[1]
train, test = (pd.read_csv(f"{folder}/{name}.csv") for name in ("train", "test"))
start = time.process_time()
model = TabularPredictor("y", eval_metric="log_loss", path=f"{folder}/model", verbosity=0).fit(
    train, hyperparameters={m: {} for m in ("GBM", "CAT", "XGB", "RF", "XT", "LR")},
    num_bag_folds=5, time_limit=30, num_cpus=1,
    ag_args_ensemble={"fold_fitting_strategy": "sequential_local"})
model.set_decision_threshold(model.calibrate_decision_threshold(metric="mcc"))
np.savez(f"{folder}/found", model.predict(test).to_numpy(), time.process_time() - start)
"""


class LaplaceProcess(ClassifierMixin, BaseEstimator):
    """A Gaussian process on the labels, whose distance is learnt from its own gradients."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, order = np.unique(y), np.random.default_rng(0).permutation(len(y))
        if len(y) > 1500:  # the time grows with the cube of the rows
            positives = order[y[order] == 1][:750]
            kept = np.r_[positives, order[y[order] == 0][: 1500 - len(positives)]]
            X, y = X[kept], y[kept]
        self.turn_ = np.eye(X.shape[1])
        for last in (False, False, True):
            self.rows_ = X @ self.turn_
            self.width_ = 2 * np.sqrt(2 * self.rows_.var(axis=0).sum()) + 1e-12
            distances = euclidean_distances(self.rows_)
            kernel = np.exp(-distances / self.width_)
            self.duals_ = linalg.solve(kernel + 0.05 * np.eye(len(y)), y - y.mean(), assume_a="pos")
            if not last:
                pulls = kernel / np.where(distances > 1e-6, distances, np.inf) * self.duals_
                slopes = pulls @ self.rows_ - pulls.sum(axis=1)[:, None] * self.rows_
                values, vectors = np.linalg.eigh(np.cov(self.turn_ @ slopes.T))
                self.turn_ = vectors * np.sqrt(values.clip(0) / (values.mean() + 1e-300) + 0.02)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        distances = euclidean_distances(X @ self.turn_, self.rows_)
        return 4 * np.exp(-distances / self.width_) @ self.duals_


class Quadratic(ClassifierMixin, BaseEstimator):
    """A shrunk quadratic discriminant, with its far tails drawn in."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, self.prior_ = np.unique(y), np.log(y.mean() / (1 - y.mean()))
        self.laws_ = [ShrunkCovariance(shrinkage=0.3).fit(X[y == label]) for label in (0, 1)]
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        costs = []
        for law in self.laws_:
            spread, centred = law.covariance_ + 1e-6 * np.eye(X.shape[1]), X - law.location_
            distances = (centred * np.linalg.solve(spread, centred.T).T).sum(axis=1)
            costs.append(distances + np.linalg.slogdet(spread)[1])
        return np.arcsinh((costs[0] - costs[1]) / 2 + self.prior_)


def network(size: int, alpha: float, activation: str) -> Learner:
    settings = {"solver": "lbfgs", "alpha": alpha, "max_iter": 80, "random_state": 0}
    return Learner(lambda *_: MLPClassifier(size, activation, **settings), scaled=True)


def by_rank(rows: int, *_: int) -> Any:
    ranks = QuantileTransformer(n_quantiles=min(100, rows // 2), random_state=0)
    return make_pipeline(ranks, StandardScaler(), LaplaceProcess())


def register() -> None:
    """Add the candidate's learners to auto's, in this process."""
    margins: Any = {"scaled": True, "response": "decision_function"}
    more = {
        "process": Learner(lambda *_: LaplaceProcess(), **margins),
        "process by rank": Learner(by_rank, **margins),
        "tanh network": network(24, 1, "tanh"),
        "relu network": network(32, 2, "relu"),
        "smooth svm": Learner(lambda _, f, __: SVC(C=30, gamma=0.2 / f), max_rows=6000, **margins),
        "quadratic": Learner(lambda *_: Quadratic(), **margins),
        "neighbours": Learner(lambda *_: KNeighborsClassifier(7, weights="distance"), scaled=True),
        "free logistic": Learner(lambda *_: LogisticRegression(C=100, max_iter=300), scaled=True),
    }
    learners.LEARNERS.update(more)
    learners.SETS["candidate"] = (*learners.SETS["auto"], *more)


def autogluon(python: str, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).assign(y=y).to_csv(f"{folder}/train.csv", index=False)
        pd.DataFrame(new).to_csv(f"{folder}/test.csv", index=False)
        subprocess.run([python, "-c", AUTOGLUON, folder], check=True, capture_output=True)
        return list(np.load(f"{folder}/found.npz").values())


def trial(path: Path, fold: int, method: str, python: str) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    register()
    X, y = read(path)
    outer = StratifiedKFold(FOLDS[path.parent.name], shuffle=True, random_state=0)
    (train, test), start = list(outer.split(X, y))[fold], time.process_time()
    if method == "AutoGluon":
        predicted, seconds = autogluon(python, X[train], y[train], X[test])
    else:
        with threadpool_limits(1):
            model = PlugInClassifier(method, n_jobs=1).fit(X[train], y[train])
            predicted, seconds = model.predict(X[test]), time.process_time() - start
    found = {"mcc": matthews_corrcoef(y[test], predicted), "seconds": float(seconds)}
    return {
        "collection": path.parent.name,
        "set": path.name,
        "fold": fold,
        "method": method,
    } | found


def print_results(results: pd.DataFrame) -> None:
    rows = []
    for collection, own in results.groupby("collection"):
        means = own.pivot_table(["mcc", "seconds"], "set", "method")
        for rival in means["mcc"].columns.drop("candidate"):
            mcc, seconds = (means[of][["candidate", rival]].dropna() for of in ("mcc", "seconds"))
            lead, ratio = mcc["candidate"] - mcc[rival], seconds.sum().div(seconds[rival].sum())
            figures = (
                [f"{mean:.4f}" for mean in mcc.mean()],
                f"{lead.mean():+.4f} ± {lead.sem():.4f}",
            )
            rows.append(
                [collection, rival, len(lead), *figures[0], figures[1], f"{ratio.iloc[0]:.1f}×"]
            )
    print_table(["sets", "rival", "count", "candidate's MCC", "rival's", "lead", "CPU time"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--python", default=sys.executable, help="one that has AutoGluon")
    parser.add_argument("--results", type=Path, default=ROOT / "build" / "best.jsonl")
    parser.add_argument("--collection", choices=FOLDS, help="only this one")
    parser.add_argument("--subset", action="store_true", help="only the sets that AutoGluon gets")
    options = parser.parse_args()
    options.results.parent.mkdir(exist_ok=True)
    options.results.touch()
    print_machine("scikit-learn")
    records = [json.loads(line) for line in options.results.read_text().splitlines()]
    done = {(record["set"], record["fold"], record["method"]) for record in records}
    shares = (["auto", "candidate"], EVERY if options.subset else 1), (["AutoGluon"], EVERY)
    jobs = [
        delayed(trial)(path, fold, method, options.python)
        for methods, every in shares
        for collection, folds in FOLDS.items()
        if options.collection in (None, collection)
        for path in sorted((options.data / collection).iterdir())[::every]
        for fold in range(folds)
        for method in methods
        if (path.name, fold, method) not in done
    ]
    for record in Parallel(-1, return_as="generator_unordered")(jobs):
        records.append(record)
        with options.results.open("a") as file:
            print(json.dumps(record), file=file)
    print_results(pd.DataFrame(records))
