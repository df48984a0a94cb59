"""What an `Accumulator` returns."""

import math
from dataclasses import dataclass
from typing import Any

from phicut._report import phrases
from phicut._report.summary import Block, Lead, Sections, TextTable
from phicut._results.base import Result
from phicut._rules.multilabel import MultilabelRule
from phicut._rules.threshold import spell
from phicut._threshold.optimize import Optimum
from phicut._threshold.result import Tuning
from phicut.metrics._catalog import title_of


@dataclass(frozen=True, repr=False, eq=False)
class BinnedOptimum(Optimum):
    """An `Optimum` among the cuts between bins. Its counts are exact.

    Attributes
    ----------
    max_gain : float
        No cut inside a bin improves on ``value`` by more. It is infinite for a metric of your own
        that is not known to be monotone. ``diagnostics.tied_mass`` is of the last flagged bin.
    """

    max_gain: float

    def _how_good(self, given: str) -> str:
        if not self.max_gain:
            return super()._how_good(given)
        return (
            f"No cut between bins gets a better {title_of(self.metric)} on these rows{given}. "
            f"{_on_the_gain(self.max_gain)}"
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BinnedTuning(Tuning):
    """A `Tuning` among the cuts between bins. Its counts on these rows are exact.

    Attributes
    ----------
    max_gain : float
        The most by which a cut inside a bin could beat the best cut between bins on these rows.
    interval_reason : str or None
        Why there is no estimate and no interval, where the rows cannot support them.
    """

    max_gain: float
    interval_reason: str | None

    def _summary_sections(self) -> Sections:
        told = f"The scores were counted in bins. {_on_the_gain(self.max_gain)}"
        sections = super()._summary_sections().adding("counts", bins=[told])
        return sections.adding("finding", reason=filter(None, [self.interval_reason]))

    def _assumption_sections(self) -> Sections:
        sections = super()._assumption_sections()
        if self.interval_reason is None:
            return sections
        return sections.replacing(labels=["The labels are right."])

    def _how_chosen(self) -> str:
        return f"{super()._how_chosen()}, among the edges of a fixed grid of bins"

    def _call_with(self, given: Any) -> str:
        return super()._call_with(given).replace("phicut.tune(..., ", "accumulator.tune(", 1)


@dataclass(frozen=True, repr=False, eq=False)
class LabelResults(Result):
    """A threshold for each label of an `Accumulator`, each chosen by itself.

    Attributes
    ----------
    rule : MultilabelRule
    labels : tuple of BinnedOptimum or BinnedTuning
        Each label's own result. One that has rows of only one class has None, and its rule always
        predicts that class.
    value : float
        The mean of the other labels' metrics on these rows.
    metric : str
    warnings : tuple of str
    """

    rule: MultilabelRule
    labels: tuple[Any, ...]
    value: float
    metric: str
    warnings: tuple[str, ...]

    def _summary(self) -> list[Block]:
        title, known = title_of(self.metric), {at: r for at, r in enumerate(self.labels) if r}
        rows = [["label", "threshold", f"{title} on these rows", "most gain inside a bin"]]
        for at, own in known.items():
            cut = "none" if own.rule.threshold is None else spell(own.rule.threshold)
            value = getattr(own, "in_sample", own).value
            rows.append([str(at), cut, phrases.figure(value), f"{own.max_gain:.2g}"])
        if any(getattr(own, "interval", None) for own in known.values()):
            rows[0].append("on new rows")
            for row, own in zip(rows[1:], known.values(), strict=True):
                row.append(phrases.with_span(own.estimate, own.interval))
        reasons = dict.fromkeys(getattr(own, "interval_reason", None) for own in known.values())
        mean = f"The mean {title} on these rows is {phrases.figure(self.value)}."
        return [Lead(self.rule), mean, *filter(None, reasons), TextTable(rows)]


def _on_the_gain(gain: float) -> str:
    if not gain:
        return "No cut inside a bin could do better on these rows."
    if math.isinf(gain):
        return "What a cut inside a bin could gain has no known bound."
    step = 10.0 ** (math.floor(math.log10(gain)) - 1)
    return f"A cut inside a bin could gain at most {math.ceil(gain / step) * step:.2g}."
