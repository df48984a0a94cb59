"""What the labels that have arrived show, through the design for partial or censored labels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phicut._arrays import Array
from phicut._costs.assembly import mean_cost
from phicut._costs.means import Population
from phicut._data.labelling import check_chances
from phicut._data.sample import IncompleteRows, Sample
from phicut._errors import InputError
from phicut._messages import Message
from phicut._monitor.evidence import NO_INTERVAL, REVIEWED, SAVING, Evidence, population_draws
from phicut._monitor.histograms import UNLABELLED
from phicut._monitor.metrics import BinaryMetrics
from phicut._monitor.shift import Shift
from phicut._results.cautions import HANDFUL
from phicut._results.unknown import Unknown
from phicut._rules.monitoring import MonitoredOutput
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Batch
from phicut._search.source import ArraySource
from phicut._stats.labelling import Labelling
from phicut._stats.options import Options
from phicut._stats.resampling import ratio
from phicut.metrics._constraints import COST_PER_ROW

_MOST_ERRORS = 5  # standard errors in the number of labels; many, since every period is tested
_NEVER_ARRIVING = 0.1  # the share of labels that may never come


@dataclass(frozen=True)
class TalliedRows:
    """The entries of some periods, for an output that has two classes.

    A label stands only for rows of its own period, segment and decision that rank near it.
    """

    entries: Mapping[str, Array]
    output: MonitoredOutput
    metrics: BinaryMetrics
    options: Options
    is_exact: bool = True  # whether the ranks and the groups are the rows' own

    @cached_property
    def sample(self) -> Sample:
        """Its score is the rank, and its rows carry their ``outcome`` and their own ``score``."""
        entries, options = self.entries, self.options
        known, mass, rows = entries["class"] != UNLABELLED, entries["mass"], entries["rows"]
        kind = "importance" if "weight" in entries else "frequency"
        design = replace(options.design, weight_kind=kind)
        design = design.with_rows(mass, entries.get("group")).renumbered()
        segments = entries.get("by", np.zeros(1, int)) + 1
        parts = np.unique(entries["period"] * (segments.max() + 1) + segments, return_inverse=True)
        # A cost rule's rows may have been queued by their score, and not by their gain.
        rankings = [entries["rank"]]
        if self.is_exact and self.output.ranks is not None and self.output.rule._needs.costs:
            rankings.append(entries["score"])
        labelling = Labelling(
            known,
            entries["class"] == 1,
            mass,
            rows,
            tuple(rankings),
            parts[1],
            entries.get("label_chance"),
            entries.get("follow_up"),
            rows.sum() / design.n_groups if design.n_groups and self.is_exact else 1.0,
            aimed="aimed" in entries,
        )
        if labelling.chances is not None:
            check_chances(labelling, labelling.chances, "The chance of a label", pending=True)
            if not labelling.aimed:
                _check_arrived(entries)
        carried = "outcome", "score", *self.output.rule._needs.costs
        columns = {role: entries[role] for role in carried if role in entries}
        source = ArraySource(Batch(entries["rank"], labelling.positive, mass))
        given = Sample(source, design, ThresholdRule(None))
        return IncompleteRows(labelling, design, 0, columns).donated(given, entries["outcome"])

    @cached_property
    def unknown(self) -> Array:
        unknown = self.sample.design.unknown
        return np.zeros(len(self.sample.source.batch.scores), bool) if unknown is None else unknown

    @cached_property
    def population(self) -> Population | None:
        """None unless the rule has costs, and the labelled rows have their amounts."""
        needs = self.output.rule._needs
        if not needs.costs or not needs.extra_columns.keys() <= self.entries.keys():
            return None
        return Population(self.sample, needs.costs, self.options)

    @property
    def can_tune(self) -> bool:
        """Whether each class has enough labels to choose a cut by."""
        rows, classes = self.entries["rows"], self.entries["class"]
        return all(rows[classes == at].sum() >= HANDFUL for at in (0, 1))

    def outcomes(self, cut: float | None = None) -> Array:
        """The rule's own or, with a ``cut`` of the rank, those that it would give."""
        if cut is None:
            return np.asarray(self.sample.extra_columns["outcome"], np.intp)
        return (self.sample.source.batch.scores >= cut).astype(np.intp)

    def countable(self, cut: float) -> float:
        """The same cut of these entries, moved if need be so that it parts the rows of none."""
        ranks = self.entries["rank"]
        return cut if self.is_exact else float(ranks[ranks >= cut].min(initial=np.inf))

    def draws(self, cells: Array, reachable: Array) -> tuple[Array, Array]:
        """Each class's mass in each of these cells, and its replicates along a first axis."""
        width, rng = len(reachable), self.options.generator()
        places = self.sample.source.batch.positive * width + cells
        table = self.sample.design.tabulate(places, (2, width)).merged(np.arange(width), width)
        return table.mass, population_draws(table, reachable, self.options.n_resamples, rng)

    def evidence(self, cut: float | None = None) -> Evidence:
        outcomes, width = self.outcomes(cut), len(self.output.reachable)
        # The rows of unknown class have cells of their own, after the others.
        cells = outcomes + width * self.unknown
        seen, unseen = np.bincount(cells, minlength=2 * width).reshape(2, width) > 0
        reachable = np.append(seen | (self.output.reachable & ~unseen), np.zeros(width))
        mass, draws = self.draws(cells, reachable)
        table, reasons = mass[:, :width] + mass[:, width:], self._reasons(mass, width)
        values = {name: float(value) for name, value in self.metrics(table).items()}
        drawn = self.metrics(draws[..., :width] + draws[..., width:])
        flagged = (outcomes == width - 1) & ~self.unknown
        if self.sample.design.count_units(flagged) >= HANDFUL:
            values[REVIEWED] = float(mass[1, width - 1] / mass[:, width - 1].sum())
            drawn[REVIEWED] = draws[:, 1, width - 1] / draws[..., width - 1].sum(axis=1)
        known = self.entries["class"] != UNLABELLED
        found = replace(
            Evidence.of(values | dict.fromkeys(reasons, math.nan), self.options, drawn),
            reasons=reasons,
            is_enough=bool(self.entries["rows"][known].sum() >= HANDFUL),
            is_sampled=not known.all(),
        )
        return self._with_money(found, outcomes > 0)

    def _reasons(self, mass: Array, width: int) -> dict[str, str]:
        """Why each figure that these labels cannot measure is not given."""
        table = mass[:, :width] + mass[:, width:]
        constant = not self.output.reachable[[0, -1]].all()
        reasons = self.metrics.unmeasurable(table, constant=constant)
        if unknown := Unknown.among(self.sample, self.unknown):
            reasons["prevalence"] = unknown.reason
            for name, metric in self.metrics.by_name.items():
                _, flagged, _, passed = self.metrics.counts(name, mass[:, width:])
                own = unknown._replace(flagged=flagged, passed=passed)
                if own.could_change(metric, self.metrics.counts(name, table), None):
                    reasons[name] = unknown.reason
        if mass[0, width - 1] and not mass[:, -1].any() and not table[1].any():
            reasons.pop("precision", None)  # that no flagged row is positive is a finding
        return reasons

    def _with_money(self, found: Evidence, flagged: Array) -> Evidence:
        """The cost needs labels on both sides, and the saving only on the flagged rows."""
        if (population := self.population) is None:
            return found
        cost = saving = math.nan, NO_INTERVAL
        if not self.unknown.any():
            value, _, interval = mean_cost(population, flagged)
            cost = value, interval or NO_INTERVAL
        if not (self.unknown & flagged).any():
            saving = self.saving(np.zeros(len(flagged), bool), flagged)
        return found.adding(COST_PER_ROW.name, *cost).adding(SAVING, *saving)

    def saving(self, before: Array, after: Array) -> tuple[float, tuple[float, float]]:
        """What is saved per row by flagging the rows ``after`` in place of those ``before``."""
        assert self.population is not None
        saved = self.population.paid(before) - self.population.paid(after)
        value = self.population.mean(saved)
        return value, self.population.interval(saved, value, np.zeros(2), 0.0)


