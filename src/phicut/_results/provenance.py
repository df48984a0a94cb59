"""What a result rests on, for the methods that a paper must state."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from phicut._data.judging import outcomes_of
from phicut._data.matrix import Matrix
from phicut._data.sample import Sample
from phicut._report.summary import Block
from phicut._rules.base import Rule
from phicut._search.cells import Batch
from phicut._stats.design import LabelCounts, StudyDesign
from phicut._stats.digest import MOST_KEPT, Digest, LabelledRows, draw_digest
from phicut._stats.intervals import Interval
from phicut._stats.options import Options
from phicut._stats.survival import SurvivalCurve, survival_curve
from phicut.metrics._counts import Counts


class ScoreModel(Protocol):
    """What a model that gave the scores adds to a tuning's summary, and to its methods."""

    def blocks(self, tuning: Any) -> list[Block]: ...
    def methods(self) -> list[str]: ...


class Provenance(NamedTuple):
    rows: int  # that were used
    positives: int | None  # among those that have a label; None with several classes or labels
    dropped: int  # for a missing value
    groups: int | None
    weight_kind: str | None  # None with no weights
    prevalence: float | None  # in the field, if it is not the rows' own
    prevalence_interval: Interval | None  # if that was estimated
    n_resamples: int
    seed: int | None  # None for a generator, or for a fresh seed
    model: ScoreModel | None = None  # where the scores are those of ``phicut fit``
    labels: LabelCounts | None = None
    survival: Mapping[str, SurvivalCurve] | None = None  # for each of the rule's outcomes
    label_column: str | None = None  # these three as they were read, whatever a rule remembers
    score_column: str | None = None
    segment_column: str | None = None
    chose_direction: bool = False
    digest: Digest = Digest()  # of the labelled rows

    @property
    def labelled(self) -> int:
        return self.rows if self.labels is None else self.labels.labelled

    @property
    def estimated(self) -> bool:
        """Whether its counts are estimates, since some rows have no label."""
        return self.labelled < self.rows


def provenance_of(rows: int, dropped: int, design: StudyDesign, options: Options) -> Provenance:
    seed, estimated = options.random_state, options.estimated_prevalence
    given = design.as_given
    return Provenance(
        rows=rows,
        positives=None,
        dropped=dropped,
        groups=given.n_groups,
        weight_kind=None if given.weights is None else given.weight_kind,
        prevalence=None if design.prevalence is None else design.prevalence.share,
        prevalence_interval=None if estimated is None else estimated.interval,
        n_resamples=options.n_resamples,
        seed=int(seed) if isinstance(seed, numbers.Integral) else None,
        chose_direction=options.direction == "auto",
    )


def matrix_provenance(rows: Matrix, options: Options) -> Provenance:
    """The first class or label, with its score, is enough to know the rows by."""
    found = provenance_of(len(rows.mass), rows.dropped, rows.as_given, options)
    first = rows.truth == 0 if rows.truth.ndim == 1 else rows.truth[:, 0]
    known = rows.labelled[:, 0] if rows.known is None else rows.labelled[:, 0] & rows.known[:, 0]
    batch = Batch(rows.scores[:, 0], first, None if rows.unweighted else rows.mass_of(0))
    return found._replace(digest=LabelledRows.of(batch.rows(known)).digest())


def sample_provenance(
    sample: Sample, options: Options, rule: Rule | None = None, rows: Counts | None = None
) -> Provenance:
    """``rows`` are the numbers of them that the rule decided each way."""
    by_cuts = rule and rule._cuts and not rule._needs.costs and options.capacity is None
    found = provenance_of(sample.n_rows, sample.dropped, sample.design, options)
    found = found._replace(
        digest=_digest(sample, rows if by_cuts else None),
        label_column=sample.rule_template.label_column,
        score_column=sample.rule_template.score_column,
        segment_column=sample.extra_names.get("by"),
    )
    if (labels := sample.label_counts) is None:
        return found._replace(positives=int(sample.source.survey.rows[1].sum()))
    survival = _survival(rule, sample, labels.horizon) if rule and labels.horizon else None
    return found._replace(positives=labels.positives, labels=labels, survival=survival)


def _digest(sample: Sample, decided: Counts | None) -> Digest:
    """Many rows are not read again for it, where the counts at the rule's cuts tell them apart."""
    if sample.incomplete is not None:
        labelling = sample.incomplete.labelling
        weights = None if sample.incomplete.design.weights is None else labelling.mass
        rows = Batch(labelling.scores[sample.incomplete.score], labelling.positive, weights)
        found = LabelledRows.of(rows.rows(labelling.known)).digest()
        return found._replace(draw=draw_digest(labelling.draw))
    cells = sample.source.survey
    sizes = cells.rows.sum(axis=1)
    if not len(cells):
        return Digest()
    flagged = None if decided is None else np.array([decided.fp, decided.tp])
    if (flagged is None or sizes.sum() <= MOST_KEPT) and (held := sample.source.every_row):
        return LabelledRows.of(held).digest(flagged)
    return Digest.of_totals(sizes, cells.low[0], cells.high[-1], flagged)


def _survival(rule: Rule, sample: Sample, horizon: float) -> dict[str, SurvivalCurve]:
    rows = sample.design.follow_up(sample.extra_columns["follow_up"], sample.source.batch.positive)
    outcomes = outcomes_of(rule, sample)
    curves = {
        str(label): survival_curve(rows.take(outcomes == at), horizon)
        for at, label in enumerate(rule._outputs[0].outcomes)
    }
    return {name: curve for name, curve in curves.items() if curve is not None}
