"""The rule that has a threshold for each segment."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import Array, as_array, check_lengths, check_paired, is_missing, is_scalar
from phicut._errors import InputError, excerpt, listed, refuse_options, warn
from phicut._labels import Label, factorised_segments, plain_text
from phicut._messages import Message
from phicut._rules.base import Outcomes, Scores, with_columns
from phicut._rules.entries import OPTIONAL, read_fields
from phicut._rules.needs import Category, Needs
from phicut._rules.one_score import OneScoreRule
from phicut._rules.scale import Scale
from phicut._rules.segment_values import BySegment, as_moment, read_value, stored
from phicut._rules.sql import Dialect
from phicut._rules.threshold import ThresholdRule, limit_for

if TYPE_CHECKING:
    import polars as pl

_BLOCK = 2**18  # rows decided at once, which bounds the temporary arrays
_MOST_LISTED = 4  # cuts that fit in a sentence
_FEWEST_ROWS = 10  # fewer may well all be of new segments
_OWN = "threshold", "direction", "compare_in"  # all else about a segment's rule is the default's


@dataclass(frozen=True)
class SegmentRule(OneScoreRule):
    """Decides each row by the threshold of its segment, such as its market or its sex.

    `tune` makes one when it is given ``by=``. A row's segment is the one of equal value, or else
    the one that reads like it: ``1`` finds ``"1"``, ``"north "`` finds ``"north"``, and a date
    finds its ISO text. Case matters. A code that has lost its leading zeros is still found.

    Parameters
    ----------
    rules : mapping
        From each segment's value to its `ThresholdRule`.
    default : ThresholdRule
        For a row whose segment is missing or unseen. All the rules have its labels and columns.
    segment_column : str or None
        The column of segments that it was tuned on, where that had a name.
    probabilities : bool or None
        As in `ThresholdRule`, for all the segments. By default, what ``default`` knows.

    Examples
    --------
    >>> rule = SegmentRule({"f": ThresholdRule(16), "m": ThresholdRule(34)}, ThresholdRule(26))
    >>> rule.predict([20, 30, 30], by=["f", "m", None]).tolist()
    [1, 0, 1]
    """

    _kind = "segments"

    rules: Mapping[Any, ThresholdRule]
    default: ThresholdRule
    segment_column: str | None = None
    probabilities: bool | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.rules, Mapping):
            raise InputError(f"rules must map each segment to a rule, not {excerpt(self.rules)}.")
        if not isinstance(self.segment_column, str | None):
            raise InputError(f"segment_column must be a name, not {excerpt(self.segment_column)}.")
        vars(self).update(rules=BySegment(self.rules))
        for rule in (self.default, *self.rules.values()):
            if not (isinstance(rule, ThresholdRule) and rule._kind == ThresholdRule._kind):
                raise InputError(
                    f"Each segment's rule, and the default, must be a ThresholdRule, not "
                    f"{excerpt(rule)}. Write a cut as ThresholdRule(0.205)."
                )
            if (rule._outputs, rule._needs) != (self.default._outputs, self.default._needs):
                raise InputError(
                    f"{rule!r} differs from the default rule in its labels or its columns. "
                    "Give all the rules the same."
                )
        known = self.default.probabilities if self.probabilities is None else self.probabilities
        vars(self).update(probabilities=known, default=self.default._knowing(known))
        if any(rule.probabilities is not known for rule in self.rules.values()):
            rules = {value: rule._knowing(known) for value, rule in self.rules.items()}
            vars(self).update(rules=BySegment(rules))

    @property
    def positive(self) -> Label:
        """The label that is predicted for the flagged rows."""
        return self.default.positive

    @property
    def negative(self) -> Label:
        """The label that is predicted for the rest."""
        return self.default.negative

    @property
    def score_column(self) -> str | None:
        """The column of scores that it was tuned on, where that had a name."""
        return self.default.score_column

    @property
    def label_column(self) -> str | None:
        """The column of labels that it was tuned on, where that had a name."""
        return self.default.label_column

    def predict(  # type: ignore[override]
        self, scores: ArrayLike, *, by: Any, top: None = None, per: None = None
    ) -> Any:
        """Return one of the two labels for each row. A NaN score is an error.

        Parameters
        ----------
        scores : array-like of shape (n,), or one number
        by : array-like of shape (n,), or one value beside one number
            Each row's segment. If none of ten rows or more is in a known one, there is a warning.
        top, per
            They are refused, since its segments' scores are not in one order. For a capacity in
            each segment, use ``rule.default.predict(scores, top=..., per=segments)``.

        Returns
        -------
        ndarray of shape (n,), or one label
        """
        refuse_options("a rule that has a threshold for each segment", top=top, per=per)
        if is_scalar(scores):
            segment = by if np.ndim(by) else [by[()] if isinstance(by, np.ndarray) else by]
            return self.predict(as_array(scores, "scores").reshape(1), by=segment).tolist()[0]
        if by is None or isinstance(by, str):
            raise InputError(
                f"by must hold each row's segment, not {excerpt(by)}. Pass the column itself. For "
                "rows of one segment, use rule.rules[segment].predict."
            )
        check_paired({"scores": scores, "by": by})
        predictions = self._predict(scores, {"by": by})
        if len(predictions) >= _FEWEST_ROWS and (unseen := self._if_all_unseen(by)):
            warn(
                f"Every row gets the default rule, since by holds {listed(unseen, 4)} and the "
                f"rule's segments are {listed(self.rules, 4)}. Check that they are spelled alike."
            )
        return predictions

    def to_sql(
        self, column: str | None = None, *, by: str | None = None, dialect: str = "ansi"
    ) -> str:
        """Return a SQL expression that decides as `predict` does, and is NULL with no score.

        Parameters
        ----------
        column, dialect
            As in `ThresholdRule.to_sql`.
        by : str
            The name of the column of segments. By default, the one that the rule remembers.

        Returns
        -------
        str
            The column must hold numbers, truth values or dates if all the segments are such.
        """
        return OneScoreRule.to_sql(with_columns(self, by=by), column, dialect=dialect)

    def to_polars(self, column: str | None = None, *, by: str | None = None) -> "pl.Expr":
        """Return a Polars expression named ``prediction``, which is null for a null or NaN score.

        It calls phicut on each batch, so that segments of any type are found as in `predict`.

        Parameters
        ----------
        column, by
            As in `to_sql`.

        Returns
        -------
        polars.Expr
        """
        return OneScoreRule.to_polars(with_columns(self, by=by), column)

    def to_spark(self, column: str | None = None, *, by: str | None = None) -> Any:
        """Return a Spark column named ``prediction``, which decides as `to_sql` does.

        Parameters
        ----------
        column, by
            As in `to_sql`.

        Returns
        -------
        pyspark.sql.Column
        """
        return OneScoreRule.to_spark(with_columns(self, by=by), column)

    def to_dict(self) -> dict[str, Any]:
        *entries, default = (rule.to_dict() for rule in self._in_order)
        return {
            "kind": self._kind,
            "segment_column": self.segment_column,
            "default": default,
            "rules": [
                {"segment": stored(value), **{name: entry[name] for name in _OWN if name in entry}}
                for value, entry in zip(self._segments.places, entries, strict=True)
            ],
        }

    def __str__(self) -> str:
        if not self.rules:
            return str(self.default)
        subject, segment = self.default._subject(), self.segment_column or "segment"
        if len(self.rules) > _MOST_LISTED:
            default = "flag nothing"
            if self.default.threshold is not None:
                default = f"predict {self.positive} when {subject} is {self.default._range()}"
            return (
                f"Predict {self.positive} or {self.negative} from {subject}, by a threshold for "
                f"each {segment} ({len(self.rules):,} of them). For any other {segment}, {default}."
            )
        named = list(
            zip([*map(str, self.rules), f"any other {segment}"], self._in_order, strict=True)
        )
        cuts = [f"{r._range()} for {name}" for name, r in named if r.threshold is not None]
        if not cuts:
            return str(self.default)
        never = " or ".join(name for name, rule in named if rule.threshold is None)
        ranges = f"{', '.join(cuts[:-1])}, and {cuts[-1]}" if len(cuts) > 1 else cuts[0]
        told = f"Predict {self.positive} when {subject} is {ranges}; otherwise {self.negative}."
        return f"{told} Flag nothing for {never}." if never else told

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        fields, rules = read_fields(entry, cls), {}
        default = ThresholdRule._from_dict(fields["default"])
        if not isinstance(fields["rules"], list):
            raise ValueError(f"its rules are {excerpt(fields['rules'])}, not a list")
        for each in fields["rules"]:
            if not isinstance(each, dict) or {*each, "compare_in"} != {"segment", *_OWN}:
                raise ValueError(f"{excerpt(each)} is not a segment, a threshold and a direction")
            if (value := read_value(each["segment"])) in rules:
                raise ValueError(f"its segment {excerpt(value)} is repeated")
            own = {name: (OPTIONAL | each)[name] for name in _OWN}
            rules[value] = ThresholdRule._from_dict(fields["default"] | own)
        return cls(rules, default, fields["segment_column"], probabilities=fields["probabilities"])

    @property
    def _segments(self) -> BySegment[ThresholdRule]:
        assert isinstance(self.rules, BySegment)
        return self.rules

    @cached_property
    def _in_order(self) -> Sequence[ThresholdRule]:
        """The default is last, which is where the place -1 leads."""
        return *self.rules.values(), self.default

    @property
    def _cuts(self) -> Sequence[ThresholdRule]:
        return self._in_order

    @property
    def _direction(self) -> str:
        return self.default.direction

    @property
    def _scales(self) -> Sequence[Scale]:
        return self.default._scales

    @property
    def _needs(self) -> Needs:
        segments = Category(self.segment_column, self._segments)
        return super()._needs._replace(categories={"by": segments})

    @property
    def _is_constant(self) -> bool:
        """Whether it gives all the rows of its own segments one answer."""
        own = self._in_order[:-1] or self._in_order
        return all(
            r._is_constant and (r.threshold is None) == (own[0].threshold is None) for r in own
        )

    def _rule_for(self, value: Any) -> ThresholdRule:
        return self._in_order[self._segments.place(value)]

    def _places(self, by: Any) -> tuple[Array, list[Label]]:
        """Each row's place among the cuts, and the values that no segment has."""
        codes, values = factorised_segments(by, "by")
        places = np.array([self._segments.place(value) for value in values], np.int32)
        unseen = [values[at] for at in np.flatnonzero(places < 0) if not is_missing(values[at])]
        return places[codes], unseen

    def _if_all_unseen(self, by: Any) -> list[Label]:
        """The values of ``by``, if no row is of a known segment."""
        # The first rows nearly always show that some are, which spares a second pass.
        if hasattr(by, "shape") and self._places(by[:_FEWEST_ROWS])[0].max(initial=-1) >= 0:
            return []
        places, unseen = self._places(by)
        return unseen if places.max() < 0 else []

    @cached_property
    def _limits_by_type(self) -> dict[np.dtype[Any], tuple[Array, Array]]:
        return {}

    def _limits(self, dtype: np.dtype[Any]) -> tuple[Array, Array]:
        """Each cut's sign, and the least float that it flags once the scores have that sign."""
        if dtype not in self._limits_by_type:
            signs = np.array([float(rule._direction_sign) for rule in self._in_order])
            cuts = ((rule._threshold_for(dtype), rule.direction) for rule in self._in_order)
            limits = [np.nan if t is None else limit_for(t, d, integers=False) for t, d in cuts]
            self._limits_by_type[dtype] = signs, signs * limits
        return self._limits_by_type[dtype]

    def _flags_in(self, scores: Array, places: Array) -> Array:
        flags, (signs, limits) = np.empty(len(scores), bool), self._limits(scores.dtype)
        for start in range(0, len(scores), _BLOCK):
            block = slice(start, start + _BLOCK)
            own, at = scores[block], places[block]
            signed = signs[at] * own
            flags[block] = signed >= limits[at]
            if own.dtype.kind != "f":
                # A long integer that rounds to about its limit is compared whole.
                with np.errstate(invalid="ignore"):
                    near = np.abs(signed - limits[at]) <= np.abs(signed) * 2**-51
                near = np.flatnonzero(near & (np.abs(signed) >= 2**53))
                for place in np.unique(at[near]):
                    rows = near[at[near] == place]
                    flags[start + rows] = self._in_order[place]._flags(own[rows])
        return flags

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> list[Array]:
        if "by" not in extra_columns:
            raise InputError(Message("This rule needs each row's segment. Give {by}."))
        column, (places, _) = np.asarray(scores[0]), self._places(extra_columns["by"])
        check_lengths({"scores": column, "by": places})
        return [self._flags_in(column, places)]

    def _ranks(self, scores: Scores, extra_columns: Mapping[str, Any]) -> Array:
        """How far each score lies beyond its segment's threshold."""
        column, (places, _) = np.asarray(scores[0]), self._places(extra_columns["by"])
        signs, limits = self._limits(column.dtype)
        with np.errstate(invalid="ignore"):
            ranks = signs[places] * (self._scaled(column) - self._scaled(signs * limits)[places])
        fixed = np.where(self._flags_in(column, places), np.inf, -np.inf)
        return np.where(np.isnan(ranks), fixed, ranks)

    def _with_cut(self, cut: float) -> Self:
        """With every threshold moved by as much."""

        def moved(rule: ThresholdRule) -> ThresholdRule:
            if rule.threshold is None or np.isinf(at := self._scaled(np.array(rule.threshold))):
                return rule
            at = at + rule._direction_sign * cut
            threshold = np.exp(-np.logaddexp(0, -at)) if self.probabilities else at
            return replace(rule, threshold=float(f"{threshold:.12g}"))

        rules = {value: moved(rule) for value, rule in self.rules.items()}
        return replace(self, rules=rules, default=moved(self.default))

    def _scaled(self, scores: Array) -> Array:
        """Probabilities become log odds, which a change of prevalence moves all alike."""
        scores = scores.astype(np.float64)
        if not self.probabilities:
            return scores
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(scores.clip(0, 1)) - np.log1p(-scores.clip(0, 1)))

    def _reachable(self) -> Array:
        return np.asarray(np.any([rule._reachable() for rule in self._in_order], axis=0))

    def _renamed(self, needs: Needs, outcomes: Outcomes, **others: Any) -> Self:
        *rules, default = (rule._renamed(needs, outcomes) for rule in self._in_order)
        own = dict(zip(self.rules, rules, strict=True))
        return replace(self, rules=own, default=default, segment_column=needs.categories["by"].name)

    def _sql(self, sql: Dialect, scores: Sequence[str]) -> list[str]:
        score, segment = sql.name(scores[0]), sql.name(str(self.segment_column))
        positive, negative = sql.literals([self.positive, self.negative])
        decisions = [
            f"CASE WHEN {rule._condition(sql, score)} THEN {positive} ELSE {negative} END"
            for rule in self._in_order
        ]
        outcomes: dict[int | None, str] = dict(enumerate(decisions))
        chosen, outcomes[None] = decisions[-1], "NULL"
        for subject, places in reversed(_sql_lookups(sql, segment, self._segments)):
            if cases := "".join(f"\n  WHEN {key} THEN {outcomes[at]}" for key, at in places):
                chosen = f"CASE {subject}{cases}\n  ELSE {chosen}\nEND"
        return [f"CASE WHEN {sql.is_missing(score)} THEN NULL ELSE {chosen} END"]


