"""One output of a rule: its figures in each period, whether its aim is met, and what to do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._frozen import Frozen
from phicut._labels import Label, segment_name
from phicut._monitor.aim import MonitoredAim, conditions_of, remembered_figure
from phicut._monitor.cautions import warnings_of
from phicut._monitor.evidence import COUNTED, NO_INTERVAL, REVIEWED, Evidence
from phicut._monitor.findings import WORSE, Period, Verdict, worst
from phicut._monitor.history import History, Window
from phicut._monitor.result import Monitoring
from phicut._monitor.standing import Judge, Standing
from phicut._monitor.suggestion import Suggestion, SuggestionSearch
from phicut._stats.homogeneity import normalised
from phicut._stats.intervals import Interval

_ROWS_OF_RAREST_CLASS = 100  # to label, which give its recall to within 0.1
_LIKELY = 0.75  # the chance that a limit holds, from which it counts as met under drift
_RARELY_FLAGGED = 0.5  # the flag rate below which a rule is not expected ever to flag every row


@dataclass(frozen=True)
class OutputMonitor:
    """One output's new rows, and the aim that they are judged by."""

    history: History
    aim: MonitoredAim

    def result(self) -> Monitoring:
        history, output = self.history, self.history.output
        periods = tuple(self._period(name) for name in history.names)
        whole = self._figures(history.periods, sum(map(self._n_missing, history.counts)), [])
        failing = [each for each in self._standings if each.failing]
        status = worst(each._of_scores for each in (whole, *periods))
        aim_met: bool | None
        if failing:
            aim_met, by_labels = False, any(each.by_labels for each in failing)
        else:
            aim_met, by_labels = self._is_met(self._latest), self._has_labels(self._latest)
        # With no aim to go by, nothing says that drift is harmless.
        drifted = status == "drift" and not self.aim.is_known and aim_met is None
        unusable = any(each._unscored or each._off_scale for each in (whole, *periods))
        unchecked = self.aim.given_constraints and any(map(math.isnan, whole.chances.values()))
        suggestion = self._suggestion(failing, periods or [whole])
        if suggestion is not None:
            advice = "replace"
        elif failing or drifted or whole._unchecked or self._needs_labels:
            advice = "label"
        else:
            advice = "keep"
        overall: dict[str, Any] = {
            "status": WORSE if failing and by_labels else status,
            "aim_met": aim_met,
            "by_labels": by_labels,
            "_of_scores": status,
        }
        result = Monitoring(
            **vars(whole) | overall,
            rule=output.rule,
            metric=history.metrics.main,
            expected=Frozen(self._expected()),
            expected_decisions=self._decisions(history.reference.by_outcome.mass),
            periods=periods,
            advice=advice,
            suggested=None,
            rows_to_label=self._rows_to_label(whole) if advice == "label" else None,
            failing=tuple(each.condition.limit.text for each in failing),
            passed=not (failing or drifted or unchecked or unusable or self._only_flagged),
            constraints=tuple(whole.chances),
            tolerance=float(history.tolerance),
            confidence=history.options.confidence,
            warnings=warnings_of(history, whole, periods),
            _aim=self.aim,
            _verdicts=tuple(map(self._verdict, self._standings)),
            _whole_status=whole._of_scores,
            _n_resamples=history.options.n_resamples,
        )
        if suggestion is None:
            return result
        since = segment_name(suggestion.window[0])
        return replace(
            result,
            suggested=suggestion.rule,
            gain=suggestion.gain,
            gain_interval=suggestion.gain_interval,
            suggested_flag_rate=suggestion.flag_rate,
            suggested_since=None if suggestion.window == history.periods else since,
            _mended=suggestion.mends,
            _suggested_by_labels=suggestion.by_labels,
        )

    @cached_property
    def _judges(self) -> list[Judge]:
        history = self.history
        conditions = conditions_of(
            self.aim, history.output, history.metrics, history.on_reference, history.tolerance
        )
        level = history.level / max(len(conditions), 1)
        return [
            Judge(history, c, level, c.is_constraint or self.aim.has_metric) for c in conditions
        ]

    @cached_property
    def _standings(self) -> list[Standing]:
        return [judge.standing() for judge in self._judges]

    @cached_property
    def _latest(self) -> Window:
        """The last period that has rows enough for a status, and any after it."""
        periods = self.history.periods
        judged = (at for at, name in enumerate(periods) if self.history.scored((name,)).status)
        return periods[max(judged, default=0) :]

    @cached_property
    def _only_flagged(self) -> bool:
        """Whether these seem to be a queue, without the rows that the rule passed."""
        history = self.history
        expected = history.on_reference.values.get("flag_rate", math.nan)
        scored = history.scored(history.periods)
        is_all = bool(scored.status) and scored.evidence.values.get("flag_rate") == 1
        return is_all and expected < _RARELY_FLAGGED

    @cached_property
    def _contradicted(self) -> bool:
        labelled = self.history.labelled(self.history.periods)
        return any(self._labels_contradict(own) for own in (labelled, labelled[-1:]) if own)

    @property
    def _needs_labels(self) -> bool:
        """Whether the latest estimates are in doubt, and no labels measure the metric instead."""
        history = self.history
        in_doubt = history.scored(self._latest).status == "drift" or self._contradicted
        return in_doubt and not history.observed(self._latest).judges(history.metrics.main)

    def _n_missing(self, name: Label) -> int:
        counted = self.history.counts.get(name)
        return 0 if counted is None else counted.histogram.n_missing

    def _period(self, name: Label) -> Period:
        if name not in self.history.periods:
            return self._empty_period(name)
        broken = [each for each in self._standings if self._breaks(each, name)]
        return replace(self._figures((name,), self._n_missing(name), broken), period=name)

    def _figures(self, window: Window, n_missing: int, broken: Sequence[Standing]) -> Period:
        history = self.history
        shift, status, table, estimated, shows_prevalence = history.scored(window)
        observed, main, new = history.observed(window), history.metrics.main, shift.new
        by_class = table.sum(axis=1) if shows_prevalence else np.full(len(table), np.nan)
        by_labels = any(self._labels_judge(each, window) for each in broken)
        period = Period(
            status=WORSE if by_labels else status,
            aim_met=False if broken else self._is_met(window),
            by_labels=by_labels if broken else self._has_labels(window),
            n_rows=new.n_rows,
            n_labelled=new.n_labelled,
            n_missing=n_missing,
            n_outside=new.n_outside,
            flag_rate=estimated.values.get("flag_rate", math.nan),
            prevalence=estimated.values.get("prevalence", math.nan),
            estimate=estimated.values[main],
            interval=estimated.intervals[main],
            estimates=Frozen(estimated.values),
            intervals=Frozen(estimated.intervals),
            chances=Frozen(self._chances(window)),
            decisions=self._decisions(table),
            prevalences=_shares(history.output.classes, by_class),
            _of_scores=status,
            _only_flagged=self._only_flagged,
        )
        if not new.n_labelled:
            return period
        unchecked = self._unchecked(observed) if new.n_labelled == new.n_rows else {}
        shown = [name for name in observed.values if name != REVIEWED]
        return replace(
            period,
            observed=observed.values[main],
            observed_interval=observed.intervals[main],
            observed_metrics=Frozen({name: observed.values[name] for name in shown}),
            observed_intervals=Frozen({name: observed.intervals[name] for name in shown}),
            chances=Frozen({**period.chances, **dict.fromkeys(unchecked, math.nan)}),
            _unchecked=Frozen(unchecked),
            _unmeasured=Frozen(observed.reasons),
            _labels_contradict=self._labels_contradict(history.labelled(window)),
        )

    def _empty_period(self, name: Label) -> Period:
        names = self.history.on_reference.values
        limits = (judge.condition for judge in self._judges if judge.condition.is_constraint)
        return Period(
            period=name,
            n_missing=self._n_missing(name),
            estimates=Frozen(dict.fromkeys(names, math.nan)),
            intervals=Frozen(dict.fromkeys(names, NO_INTERVAL)),
            chances=Frozen({each.limit.text: math.nan for each in limits}),
        )

    def _breaks(self, standing: Standing, name: Label) -> bool:
        """By itself, or as one of some periods that do so together."""
        if name in standing.broken:
            return True
        if name not in standing.failing:
            return False
        source = self.history.observed if standing.by_labels else self.history.estimated
        evidence, condition = source((name,)), standing.condition
        return evidence.gives(condition.name) and not condition.is_met_by(evidence)

    def _is_met(self, window: Window) -> bool | None:
        """For rows that break nothing. None if some part of the aim cannot be judged on them."""
        scored, found = self.history.scored(window), list[bool]()
        periods = self.history.periods
        shown = [periods.index(each.failing[0]) for each in self._standings if each.by_labels]
        if shown and periods.index(window[0]) >= min(shown):
            return None  # labels showed it broken, and none since have shown a recovery
        for judge in self._judges:
            condition, (evidence, by_labels) = judge.condition, judge.best_evidence(window)
            if condition.name == REVIEWED:
                continue
            if by_labels or condition.name in COUNTED or scored.status != "drift":
                # A metric that was neither given nor remembered counts only where labels show it.
                if judge.estimates_count or by_labels:
                    found.append(evidence.judges(condition.name))
            elif judge.estimates_count:
                found.append(condition.chance(evidence) >= _LIKELY)
        return True if found and all(found) and not self._is_partly_unjudged else None

    @property
    def _is_partly_unjudged(self) -> bool:
        """Nothing may have been expected of the metric, or it may be known only by name."""
        aim, judged = self.aim, {judge.condition.name for judge in self._judges}
        unexpected = aim.has_metric and self.history.metrics.main not in judged
        return unexpected or aim.lacks_function or bool(aim.unchecked) or self._only_flagged

    def _has_labels(self, window: Window) -> bool:
        """Whether they judge all of the aim that is not counted."""
        needed = [
            each for each in self._standings if each.condition.name not in (REVIEWED, *COUNTED)
        ]
        return bool(needed) and all(self._labels_judge(each, window) for each in needed)

    def _labels_judge(self, standing: Standing, window: Window) -> bool:
        name = standing.condition.name
        among_failing = standing.by_labels and window[0] in standing.failing
        return name not in COUNTED and (among_failing or self.history.observed(window).judges(name))

    def _chances(self, window: Window) -> dict[str, float]:
        return {
            judge.condition.limit.text: judge.condition.chance(judge.best_evidence(window)[0])
            for judge in self._judges
            if judge.condition.is_constraint
        }

    def _unchecked(self, observed: Evidence) -> dict[str, str]:
        """Why each constraint that was given cannot be checked, although every row has a label."""
        given = (judge.condition for judge in self._judges if judge.condition.is_given)
        return {c.limit.text: observed.reasons[c.name] for c in given if c.name in observed.reasons}

    def _labels_contradict(self, window: Window) -> bool:
        """Whether they are too far from the estimates for chance."""
        observed, estimated = self.history.observed(window), self.history.estimated(window)
        metrics = self.history.metrics
        names = {metrics.main, "prevalence", *(c.metric.name for c in metrics.constraints)}
        if not observed.gives(metrics.main):
            names.add("precision")
        return any(
            _are_apart(observed.intervals[name], estimated.intervals[name])
            for name in names
            if observed.judges(name) and estimated.judges(name)
        )

    def _suggestion(
        self, failing: Sequence[Standing], periods: Sequence[Period]
    ) -> Suggestion | None:
        off_scale = any(each._off_scale for each in periods if each.period in self._latest)
        if off_scale or self._only_flagged:
            return None
        if self.history.output.with_cut is None or not self.aim.allows_suggestions:
            return None
        return SuggestionSearch(self.history, self.aim, failing, self._contradicted).suggestion()

    def _verdict(self, standing: Standing) -> Verdict:
        condition, broken, failing, by_labels, evidence, shown = standing
        last = (shown or failing)[-1] if failing else None
        named = self.history.periods != (None,)
        return Verdict(
            text=condition.limit.text,
            figure=condition.name,
            is_constraint=condition.is_constraint,
            broken=tuple(map(segment_name, broken)),
            since=segment_name(failing[0]) if failing and named else None,
            until=None if not failing or last == self.history.periods[-1] else segment_name(last),
            got=evidence.figure(condition.name) if failing else None,
            expected=condition.expected and condition.expected.estimate,
            by_labels=by_labels,
        )

    def _expected(self) -> dict[str, float]:
        found = dict(self.history.on_reference.values)
        for name in found:
            if remembered := remembered_figure(self.aim, self.history.output, name):
                found[name] = remembered.estimate
        return found

    def _decisions(self, table: Array) -> Frozen[float]:
        return _shares(self.history.output.output.outcomes, table.sum(axis=0))

    def _rows_to_label(self, whole: Period) -> int | None:
        reference = self.history.reference
        if not reference.labelled:
            return None
        shares = reference.prevalences
        if not whole._off_scale:
            now = np.array(list(whole.prevalences.values()))
            shares = np.where(np.isnan(now), shares, np.maximum(now, shares / 2))
        return int(float(f"{_ROWS_OF_RAREST_CLASS / shares.min():.2g}"))


def _are_apart(one: Interval, other: Interval) -> bool:
    return one[1] < other[0] or other[1] < one[0]


def _shares(names: Sequence[Label], mass: Array) -> Frozen[float]:
    return Frozen(dict(zip(names, normalised(mass).tolist(), strict=True)))
