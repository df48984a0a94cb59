"""One output of a rule: its figures in each period, what to do about it, and what to beware of."""

import functools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phicut._arrays import Array
from phicut._errors import counted, listed
from phicut._labels import Label
from phicut._monitor.findings import Period
from phicut._monitor.histograms import Histogram
from phicut._monitor.metrics import BinaryMetrics
from phicut._monitor.reference import Reference
from phicut._monitor.result import Monitoring
from phicut._monitor.shift import Shift, worst
from phicut._monitor.suggestion import Suggestion, suggest
from phicut._results.base import Frozen
from phicut._results.gates import unchecked
from phicut._rules.monitoring import MonitoredOutput
from phicut._stats.homogeneity import normalised
from phicut._stats.intervals import Interval
from phicut._stats.options import Options

_UNKNOWN = math.nan, math.nan
_FEW = 30  # rows of a class in the reference, whose rates are then known to about 0.18
_ENOUGH = 100  # fresh rows of the rarest class, which give its recall to within 0.1
# A rule that was tuned to its limit has about an even chance of meeting it, and must not fail.
_UNLIKELY = 0.25
_MOST_OUTSIDE = 0.25
_SURE_TO_GAIN = 0.9  # the chance of a gain at which a change is advised
_WORTH_A_CHANGE = 0.01  # of the metric's size


