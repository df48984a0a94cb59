"""Time of estimator="auto", from features to a tuned rule, and how well it does on new rows."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_machine, print_table
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score, brier_score_loss, matthews_corrcoef
from sklearn.model_selection import train_test_split

from phicut import PlugInClassifier

NEW_ROWS = 30_000
HEADINGS = ["seconds", "CPU seconds", "MCC", "average precision", "Brier score"]


def simulated(law: str, n: int, width: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if law == "clusters":
        return make_classification(n, width, n_informative=10, weights=[0.95], random_state=seed)
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    log_odds = {
        "linear": 2.5 * X.sum(axis=1) / width**0.5 - 5,
        "tails": 7 * ((X[:, 0] > 2.5) | (X[:, 1] < -2.5)) + X[:, 2] * X[:, 3] - 6,
    }
    return X, (rng.random(n) < expit(log_odds[law])).astype(int)


def measure(table: str, model: str, seed: int) -> list[float]:
    if os.path.exists(table):
        frame = pl.read_csv(table, infer_schema_length=None)
        X, y, n = frame.drop("label"), frame["label"].to_numpy(), len(frame) * 2 // 3
    else:
        law, rows, width = table.split(",")
        n = int(rows)
        X, y = simulated(law, n + NEW_ROWS, int(width), seed)
    X, new, y, truth = train_test_split(X, y, train_size=n, stratify=y, random_state=seed)
    wall, cpu = time.perf_counter(), time.process_time()
    fitted = PlugInClassifier(model).fit(X, y)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    risks, mcc = fitted.predict_proba(new)[:, 1], matthews_corrcoef(truth, fitted.predict(new))
    return [wall, cpu, mcc, average_precision_score(truth, risks), brier_score_loss(truth, risks)]


def measure_with(source: Path, table: str, model: str, seed: int) -> list[str]:
    command = [sys.executable, __file__, table, "--model", model, "--seed", str(seed), "--json"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)})
    return [f"{x:.{n}f}" for x, n in zip(json.loads(printed), (1, 1, 3, 3, 4), strict=True)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables",
        nargs="*",
        default=[f"clusters,{size}" for size in ("1000,20", "5000,300", "50000,20", "50000,200")],
        help="LAW,ROWS,FEATURES with clusters, linear or tails, or a CSV with a column 'label'",
    )
    parser.add_argument("--against", type=Path, help="another checkout's src, to run first")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true", help="print only the first table's figures")
    given = parser.parse_args()
    if given.json:
        print(json.dumps(measure(given.tables[0], given.model, given.seed)))
        sys.exit()
    print_machine("scikit-learn")
    sources = {"other": given.against, "this": Path(__file__).parents[1] / "src"}
    print_table(
        ["table", "checkout", *HEADINGS],
        (
            [Path(table).name, name, *measure_with(source, table, given.model, given.seed)]
            for table in given.tables
            for name, source in sources.items()
            if source is not None
        ),
    )
