"""What a result rests on, for the methods that a paper must state."""

import numbers
from typing import NamedTuple

from phicut._results.model import ModelFacts
from phicut._stats.design import StudyDesign
from phicut._stats.options import Options


class Provenance(NamedTuple):
    rows: int  # that were used
    positives: int | None  # among them; None with several classes or labels
    dropped: int  # for a missing value
    groups: int | None
    weight_kind: str | None  # None with no weights
    n_resamples: int
    seed: int | None  # None for a generator, or for a fresh seed
    model: ModelFacts | None = None  # where the scores are those of ``phicut fit``


def provenance_of(
    rows: int,
    positives: int | None,
    dropped: int,
    design: StudyDesign,
    options: Options,
) -> Provenance:
    seed = options.random_state
    return Provenance(
        rows,
        positives,
        dropped,
        design.n_groups,
        None if design.weights is None else design.weight_kind,
        options.n_resamples,
        int(seed) if isinstance(seed, numbers.Integral) else None,
    )
