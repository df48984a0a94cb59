"""One threshold rule for each label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phicut._arrays import Array, as_array, as_images
from phicut._errors import InputError
from phicut._rules.base import Outcomes, Rule, Scores
from phicut._rules.entries import read_fields
from phicut._rules.needs import Needs, Output
from phicut._rules.scale import Scale
from phicut._rules.sql import Dialect
from phicut._rules.threshold import ThresholdRule, spell

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class MultilabelRule(Rule):
    """Decides each label by its own column of scores.

    As SQL, Polars or Spark it gives a column for each label, named ``prediction_<label>``.

    Parameters
    ----------
    rules : tuple of ThresholdRule
    probabilities : bool or None
        As in `ThresholdRule`, for all the labels. By default, each rule keeps what it knows.

    Examples
    --------
    >>> MultilabelRule((ThresholdRule(0.5), ThresholdRule(0.1))).predict([[0.3, 0.3]]).tolist()
    [[0, 1]]
    """

    _kind = _task = "multilabel"

    rules: tuple[ThresholdRule, ...]
    probabilities: bool | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.probabilities is not None:
            vars(self).update(rules=tuple(r._knowing(self.probabilities) for r in self.rules))
        elif len(known := {rule.probabilities for rule in self.rules}) == 1:
            vars(self).update(probabilities=known.pop())

    def __eq__(self, other: object) -> bool:
        """The labels count, since they name the columns of decisions."""
        if not isinstance(other, MultilabelRule):
            return False
        return (self.rules, self._needs.subjects) == (other.rules, other._needs.subjects)

    def __hash__(self) -> int:
        return hash(self.rules)

    @property
    def score_columns(self) -> tuple[str, ...] | None:
        """The names of the score columns, if every rule remembers its own."""
        names = tuple(rule.score_column for rule in self.rules if rule.score_column)
        return names if len(names) == len(self.rules) else None

    def predict(
        self, scores: Any, *, top: int | None = None, per: Any = None, label_axis: int | None = None
    ) -> Any:
        """Return each label's decision for each row. A NaN score is an error.

        Parameters
        ----------
        scores : array-like of shape (n, K), or with more axes, such as a batch of images
            A frame is read by name, if it has the columns or the labels that the rule knows.
        top, per
            They are refused, since the labels' scores are not in one order.
        label_axis : int
            The axis of the labels. With more than two axes, it is needed unless only one has
            length K.

        Returns
        -------
        ndarray of the same shape
        """
        array = as_images(scores) if label_axis is None else as_array(scores, "scores")
        if array is None or (array.ndim == 2 and label_axis is None):
            return super().predict(scores, top=top, per=per)
        count = len(self.rules)
        axes = [at for at, size in enumerate(array.shape) if size == count]
        if label_axis is not None:
            axes = [at for at in axes if label_axis in (at, at - array.ndim)]
        if len(axes) != 1:
            raise InputError(
                f"The rule has {count} labels, and scores has shape {array.shape}. Give an axis of "
                f"length {count}, and say which it is with label_axis."
            )
        moved = np.moveaxis(array, axes[0], -1)
        decisions = super().predict(moved.reshape(-1, count), top=top, per=per)
        return np.moveaxis(decisions.reshape(moved.shape), -1, axes[0])

    def to_dict(self) -> dict[str, Any]:
        shared = {} if self.probabilities is None else {"probabilities": self.probabilities}
        entries = (rule.to_dict().items() for rule in self.rules)
        rules = [{name: value for name, value in own if name not in shared} for own in entries]
        return {"kind": self._kind, **shared, "rules": rules}

    def __str__(self) -> str:
        return f"Decide each of {len(self.rules):,} labels by a threshold of its own."

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        fields = read_fields(entry, cls)
        rules, known = fields["rules"], fields["probabilities"]
        if not isinstance(rules, list) or not rules:
            raise ValueError("it lists no rules")
        return cls(tuple(map(ThresholdRule._from_dict, rules)), probabilities=known)

    @property
    def _needs(self) -> Needs:
        labels = [rule.label_column for rule in self.rules]
        subjects = [name or str(at) for at, name in enumerate(labels)]
        return Needs(subjects, self.score_columns, labels)

    @property
    def _outputs(self) -> list[Output]:
        pairs = [(rule.negative, rule.positive) for rule in self.rules]
        names = self._needs.subjects
        return [Output(pairs[at], n, slice(at, at + 1)) for at, n in enumerate(names)]

    @property
    def _scales(self) -> Sequence[Scale]:
        return [rule._scales[0] for rule in self.rules]

    def _part_rules(self) -> Sequence[Rule]:
        return self.rules

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> list[Array]:
        return [rule._decide([scores[at]])[0] for at, rule in enumerate(self.rules)]

    def _reachable(self) -> Array:
        return np.vstack([rule._reachable() for rule in self.rules])

    def _margins(self, scores: Array, extra_columns: Mapping[str, Any] = {}) -> Array:
        return np.column_stack([rule._margins(scores[:, at]) for at, rule in enumerate(self.rules)])

    def _renamed(self, needs: Needs, outcomes: Outcomes) -> Self:
        scores: Any = needs.scores or [rule.score_column for rule in self.rules]
        parts = zip(self.rules, scores, needs.labels, outcomes, strict=True)
        return type(self)(tuple(r._renamed(Needs([None], (s,), [y]), [o]) for r, s, y, o in parts))

    def _parameters(self) -> list[list[str]]:
        rows = [["label", "flag when"]]
        for name, rule in zip(self._needs.subjects, self.rules, strict=True):
            side = ">=" if rule.direction == "higher" else "<="
            cut = f"{rule.score_column or 'score'} {side} {spell(rule.threshold or 0)}"
            rows.append([name, "never" if rule.threshold is None else cut])
        return rows

    def _sql(self, sql: Dialect, scores: Sequence[str]) -> list[str]:
        return [rule._sql(sql, [name])[0] for rule, name in zip(self.rules, scores, strict=True)]

    def _polars(self, scores: Sequence[str]) -> "list[pl.Expr]":
        return [rule._polars([name])[0] for rule, name in zip(self.rules, scores, strict=True)]
