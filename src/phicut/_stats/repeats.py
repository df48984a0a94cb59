"""Whether the rows that share a value, such as a patient's, also share their label."""

import numpy as np

from phicut._arrays import Array

MANY_PERSONS = 8  # fewer may well be categories
# Of kappa. The lower one needs a second sign that the values are individuals.
ALWAYS, MOSTLY = 0.95, 0.5
CHANCE = 1e-6  # of a false alarm, over all the columns


def as_repeats(name: str, n_values: int, kappa: float) -> str:
    keeps = "keeps one label" if kappa >= ALWAYS else "tends to keep one label"
    return (
        f"Column {name!r} has {n_values:,} values, and each {keeps} over its rows, as a patient "
        "does over visits."
    )


def label_kappa(codes: Array, label: Array, enough: float, *, ordered: bool) -> float:
    """How much more often than by chance a row's class is that of another row with its value.

    The commonest class is left out, since it agrees anyway. The answer is 0 unless the log of the
    likelihood ratio is ``enough``. If ``ordered``, it is only the part that the neighbouring values
    do not explain, which is little for a measurement that merely predicts well.
    """
    from scipy.special import rel_entr

    known = (codes >= 0) & (label >= 0)
    if not known.any():
        return 0.0
    values, label = np.unique(codes[known], return_inverse=True)[1], label[known]
    sizes, totals, width = np.bincount(values), np.bincount(label), label.max() + 1
    pairs, counts = np.unique(values * width + label, return_counts=True)
    value, own = np.divmod(pairs, width)
    chance = totals[own] / len(label)
    if ordered:
        for step in (-1, 1):
            at = np.searchsorted(pairs, pairs + step * width).clip(max=len(pairs) - 1)
            beside = (pairs[at] == pairs + step * width) * counts[at] / sizes[value[at]]
            chance = chance + (beside - totals[own] / len(label)) / 2
    # A row with no fellow says nothing, nor does a class that is all under one value.
    trials = counts * (1 - 1 / sizes[value])
    trials *= np.bincount(own, counts > 1)[own] != 1
    agreeing = (counts - 1) / (sizes[value] - 1).clip(1)
    n, agree, expected = (np.bincount(own, trials * each) for each in (1, agreeing, chance))
    rarer = np.arange(width) != totals.argmax()
    if not (n[rarer].any() and n[~rarer].any()):
        return 0.0
    blind = n * totals / len(label)
    expected = np.maximum(expected, blind)
    ratios = rel_entr(agree, expected) + rel_entr((n - agree).clip(0), (n - expected).clip(1e-9))
    if ratios[agree > expected].sum() < enough:
        return 0.0
    return float((agree - expected)[rarer].sum() / (n - blind)[rarer].sum())
