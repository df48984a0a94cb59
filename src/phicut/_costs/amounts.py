"""From ``costs=`` to the columns to read, and from the rows that were read to their costs."""

from collections.abc import Mapping
from typing import Any

from phicut._data.reader import make_sample
from phicut._data.request import Columns, is_matrix
from phicut._data.sample import Sample
from phicut._errors import InputError
from phicut._messages import Message, option
from phicut._rules.amounts import Costs
from phicut._stats.options import Options

Stated = Mapping[str, float | str | None]  # each cost's number, or its column's name if it has one


def with_amounts(columns: Columns, costs: Mapping[str, Any]) -> Columns:
    """The columns, with those of the costs that vary by row."""
    return columns.adding(**{role: c for role, c in costs.items() if not isinstance(c, float)})


def as_stated(costs: Mapping[str, Any], sample: Sample) -> Stated:
    given = Costs()._asdict() | dict(costs)
    return {role: sample.extra_names.get(role, cost) for role, cost in given.items()}


def costs_of(sample: Sample, stated: Stated) -> Costs:
    return Costs(**{role: sample.extra_columns.get(role, cost) for role, cost in stated.items()})


def read_priced_rows(
    columns: Columns, costs: Mapping[str, Any], options: Options, data: Any
) -> tuple[Sample, Stated]:
    if is_matrix(columns.scores, data):
        template = "{costs} takes one score per row, such as the positive class's. Give one column."
        raise InputError(Message(template))
    sample = make_sample(with_amounts(columns, costs), options, data, held_for=option("costs"))
    return sample, as_stated(costs, sample)
