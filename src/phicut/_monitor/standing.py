"""How each condition of the aim stands now, from what the periods show in turn.

Labels take precedence. What they show to be broken stays so until later labels show a recovery.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from phicut._monitor.aim import Condition
from phicut._monitor.evidence import COUNTED, REVIEWED, Evidence
from phicut._monitor.history import History, Window

# A rule that was tuned to its limit has about an even chance of meeting it, and must not fail.
_UNLIKELY = 0.25

Source = Callable[[Window], Evidence]


class Standing(NamedTuple):
    condition: Condition
    broken: Window = ()  # the periods that break it, each by itself
    failing: Window = ()  # the latest periods that break it together, unless it has held since
    by_labels: bool = False
    evidence: Evidence = Evidence()  # of the failing periods
    shown: Window = ()  # the ones that the evidence is of, if they are not all of those


@dataclass(frozen=True)
class Judge:
    """With nothing changed, it finds a condition failing with a chance of at most ``level``."""

    history: History
    condition: Condition
    level: float
    estimates_count: bool  # whether a figure that the scores alone imply can break it

    def standing(self) -> Standing:
        history, name = self.history, self.condition.name
        by_labels = by_scores = Standing(self.condition)
        if name not in COUNTED:
            by_labels = self._over_time(history.labelled(history.periods), self._observed)
        if by_labels.failing:
            return by_labels._replace(by_labels=True)
        if self.estimates_count:
            by_scores = self._over_time(history.periods, history.estimated)
        broken = {*by_labels.broken, *(p for p in by_scores.broken if not self._labels_meet((p,)))}
        if self._labels_meet(by_scores.failing):
            by_scores = Standing(self.condition)
        return by_scores._replace(broken=tuple(p for p in history.periods if p in broken))

    def best_evidence(self, window: Window) -> tuple[Evidence, bool]:
        """That of the labels if they can judge it, and whether they can."""
        observed = self._observed(window)
        if self.condition.name not in COUNTED and observed.judges(self.condition.name):
            return observed, True
        return self.history.estimated(window) if self.estimates_count else Evidence(), False

    def _observed(self, window: Window) -> Evidence:
        """Periods with no audit would keep the others from showing recall, so they are left out."""
        found, name = self.history.observed(window), self.condition.name
        if name == REVIEWED and not found.is_sampled and not found.reasons:
            return Evidence()  # it stands in for an aim that labels cannot measure, and these can
        if len(window) > 1 and not found.gives(name):
            able = tuple(period for period in window if self._observed((period,)).gives(name))
            return self.history.observed(able)
        return found

    def _labels_meet(self, window: Window) -> bool:
        evidence, by_labels = self.best_evidence(window) if window else (Evidence(), False)
        return by_labels and self.condition.is_met_by(evidence)

    def _over_time(self, periods: Window, source: Source) -> Standing:
        """Half of the level is shared among the periods, and half among the latest runs of them."""
        condition, each = self.condition, self.level / 2 / max(len(periods), 1)
        broken = tuple(p for p in periods if condition.is_broken(source((p,)), each))
        if broken:
            first = last = periods.index(broken[-1])
            later = periods[last + 1 :]
            if not (later and condition.has_recovered(source(broken[-1:]), source(later))):
                while first and periods[first - 1] in broken:
                    first -= 1
                run = periods[first : last + 1]
                return Standing(condition, broken, periods[first:], evidence=source(run), shown=run)
            periods = later
        # The latest 2, 4, 8, ... periods, up to all of them.
        runs = [periods[-(2**power) :] for power in range(1, (len(periods) - 1).bit_length() + 1)]
        for run in runs:
            if condition.is_broken(source(run), self.level / 2 / len(runs)):
                return Standing(condition, broken, run, evidence=source(run))
        if periods and condition.is_given and self._probably_fails(periods, source):
            return Standing(condition, broken, periods, evidence=source(periods))
        return Standing(condition, broken)

    def _probably_fails(self, periods: Window, source: Source) -> bool:
        """A looser test for a constraint that was given. A sample of labels is too noisy for it."""
        whole, latest = (self.condition.chance(source(own)) for own in (periods, periods[-1:]))
        return whole < _UNLIKELY and not latest >= 0.5 and not source(periods).is_sampled
