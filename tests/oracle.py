"""Textbook metrics in exact fractions, and a search that tries every cut."""

import math
from fractions import Fraction

import numpy as np
from sklearn import metrics as reference


def ratio(part, whole):
    return Fraction(part) / whole if whole else Fraction(0)


def signed_square_mcc(tp, fp, fn, tn):
    top = tp * tn - fp * fn
    return ratio(top * abs(top), (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


def kappa(tp, fp, fn, tn):
    n = tp + fp + fn + tn
    chance = ratio((tp + fp) * (tp + fn) + (fn + tn) * (fp + tn), n * n)
    return ratio(ratio(tp + tn, n) - chance, 1 - chance)


def hmean(tp, fp, fn, tn):
    u, v = ratio(tp, tp + fn), ratio(tn, tn + fp)
    return ratio(2 * u * v, u + v)


def markedness(tp, fp, fn, tn):
    return ratio(tp, tp + fp) + ratio(tn, tn + fn) - 1 if tp + fp and tn + fn else Fraction(0)


EXACT = {
    "mcc": signed_square_mcc,
    "gmean": lambda tp, fp, fn, tn: ratio(tp, tp + fn) * ratio(tn, tn + fp),
    "f1": lambda tp, fp, fn, tn: ratio(2 * tp, 2 * tp + fp + fn),
    "fbeta:2": lambda tp, fp, fn, tn: ratio(5 * tp, 5 * tp + 4 * fn + fp),
    "balanced_accuracy": lambda tp, fp, fn, tn: (ratio(tp, tp + fn) + ratio(tn, tn + fp)) / 2,
    "youden": lambda tp, fp, fn, tn: ratio(tp, tp + fn) + ratio(tn, tn + fp) - 1,
    "hmean": hmean,
    "kappa": kappa,
    "jaccard": lambda tp, fp, fn, tn: ratio(tp, tp + fp + fn),
    "accuracy": lambda tp, fp, fn, tn: ratio(tp + tn, tp + fp + fn + tn),
    "markedness": markedness,
    "precision": lambda tp, fp, fn, tn: ratio(tp, tp + fp),
    "recall": lambda tp, fp, fn, tn: ratio(tp, tp + fn),
    "specificity": lambda tp, fp, fn, tn: ratio(tn, tn + fp),
    "npv": lambda tp, fp, fn, tn: ratio(tn, tn + fn),
    "fnr": lambda tp, fp, fn, tn: ratio(fn, tp + fn),
    "fpr": lambda tp, fp, fn, tn: ratio(fp, tn + fp),
    "flag_rate": lambda tp, fp, fn, tn: ratio(tp + fp, tp + fp + fn + tn),
    "cost:fp=1,fn=3": lambda tp, fp, fn, tn: ratio(fp + 3 * fn, tp + fp + fn + tn),
    "cost:tp=4,fp=1,fn=2": lambda tp, fp, fn, tn: ratio(4 * tp + fp + 2 * fn, tp + fp + fn + tn),
}
EXACT["net_benefit:0.2"] = lambda tp, fp, fn, tn: ratio(tp - Fraction(fp, 4), tp + fp + fn + tn)
EXACT["lift"] = EXACT["enrichment"] = lambda tp, fp, fn, tn: ratio(
    ratio(tp, tp + fp), ratio(tp + fn, tp + fp + fn + tn)
)
# Each as a numerator and a denominator, which may be 0.
RATIOS = {
    "lr_positive": lambda tp, fp, fn, tn: (tp * (fp + tn), fp * (tp + fn)),
    "lr_negative": lambda tp, fp, fn, tn: (fn * (fp + tn), tn * (tp + fn)),
    "dor": lambda tp, fp, fn, tn: (tp * tn, fp * fn),
}
SQUARED = {"mcc", "gmean"}


def is_loss(name):
    return name in ("fpr", "fnr", "flag_rate") or name.startswith("cost")


def as_float(name, exact):
    return math.copysign(math.sqrt(abs(exact)), exact) if name in SQUARED else float(exact)


def count(labels, flagged, weights=None):
    cells = dict.fromkeys([(1, 1), (0, 1), (1, 0), (0, 0)], Fraction(0))
    for row, pair in enumerate(zip(labels, flagged, strict=True)):
        cells[pair] += 1 if weights is None else Fraction(weights[row])
    return tuple(cells.values())


def in_field(counts, prevalence):
    if prevalence is None:
        return counts
    tp, fp, fn, tn = counts
    up, down = Fraction(prevalence) / (tp + fn), (1 - Fraction(prevalence)) / (fp + tn)
    return tp * up, fp * down, fn * up, tn * down


def brute_force(labels, scores, weights, name, direction, constraints=(), prevalence=None):
    """The counts of the best feasible cut that flags least, or None."""
    cuts = [[False] * len(scores)]
    if direction != "lower":
        cuts += [[score >= t for score in scores] for t in sorted(set(scores))]
    if direction != "higher":
        cuts += [[score <= t for score in scores] for t in sorted(set(scores))]

    def value(metric, counts):
        return EXACT[metric](*in_field(counts, prevalence))

    def allowed(counts):
        return all(
            (1 if side == ">=" else -1)
            * (value(m, counts) - Fraction(limit) ** (1 + (m in SQUARED)))
            >= 0
            for m, side, limit in constraints
        )

    feasible = filter(allowed, (count(labels, cut, weights) for cut in cuts))
    sense = 1 if is_loss(name) else -1
    return min(feasible, key=lambda c: (sense * value(name, c), c[0] + c[1]), default=None)


# The metrics of three classes, by scikit-learn.
COSTS = np.array([[0, 1, 1], [4, 0, 1], [9, 3, 0]])
REFERENCES = {
    "mcc": reference.matthews_corrcoef,
    "kappa": reference.cohen_kappa_score,
    "accuracy": reference.accuracy_score,
    "balanced_accuracy": reference.balanced_accuracy_score,
    "f1": lambda *a, **k: reference.f1_score(*a, average="macro", **k),
    "gmean": lambda *a, **k: reference.recall_score(*a, average=None, **k).prod() ** (1 / 3),
    "cost:0,1,1;4,0,1;9,3,0": lambda y, p, sample_weight: np.average(
        COSTS[y, p], None, sample_weight
    ),
}


def ranks_by_hand(keys, top, periods=None):
    """Each row's rank if it is among the ``top`` greatest keys of its period, and else None."""
    keys, periods = list(keys), [0] * len(keys) if periods is None else list(periods)
    ranks = [None] * len(keys)
    for period in set(periods):
        rows = [row for row, key in enumerate(keys) if periods[row] == period and key is not None]
        for rank, row in enumerate(sorted(rows, key=lambda row: -keys[row])[:top], 1):
            ranks[row] = rank
    return ranks
