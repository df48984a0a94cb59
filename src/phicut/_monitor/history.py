"""One output's new rows, and what the scores and the labels say of any run of their periods."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._labels import Label
from phicut._monitor.counting import Counted
from phicut._monitor.evidence import COUNTED, REVIEWED, Evidence, population_draws
from phicut._monitor.metrics import BinaryMetrics
from phicut._monitor.observed import TalliedRows, evidence_of_classes
from phicut._monitor.reference import Reference
from phicut._monitor.shift import Estimate, Shift
from phicut._monitor.tally import Tally, entries_of
from phicut._rules.monitoring import MonitoredOutput
from phicut._stats.options import Options

Window = tuple[Label, ...]  # some periods that have rows, from the earliest


class Scored(NamedTuple):
    """What the scores alone say of a window."""

    shift: Shift
    status: str | None
    table: Array  # each class's estimated mass in each outcome
    evidence: Evidence
    shows_prevalence: bool


@dataclass(frozen=True)
class History:
    """Each window is worked out once, when it is first asked for."""

    output: MonitoredOutput
    reference: Reference
    metrics: BinaryMetrics
    options: Options
    counts: Mapping[Label, Counted]
    names: Sequence[Label]  # of the periods in order, of which some may have no rows
    level: float  # the most chance of a false alarm, over all the periods
    tolerance: float
    _scored: dict[Window, Scored] = field(default_factory=dict, init=False)
    _observed: dict[Window, Evidence] = field(default_factory=dict, init=False)

    @cached_property
    def periods(self) -> Window:
        """Those that have rows. Rows with no period are not the latest, so they come first."""
        counted = (name for name in self.names or [None] if name in self.counts)
        filled = (name for name in counted if self.counts[name].histogram.n_rows)
        return tuple(sorted(filled, key=lambda name: name is not None))

    def scored(self, window: Window) -> Scored:
        if window not in self._scored:
            self._scored[window] = self._from_scores(window)
        return self._scored[window]

    def estimated(self, window: Window) -> Evidence:
        return self.scored(window).evidence

    def observed(self, window: Window) -> Evidence:
        """From those of its periods that have labels."""
        window = self.labelled(window)
        if window not in self._observed:
            found = self._from_labels(window) if window else Evidence()
            self._observed[window] = found.with_draws_of(self.metrics.tested)
        return self._observed[window]

    def labelled(self, window: Window) -> Window:
        return tuple(name for name in window if self.counts[name].histogram.n_labelled)

    def labelled_rows(self, window: Window) -> TalliedRows:
        tallies = self._tallies(self.labelled(window))
        exact = all(tally.is_exact for tally in tallies)
        return TalliedRows(entries_of(tallies), self.output, self.metrics, self._for_labels, exact)

    def estimated_rows(self, window: Window) -> TalliedRows:
        """Each row in both classes, by its risk. They are worth no more than the reference is."""
        shift, status, *_ = self.scored(window)
        binning, tallies = self.reference.binning, self._tallies(window)
        if tallies:
            entries = entries_of(tallies)
            ranks, scores = entries["rank"], entries["score"]
            bins, outcomes, mass = binning.bins_of(scores), entries["outcome"], entries["mass"]
        else:
            bins, outcomes = shift.new.fine.nonzero()
            mass = shift.new.fine[bins, outcomes]
            ranks = scores = np.append(-np.inf, binning.cuts)[bins]
        by_class = shift.risks(status)[:, bins, outcomes] * mass
        known = self.reference.class_sizes / self.reference.design_effect / by_class.sum(axis=1)
        weight = 1 / min(*known, shift.new.n_rows / mass.sum())
        columns = {"rank": ranks, "score": scores, "outcome": outcomes}
        entries = {role: np.tile(own, 2) for role, own in columns.items()}
        entries |= {"class": np.repeat([0, 1], len(mass)), "mass": by_class.ravel() / weight}
        entries |= {"period": np.zeros(2 * len(mass), int), "rows": entries["mass"]}
        kept = {role: own[entries["mass"] > 0] for role, own in entries.items()}
        options = replace(self._for_labels, horizon=None)
        exact = bool(tallies) and all(tally.is_exact for tally in tallies)
        return TalliedRows(kept, self.output, self.metrics, options, exact)

    def estimates(self, shift: Shift, status: str | None) -> list[Estimate]:
        return shift.estimates(status, self._reference_draws, self.generator())

    def generator(self) -> np.random.Generator:
        """Every window starts from one seed, so that its figures do not depend on the others."""
        return np.random.default_rng(self._seeds[1])

    @cached_property
    def on_reference(self) -> Evidence:
        table = self.reference.by_outcome.with_design_effect(self.reference.stored_effects[1])
        reachable = np.sign(table.mass.sum(axis=0)) * 2 / len(table.mass)
        draws = population_draws(table, reachable, self._for_labels.n_resamples, self.generator())
        return Evidence.of(self._values(table.mass), self.options, self.metrics(draws))

    @cached_property
    def _seeds(self) -> Array:
        """One for the reference, and one for the new rows."""
        return self.options.generator().integers(2**62, size=2)

    @cached_property
    def _reference_draws(self) -> Array:
        return self.reference.draws(self.options.n_resamples, np.random.default_rng(self._seeds[0]))

    @cached_property
    def _for_labels(self) -> Options:
        """Labels are tested far into the tails, which a few replicates do not reach."""
        count = max(self.options.n_resamples, Options.n_resamples)
        return replace(self.options, n_resamples=count, random_state=int(self._seeds[1]))

    def _tallies(self, window: Window) -> list[Tally]:
        return [own for name in window if (own := self.counts[name].tally) is not None]

    def _from_scores(self, window: Window) -> Scored:
        new = functools.reduce(operator.add, (self.counts[name].histogram for name in window))
        shift = Shift(self.reference, new)
        drifted = len(window) > 1 and any(self.scored((n,)).status == "drift" for n in window)
        n_tests = len(self.names) + 1 if len(self.names) > 1 else 1  # each period, and the whole
        status = "drift" if drifted else shift.status(self.level / n_tests, self.tolerance)
        estimates, shown = self.estimates(shift, status), shift.shows_prevalence(status)
        values = self._values(estimates[0].table)
        if "prevalence" in values and not shown:
            values["prevalence"] = math.nan
        found = Evidence.of(values, self.options, *(self.metrics(each.draws) for each in estimates))
        found = replace(found.with_draws_of(self.metrics.tested), is_enough=status is not None)
        return Scored(shift, status, estimates[0].table, found, shown)

    def _values(self, table: Array) -> dict[str, float]:
        """Of a table that rests on the reference's labels, if it kept any."""
        found = {name: float(value) for name, value in self.metrics(table).items()}
        lacking = self.metrics.undefined(table) if self.reference.labelled else found.keys()
        return found | {name: math.nan for name in lacking if name not in COUNTED}

    def _from_labels(self, window: Window) -> Evidence:
        if len(self.output.classes) > 2:
            return evidence_of_classes(self.scored(window).shift, self.metrics, self._for_labels)
        rows = self.labelled_rows(window)
        found = rows.evidence()
        if REVIEWED not in found.values:
            return found
        scale = self._relative_risk(rows, self.scored(window))
        value, (low, high) = found.values[REVIEWED], found.intervals[REVIEWED]
        draws = {**found.draws, REVIEWED: found.draws[REVIEWED] / scale}
        return replace(
            found.adding(REVIEWED, value / scale, (low / scale, high / scale)), draws=draws
        )

    def _relative_risk(self, rows: TalliedRows, scored: Scored) -> float:
        """The risk that the scores give the reviewed rows, over that of the reference's flagged.

        Fewer positives, or reviews of only the doubtful rows, lower their precision through no
        fault of the rule. It is at most 1, and NaN if it may be less by an unknown factor.
        """
        flagged = rows.outcomes() == len(self.output.reachable) - 1
        reviewed, mass = flagged & ~rows.unknown, rows.sample.design.weights
        assert mass is not None
        bins = self.reference.binning.bins_of(rows.sample.extra_columns["score"])
        if not self.reference.labelled:
            own, usual = (np.average(bins[at], weights=mass[at]) for at in (reviewed, flagged))
            return 1.0 if own >= usual else math.nan
        status = scored.status if scored.shows_prevalence else None
        risks = scored.shift.risks(status)[1, bins[reviewed], -1]
        negatives, positives = self.reference.by_outcome.mass[:, -1]
        risk = np.average(risks, weights=mass[reviewed])
        return float(min(risk * (negatives + positives) / positives, 1)) if positives else math.nan
