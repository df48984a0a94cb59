"""Whether two samples are shared alike among some cells, whatever their designs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._stats.resampling import CountTable, sparse_table

_FEWEST_ROWS, _FEWEST_GROUPS = 30, 10  # for the test to keep its level


class Shares(NamedTuple):
    """How some rows, or a mixture of classes, are shared among the cells."""

    shares: Array
    row_share: Array  # what one independent row would add to each cell's share
    covariance: Array | None  # of the shares, where groups make it other than a multinomial's

    def joined(self, sets: Array) -> "Shares":
        """``sets`` has a row of 0 and 1 for each larger cell."""
        weights = self.shares + 1e-300
        row_share = sets @ (weights * self.row_share) / (sets @ weights)
        covariance = None if self.covariance is None else sets @ self.covariance @ sets.T
        return Shares(sets @ self.shares, row_share, covariance)

    def variance(self, values: Array) -> Array:
        """Of the mean of each row of ``values`` over the cells, if there were no groups."""
        deviations = values - (values @ self.shares)[..., None]
        return np.asarray(deviations**2 @ (self.shares * self.row_share))


def normalised(mass: Array) -> Array:
    """Shares along the last axis."""
    return np.asarray(mass / mass.sum(axis=-1, keepdims=True))


def shares_of(table: CountTable) -> Shares:
    """Of a table with one class."""
    return mixed_shares(table, np.ones(1), table.mass)


def mixed_shares(table: CountTable, prevalences: Array, smooth: Array) -> Shares:
    """Of a mixture of the table's classes. ``smooth`` says whose rows to expect in each cell."""
    totals = table.mass.sum(axis=1, keepdims=True)
    factors = prevalences[:, None] / totals
    expected = normalised((factors * (smooth + 1e-12 * totals)).T).T
    row_share = (expected * factors * table.ungrouped.unit_mass).sum(axis=0)
    return Shares((factors * table.mass).sum(axis=0), row_share, _covariance(table, factors[:, 0]))


def _covariance(table: CountTable, factors: Array) -> Array | None:
    """From the spread among the groups. Each class's mass is multiplied by its factor."""
    if table.clusters is None:
        return None
    places, (n_classes, n_cells) = np.arange(table.mass.size), table.mass.shape
    classes, cells = np.divmod(places, n_cells)
    by_cell, by_class = (
        table.clusters.mass @ sparse_table(places, targets, factors[classes], (len(places), width))
        for targets, width in ((cells, n_cells), (classes, n_classes))
    )
    residuals = by_cell.toarray() - by_class @ normalised(table.mass)
    count = _filled_clusters(table)
    return np.asarray(residuals.T @ residuals * (count / max(count - 1, 1)))


def _filled_clusters(table: CountTable) -> int:
    assert table.clusters is not None
    return int(np.count_nonzero(table.clusters.mass.sum(axis=1)))


def is_testable(table: CountTable) -> bool:
    """Whether a table with one class has enough independent rows, or groups, for `p_value`."""
    if table.clusters is not None:
        return _filled_clusters(table) >= _FEWEST_GROUPS
    return bool(table.merged(np.zeros(table.mass.shape[1], np.intp), 1).rows.sum() >= _FEWEST_ROWS)


class DesignEffect(NamedTuple):
    """What groups do to a χ² statistic, by Rao and Scott's second-order correction."""

    scale: float = 1.0  # of the statistic
    freedom: float = 1.0  # the share of its degrees of freedom that is left


def design_effect(samples: Sequence[Shares], fitted: Array) -> DesignEffect:
    """A sample with no groups is taken to be grouped like the others.

    The rows of ``fitted`` span the shares that the hypothesis allows.
    """
    covariances = [sample.covariance for sample in samples if sample.covariance is not None]
    if not covariances:
        return DesignEffect()
    errors = np.sqrt(sum(s.shares * s.row_share for s in samples if s.covariance is not None))
    present = errors > 0
    errors, covariance = errors[present], np.sum(covariances, axis=0)[np.ix_(present, present)]
    basis = np.linalg.qr((fitted[:, present] / errors).T)[0]
    unfitted = np.eye(len(errors)) - basis @ basis.T
    # The statistic is a sum of χ² variables, weighted by the eigenvalues of this matrix.
    effects = unfitted @ (covariance / errors / errors[:, None]) @ unfitted
    mean = np.trace(effects) / max(len(errors) - len(fitted), 1)
    if mean < 1e-9:
        return DesignEffect()
    scale = max((effects**2).sum() / np.trace(effects), 1)
    return DesignEffect(scale, min(max(mean, 1) / scale, 1))


def design_effect_of(table: CountTable) -> float:
    """How many times groups multiply the variance of the shares of a table with one class."""
    shares = shares_of(table)
    return float(design_effect([shares], shares.shares[None]).scale)


def p_value(new: Shares, old: Shares, fitted: Array | None = None, effect: float = 1.0) -> float:
    """Of the two-sample likelihood ratio, which keeps its level with few rows in a cell.

    If ``old`` was fitted to ``new``, the rows of ``fitted`` span what it could have been. The
    design ``effect`` is that of groups which neither sample shows.
    """
    from scipy.special import chdtrc, rel_entr

    samples, fitted = [new, old], old.shares[None] if fitted is None else fitted
    common = sum(s.shares / s.row_share for s in samples) / sum(1 / s.row_share for s in samples)
    deviance = 2 * sum(rel_entr(s.shares, common) / s.row_share for s in samples)
    expected = common / np.maximum(new.row_share, old.row_share)
    statistic = (deviance / (1 + 1 / (6 * expected.clip(min=1)))).sum()  # Williams' correction
    shown = any(sample.covariance is not None for sample in samples)
    scale, kept = design_effect(samples, fitted) if shown else DesignEffect(effect)
    freedom = int(np.count_nonzero(common)) - len(fitted)
    return float(chdtrc(max(freedom, 1) * kept, max(statistic, 0) / scale))
