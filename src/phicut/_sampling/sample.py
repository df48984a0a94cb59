"""`sample`: which rows to label."""

from dataclasses import replace
from typing import Any

import numpy as np

from phicut._data.arrays import in_memory, rows_in_memory
from phicut._data.audit import has_label, inspect_all
from phicut._data.faults import two_classes
from phicut._data.labelling import asked_of
from phicut._data.request import Columns, is_matrix
from phicut._data.rows import LABELLED, POSITION, UNASKED, Policy, Rows
from phicut._errors import InputError, excerpt
from phicut._labels import Label
from phicut._rules.base import Rule
from phicut._rules.threshold import ThresholdRule
from phicut._sampling.aims import aim_of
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
    """Choose which rows to label, so that few labels tune a cut or audit a rule.

    Every row keeps some chance of being chosen, and none is chosen twice. Two or three rounds do
    better than one, since each uses the labels so far.

    Parameters
    ----------
    y_score : array-like of shape (n,), or a column's name
        Of all the rows, in the same order in every round. They need not be probabilities.
    n_rows : int
        How many rows to choose in this round.
    labels : array-like of shape (n,), or a column's name
        The labels so far, which are missing elsewhere. Any that no round asked for is set aside.
    after : Sampling
        The round before. With no ``metric``, ``constraints`` or ``rule``, its aim is kept.
    metric, constraints, guarantee, direction, confidence
        As they will be given to `tune`, or to `evaluate`.
    rule : ThresholdRule, TriageRule or SegmentRule
        Choose rows to measure this rule, and not to find a cut. Its aim is the default.
    pos_label : label
        As in `tune`.
    random_state : int, Generator or None
        That of the first round settles the later ones too.
    data : frame, mapping of columns, or path
        The columns are read into memory. For a file of any size, use the command ``phicut sample``.

    Returns
    -------
    Sampling

    References
    ----------
    Neyman (1934). On the two different aspects of the representative method. Journal of the Royal
    Statistical Society 97(4), 558–625.

    Ohlsson (1995). Coordination of samples using permanent random numbers. In Business Survey
    Methods, 153–169. Wiley.

    Examples
    --------
    >>> import numpy as np, phicut
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.random(20_000) < 0.02
    >>> scores, labels = rng.normal(size=20_000) + 3 * truth, np.full(20_000, np.nan)
    >>> batch = sample(scores, 100)
    >>> labels[batch.rows] = truth[batch.rows]
    >>> batch = sample(scores, 200, labels=labels, after=batch)
    >>> labels[batch.rows] = truth[batch.rows]
    >>> phicut.tune(labels, scores, label_chance=batch).labelling["labelled"]
    300
    """
    options = Options.among(locals())
    _check_arguments(y_score, labels, after, data)
    if rule is not None:
        _, options = aim_of(options, rule)
    positive = rule._classes[1] if rule and pos_label is None else options.pos_label
    policy = Policy(positive, judging=True, keeps_unlabelled=True)
    columns = Columns(labels, y_score).adding(label_chance=after)
    if data is None or in_memory(data):
        rows = rows_in_memory(columns, data, policy)
    else:
        from phicut._data.sources import whole_rows

        rows = whole_rows(columns, data, policy, {} if rule is None else {None: rule})
    scores = as_floats(rows.scores[0])
    if after is None:
        _check_unlabelled(rows)
        survey = Survey(seed_of(options, rule))
        survey.add(0, scores)
        draw, asked, unasked = survey.finish(), Asked.none(), 0
    else:
        draw, asked = after._draw, checked_asked(rows)
        unasked = int(rows.extra_columns[UNASKED].sum())
    if isinstance(rule, ThresholdRule):
        rule = rule._exact_for(rows.scores[0].dtype)
    next_round = NextRound(draw, asked, n_rows, options, rule)
    next_round.add(0, scores)
    return next_round.result(scores, unasked)


def _check_arguments(y_score: Any, labels: Any, after: Any, data: Any) -> None:
    if is_matrix(y_score, data):
        raise InputError("sample takes one score per row. Pass one column, such as proba[:, 1].")
    if after is not None and not isinstance(after, Sampling):
        raise InputError(f"after must be what the last round returned, not {excerpt(after)}.")
    if after is not None and labels is None:
        raise InputError("after needs labels: one for each row, and missing where there is none.")


def _check_unlabelled(rows: Rows) -> None:
    if any(has_label(labels).any() for labels in rows.labels):
        raise InputError(
            "labels needs after, the round that asked for them. Labels that came in another "
            "way cannot be used here, since their chances are not known: leave them out."
        )


def checked_asked(rows: Rows) -> Asked:
    """From unchecked rows that came with their draw, and include all that it asked for."""
    scored = np.flatnonzero(rows.extra_columns["label_chance"])
    places = rows.extra_columns[POSITION][scored]
    origin, locate = rows.origin, rows.origin.locate
    rows, audit, _ = inspect_all(rows.take(scored))
    # Unlike a result, a round can do with labels of one class, or with none.
    policy = replace(origin.policy, keeps_unlabelled=False)
    if audit.labels:
        two_classes(
            audit, replace(origin, policy=policy, locate=lambda at: locate((0, places[at[1]])))
        )
    return asked_of(rows, rows.extra_columns[LABELLED], rows.batch().positive)
