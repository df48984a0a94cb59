"""Several labels, each of which only some rows have, as its own score decided.

Each label is tuned on its own pieces of the rows. Since one row may give several labels, the rule
is then measured on the labelled rows, each with the mass that it stands for on each side of a cut.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from phicut._classes.tables import Tally
from phicut._data.judging import DECISIONS
from phicut._data.labelling import numbered_segments
from phicut._data.matrix import Matrix
from phicut._errors import InputError, listed
from phicut._messages import Message
from phicut._rules.base import Rule
from phicut._rules.decisions import table_cells
from phicut._search.cells import Batch
from phicut._search.source import ArraySource
from phicut._stats.incomplete import IncompleteDesign
from phicut._stats.labelling import NO_DONOR, Donations, Labelling
from phicut._stats.study import Study


def with_donors(rows: Matrix, names: Sequence[str]) -> Matrix:
    """With each label's labelled rows weighted to stand for all the rows."""
    if rows.known is None:
        return rows
    if rows.mass.ndim == 2 or rows.design.weight_kind == "frequency":
        template = (
            "With several labels, {partial_labels:True} takes one column of importance weights. "
            "Take each label alone, or give each row once."
        )
        raise InputError(Message(template))
    studies = [_study(rows, at) for at in range(len(names))]
    if lacking := [
        n for n, own in zip(names, studies, strict=True) if own.design.unknown is not None
    ]:
        raise InputError(
            f"For {listed(lacking)}, part of the score's range has no label, and the figures "
            "depend on what those rows are. A small random audit of them is needed. Or take each "
            "such label alone, for the figures that can be known."
        )
    each = map(donations_of, studies)
    mass = np.column_stack([np.bincount(own.donors, own.mass, len(rows.mass)) for own in each])
    weights = np.where(mass.any(axis=1), mass.max(axis=1), rows.mass)
    design = rows.design.with_rows(weights, rows.design.groups)
    return rows._replace(mass=mass, design=design, studies=studies)


def _study(rows: Matrix, at: int) -> Study:
    assert rows.known is not None
    scores, columns = rows.scores[:, at], rows.extra_columns
    known, ones = rows.known[:, at], np.ones(len(scores))
    segments = numbered_segments(columns.get("by"), len(scores))
    labelling = Labelling(known, rows.truth[:, at], rows.mass, ones, (scores,), segments)
    outcomes = columns[DECISIONS][:, at].astype(np.intp) if DECISIONS in columns else None
    donations = labelling.donations(0, outcomes)
    positive = labelling.positive[donations.donors] & (donations.donors != NO_DONOR)
    batch = Batch(scores[donations.recipients], positive, donations.mass)
    return Study(ArraySource(batch), IncompleteDesign.of(rows.design, labelling, donations))


def donations_of(study: Study) -> Donations:
    assert isinstance(study.design, IncompleteDesign)
    return study.design.donations


def tallies_of_donors(rule: Rule, rows: Matrix) -> Iterator[Tally]:
    """A labelled row next to a cut may stand for rows on both its sides."""
    decided = rule._decide(rows.scores.T)
    for outcome in 0, 1:
        cells = table_cells(rule, np.full(rows.truth.T.shape, outcome), rows.truth)
        for study, own, decisions in zip(rows.studies, cells, decided, strict=True):
            recipients, donors, mass, *_ = donations_of(study)
            yield own, np.bincount(donors, mass * (decisions[recipients] == outcome), len(own))
