"""Rules for several classes or labels: on held-out rows, under a known law, and their speed.

Only the parts ``multiclass`` and ``speed`` need xcolumns.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import peak_megabytes, print_machine, print_table, race
from joblib import Parallel, delayed
from scipy import special
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import (
    KFold,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import phicut

LEARNERS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "forest": RandomForestClassifier(random_state=0),
}


def gorodkin(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    import autograd.numpy as anp

    p, t = tp + fp, tp + fn
    return (anp.sum(tp) - anp.sum(p * t)) / anp.sqrt((1 - anp.sum(p * p)) * (1 - anp.sum(t * t)))


def by_xcolumns(y: np.ndarray, scores: np.ndarray, new: np.ndarray) -> np.ndarray:
    from xcolumns.frank_wolfe import find_classifier_using_fw

    rule = find_classifier_using_fw(np.eye(scores.shape[1])[y], scores, gorodkin, k=1, seed=0)
    return rule.predict(new, seed=0).argmax(axis=1)


def by_phicut(y: np.ndarray, scores: np.ndarray, new: np.ndarray) -> np.ndarray:
    return phicut.tune(y, scores, classes=range(scores.shape[1]), n_resamples=0).rule.predict(new)


def multiclass(path: Path, learner: str) -> list[float]:
    """Every rule is tuned on the training rows' out-of-fold scores, and gets the same new ones."""
    warnings.simplefilter("ignore")
    table = pd.read_csv(path)
    y, X = np.unique(table.pop("label"), return_inverse=True)[1], table.to_numpy(float)
    model, runs = LEARNERS[learner], []
    repeats = 1 if len(y) > 4000 else 4
    for train, test in RepeatedStratifiedKFold(n_repeats=repeats, random_state=0).split(X, y):
        inner = StratifiedKFold(5, shuffle=True, random_state=0)
        scores = cross_val_predict(model, X[train], y[train], cv=inner, method="predict_proba")
        new = model.fit(X[train], y[train]).predict_proba(X[test])
        chosen = [
            new.argmax(axis=1),
            *(by(y[train], scores, new) for by in (by_xcolumns, by_phicut)),
        ]
        runs.append([matthews_corrcoef(y[test], each) for each in chosen])
    return list(np.mean(runs, axis=0))


def multilabel(path: Path) -> list[float]:
    """Each method's macro MCC and micro MCC over all the folds' decisions, then tags per row."""
    warnings.simplefilter("ignore")
    table = pd.read_csv(path)
    y = table.filter(regex="^y_").to_numpy(int)
    X, model = table.to_numpy(float)[:, : -y.shape[1]], LEARNERS["logistic"]
    half, tuner, macro, micro = np.zeros((4, *y.shape), int)
    for train, test in KFold(3, shuffle=True, random_state=0).split(X):
        ours = phicut.PlugInClassifier(model).fit(X[train], y[train])
        half[test], macro[test] = ours.predict_proba(X[test]) >= 0.5, ours.predict(X[test])
        micro[test] = ours.retune(average="micro").predict(X[test])
        for at, label in enumerate(y[train].T):
            tuner[test, at] = half[test, at]
            if label.sum() >= 5:  # scikit-learn's tuner needs a positive in each fold
                inner = StratifiedKFold(5, shuffle=True, random_state=0)
                theirs = TunedThresholdClassifierCV(model, scoring="matthews_corrcoef", cv=inner)
                tuner[test, at] = theirs.fit(X[train], label).predict(X[test])
    return [
        *(np.mean(list(map(matthews_corrcoef, y.T, p.T))) for p in (half, tuner, macro)),
        *(matthews_corrcoef(y.ravel(), p.ravel()) for p in (half, tuner, micro)),
        *(tags.sum(axis=1).mean() for tags in (y, tuner, macro)),
    ]


def print_means(head: list[str], paths: list[Path], rows: list[list[float]]) -> None:
    names = [*(path.name.split(".")[0] for path in paths), "**mean**"]
    named = zip(names, [*rows, np.mean(rows, axis=0)], strict=True)
    print_table(["set", *head], ([name, *(f"{x:.3f}" for x in row)] for name, row in named))


