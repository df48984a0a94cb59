"""Rival rules on the same rows: one bootstrap for all of them, and the cost of picking the best."""

from collections.abc import Sequence

import numpy as np

from phicut._arrays import Array
from phicut._stats.optimism import MOST_ERRORS
from phicut._stats.resampling import (
    CountTable,
    ratio,
)
from phicut._stats.study import Study


def paired_tables(
    flags: Sequence[Array], study: Study, count: int, rng: np.random.Generator
) -> list[tuple[CountTable, Array]]:
    """Each rule's table of passed and flagged rows, and its counts in the same replicates."""
    places = [2 * study.source.batch.positive + flagged for flagged in flags]
    entries = [(4 * at + own, None) for at, own in enumerate(places)]
    together = study.design.tabulate_together(entries, (2 * len(flags), 2))
    replicates = np.split(together.replicates(count, rng), len(flags))
    return [
        (study.design.tabulate(own, (2, 2)), r) for own, r in zip(places, replicates, strict=True)
    ]


def winners_optimism(merits: Array, errors: Array) -> float:
    """By how much the greatest of these estimates is expected to flatter its rule.

    ``errors`` has a row of their errors for each replicate. The estimates lie further apart than
    the truths, so they are first drawn together until their spread is what noise does not explain.
    """
    errors = errors - errors.mean(axis=0)
    noise, spread = errors.var(axis=1).mean(), merits.var()
    kept = np.sqrt(max(1 - noise / spread, 0)) if spread > 0 else 0
    # A rule that hardly varies, as one that flags nothing, cannot have had another's luck.
    deviations = errors.std(axis=0)
    scales = np.minimum(ratio(MOST_ERRORS * deviations[merits.argmax()], deviations), 1)
    winners = (kept * merits + errors).argmax(axis=1)
    return max(float(np.mean(errors[np.arange(len(errors)), winners] * scales[winners])), 0.0)
