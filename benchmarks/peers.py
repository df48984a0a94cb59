"""The best MCC on some scores, by each of the other exact tools."""

from typing import Any

import numpy as np
import optimal_cutoffs
import rapidstats.metrics
from sklearn.metrics import confusion_matrix_at_thresholds


def mcc(tp: Any, tn: Any, fp: Any, fn: Any) -> Any:
    spread = np.sqrt(1.0 * (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    return (1.0 * tp * tn - 1.0 * fp * fn) / np.maximum(spread, 1e-300)


optimal_cutoffs.metrics.register("mcc", mcc, maximize=True, is_piecewise=True)


def by_rapidstats(y: Any, scores: Any, weights: Any = None) -> float:
    table = rapidstats.metrics.confusion_matrix_at_thresholds(
        y, scores, metrics=["mcc"], sample_weight=weights
    )
    return float(table["value"].fill_nan(None).max())


def by_scikit_learn(y: Any, scores: Any, weights: Any = None) -> float:
    tn, fp, fn, tp, _ = confusion_matrix_at_thresholds(y, scores, sample_weight=weights)
    return float(mcc(tp, tn, fp, fn).max())


def by_optimal_cutoffs(y: Any, scores: Any, weights: Any = None) -> float:
    result = optimal_cutoffs.optimize_thresholds(
        y, scores, metric="mcc", method="sort_scan", sample_weight=weights
    )
    return float(result.scores[0])


PEERS = {
    "rapidstats": by_rapidstats,
    "scikit-learn": by_scikit_learn,
    "optimal-classification-cutoffs": by_optimal_cutoffs,
}