def _sql_lookups(
    sql: Dialect, column: str, segments: BySegment[ThresholdRule]
) -> list[tuple[str, Sequence[tuple[str, int | None]]]]:
    """What to look up in turn, with the literal and the place of each segment that it may be.

    SQL cannot stop at a number that may be several codes, so its place is None.
    """
    places: dict[Any, int] = segments.places
    if all(isinstance(value, bool) for value in places):
        return [(column, [(sql.literal(value), at) for value, at in places.items()])]
    if all(isinstance(value, int | float) for value in places):
        return [(column, [(sql.number(value + 0), at) for value, at in places.items()])]
    if all(isinstance(value, date) for value in places):
        moments = [(sql.moment(as_moment(value)), at) for value, at in places.items()]
        return [(sql.as_moment(column), moments)]
    texts = [text for value in places for text in _spellings(value)]
    # A segment that is padded itself must be found before the column is trimmed.
    padded = [text for text in texts if text != plain_text(text)]
    trimmed = dict.fromkeys([*map(plain_text, texts), *map(str, segments.codes.padded)])

    def place(text: str) -> int | None:
        with contextlib.suppress(InputError):
            return segments.place(text)
        return None

    return [
        (subject, [(sql.literal(t), at) for t in keys if (at := place(t)) != -1])
        for subject, keys in (
            (sql.as_text(column, trimmed=False), padded),
            (sql.as_text(column, trimmed=True), trimmed),
        )
    ]


def _spellings(value: Label) -> list[str]:
    """How a column of text may hold it."""
    text = value if isinstance(value, str) else str(value)
    return [text.lower(), text, text.upper()] if isinstance(value, bool) else [text]
