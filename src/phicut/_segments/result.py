"""What `tune` returns with ``by=``."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from phicut._errors import counted
from phicut._labels import Label
from phicut._report import phrases
from phicut._report.parts import Draw
from phicut._report.summary import Block, Lead
from phicut._results import methods
from phicut._results.segments import Gap, segment_blocks, with_named_segments
from phicut._rules.segments import SegmentRule
from phicut._rules.threshold import spell
from phicut._stats.intervals import Interval
from phicut._threshold.result import Tuning
from phicut.metrics._catalog import title_of
from phicut.metrics._constraints import parse_constraints
from phicut.metrics._rates import WITHIN_A_CLASS

_HOW = {
    "exact": "a joint search of the cuts",
    "smooth": "a joint search of the cuts with each label replaced by its risk, as fitted by a "
    "hierarchical logistic spline that shrinks each segment toward a common curve",
}
_CORRECTED = "Estimates were corrected by cross-validation for the optimism of that choice."


@dataclass(frozen=True, repr=False, eq=False)
class SegmentTuning(Tuning):
    """A threshold for each segment, and what they will get on new rows.

    It has the attributes of `Tuning`, for all the rows together, and these.

    Attributes
    ----------
    rule : SegmentRule
    segments : mapping of value to Tuning
        Each segment's rule and figures. Rows that have no segment are under None.
    gaps : mapping of str to Gap
        Each metric's largest difference between two segments, as expected on new rows.
    gain : float or None
        The metric on new rows, less what ``rule.default`` would get as one cut for all.
    gain_interval : (float, float) or None
    average : {"micro", "macro"}
        With ``"macro"``, ``estimate``, ``interval``, ``gain`` and ``in_sample.value`` are means
        over the segments that have both classes.

    Examples
    --------
    >>> import phicut
    >>> tuned = phicut.tune([0, 1, 0, 1], [1, 3, 5, 9], by=["a", "a", "b", "b"], method="exact")
    >>> tuned.segments["b"].rule.threshold
    7.0
    """

    rule: SegmentRule  # type: ignore[assignment]
    segments: Mapping[Label, Tuning]
    gaps: Mapping[str, Gap]
    gain: float | None
    gain_interval: Interval | None
    average: str
    _higher_is_better: bool

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as strict JSON holds them: NaN is None, and infinity text."""
        return with_named_segments(self)

    @property
    def _title(self) -> str:
        return f"macro-averaged {super()._title}" if self.average == "macro" else super()._title

    def _summary(self) -> list[Block]:
        blocks = super()._summary()
        return [*blocks[:2], *self._on_the_gain(), *blocks[2:]]

    def _particulars(self) -> list[Block]:
        names, where = self._metric_names(), "on new rows" if self.estimates else "on these rows"
        return [
            *(["That table is for all the rows together."] if self.average == "macro" else []),
            *self._on_constraints(),
            phrases.confusion_table(self.rule, self.in_sample.counts),
            *segment_blocks(self.segments, self.gaps, names, self.confidence, f" {where}"),
            *self._on_the_score(self.confidence),
            *phrases.prevalence_note(self.prevalence, self.prevalence_interval),
        ]

    def _on_the_gain(self) -> list[Block]:
        if self.gain is None or self.gain_interval is None or math.isnan(self.gain):
            return []
        low, high = self.gain_interval
        if not self._higher_is_better:
            low, high = -high, -low
        verdict = "These rows do not show that parting the segments beats one cut"
        if low > 0 or high < 0:
            verdict = f"Parting the segments does {'better' if low > 0 else 'worse'} than one cut"
        size, ends = _signed(self.gain), " to ".join(map(_signed, self.gain_interval))
        told = (
            f"{verdict}: it changes {self._title} by {size} "
            f"({phrases.interval_heading(self.confidence)} {ends})."
        )
        if any(c.scope != "pooled" for c in parse_constraints(self.constraints)):
            told += " The one cut is not held to the constraints in each segment."
        return [Lead(told)]

    def _guarantees(self, constraint: str) -> bool:
        [parsed] = parse_constraints(constraint)
        known = self.prevalence is None or parsed.metric.name in WITHIN_A_CLASS
        return super()._guarantees(constraint) and parsed.scope == "each" and known

    def _figures(self) -> dict[str, Draw]:
        from phicut._segments.figures import by_segment

        return {"Each segment": by_segment}

    def _assumptions(self) -> list[str]:
        return [
            *super()._assumptions(),
            "The segments were named beforehand, and each is as common among new rows as here.",
            "A threshold that depends on a protected attribute is unlawful in some uses.",
        ]

    def _on_the_method(self) -> list[str]:
        size = counted(len(self.rule.rules), "segment")
        which = "mean of their own" if self.average == "macro" else "pooled"
        among = "" if self.step is None else f", among multiples of {spell(self.step)}"
        return [
            f"A threshold for each of {size} was chosen for the best {which} "
            f"{title_of(self.metric)} by {_HOW[self.method]}{among}.",
            *([_CORRECTED] if self._provenance.n_resamples else []),
        ]

    def _methods(self) -> list[str]:
        return [*super()._methods(), *methods.gaps(self.segments, self.gaps)[1:]]

    def _call(self) -> str:
        names = "metric", "average", "method", "constraints", "guarantee", "prevalence", "step"
        asked = {name: getattr(self, name) for name in (*names, "confidence")}
        return methods.call("tune", self._provenance, by=self.rule.segment_column, **asked)


@dataclass(frozen=True, repr=False, eq=False)
class OwnTuning(Tuning):
    """One segment's `Tuning`, whose threshold was not chosen from its rows alone."""

    def _on_the_method(self) -> list[str]:
        chosen = f"This segment's threshold was chosen with the others', by {_HOW[self.method]}."
        return [chosen, *([_CORRECTED] if self._provenance.n_resamples else [])]

    def _call(self) -> str:
        return "phicut.tune(..., by=...).segments[...]"


def _signed(change: float) -> str:
    return ("+" if change >= 0 else "") + phrases.figure(change)
