"""Another rule for the latest periods, offered only once their rows show that it does its job."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from phicut._monitor.aim import Condition, MonitoredAim
from phicut._monitor.cuts import Proposal, by_costs, by_curve, by_labels, nearest_allowed
from phicut._monitor.evidence import COUNTED, REVIEWED, SAVING, Evidence
from phicut._monitor.history import History, Window
from phicut._monitor.observed import TalliedRows
from phicut._monitor.standing import Standing
from phicut._monitor.summary import summary_at
from phicut._rules.base import remembering
from phicut._stats.intervals import Interval

_WORTH_A_CHANGE = 0.01  # of the metric's size


class Suggestion(NamedTuple):
    rule: Any
    window: Window  # the periods that it is for
    by_labels: bool
    flag_rate: float
    gain: float | None  # in the metric, where more is better
    gain_interval: Interval | None
    mends: tuple[str, ...]


@dataclass(frozen=True)
class SuggestionSearch:
    """The search for one output's next rule."""

    history: History
    aim: MonitoredAim
    failing: Sequence[Standing]
    contradicted: bool  # whether the latest labels are too far from the estimates for chance

    def suggestion(self) -> Suggestion | None:
        """For all the periods in question or, if that leaves some of them broken, for the worst."""
        if not (window := self._window()):
            return None
        for chosen_on in itertools.chain([window], self._worst_periods(window)):
            for proposal, labelled in self._proposals(chosen_on):
                for own in self._on_steps(proposal):
                    if found := self._verified(own, window, labelled):
                        return found
                if labelled and not self.failing:
                    return None  # no estimate overrules the labels
        return None

    def _window(self) -> Window:
        """The periods that fail, or else the latest ones that have all changed in one way."""
        history, tuned_for = self.history, self.aim.tuned_for
        if self.failing:
            return min((each.failing for each in self.failing), key=len)
        if tuned_for is not None and tuned_for.guarantee:
            return ()  # its margin would look like room for a gain
        statuses = [history.scored((period,)).status for period in history.periods]
        latest = next(filter(None, reversed(statuses)), None)
        if latest in ("stable", None):  # all the rows may show what no one period does
            quiet = {*statuses} <= {"stable", None}
            changed = history.scored(history.periods).status in ("prevalence", "drift")
            return history.periods if quiet and (changed or self.contradicted) else ()
        others = [at for at, status in enumerate(statuses) if status not in (latest, None)]
        return history.periods[others[-1] + 1 if others else 0 :]

    def _worst_periods(self, window: Window) -> Iterator[Window]:
        """For each limit on the flag rate, the period in which the cut must move furthest."""
        for standing in self.failing:
            if standing.condition.name not in COUNTED or len(window) == 1:
                continue
            broken = (period for period in standing.broken if period in window)
            allowed = {p: nearest_allowed(self.history.estimated_rows((p,))) for p in broken}
            side = standing.condition.limit.side
            if cuts := {p: side * own.cut for p, own in allowed.items() if own}:
                yield (min(cuts, key=cuts.__getitem__),)

    def _proposals(self, window: Window) -> Iterator[tuple[Proposal, bool]]:
        """Each with whether the labels chose it."""
        history, options = self.history, self.history.options
        if history.labelled(window) and (rows := history.labelled_rows(window)).can_tune:
            found = by_costs(rows) if self.aim.is_cost else by_labels(rows)
            if found:
                yield found, True
        shift, status, *_ = history.scored(window)
        only_budgets = all(c.metric.name in COUNTED for c in options.goal.constraints)
        trusted = self._has_estimates(window) and not self.contradicted
        if trusted and history.output.rule._needs.only_scores:
            estimate = history.estimates(shift, status)[0]
            if found := by_curve(shift, status, estimate, options, history.generator()):
                yield found, False
        # The flag rate is counted, so a budget can be restored whatever has become of the risks.
        can_restore = self.failing and (trusted or only_budgets)
        if can_restore and (found := nearest_allowed(history.estimated_rows(window))):
            yield found, False

    def _has_estimates(self, window: Window) -> bool:
        """Whether the reference's risks can be taken to hold for these rows."""
        return self.history.reference.labelled and self.history.scored(window).status != "drift"

    @property
    def _step(self) -> float | None:
        return None if self.aim.tuned_for is None else self.aim.tuned_for.step

    def _on_steps(self, proposal: Proposal) -> list[Proposal]:
        """If the rule keeps to multiples of a step, those on each side, the nearer first."""
        if not (step := self._step):
            return [proposal]
        steps = {math.floor(proposal.cut / step), math.ceil(proposal.cut / step)}
        cuts = [float(f"{n * step:.12g}") for n in steps]
        cuts.sort(key=lambda cut: abs(cut - proposal.cut))
        return [proposal._replace(cut=cut, expected={}) for cut in cuts]

    def _verified(self, proposal: Proposal, window: Window, labelled: bool) -> Suggestion | None:
        history, estimated = self.history, self.history.estimated_rows(window)
        cut = proposal.cut if self._step else estimated.countable(proposal.cut)
        rows = history.labelled_rows(window) if history.labelled(window) else None
        seen, implied = rows.evidence(cut) if rows else Evidence(), estimated.evidence(cut)
        flag_rate = implied.values["flag_rate"]
        if not 0 < flag_rate < 1 or (labelled and not seen.judges(REVIEWED)):
            return None
        trusted = self._has_estimates(window)
        after = _combined(seen, implied, estimates=trusted and not self.contradicted)
        if not all(Condition(limit).is_met_by(after) for limit in history.metrics.constraints):
            return None
        mended = [each for each in self.failing if self._mends(each, cut, window, seen, after)]
        # With fewer positives no cut gets what was expected, and the best is still worth having.
        excused = history.scored(window).status == "prevalence" and not self.contradicted
        left = [each for each in self.failing if not any(each is other for other in mended)]
        if any(each.condition.is_constraint or not excused for each in left):
            return None
        if not mended and not self._is_worthwhile(proposal, after):
            return None
        source = rows if rows and labelled else estimated
        rule = self._rule(proposal._replace(cut=cut), after, source)
        texts = tuple(each.condition.limit.text for each in mended)
        gain = proposal.gain if labelled or trusted else None
        interval = None if gain is None else proposal.gain_interval
        return Suggestion(rule, window, labelled, flag_rate, gain, interval, texts)

    def _mends(
        self, standing: Standing, cut: float, window: Window, seen: Evidence, after: Evidence
    ) -> bool:
        """What labels showed, only labels can show to be mended."""
        condition = standing.condition
        if standing.by_labels:
            return seen.judges(REVIEWED) and condition.is_met_by(seen)
        broken = [p for p in standing.broken if p in window and condition.name in COUNTED]
        each = (self.history.estimated_rows((period,)).evidence(cut) for period in broken)
        return condition.is_met_by(after) and all(map(condition.is_met_by, each))

    def _is_worthwhile(self, proposal: Proposal, after: Evidence) -> bool:
        size = abs(after.values.get(self.history.metrics.main, math.nan))
        gain = proposal.gain or 0.0
        return proposal.is_sure_to_gain and gain > _WORTH_A_CHANGE * np.nan_to_num(size)

    def _rule(self, proposal: Proposal, after: Evidence, rows: TalliedRows) -> Any:
        """It remembers the aim, with its own figures and its own summary, and no guarantee."""
        output, tuned_for = self.history.output, self.aim.tuned_for
        assert output.with_cut is not None
        assert tuned_for is not None
        names = [n for n in after.values if after.gives(n) and n not in (REVIEWED, SAVING)]
        expected = {name: proposal.expected.get(name, after.figure(name)) for name in names}
        tuned_for = replace(
            tuned_for._without_promises(),
            confidence=after.confidence,
            prevalence=None,
            expected=expected,
        )
        cut, short = proposal.cut, float(f"{proposal.cut:.12g}")
        # 0.284125 may have come out as 0.28412499999999996.
        rule = output.with_cut(short if abs(short - cut) <= 2 * math.ulp(cut) else cut)
        summary = summary_at(rule, cut, rows, self.history.reference)
        return remembering(rule, tuned_for, None if summary is None else (summary,))


def _combined(seen: Evidence, implied: Evidence, *, estimates: bool) -> Evidence:
    """Each figure from the labels if they give it, or else from the scores if those may."""
    found = Evidence(confidence=implied.confidence)
    for name in {**implied.values, **seen.values}:
        source = seen if seen.judges(name) and name not in COUNTED else implied
        if source.gives(name) and (source is seen or estimates or name in COUNTED):
            found = found.adding(name, source.values[name], source.intervals[name])
    return found
