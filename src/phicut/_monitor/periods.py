"""What `monitor` says of one period, or of all the new rows together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phicut._arrays import Array
from phicut._labels import Label
from phicut._monitor.estimates import Estimate, estimated, observed, risks_for
from phicut._monitor.histograms import Histogram
from phicut._monitor.metrics import BinaryFigures
from phicut._monitor.reference import Reference
from phicut._monitor.result import Period
from phicut._monitor.shift import fit_mixture, rates, shares_of, status_of
from phicut._monitor.suggestion import Suggestion, suggest
from phicut._results.base import Frozen
from phicut._rules.base import Rule
from phicut._stats.intervals import Interval
from phicut._stats.options import Options

_FEWEST_ROWS, _FEWEST_GROUPS = 30, 10  # for a test to keep its level
_UNKNOWN = math.nan, math.nan


@dataclass(frozen=True)
class Watcher:
    """A rule with one output, and all that its new rows are judged by."""

    rule: Rule
    reference: Reference
    figures: BinaryFigures
    options: Options
    level: float  # of each test
    tolerance: float

    def period(self, name: Label, new: Histogram | None, *, drifted: bool = False) -> Period:
        """``drifted`` says that some of these rows are known to fit no mixture."""
        if new is None or not new.n_rows:
            return self._empty(name, 0 if new is None else new.n_missing)
        rng = np.random.default_rng(self._seed)
        status, _, (estimate, *others) = self._estimates(new, rng, drifted=drifted)
        values = self.values(estimate.table)
        drawn = [self.figures(each.draws) for each in (estimate, *others)]
        intervals = {n: self.interval(v, *(d[n] for d in drawn)) for n, v in values.items()}
        metric, deciding, seen, seen_interval = self.figures.metric, drawn[0], None, None
        belied, unchecked = False, {}
        if new.n_labelled:
            truth = observed(self.reference, new, self.options.n_resamples, rng)
            unmeasurable = self.figures.unmeasurable(truth.table, self.rule)
            seen = Frozen(self.values(truth.table) | dict.fromkeys(unmeasurable, math.nan))
            seen_draws = self.figures(truth.draws)
            seen_interval = self.interval(seen[metric], seen_draws[metric])
            relied_on = {metric, "prevalence", *(c.metric.name for c in self.figures.constraints)}
            belied = status is not None and any(
                _apart(intervals[name], self.interval(seen[name], seen_draws[name]))
                for name in relied_on & values.keys()
            )
            if new.n_labelled == new.n_rows:
                names = {c.text: c.metric.name for c in self.figures.constraints}
                unchecked = {t: unmeasurable[n] for t, n in names.items() if n in unmeasurable}
                deciding = seen_draws
        chances = {
            c.text: float(c.admits(deciding[c.metric.name]).mean()) if status else math.nan
            for c in self.figures.constraints
        }
        return Period(
            period=name,
            status=status,
            n_rows=new.n_rows,
            n_labelled=new.n_labelled,
            n_missing=new.n_missing,
            n_outside=new.n_outside,
            flag_rate=values.get("flag_rate", math.nan),
            prevalence=values.get("prevalence", math.nan),
            estimate=values[metric],
            interval=intervals[metric],
            estimates=Frozen(values),
            intervals=Frozen(intervals),
            chances=Frozen(chances | dict.fromkeys(unchecked, math.nan)),
            decisions=self.decisions(estimate.table),
            prevalences=_shares(self.rule._classes, estimate.table.sum(axis=1)),
            observed=None if seen is None else seen[metric],
            observed_interval=seen_interval,
            observed_metrics=seen,
            _unchecked=Frozen(unchecked),
            _belied=belied,
        )

    def suggestion(self, new: Histogram, *, drifted: bool) -> Suggestion | None:
        rng = np.random.default_rng(self._seed)
        _, risks, (estimate, *_) = self._estimates(new, rng, drifted=drifted)
        return suggest(self.reference, new, risks, estimate, self.options, rng)

    def values(self, table: Array) -> dict[str, float]:
        found = {name: float(f"{value:.14g}") for name, value in self.figures(table).items()}
        return found | dict.fromkeys(self.figures.undefined(table), math.nan)

    def decisions(self, table: Array) -> Frozen[float]:
        outcomes = self.rule._classes if len(table.T) == 2 else self.rule._outputs[0].outcomes
        return _shares(outcomes, table.sum(axis=0))

    def interval(self, value: float, *draws: Array) -> Interval:
        """It holds the value, and the central share of each set of draws."""
        ends = [value, *(end for each in draws for end in self.options.span(each).round(10) + 0.0)]
        return _UNKNOWN if math.isnan(value) else (float(np.nanmin(ends)), float(np.nanmax(ends)))

    @cached_property
    def _seed(self) -> int:
        """One for all the periods, so that each one's figures do not depend on the others."""
        return int(self.options.generator().integers(2**62))

    def _estimates(
        self, new: Histogram, rng: np.random.Generator, *, drifted: bool
    ) -> tuple[str | None, Array, list[Estimate]]:
        """The status, the risks that it implies, and each estimate that the interval must hold."""
        reference, shares, status = self.reference, shares_of(new.scored), None
        mixture = fit_mixture(reference, shares)
        if drifted:
            status = "drift"
        elif new.scored.size >= (_FEWEST_ROWS if new.scored.buckets is None else _FEWEST_GROUPS):
            status = status_of(reference, shares, mixture, self.level, self.tolerance)
        # With no alarm, the prevalence may still have moved by too little to be seen.
        assumed = [None] * (status != "prevalence") + [mixture] * (status != "drift")
        risks, count = risks_for(reference, assumed[0], status), self.options.n_resamples
        return status, risks, [estimated(reference, new, risks, m, count, rng) for m in assumed]

    def _empty(self, name: Label, n_missing: int) -> Period:
        names, limits = self.values(self.reference.table), self.figures.constraints
        return Period(
            period=name,
            n_missing=n_missing,
            estimates=Frozen(dict.fromkeys(names, math.nan)),
            intervals=Frozen(dict.fromkeys(names, _UNKNOWN)),
            chances=Frozen({constraint.text: math.nan for constraint in limits}),
        )


def _apart(one: Interval, other: Interval) -> bool:
    return one[1] < other[0] or other[1] < one[0]


def _shares(names: Sequence[Label], mass: Array) -> Frozen[float]:
    return Frozen(dict(zip(names, rates(mass).tolist(), strict=True)))
