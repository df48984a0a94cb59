"""What `monitor` and `estimate_prevalence` return."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from phicut._monitor import wording
from phicut._monitor.findings import Findings
from phicut._report import phrases
from phicut._report.parts import Draw
from phicut._report.phrases import interval_heading
from phicut._report.summary import Block, Lead
from phicut._results.base import Reportable, Result
from phicut._results.gates import ON_TUNING_ROWS
from phicut._rules.base import Rule

TOLERANCE = 0.15


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Monitoring(Findings, Reportable):
    """Whether a deployed rule still works, what it now gets, and what to do.

    It has the attributes of a `Period`, for all the new rows together. But ``aim_met`` and
    ``by_labels`` say how things stand now, and ``status`` is ``"worse"`` if labels show that the
    aim is not met now, and otherwise the worst that the scores give in any period. With several
    labels, the figures are their means.

    Attributes
    ----------
    rule
    expected, expected_decisions : mapping
        ``estimates`` and ``decisions``, as the tuning or else the reference expected them.
    periods : tuple of Period
        In order, with any empty ones between dates.
    labels : mapping of name to Monitoring, or None
        With several labels, each one's own.
    advice : {"keep", "replace", "label"}
        Keep the rule, replace it with ``suggested``, or label fresh rows.
    suggested : rule or None
        The rule with its cut moved, if the advice is to replace it. It keeps the constraints on
        the latest rows, and remembers the aim and its own figures, but no guarantee.
    gain, gain_interval, suggested_flag_rate
        How much better the metric would be with it, and what share it would flag; or None.
    suggested_since : str or None
        The first of the periods that the suggestion and its figures are for, unless that is all.
    rows_to_label : int or None
        About how many random new rows hold 100 of the rarest class.
    failing : tuple of str
        The constraints that are broken now, and the metric if it is clearly worse than expected.
        ``"reviewed"`` stands for the precision of the flagged rows that have been reviewed.
    passed : bool
        Whether nothing is failing, every constraint that was given could be checked, and no period
        has over a quarter of its scores missing or off the scale. With no aim, drift fails too.
    on_tuning_rows : bool
        Whether the labelled rows tuned the rule, and no period follows. Then ``passed`` is False.
    metric, constraints, tolerance, confidence
        What was asked for, or remembered.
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
    on_tuning_rows: bool = False

    __repr__ = Reportable.__repr__
    _function = "monitor"
    _figures_title = "The new rows"

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as strict JSON holds them: NaN is None, and infinity text."""
        found = super().to_dict()
        del found["period"]
        return found | {"expected_flag_rate": found["expected"].get("flag_rate")}

    def _summary(self) -> list[Block]:
        if self.on_tuning_rows:
            return [Lead(ON_TUNING_ROWS), *wording.summary(self)]
        return wording.summary(self)

    def _exported(self) -> Rule | None:
        return self.suggested or self.rule

    def _subject_of_page(self) -> str:
        return ", ".join(self.rule._needs.scores or ())

    def _rules_on_the_page(self) -> dict[str, Rule]:
        rules = {"The present rule": self.rule, "The suggested rule": self.suggested}
        return {name: rule for name, rule in rules.items() if rule is not None}

    def _figures(self) -> dict[str, Draw]:
        from phicut._monitor.figures import figures

        return figures(self)

    def _assumptions(self) -> list[str]:
        return list(wording.ASSUMPTIONS)

    def _methods(self) -> list[str]:
        return [*wording.methods(self), *phrases.rule_in_methods(self.rule)]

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