def held_out_classes(data: Path) -> None:
    paths = sorted((data / "multiclass").iterdir())
    parts = [Parallel(-1)(delayed(multiclass)(path, name) for path in paths) for name in LEARNERS]
    head = [cell for name in LEARNERS for cell in (f"{name}: argmax", "xcolumns", "phicut")]
    print_means(head, paths, np.hstack(parts).tolist())


def held_out_labels(data: Path) -> None:
    paths = sorted((data / "multilabel").iterdir())
    head = [cell for kind in ("macro", "micro") for cell in (f"{kind}: 0.5", "tuner", "phicut")]
    head += ["tags per row: true", "tuner", "phicut"]
    print_means(head, paths, Parallel(-1)(map(delayed(multilabel), paths)))


def rare_run(shifts: np.ndarray, seed: int) -> list[float]:
    """The truth; then the error of tune, and of evaluate on new rows."""
    warnings.simplefilter("ignore")
    rng, share = np.random.default_rng([seed, int(100 * shifts.sum()), int(shifts[0])]), 0.01
    y = rng.random((2, 500, len(shifts))) < share
    scores = special.expit(rng.normal(size=y.shape) + shifts * y - 3)
    tuned = phicut.tune(y[0], scores[0], direction="higher")
    cuts = [1.0 if rule.threshold is None else max(rule.threshold, 0) for rule in tuned.rule.rules]
    levels = special.logit(cuts) + 3
    tp, fp = share * special.ndtr(shifts - levels), (1 - share) * special.ndtr(-levels)
    truth = phicut.metrics.mcc(tp, fp, share - tp, 1 - share - fp).mean()
    return [
        truth,
        tuned.estimate - truth,
        phicut.evaluate(tuned.rule, y[1], scores[1]).value - truth,
    ]


def rare_labels(runs: int) -> None:
    """50 labels of 1% on 500 rows, whose positives score so many standard deviations higher."""
    laws = {str(shift): np.full(50, float(shift)) for shift in range(5)}
    laws["0 to 4"], rows = np.linspace(0, 4, 50), []
    for name, shifts in laws.items():
        found = np.array(Parallel(-1)(delayed(rare_run)(shifts, seed) for seed in range(runs)))
        rows.append([name, f"{found[:, 0].mean():.3f}"])
        rows[-1] += [f"{e.mean():+.3f} ± {e.std() / np.sqrt(runs):.3f}" for e in found[:, 1:].T]
    print_table(["shift", "true macro MCC", "tune's bias", "evaluate's bias"], rows)


def speed() -> None:
    rows, rng = [], np.random.default_rng(0)
    for n in (10**5, 10**6):
        shares = 0.7 ** np.arange(10)
        y = rng.choice(10, n, p=shares / shares.sum())
        scores = special.softmax(2 * (rng.normal(size=(n, 10)) + 2 * np.eye(10)[y]), axis=1)
        runs = {by.__name__: partial(by, y, scores, scores) for by in (by_phicut, by_xcolumns)}
        runs["honest"] = partial(phicut.tune, y, scores)
        seconds = race(runs, 3 if n == 10**5 else 1)
        peaks = (
            peak_megabytes(runs[name]) / (scores.nbytes / 1e6) for name in ("by_phicut", "honest")
        )
        rows.append(
            [f"{n:,}", *(f"{s:.2f}" for s in seconds.values()), *(f"{p:.1f}×" for p in peaks)]
        )
    head = ["rows, 10 classes", "phicut, s", "xcolumns, s", "with intervals, s"]
    print_table([*head, "memory, in matrices", "with intervals"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["multiclass", "multilabel", "rare", "speed"])
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--runs", type=int, default=60, help="of each law, for rare")
    options = parser.parse_args()
    print_machine("scikit-learn", *["xcolumns"] * (options.part in ("multiclass", "speed")))
    parts = {
        "multiclass": partial(held_out_classes, options.data),
        "multilabel": partial(held_out_labels, options.data),
        "rare": partial(rare_labels, options.runs),
        "speed": speed,
    }
    parts[options.part]()
