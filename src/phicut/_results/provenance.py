"""What a result rests on, for the methods that a paper must state."""

import numbers
from typing import Any, NamedTuple, Protocol

from phicut._data.sample import Sample
from phicut._report.summary import Block
from phicut._stats.design import StudyDesign
from phicut._stats.intervals import Interval
from phicut._stats.options import Options


class ScoreModel(Protocol):
    """What a model that gave the scores adds to a tuning's summary, and to its methods."""

    def blocks(self, tuning: Any) -> list[Block]: ...
    def methods(self) -> list[str]: ...


class Provenance(NamedTuple):
    rows: int  # that were used
    positives: int | None  # among them; None with several classes or labels
    dropped: int  # for a missing value
    groups: int | None
    weight_kind: str | None  # None with no weights
    prevalence: float | None  # in the field, if it is not the rows' own
    prevalence_interval: Interval | None  # if that was estimated
    n_resamples: int
    seed: int | None  # None for a generator, or for a fresh seed
    model: ScoreModel | None = None  # where the scores are those of ``phicut fit``


def provenance_of(rows: int, dropped: int, design: StudyDesign, options: Options) -> Provenance:
    seed, estimated = options.random_state, options.estimated_prevalence
    return Provenance(
        rows=rows,
        positives=None,
        dropped=dropped,
        groups=design.n_groups,
        weight_kind=None if design.weights is None else design.weight_kind,
        prevalence=None if design.prevalence is None else design.prevalence.share,
        prevalence_interval=None if estimated is None else estimated.interval,
        n_resamples=options.n_resamples,
        seed=int(seed) if isinstance(seed, numbers.Integral) else None,
    )


def sample_provenance(sample: Sample, options: Options) -> Provenance:
    negatives, positives = map(int, sample.source.survey.rows.sum(axis=1))
    found = provenance_of(negatives + positives, sample.dropped, sample.design, options)
    return found._replace(positives=positives)
