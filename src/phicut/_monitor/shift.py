"""Whether new scores fall as the reference's did, or as another mixture of its classes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._monitor.histograms import Binning, CellMasses
from phicut._monitor.reference import Reference
from phicut._stats.candidates import logit

STATUSES = "stable", "prevalence", "drift"  # from the best to the worst
_REWEIGHTINGS = 4
_CLEARLY = 2  # standard errors, for a gap that is to count as beyond the tolerance


class Shares(NamedTuple):
    """How some rows, or a mixture of classes, are shared among the cells."""

    shares: Array
    one_row: Array  # the share that one independent row would add to each cell
    errors: Array | None  # with groups, each bucket's part in the sampling error

    def joined(self, sets: Array) -> "Shares":
        """``sets`` has a row of 0 and 1 for each larger cell."""
        weights = self.shares + 1e-300
        one_row = sets @ (weights * self.one_row) / (sets @ weights)
        errors = None if self.errors is None else self.errors @ sets.T
        return Shares(sets @ self.shares, one_row, errors)


def shares_of(
    tally: CellMasses, prevalences: Array | None = None, smooth: Array | None = None
) -> Shares:
    """The mixture of a tally's classes. ``smooth`` says whose rows to expect in each cell."""
    totals = tally.mass.sum(axis=1, keepdims=True)
    scale = (1 if prevalences is None else prevalences[:, None]) / totals
    whose = scale * (np.ones_like(tally.mass) if smooth is None else smooth + 1e-12 * totals)
    one_row = (whose * scale * tally.one_row).sum(axis=0) / whose.sum(axis=0)
    errors = None
    if tally.buckets is not None:
        expected = tally.buckets.sum(axis=2, keepdims=True) * tally.mass / totals
        errors = (scale * (tally.buckets - expected)).sum(axis=1)
        errors *= np.sqrt(tally.size / max(tally.size - 1, 1))
    return Shares((scale * tally.mass).sum(axis=0), one_row, errors)


def rates(mass: Array) -> Array:
    return np.asarray(mass / mass.sum(axis=-1, keepdims=True))


class Mixture(NamedTuple):
    """The classes' shares that explain the new scores, by weighted moments."""

    prevalences: Array
    # The smooth histograms, and not the counted ones, whose noise would bias the shares.
    instruments: Array

    def refitted(self, classes: Array, new: Array) -> Array:
        """The shares, for other histograms of the classes and of the new rows."""
        return np.asarray(_solved(self.instruments, classes, new).clip(min=1e-12))


def _solved(instruments: Array, classes: Array, new: Array) -> Array:
    system = instruments @ classes.mT
    # The slight ridge settles classes whose scores fall alike.
    ridge = 1e-9 * np.abs(system).max() * np.eye(len(instruments))
    return np.asarray(np.linalg.solve(system + ridge, (new @ instruments.T)[..., None])[..., 0])


def fit_mixture(reference: Reference, new: Shares) -> Mixture:
    prevalences, smooth = reference.prevalences, rates(reference.smooth)
    counted = rates(reference.tally.mass)
    for _ in range(_REWEIGHTINGS):
        one_row = new.one_row + shares_of(reference.tally, prevalences, reference.smooth).one_row
        instruments = smooth / ((prevalences @ smooth + one_row / 2) * one_row)
        found = _solved(instruments, counted, new.shares)
        while (found < 0).any():
            kept, found = found > 0, np.zeros(len(found))
            if kept.any():
                found[kept] = _solved(instruments[kept], counted[kept], new.shares)
        prevalences = rates(found) if found.any() else prevalences
    # Half a row of each class keeps its rates defined.
    return Mixture(rates(prevalences.clip(min=new.one_row.mean() / 2)), instruments)


class DesignEffect(NamedTuple):
    """What groups do to a χ² statistic, by Rao and Scott's second-order correction."""

    scale: float = 1.0  # of the statistic
    freedom: float = 1.0  # the share of its degrees of freedom that is left


