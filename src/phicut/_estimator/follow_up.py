"""Learning the risk of an event by a horizon, from rows whose follow-up may end before it.

A censored row counts partly as each class, by its risk over the time that it was not seen. To
weight the other rows in its place would teach a model that a late start, or whatever else shortens
the follow-up, is a risk: of such rows, only those with an event have a known class.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._estimator.folds import take_rows
from phicut._estimator.members import Examples, fit_member
from phicut._estimator.responses import Member
from phicut._stats.censoring import censoring_weights
from phicut._stats.horizon import Horizon

_MOST_ROUNDS = 10
_SETTLED = 0.005  # the greatest change of a censored row's risk in a round


class TrainingFollowUp(NamedTuple):
    """Of the rows to learn from, whose label says whether they had the event by the horizon."""

    times: Array
    event: Array  # by the horizon
    horizon: Horizon
    classes: Array  # without the event, and with it

    @property
    def censored(self) -> Array:
        return np.asarray(~self.event & (self.times < self.horizon))

    def of_rows(self, rows: Array) -> Self:
        return self._replace(times=self.times[rows], event=self.event[rows])

    def fit_member(self, learner: Any, rows: Examples, train: Array, weighting: str) -> Member:
        """The model and the censored rows' risks, each from the other until they settle.

        Only the ``train`` rows play a part. ``weighting`` is the learner's keyword for weights.
        """
        own, X = self.of_rows(train), take_rows(rows.X, train)
        mass = np.ones(len(train)) if rows.weights is None else rows.weights[train]
        # Each censored row comes a second time, with the event.
        censored = np.flatnonzero(own.censored)
        entries = np.append(np.arange(len(train)), censored)
        y = self.classes[np.append(own.event, np.ones(len(censored))).astype(np.intp)]
        doubled, risks = take_rows(X, entries), own.unseen_risks(np.ones(len(train)), mass)
        for _ in range(_MOST_ROUNDS):
            weights = np.append(mass * (1 - risks), (mass * risks)[censored])
            model: Any = fit_member(learner, doubled, y, np.arange(len(y)), {weighting: weights})
            spared = model.predict_proba(X)[:, list(model.classes_).index(self.classes[0])]
            before, risks = risks, own.unseen_risks(-np.log(spared.clip(1e-9, 1 - 1e-9)), mass)
            if np.abs(risks - before).max() < _SETTLED:
                break
        return model

    def unseen_risks(self, hazards: Array, mass: Array) -> Array:
        """Each censored row's risk from its last contact to the horizon, and 0 for the others.

        The rows' ``hazards`` are relative ones, and their course in time is Breslow's (1974).
        """
        places = np.unique(self.times, return_inverse=True)[1]
        at_risk = np.bincount(places, mass * hazards)[::-1].cumsum()[::-1]
        baseline = np.cumsum(np.bincount(places, mass * self.event) / at_risk)
        return np.asarray(self.censored * -np.expm1(hazards * (baseline[places] - baseline[-1])))

    def weights(self, scores: Array, mass: Array) -> Array:
        """With which the rows whose class is known stand for all, in judging these scores."""
        order, weights = np.argsort(scores), np.zeros(len(scores))
        columns = scores, self.times, self.event, ~self.censored, mass, np.ones(len(scores))
        if found := censoring_weights(*(column[order] for column in columns)):
            weights[order] = found.weights
        return weights
