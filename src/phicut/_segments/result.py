"""What `tune` returns with ``by=``."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from phicut._errors import counted
from phicut._labels import Label
from phicut._report import phrases
from phicut._report.parts import Draw
from phicut._report.profile import Profile
from phicut._report.summary import Block, Lead, Sections
from phicut._results.deferred import Deferred, on_demand
from phicut._results.segments import Gap, gap_methods, segment_blocks
from phicut._rules.segments import SegmentRule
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

    _corrected_by = "cross-validation"

    @property
    def _title(self) -> str:
        return f"macro-averaged {super()._title}" if self.average == "macro" else super()._title

    def _summary_sections(self) -> Sections:
        names, where = self._metric_names(), " on new rows" if self.estimates else " on these rows"
        together = ["That table is for all the rows together."] if self.average == "macro" else []
        each = segment_blocks(self.segments, self.gaps, names, self.confidence, where)
        sections = super()._summary_sections().adding("finding", gain=self._on_the_gain())
        return sections.adding("metrics", average=together).adding("counts", segments=each)

    def _on_the_gain(self) -> list[Block]:
        if self.gain is None or self.gain_interval is None or math.isnan(self.gain):
            return []
        low, high = self.gain_interval
        if not self._higher_is_better:
            low, high = -high, -low
        verdict = "These rows do not show that separate thresholds do better than one"
        if low > 0 or high < 0:
            verdict = f"Separate thresholds do {'better' if low > 0 else 'worse'} than one"
        size, ends = phrases.signed(self.gain), " to ".join(map(phrases.signed, self.gain_interval))
        told = (
            f"{verdict}: they change {self._title} by {size} "
            f"({phrases.interval_heading(self.confidence)} {ends})."
        )
        if any(c.scope != "pooled" for c in parse_constraints(self.constraints)):
            told += " The one threshold is not held to the constraints in each segment."
        return [Lead(told)]

    def _guarantees(self, constraint: str) -> bool:
        [parsed] = parse_constraints(constraint)
        known = self.prevalence is None or parsed.metric.name in WITHIN_A_CLASS
        return super()._guarantees(constraint) and parsed.scope == "each" and known

    def _figures(self) -> dict[str, Draw]:
        from phicut._results.forest import forest_of

        return {"Each segment": forest_of(self.metric)} | super()._figures()

    def _assumption_sections(self) -> Sections:
        told = [
            "The segments were named beforehand, and each is as common among new rows as here.",
            "A threshold that depends on a protected attribute is unlawful in some uses.",
        ]
        return super()._assumption_sections().adding("guarantee", segments=told)

    def _method_sections(self) -> Sections:
        size = counted(len(self.rule.rules), "segment")
        which = "mean of their own" if self.average == "macro" else "pooled"
        chosen = (
            f"A threshold for each of {size} was chosen for the best {which} "
            f"{title_of(self.metric)} by {_HOW[self.method]}{self._on_the_step()}."
        )
        sections = super()._method_sections().replacing(rule=[chosen])
        sections = sections.adding("stated", cuts=self._cuts_in_methods())
        return sections.adding("score", gaps=gap_methods(self.segments, self.gaps))

    def _cuts_in_methods(self) -> list[str]:
        """Those that the rule's own sentence has no room for."""
        rules = self.rule.rules
        if len(rules) > phrases.MOST_IN_METHODS:
            return []
        cuts = (
            f"{'none' if rule.threshold is None else rule._range()} for {value}"
            for value, rule in rules.items()
        )
        untold = "; ".join(cut for cut in cuts if cut not in str(self.rule))
        return [f"The scores that it flagged were {untold}."] if untold else []

    def _arguments(self) -> dict[str, Any]:
        return {"by": self.rule.segment_column} | super()._arguments()


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class OwnTuning(Tuning):
    """One segment's `Tuning`, whose threshold was not chosen from its rows alone."""

    _deferred: Deferred  # the score's figures, which the summary of all the segments leaves out
    auc: float | None = field(init=False, default=on_demand())
    auc_interval: Interval | None = field(init=False, default=on_demand())
    auc_error: float | None = field(init=False, default=on_demand())
    brier: float | None = field(init=False, default=on_demand())
    calibration_slope: float | None = field(init=False, default=on_demand())
    calibration_intercept: float | None = field(init=False, default=on_demand())
    _profile: Profile | None = field(init=False, default=on_demand())

    _corrected_by = "cross-validation"

    def _method_sections(self) -> Sections:
        chosen = f"This segment's threshold was chosen with the others', by {_HOW[self.method]}."
        return super()._method_sections().replacing(rule=[chosen])

    def _call(self) -> str:
        return "phicut.tune(..., by=...).segments[...]"
