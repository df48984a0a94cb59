"""What a result rests on, for the methods that a paper must state."""

import numbers
from typing import NamedTuple

from phicut._results.model import ModelFacts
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
    groups: int | None,
    weighted: bool,
    options: Options,
) -> Provenance:
    seed = options.random_state
    return Provenance(
        rows,
        positives,
        dropped,
        groups,
        options.weight_kind if weighted else None,
        options.n_resamples,
        int(seed) if isinstance(seed, numbers.Integral) else None,
    )