def _check_arrived(entries: Mapping[str, Array]) -> None:
    """A period's labels for one decision may all be still to come, but not only the slow ones."""
    rows, chances = entries["rows"], entries["label_chance"]
    parts = entries["period"] * (int(entries["outcome"].max()) + 1) + entries["outcome"]
    found, expected, variance = (
        np.bincount(parts, rows * each)
        for each in (entries["class"] != UNLABELLED, chances, chances * (1 - chances))
    )
    allowed = np.maximum(_MOST_ERRORS * np.sqrt(variance + 1), _NEVER_ARRIVING * expected)
    for at in np.flatnonzero((found > 0) & (expected - found > allowed)):
        template = (
            "In one period, the rows of one decision have {:,.0f} of the {:,.0f} labels that their "
            "chances imply, and one class may be reported sooner. Leave out a period's labels "
            "until all have come, and name the periods with {period}. If the delay says nothing of "
            "the class, give {partial_labels:True} in place of the chances."
        )
        raise InputError(Message(template, found[at], expected[at]))


def evidence_of_classes(shift: Shift, metrics: BinaryMetrics, options: Options) -> Evidence:
    """Several classes have no one rank, so a label stands for the rows of its decision."""
    totals = shift.new.fine.sum(axis=0)
    table, draws = shift.observed(options.n_resamples, options.generator())
    is_sampled, covered = shift.new.n_labelled < shift.new.n_rows, table.sum(axis=0)[totals > 0]
    if is_sampled:
        table, draws = (t * ratio(totals, t.sum(axis=-2, keepdims=True)) for t in (table, draws))
    values = {name: float(v) if covered.all() else math.nan for name, v in metrics(table).items()}
    found = Evidence.of(values, options, metrics(draws))
    return replace(found, is_enough=shift.new.n_labelled >= HANDFUL, is_sampled=is_sampled)