@dataclass(frozen=True)
class OutputMonitor:
    """One output of a rule, and all that its new rows are judged by."""

    output: MonitoredOutput
    reference: Reference
    metrics: BinaryMetrics
    options: Options
    level: float  # of each test for a change
    tolerance: float

    def result(self, histograms: Mapping[Label, Histogram], names: Sequence[Label]) -> Monitoring:
        """``names`` are the periods in order, of which some may have no histogram."""
        periods = tuple(self._period(name, histograms.get(name)) for name in names)
        drifted = any(period.status == "drift" for period in periods)
        whole = self._period(None, _total(histograms.values()), drifted=drifted)
        status = worst([whole.status, *(period.status for period in periods)])
        # One period may break a constraint by chance, so it must do so beyond doubt.
        doubt = (1 - self.options.confidence) / max(len(periods), 1)
        unlikely = [text for text, chance in whole.chances.items() if chance < _UNLIKELY]
        failing = tuple(
            text
            for text in whole.chances
            if text in unlikely or any(period.chances[text] < doubt for period in periods)
        )
        quiet, suggestion = _count_quiet(periods, doubt), None
        changed = whole.status in ("prevalence", "drift") or unlikely or quiet
        if changed and _is_in_range(whole) and self.output.with_cut is not None:
            later = [p.period for p in periods[quiet:] if p.period is not None and p.n_rows]
            recent = _total(histograms[name] for name in (later if quiet else histograms))
            suggestion = self._suggestion(recent, drifted=drifted)
        contradicted = any(period._labels_contradict for period in (whole, *periods))
        if status == "drift" or contradicted:
            advice = "label"
        elif suggestion is not None and (failing or _is_worthwhile(suggestion, whole.estimate)):
            advice = "replace"
        else:
            advice = "label" if failing else "keep"
        unknown = any(map(math.isnan, whole.chances.values()))
        unscored = any(period._unscored for period in (whole, *periods))
        result = Monitoring(
            **{**vars(whole), "status": status},
            rule=self.output.rule,
            metric=self.metrics.main,
            expected=Frozen(self._values(self.reference.by_outcome.mass)),
            expected_decisions=self._decisions(self.reference.by_outcome.mass),
            periods=periods,
            advice=advice,
            suggested=None,
            rows_to_label=self._rows_to_label(whole) if advice == "label" else None,
            failing=failing,
            passed=not (status == "drift" or failing or unknown or unscored),
            constraints=tuple(constraint.text for constraint in self.metrics.constraints),
            tolerance=float(self.tolerance),
            confidence=self.options.confidence,
            warnings=self._warnings(whole, periods),
            _whole_status=whole.status,
            _n_resamples=self.options.n_resamples,
        )
        if suggestion is None or self.output.with_cut is None:
            return result
        return replace(
            result,
            suggested=self.output.with_cut(suggestion.cut),
            gain=suggestion.gain,
            gain_interval=self._interval(suggestion.gain, suggestion.drawn_gains),
            suggested_flag_rate=suggestion.flag_rate,
            suggested_since=periods[quiet]._name if quiet else None,
        )

    def _period(self, name: Label, new: Histogram | None, *, drifted: bool = False) -> Period:
        """``drifted`` says that some of these rows are known to fit no mixture."""
        if new is None or not new.n_rows:
            return self._empty_period(name, 0 if new is None else new.n_missing)
        shift, rng = Shift(self.reference, new), self._generator()
        status = "drift" if drifted else shift.status(self.level, self.tolerance)
        estimates = shift.estimates(status, self._reference_draws, rng)
        table, drawn = estimates[0].table, [self.metrics(each.draws) for each in estimates]
        values = self._values(table)
        intervals = {n: self._interval(v, *(each[n] for each in drawn)) for n, v in values.items()}
        period = Period(
            period=name,
            status=status,
            n_rows=new.n_rows,
            n_labelled=new.n_labelled,
            n_missing=new.n_missing,
            n_outside=new.n_outside,
            flag_rate=values.get("flag_rate", math.nan),
            prevalence=values.get("prevalence", math.nan),
            estimate=values[self.metrics.main],
            interval=intervals[self.metrics.main],
            estimates=Frozen(values),
            intervals=Frozen(intervals),
            chances=Frozen(self._chances(drawn[0], status)),
            decisions=self._decisions(table),
            prevalences=_shares(self.output.classes, table.sum(axis=1)),
        )
        return self._with_labels(period, shift, rng) if new.n_labelled else period

    def _with_labels(self, period: Period, shift: Shift, rng: np.random.Generator) -> Period:
        """With what the labels show. If every row has one, they decide the constraints."""
        main, constraints = self.metrics.main, self.metrics.constraints
        table, draws = shift.observed(self.options.n_resamples, rng)
        constant = not self.output.reachable[[0, -1]].all()
        reasons, drawn = self.metrics.unmeasurable(table, constant=constant), self.metrics(draws)
        values = self._values(table) | dict.fromkeys(reasons, math.nan)
        relied_on = {main, "prevalence", *(c.metric.name for c in constraints)} & values.keys()
        intervals = {name: self._interval(values[name], drawn[name]) for name in relied_on}
        apart = any(_are_apart(period.intervals[name], own) for name, own in intervals.items())
        period = replace(
            period,
            observed=values[main],
            observed_interval=intervals[main],
            observed_metrics=Frozen(values),
            _labels_contradict=apart and period.status is not None,
        )
        if period.n_labelled < period.n_rows:
            return period
        unchecked = {
            c.text: reasons[c.metric.name] for c in constraints if c.metric.name in reasons
        }
        chances = self._chances(drawn, period.status) | dict.fromkeys(unchecked, math.nan)
        return replace(period, chances=Frozen(chances), _unchecked=Frozen(unchecked))

    def _empty_period(self, name: Label, n_missing: int) -> Period:
        names = self.metrics(self.reference.by_outcome.mass)
        return Period(
            period=name,
            n_missing=n_missing,
            estimates=Frozen(dict.fromkeys(names, math.nan)),
            intervals=Frozen(dict.fromkeys(names, _UNKNOWN)),
            chances=Frozen({c.text: math.nan for c in self.metrics.constraints}),
        )

    def _suggestion(self, new: Histogram, *, drifted: bool) -> Suggestion | None:
        shift, rng = Shift(self.reference, new), self._generator()
        status = "drift" if drifted else shift.status(self.level, self.tolerance)
        estimate = shift.estimates(status, self._reference_draws, rng)[0]
        return suggest(shift, status, estimate, self.options.goal, rng)

    @cached_property
    def _seeds(self) -> Array:
        """One for the reference, and one for the new rows."""
        return self.options.generator().integers(2**62, size=2)

    @cached_property
    def _reference_draws(self) -> Array:
        reference, rng = self.reference, np.random.default_rng(self._seeds[0])
        draws = reference.coarse.replicates_around(reference.smooth, self.options.n_resamples, rng)
        return draws.swapaxes(0, 1)

    def _generator(self) -> np.random.Generator:
        """Every period starts from one seed, so that its figures do not depend on the others."""
        return np.random.default_rng(self._seeds[1])

    def _values(self, table: Array) -> dict[str, float]:
        found = {name: float(f"{value:.14g}") for name, value in self.metrics(table).items()}
        return found | dict.fromkeys(self.metrics.undefined(table), math.nan)

    def _decisions(self, table: Array) -> Frozen[float]:
        return _shares(self.output.output.outcomes, table.sum(axis=0))

    def _interval(self, value: float, *draws: Array) -> Interval:
        """It holds the value, and the central share of each set of draws."""
        ends = [value, *(end for each in draws for end in self.options.span(each).round(10) + 0.0)]
        return _UNKNOWN if math.isnan(value) else (float(np.nanmin(ends)), float(np.nanmax(ends)))

    def _chances(self, drawn: Mapping[str, Array], status: str | None) -> dict[str, float]:
        return {
            c.text: float(c.admits(drawn[c.metric.name]).mean()) if status else math.nan
            for c in self.metrics.constraints
        }

    def _rows_to_label(self, whole: Period) -> int:
        shares = self.reference.prevalences
        if _is_in_range(whole):
            shares = np.maximum(list(whole.prevalences.values()), shares / 2)
        return int(float(f"{_ENOUGH / shares.min():.2g}"))

    def _warnings(self, whole: Period, periods: Sequence[Period]) -> tuple[str, ...]:
        sizes, needs = self.reference.class_sizes, self.output.rule._needs
        told = [unchecked(text, why, "by the labels") for text, why in whole._unchecked.items()]
        if few := [c for c, size in zip(self.output.classes, sizes, strict=True) if size < _FEW]:
            told.append(
                f"The reference has fewer than {_FEW} rows whose class is {listed(few)}, so only a "
                "large change can be seen, and the estimates are rough. Give it more."
            )
        if whole.n_missing:
            numbers = [n for role, n in needs.extra_columns.items() if role not in needs.categories]
            needed = " or ".join(["a score", *(f"a value of {name!r}" for name in numbers)])
            told.append(
                f"Left out {counted(whole.n_missing, 'new row')} for want of {needed}. Find out "
                "why they lack it."
            )
        # By chance, about two rows in as many as the reference has lie beyond its ends.
        if whole.n_outside > 10 + whole.n_rows * 20 / sizes.sum():
            told.append(
                f"{counted(whole.n_outside, 'new row')} ({whole.n_outside / whole.n_rows:.1%}) "
                "have scores outside the reference's range, and were given the risk at its nearer "
                "end. Check that the model and the scale are the same."
            )
        if small := [period._name for period in periods or [whole] if period.status is None]:
            which = f"in {listed(small)}" if periods else "in all"
            told.append(f"There are too few new rows or groups {which} to give a status.")
        mixed = [period for period in (whole, *periods) if period.status == "prevalence"]
        if any(min(period.prevalences.values()) * period.n_rows < 1 for period in mixed):
            told.append(
                "The mixture that fits has no rows of some class. Either that class has all but "
                "gone, or the scores have shifted in a way that looks alike. Label some of the new "
                "rows."
            )
        contradicted = [period._name for period in periods if period._labels_contradict]
        if contradicted or whole._labels_contradict:
            where = f" in {listed(contradicted)}" if contradicted else ""
            told.append(
                f"The labels contradict the estimate{where}. Either the link between the scores "
                "and the truth has changed, or the labelled rows are no random sample."
            )
        return tuple(told)


def _total(histograms: Iterable[Histogram]) -> Histogram:
    return functools.reduce(operator.add, histograms)


def _count_quiet(periods: Sequence[Period], doubt: float) -> int:
    """How many periods came before the first alarm, if any. They say little of today."""
    for at, period in enumerate(periods):
        broken = any(chance < doubt for chance in period.chances.values())
        if period.period is not None and (broken or period.status in ("prevalence", "drift")):
            return at
    return 0


def _is_in_range(period: Period) -> bool:
    """Nothing is known of the risks of scores that the reference never reached."""
    return period.n_outside <= _MOST_OUTSIDE * period.n_rows


def _is_worthwhile(suggestion: Suggestion, estimate: float) -> bool:
    likely = (suggestion.drawn_gains > 0).mean() >= _SURE_TO_GAIN
    return bool(likely and suggestion.gain > _WORTH_A_CHANGE * abs(estimate))


def _are_apart(one: Interval, other: Interval) -> bool:
    return one[1] < other[0] or other[1] < one[0]


def _shares(names: Sequence[Label], mass: Array) -> Frozen[float]:
    return Frozen(dict(zip(names, normalised(mass).tolist(), strict=True)))
