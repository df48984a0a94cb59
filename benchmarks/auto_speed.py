"""Time of estimator="auto", from features to a tuned rule."""

from functools import partial

from harness import print_machine, print_table, race
from sklearn.datasets import make_classification

from phicut import PlugInClassifier

if __name__ == "__main__":
    print_machine("scikit-learn")
    rows = []
    for n, width in ((1000, 20), (1000, 200), (50_000, 20), (50_000, 200)):
        X, y = make_classification(n, width, n_informative=10, weights=[0.95], random_state=0)
        seconds = race({"auto": partial(PlugInClassifier("auto").fit, X, y)}, 3 if n == 1000 else 1)
        rows.append([f"{n:,}", width, f"{seconds['auto']:.1f}"])
    print_table(["rows", "features", "seconds"], rows)