def design_effect_of(sides: list[Shares], fitted: Array) -> DesignEffect:
    """Rows with no groups are taken to be grouped like the others. ``fitted`` spans the model."""
    if not (grouped := [side for side in sides if side.errors is not None]):
        return DesignEffect()
    deviations = np.sqrt(sum(side.shares * side.one_row for side in grouped))
    present = deviations > 0
    errors = np.vstack([side.errors for side in grouped])[:, present] / deviations[present]  # type: ignore[misc]
    basis = np.linalg.qr((fitted[:, present] / deviations[present]).T)[0]
    effects = np.linalg.svd(errors - errors @ basis @ basis.T, compute_uv=False) ** 2
    mean = effects.sum() / max(present.sum() - len(fitted), 1)
    if mean < 1e-9:
        return DesignEffect()
    scale = max((effects**2).sum() / effects.sum(), 1)
    return DesignEffect(scale, min(max(mean, 1) / scale, 1))


def p_value(new: Shares, old: Shares, fitted: Array) -> float:
    """Of the two-sample likelihood ratio, which keeps its level with few rows in a cell."""
    from scipy.special import chdtrc, rel_entr

    sides = [new, old]
    common = sum(s.shares / s.one_row for s in sides) / sum(1 / s.one_row for s in sides)
    deviance = 2 * sum(rel_entr(s.shares, common) / s.one_row for s in sides)
    expected = common / np.maximum(new.one_row, old.one_row)
    statistic = (deviance / (1 + 1 / (6 * expected.clip(min=1)))).sum()  # Williams' correction
    design, freedom = design_effect_of(sides, fitted), int(np.count_nonzero(common)) - len(fitted)
    return float(chdtrc(max(freedom, 1) * design.freedom, max(statistic, 0) / design.scale))


def _outcomes(layout: Binning) -> Array:
    return np.tile(np.eye(layout.n_outcomes), len(layout.starts))


def _matters(new: Shares, old: Shares, layout: Binning, tolerance: float) -> bool:
    """Whether the odds of some decision, or of some tail of the scores, have clearly moved far."""
    tails = np.tri(len(layout.starts))[:-1].repeat(layout.n_outcomes, axis=1)
    sets = np.vstack([_outcomes(layout), tails])
    now, before = ((sets @ side.shares).clip(1e-15, 1 - 1e-15) for side in (new, old))
    variance = sum(
        (sets - share[:, None]) ** 2 @ (side.shares * side.one_row)
        for side, share in ((new, now), (old, before))
    )
    clear = np.abs(now - before) > _CLEARLY * np.sqrt(variance)
    return bool((clear & (np.abs(logit(now) - logit(before)) > np.log1p(tolerance))).any())


def status_of(
    reference: Reference, new: Shares, mixture: Mixture, level: float, tolerance: float
) -> str:
    """An alarm needs a change that is significant at this ``level``, and beyond the tolerance."""
    layout, old = reference.layout, shares_of(reference.tally.pooled())
    # The decisions get a test of their own, which is far stronger where they move.
    decided = new.joined(_outcomes(layout)), old.joined(_outcomes(layout))
    least = min(p_value(a, b, b.shares[None]) for a, b in ((new, old), decided))
    if 2 * least >= level or not _matters(new, old, layout, tolerance):
        return "stable"
    mixed = shares_of(reference.tally, mixture.prevalences, reference.smooth)
    refuted = p_value(new, mixed, rates(reference.tally.mass)) < level
    return "drift" if refuted and _matters(new, mixed, layout, tolerance) else "prevalence"


def inflation_of(reference: Reference) -> float:
    """How many times groups multiply the variance of a figure on the reference."""
    old = shares_of(reference.tally.pooled())
    return design_effect_of([old], old.shares[None]).scale


def worst(statuses: Iterable[str | None]) -> str | None:
    return max(filter(None, statuses), key=STATUSES.index, default=None)
