"""phicut's own fitted model: one learner, or several mixed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._estimator.auto.encoding import Encoder
from phicut._estimator.responses import Member, drawn_folds, mean_response, respond

MARGIN_SCALE = 2  # weakens the calibrator's penalty, whose own name varies among versions


class Mix(NamedTuple):
    """A weighted mean of the learners' probabilities. Both fields are keyed by learner.

    A learner that gives margins has a calibrator, which turns them into probabilities.
    """

    shares: dict[str, float]
    calibrators: dict[str, Member]

    def response(self, name: str) -> str:
        return "decision_function" if name in self.calibrators else "predict_proba"

    def probabilities(self, name: str, scores: Array, classes: Array | None) -> Array:
        if name not in self.calibrators:
            return scores
        return respond(self.calibrators[name], MARGIN_SCALE * scores, "predict_proba", classes)

    def __call__(self, scores: dict[str, Array], classes: Array | None) -> Array:
        parts = (w * self.probabilities(n, scores[n], classes) for n, w in self.shares.items())
        return np.asarray(sum(parts))


@dataclass(eq=False)
class Blend:
    """The encoder, each learner's models, and the `Mix` of their scores.

    A new fit deploys one model of each learner. A saved model may have one for each fold, and
    score per row by their mean, or by so many as are ``drawn`` for it.
    """

    encoder: Encoder
    members: dict[str, list[Member]]
    mix: Mix
    classes: Array | None
    drawn: int | None = None

    def __repr__(self) -> str:
        return f"Blend({', '.join(f'{n}={w:.2f}' for n, w in self.mix.shares.items())})"

    def predict_proba(self, X: Any) -> Array:
        return self.from_encoded(self.encoder(X))

    def fold_models(self) -> list["Blend"]:
        """Each fold's own model, whose scores spread as the held-out ones do."""
        folds = zip(*self.members.values(), strict=True)
        alone = ({name: [m] for name, m in zip(self.members, fold, strict=True)} for fold in folds)
        return [Blend(self.encoder, members, self.mix, self.classes) for members in alone]

    def from_encoded(self, matrix: Any) -> Array:
        if self.drawn is not None:
            each = np.array([fold.from_encoded(matrix) for fold in self.fold_models()])
            return np.asarray(each[drawn_folds(each, self.drawn)].mean(axis=0))
        scores = {
            name: mean_response(self.members[name], matrix, self.mix.response(name), self.classes)
            for name in self.mix.shares
        }
        return self.mix(scores, self.classes)
