"""Each class's mass in each outcome, among rows that have no labels."""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._monitor.histograms import Histogram, gamma_multipliers
from phicut._monitor.reference import Reference
from phicut._monitor.shift import Mixture, inflation_of, rates


class Estimate(NamedTuple):
    """A table of classes by outcomes, and its replicates."""

    table: Array
    draws: Array


def at_prevalences(risks: Array, reference: Reference, prevalences: Array) -> Array:
    """Bayes' rule."""
    moved = risks * (prevalences / reference.prevalences)[:, None, None]
    return np.asarray(moved / moved.sum(axis=0))


def risks_for(reference: Reference, mixture: Mixture | None, status: str | None) -> Array:
    """With no mixture, each score is taken to have kept its risk."""
    if mixture is not None:
        return at_prevalences(reference.risks, reference, mixture.prevalences)
    stated = reference.stated_risks if status == "drift" else None
    return reference.risks if stated is None else stated


def estimated(
    reference: Reference,
    new: Histogram,
    risks: Array,
    mixture: Mixture | None,
    count: int,
    rng: np.random.Generator,
) -> Estimate:
    """The replicates vary the reference, the new rows, and the labels that those have."""
    layout, inflation = reference.layout, inflation_of(reference)
    one_row = new.scored.one_row
    # Half a row in each outcome that has none keeps it from being certain to stay empty.
    usual, empty = reference.fine.sum(axis=0), ~new.fine.any(axis=0)
    fine = new.fine + empty * usual / (usual.sum(axis=0) + 1e-300) * one_row.mean() / 2
    mass = layout.coarse(fine)[None]
    drawn_mass = mass * new.scored.multipliers(mass, count, rng, inflation)

    drawn_classes = reference.smooth * reference.tally.multipliers(reference.smooth, count, rng)
    centre = reference.risks
    change = (drawn_classes + 1e-300) / (reference.smooth + 1e-300)
    if mixture is not None:
        prevalences = mixture.prevalences
        centre = at_prevalences(centre, reference, prevalences)
        counted = rates(reference.tally.mass) + rates(drawn_classes) - rates(reference.smooth)
        drawn = rates(mixture.refitted(counted, rates(drawn_mass[:, 0])))
        grown = drawn_classes.sum(axis=2) / reference.smooth.sum(axis=1)
        change *= (drawn / prevalences / grown)[..., None]
    joint = layout.coarse(centre * fine)
    change *= joint
    change /= change.sum(axis=1, keepdims=True) + 1e-300
    change *= gamma_multipliers(change * mass / one_row / inflation, 1, rng)[0]
    change *= drawn_mass / (change.sum(axis=1, keepdims=True) + 1e-300)
    return _scaled((risks * new.fine).sum(axis=1), layout.by_outcome(change))


def observed(
    reference: Reference, new: Histogram, count: int, rng: np.random.Generator
) -> Estimate:
    """The same, from those of the new rows that do have labels."""
    tally = new.labelled
    possible = reference.table.any(axis=0) | tally.mass.any(axis=0)
    mass = np.where(tally.mass > 0, tally.mass, possible * tally.one_row / len(tally.mass))
    return _scaled(tally.mass, mass * tally.multipliers(mass, count, rng, inflation_of(reference)))


def _scaled(table: Array, draws: Array) -> Estimate:
    return Estimate(table, draws * table.sum() / draws.sum(axis=(1, 2), keepdims=True))
