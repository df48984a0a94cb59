"""`sample`: which rows to label."""

from typing import Any

import numpy as np

from phicut._data.audit import inspect_all
from phicut._data.arrays import rows_in_memory
from phicut._data.drawn import asked_among
from phicut._data.faults import raise_faults
from phicut._data.request import Columns
from phicut._data.rows import Policy
from phicut._labels import Label
from phicut._rules.base import Rule
from phicut._sampling.drawing import Survey
from phicut._sampling.result import Sampling
from phicut._sampling.rounds import NextRound, seed_of
from phicut._stats.options import Options, Seed
from phicut._stats.sampling import Asked, as_floats
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike


def sample(
    y_score: Any,
    n_rows: int,
    *,
    labels: Any = None,
    after: Sampling | None = None,
    metric: MetricLike | None = None,
    constraints: ConstraintsLike = (),
    guarantee: bool = False,
    rule: Rule | None = None,
    direction: str | None = None,
    pos_label: Label = None,
    confidence: float = 0.95,
    random_state: Seed = 0,
    data: Any = None,
) -> Sampling:
    """Choose which rows to label."""
    options = Options.among(locals())
    columns = Columns(labels, y_score).adding(label_chance=after)
    rows = rows_in_memory(columns, data, Policy(options.pos_label, keeps_unlabelled=True))
    scores = as_floats(rows.scores[0])
    if after is None:
        survey = Survey(seed_of(options))
        survey.add(0, scores)
        draw, asked = survey.finish(), Asked.none()
    else:
        rows, audit, _ = inspect_all(rows)
        raise_faults(audit, rows.origin)
        draw, asked = after._draw, asked_among(rows)
    next_round = NextRound(draw, asked, n_rows, options, rule)
    next_round.add(0, scores)
    return next_round.result(np.array(scores))
