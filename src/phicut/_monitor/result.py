"""What `monitor` and `estimate_prevalence` return."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from phicut._monitor import wording
from phicut._monitor.findings import Findings
from phicut._report.parts import Draw
from phicut._report.phrases import interval_heading
from phicut._report.summary import Block, Lead
from phicut._results.base import Reportable, Result
from phicut._rules.base import Rule

TOLERANCE = 0.15


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Monitoring(Findings, Reportable):
    """Whether a deployed rule still works, what it now gets, and what to do.

    It has the attributes of a `Period`, for all the new rows together, except that its ``status``
    is the worst of theirs and of any period's. With several labels, the figures are their means.

    Attributes
    ----------
    rule
    expected, expected_decisions : mapping
        ``estimates`` and ``decisions``, as they were on the reference.
    periods : tuple of Period
        In order, with any empty ones between dates.
    labels : mapping of name to Monitoring, or None
        With several labels, each one's own.
    advice : {"keep", "replace", "label"}
        Keep the rule, replace it with ``suggested``, or label fresh rows.
    suggested : rule or None
        The best threshold for the new rows, if they have changed or probably break a constraint.
        Only a rule with one threshold, or with one for each label, gets one.
    gain, gain_interval, suggested_flag_rate
        How much better the metric would be with it, and what share it would flag; or None.
    suggested_since : str or None
        If the first alarm came after some quiet periods, its period. The suggestion and its
        figures are then for the rows from there on.
    rows_to_label : int or None
        About how many random new rows hold 100 of the rarest class.
    failing : tuple of str
        The constraints that probably fail on all the rows, or beyond doubt in some period.
    passed : bool
        Whether there is no drift, every constraint could be checked and none is failing, and no
        period lacks over a quarter of its scores.
    metric, constraints, tolerance, confidence
        What was asked for.
    warnings : tuple of str

    Examples
    --------
    >>> import phicut
    >>> y, scores = [0, 0, 0, 1] * 50, [1, 2, 3, 4] * 50
    >>> watch = phicut.monitor(phicut.ThresholdRule(4), y, scores, [1, 2, 3, 4] * 500)
    >>> watch.status, watch.flag_rate, watch.expected_flag_rate, watch.advice
    ('stable', 0.25, 0.25, 'keep')
    """

    labels: Mapping[str, "Monitoring"] | None = None

    __repr__ = Reportable.__repr__
    _figures_title = "The new rows"

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as strict JSON holds them: NaN is None, and infinity text."""
        found = super().to_dict()
        del found["period"]
        return found | {"expected_flag_rate": found["expected"].get("flag_rate")}

    def _summary(self) -> list[Block]:
        return wording.summary(self)

    def _exported(self) -> Rule | None:
        return self.suggested if self.advice == "replace" else self.rule

    def _figures(self) -> dict[str, Draw]:
        from phicut._monitor.figures import figures

        return figures(self)

    def _assumptions(self) -> list[str]:
        return list(wording.ASSUMPTIONS)

    def _methods(self) -> list[str]:
        return wording.methods(self)

    def _call(self) -> str:
        asked = f"metric={self.metric!r}, constraints={list(self.constraints)}"
        return f"phicut.monitor(..., {asked}, tolerance={self.tolerance})"


@dataclass(frozen=True, repr=False, eq=False)
class PrevalenceEstimate(Result):
    """Pass it whole as ``prevalence=``, and the intervals will allow for its error.

    Attributes
    ----------
    estimate : float
    interval : (float, float)
    confidence : float
    warnings : tuple of str

    Examples
    --------
    >>> import phicut
    >>> labels, scores = [0] * 50 + [1] * 50, [0.1] * 50 + [0.9] * 50
    >>> found = phicut.estimate_prevalence(labels, scores, [0.1] * 900 + [0.9] * 100)
    >>> phicut.tune(labels, scores, prevalence=found).prevalence == found.estimate
    True
    """

    estimate: float
    interval: tuple[float, float]
    confidence: float
    warnings: tuple[str, ...]

    def _summary(self) -> list[Block]:
        share, low, high = (f"{100 * value:.3g}%" for value in (self.estimate, *self.interval))
        within = f"{interval_heading(self.confidence)} {low} to {high}"
        return [Lead(f"The prevalence among the new scores is {share} ({within}).")]
