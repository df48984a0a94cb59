"""Score scikit-learn's breast cancer data with a small model, and write two score files."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def main(folder: Path) -> None:
    data = load_breast_cancer()
    features, malignant = data.data[:, :5], data.target == 0
    tuning, held_out = train_test_split(
        np.arange(len(features)), test_size=0.4, stratify=malignant, random_state=0
    )
    model = make_pipeline(StandardScaler(), LogisticRegression())
    known = features[tuning], malignant[tuning]
    scored = {
        "scores.csv": (tuning, cross_val_predict(model, *known, method="predict_proba")),
        "held_out.csv": (held_out, model.fit(*known).predict_proba(features[held_out])),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, (rows, probabilities) in scored.items():
        diagnosis = np.where(malignant[rows], "malignant", "benign")
        table = {"case": rows, "diagnosis": diagnosis, "risk": probabilities[:, 1].round(4)}
        pl.DataFrame(table).write_csv(folder / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
