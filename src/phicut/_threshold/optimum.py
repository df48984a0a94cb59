"""What `optimize` returns."""

from dataclasses import dataclass

from phicut._report import phrases
from phicut._report.summary import Block, Lead
from phicut._results.base import Record, Result
from phicut._results.figures import every_metric
from phicut._rules.threshold import ThresholdRule
from phicut._search.goal import Goal
from phicut.metrics._catalog import mcc, title_of
from phicut.metrics._counts import Counts


@dataclass(frozen=True, eq=False)
class Diagnostics(Record):
    """How the optimum stands to the theorem.

    Attributes
    ----------
    delta : float or None
        δ*, the probability of being positive at which flagging a row neither helps nor
        harms. It is on the scale of P(y=1|x), not of the scores. None under constraints, and
        where the metric has no derivative.
    tied_mass : float
        The share of all rows that have the last flagged score.
    """

    delta: float | None
    tied_mass: float


@dataclass(frozen=True, repr=False, eq=False)
class Optimum(Result):
    """The best rule on some rows, and what it gets on those same rows.

    Attributes
    ----------
    rule : ThresholdRule
    value : float
        The metric that ``rule.predict`` gets on these rows.
    counts : Counts
        ``tp``, ``fp``, ``fn`` and ``tn``, in rows or weights, and not rescaled to a prevalence.
    diagnostics : Diagnostics
    metric, constraints, prevalence
        What was asked for.
    warnings : tuple of str

    Examples
    --------
    >>> import phicut
    >>> phicut.optimize([0, 1, 0, 1], [1, 2, 3, 4]).diagnostics.tied_mass
    0.25
    """

    rule: ThresholdRule
    value: float
    counts: Counts
    diagnostics: Diagnostics
    metric: str
    constraints: tuple[str, ...]
    prevalence: float | None
    warnings: tuple[str, ...]

    def _summary(self) -> list[Block]:
        values = {**every_metric(self.counts, Goal(mcc, prevalence=self.prevalence))}
        values[self.metric], names = self.value, phrases.headline_names(self.metric)
        given = " with " + " and ".join(self.constraints) if self.constraints else ""
        return [
            Lead(self.rule),
            f"No cut gets a better {title_of(self.metric)} on these rows{given}. It was chosen "
            "on them, so expect less on new rows: tune says how much.",
            phrases.metric_table(names, {"on these rows": values}, self.counts),
            phrases.confusion_table(self.rule, self.counts),
            *phrases.prevalence_note(self.prevalence),
        ]
