"""Rows of two classes with one score each, together with their design."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._messages import Message
from phicut._search.cells import Cells
from phicut._search.counting import ranks_among
from phicut._search.source import Source
from phicut._stats.design import Prevalence, StudyDesign
from phicut._stats.options import Options
from phicut._stats.resampling import CountTable, ratio
from phicut._stats.sequential import DrawnRows
from phicut.metrics._constraints import parse_with_labels


@dataclass(frozen=True, eq=False)
class Study:
    """The rows need not be in memory, unless they have groups."""

    source: Source
    design: StudyDesign

    @property
    def unweighted(self) -> bool:
        return self.source.unit is None

    @cached_property
    def masses(self) -> Array:
        """Of the two classes."""
        return np.asarray(self.source.survey.mass.sum(axis=1))

    @cached_property
    def sizes(self) -> Array:
        """How many independent rows, or groups, each class is worth."""
        if self.design.groups is None:
            return self.row_sizes
        return self.design.effective_sizes(self.source.batch.positive, 2)

    @cached_property
    def row_sizes(self) -> Array:
        """`sizes`, if there were no groups."""
        return self.effective_rows(self.source.survey.join(np.zeros(1, int)))[:, 0]

    def effective_rows(self, cells: Cells) -> Array:
        """How many equal rows each cell's mass is worth: Kish's number, for importance weights."""
        if (row_masses := self.design.row_masses) is not None:
            return (cells.mass * ratio(cells.mass, self._summed(cells, row_masses))).round(7)
        if self.source.unit is None or self.design.counts_rows:
            return cells.mass
        with np.errstate(all="ignore"):
            kish = (cells.mass * self.source.unit) ** 2 / cells.tally[4:]
        return np.where(np.isfinite(kish), kish.round(7), 1).clip(cells.rows > 0, cells.rows)

    def counted_rows(self, cells: Cells) -> Array:
        """The number of rows behind each cell's mass."""
        if (row_masses := self.design.row_masses) is not None:
            return self._summed(cells, 1 / row_masses)
        return cells.mass if self.design.counts_rows else cells.rows

    def label_weights(self, cells: Cells) -> Array:
        """How many rows one label stands for in each cell, where only some rows have one."""
        row_masses, unknown = self.design.row_masses, self.design.unknown
        if row_masses is None:
            return np.ones(len(cells))
        labels = self._summed(cells, (1 if unknown is None else ~unknown + 1e-6) / row_masses)
        return np.asarray(cells.mass.sum(axis=0) / labels.sum(axis=0))

    def _summed(self, cells: Cells, factors: Array) -> Array:
        """Each class's mass in each cell, with each row's multiplied by its factor."""
        places, size = self._places_in(cells, len(cells)), cells.mass.size
        return np.bincount(places, self.design.weights * factors, size).reshape(2, -1)

    def tabulate(self, cells: Cells) -> CountTable:
        """The table of these cells, which must cover all the rows."""
        if self.design.is_tallied:
            return CountTable(cells.mass, ratio(cells.mass, self.effective_rows(cells)))
        return self.design.tabulate(self._places_in(cells, len(cells)), cells.mass.shape)

    def _places_in(self, cells: Cells, width: int) -> Array:
        """Where each row in memory falls in a flattened table that begins with these cells."""
        scores, positive, _ = self.source.batch
        return np.asarray((ranks_among(cells.low, scores) - 1).clip(min=0) + positive * width)

    @cached_property
    def drawn(self) -> DrawnRows | None:
        """The rows as they came, if `sample` chose which have a label."""
        return (
            None if self.design.row_masses is None else self.design.drawn(self.source.batch.scores)
        )

    def obstacles(self) -> Iterator[str]:
        return self.design.obstacles(self.source.survey.mass)

    def check_guarantee(self, options: Options, *, by_sides: bool = False) -> None:
        """``by_sides`` says that the bounds will come from the labelled rows, if those are few."""
        if not options.constraints:
            raise InputError(Message("{guarantee:True} needs a constraint, such as 'recall>=0.9'."))
        obstacles, design = self.obstacles(), self.design
        if by_sides or needs_no_labels(options):
            obstacles = design.obstacles_of_rows(self.source.survey.mass)
        for obstacle in obstacles:
            template = "No guarantee can be given with {}, or drop {guarantee:True}."
            if not design.as_given.counts_rows and design.groups is None:
                template += (
                    " For an audit with one rate on each side of a fixed cut, evaluate gives one "
                    "from all the rows, labelled or not, with {label_chance} and no weights."
                )
            raise InputError(Message(template, obstacle))

    def design_within(self, whole: "Study") -> StudyDesign:
        """This segment's design, with the prevalence that the ``whole``'s implies for it.

        Its shares of the two classes are estimates, whose errors add to that of the prevalence.
        """
        given = whole.design.prevalence
        if given is None or not self.masses.all():
            return replace(self.design, prevalence=None)
        error = np.sqrt((1 / self.sizes - 1 / whole.sizes).clip(min=0).sum())
        below, above = np.hypot(given.errors, error).tolist()
        share = float(segment_prevalence(self.masses, whole.masses, given.share))
        return replace(self.design, prevalence=Prevalence(share, (below, above)))


def needs_no_labels(options: Options) -> bool:
    """Whether every constraint is on the flag rate, which all the rows show."""
    limited = {constraint.metric.name for constraint in parse_with_labels(options.constraints)}
    return limited == {"flag_rate"} and options.prevalence is None


def tabulate_side_by_side(studies: Sequence[Study], cells: Sequence[Cells]) -> CountTable:
    """One table with each study's cells in turn. A group may have rows in several of them."""
    pairs, design = list(zip(studies, cells, strict=True)), studies[0].design
    if design.is_tallied:
        tables = [study.tabulate(own) for study, own in pairs]
        return CountTable(
            np.hstack([t.mass for t in tables]), np.hstack([t.row_mass for t in tables])
        )
    *starts, width = np.cumsum([0, *map(len, cells)]).tolist()
    places = [
        study._places_in(own, width) + at for (study, own), at in zip(pairs, starts, strict=True)
    ]
    together = design.stacked([study.design for study in studies])
    return together.tabulate(np.concatenate(places), (2, width))


def segment_prevalence(own: Array, totals: Array, prevalence: Array | float) -> Array:
    """A segment's, from its classes' masses, those of all the rows, and their ``prevalence``."""
    negatives, positives = own / totals
    return np.asarray(1 / (1 + negatives * (1 - prevalence) / (positives * prevalence)))
