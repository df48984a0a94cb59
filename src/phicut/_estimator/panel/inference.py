"""Intervals for the coefficients, from the same terms fitted with no penalty.

A penalty pulls each coefficient toward 0 by an unknown amount, so an interval around the penalised
one would miss a strong effect.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from phicut._arrays import Array
from phicut._estimator.auto.terms import Unpenalised
from phicut._estimator.follow_up import TrainingFollowUp
from phicut._estimator.members import CrossValidation
from phicut._stats.design import StudyDesign

_MOST_TERMS, _MOST_CELLS = 100, 2**26
_EVENTS_A_TERM, _FEWEST_GROUPS = 5, 10
_BLOCKS = 50  # that the jackknife leaves out in turn
_MOST_STEPS = 200
_SLIGHT_BIAS = 0.25  # standard errors, which cost a 95% interval under one point of coverage
_RIDGE = 1e-12  # keeps the equations solvable where the rows do not fix a coefficient
_UNFIXED = 1e4  # one row's standard error, of a standardised coefficient that only the ridge fixes


def of_deployed(
    folds: CrossValidation, design: StudyDesign, follow_up: TrainingFollowUp | None
) -> Unpenalised:
    """For the terms of the deployed model, on the rows that it learnt from."""
    model, present = folds.deployed, folds.rows.present
    learnt = np.arange(len(present)) if len(folds.splits) > 1 else folds.splits[0][0]
    learnt = learnt[present[learnt]]
    X, y, weights, groups = folds.rows.take(learnt)
    columns, event = np.flatnonzero(model.members["logistic"][0].weights), y == model.classes[1]
    if follow_up is not None:
        follow_up = follow_up.of_rows(learnt)
    design = design.with_rows(weights, groups).renumbered()
    return unpenalised(model.encoder(X), columns, event, design, follow_up)


def unpenalised(
    X: Any, columns: Array, event: Array, design: StudyDesign, follow_up: TrainingFollowUp | None
) -> Unpenalised:
    """Of these ``columns`` of the encoded rows, which all have some weight."""
    if follow_up is not None and not follow_up.censored.any():
        follow_up = None
    if reason := _obstacle(len(columns), event, design, follow_up):
        return Unpenalised({}, reason)
    mass = np.ones(len(event)) if design.weights is None else design.weights
    total, shares = mass.sum(), mass / mass.sum()
    X = X[:, columns].toarray() if sparse.issparse(X) else X[:, columns]
    X = X - shares @ X
    scales = np.sqrt(shares @ X**2)
    scales[scales == 0] = 1
    rows = _Likelihood(np.c_[np.ones(len(X)), X / scales], event, follow_up)
    found = rows.maximum(shares, np.zeros(len(columns) + 1))
    if np.isnan(found).any():
        return Unpenalised({}, "the fit with no penalty does not converge")
    covariance = np.linalg.inv(rows.derivatives(shares, found)[1])
    per_row = np.sqrt(np.abs(np.diag(covariance)))
    if design.counts_rows and design.groups is None and follow_up is None:
        errors, freedom, method = per_row / np.sqrt(total), math.inf, "Wald intervals"
    else:
        blocks = _blocks(design, rows.X @ found)
        changes = rows.changes_without(blocks, shares, found)
        freedom = len(changes) - 1
        errors = np.sqrt(freedom * changes.var(axis=0))
        units = "rows" if design.groups is None else "whole groups"
        method = f"jackknife intervals (leaving out {len(changes)} sets of {units} in turn)"
    fixed = (per_row < _UNFIXED) & (errors < _UNFIXED)
    size = total if design.counts_rows else 1 / (shares @ shares)
    bias = rows.bias(shares, found, covariance) / size
    if (np.abs(bias) > _SLIGHT_BIAS * errors)[1:][fixed[1:]].any():
        method = f"bias-corrected {method}"
    else:
        bias[:] = 0
    figures = (np.array([found, bias, errors])[:, 1:] / scales).T.tolist()
    each = zip(columns.tolist(), figures, fixed[1:], strict=True)
    estimates = {at: tuple(own) for at, own, kept in each if kept}
    if not estimates:
        return Unpenalised({}, "the terms separate the classes, or repeat each other")
    return Unpenalised(estimates, method, freedom)


def _obstacle(
    terms: int, event: Array, design: StudyDesign, follow_up: TrainingFollowUp | None
) -> str | None:
    if not terms:
        return "no feature varies in enough rows"
    if terms > _MOST_TERMS or terms * len(event) > _MOST_CELLS:
        return f"the model has over {_MOST_TERMS} terms, or its rows over {_MOST_CELLS:,} cells"
    known = np.ones(len(event), bool) if follow_up is None else ~follow_up.censored
    by_row = design.with_rows(design.weights, None).of_rows(known)
    if by_row.effective_sizes(event[known], 2).min() < _EVENTS_A_TERM * terms:
        return f"the rarer class has, in effect, fewer than {_EVENTS_A_TERM} rows for each term"
    if design.groups is not None and design.effective_sizes(event, 2).min() < _FEWEST_GROUPS:
        return f"a class has, in effect, fewer than {_FEWEST_GROUPS} groups"
    if follow_up is not None and design.copies is not None:
        return "the jackknife that censoring needs cannot part a row that stands for several"
    return None


def _blocks(design: StudyDesign, log_odds: Array) -> Array:
    """Each row's block. Units are dealt at random, from an order that is not the file's."""
    groups = design.renumbered().groups
    units = np.arange(len(log_odds)) if groups is None else groups
    order = np.argsort(np.bincount(units, log_odds).round(9), kind="stable")
    blocks = np.empty(len(order), np.intp)
    blocks[order] = np.random.default_rng(0).permutation(len(order)) % _BLOCKS
    return np.asarray(blocks[units])


class _Likelihood(NamedTuple):
    """A censored row counts partly as an event, just as it does in learning."""

    X: Array
    event: Array
    follow_up: TrainingFollowUp | None

    def derivatives(self, shares: Array, at: Array) -> tuple[Array, Array]:
        """The gradient and the information."""
        log_odds, outcome = self.X @ at, self.event * 1.0
        if self.follow_up is not None:
            hazards = np.logaddexp(0, log_odds).clip(1e-9)
            outcome += self.follow_up.unseen_risks(hazards, shares.clip(1e-100))
        risk = expit(log_odds)
        information = (self.X.T * (shares * risk * (1 - risk))) @ self.X
        gradient = self.X.T @ (shares * (outcome - risk))
        return gradient - _RIDGE * at, information + _RIDGE * np.eye(len(at))

    def maximum(self, shares: Array, start: Array) -> Array:
        """By Newton's method, or NaN if that does not settle."""
        found = start
        for _ in range(_MOST_STEPS):
            gradient, information = self.derivatives(shares, found)
            step = np.linalg.solve(information, gradient)
            found = found + step / max(np.abs(step).max() / 2, 1)  # a long step may overshoot
            if abs(step @ gradient) < 1e-14:
                return found
        return np.full(len(start), np.nan)

    def bias(self, shares: Array, found: Array, covariance: Array) -> Array:
        """Of the maximum, times the number of rows (Cordeiro and McCullagh 1991)."""
        risk = expit(self.X @ found)
        leverages = shares * risk * (1 - risk) * np.sum(self.X @ covariance * self.X, axis=1)
        return np.asarray(covariance @ (self.X.T @ (leverages * (risk - 0.5))))

    def changes_without(self, blocks: Array, shares: Array, found: Array) -> Array:
        """How the maximum moves as each block is left out."""
        each = (blocks == block for block in range(blocks.max() + 1))
        if self.follow_up is not None:  # a row bears on the others' risks, so all is fitted again
            return np.array([self.maximum(shares * ~own, found) - found for own in each])
        whole, steps = self.derivatives(shares, found)[1] + _RIDGE * np.eye(len(found)), []
        for own in each:
            part = _Likelihood(self.X[own], self.event[own], None)
            gradient, information = part.derivatives(shares[own], found)
            steps.append(-np.linalg.solve(whole - information, gradient + _RIDGE * found))
        return np.array(steps)
