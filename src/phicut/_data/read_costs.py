"""Reading a table's scores, labels and columns of costs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._data.costs import RawCosts
from phicut._data.frames import check_name
from phicut._data.matrices import for_the_caller, read_numbers, read_targets
from phicut._data.sample import Columns
from phicut._data.samples import check_loaded, opened
from phicut._labels import Label
from phicut._messages import option
from phicut._rules.amounts import Costs
from phicut._rules.base import Rule


def read_costs(
    data: Any, columns: Columns, costs: Mapping[str, Any], pos_label: Label, rule: Rule | None
) -> RawCosts:
    """``rule`` is the one that the rows are to judge, if they are not to choose one."""
    with opened(data, columns, local_for=option("costs")) as (table, _):
        score = table.find(str(columns.scores))
        named = {
            role: table.find(str(check_name(cost)))
            for role, cost in costs.items()
            if not isinstance(cost, float)
        }
        names = list(dict.fromkeys([score, *named.values()]))
        numbers = read_numbers(table, names[:1], rule if rule and rule._is_one_cut else None)
        check_loaded(numbers.nbytes * len(names), option("costs"))
        read = {name: read_numbers(table, [name])[:, 0] for name in names[1:]}
        scores = read[score] = np.ravel(numbers)
        if rule is None and (limits := table.limits.get(score)):
            scores = limits.merged(scores, score)
        raw = for_the_caller(read_targets(table, columns, pos_label, scores), table, data)
        stated = Costs()._asdict() | dict(costs) | named
        found = Costs(
            **stated | {r: read[name].astype(float, copy=False) for r, name in named.items()}
        )
        wording = replace(raw.wording, score=f"Column {score!r}")
        about = (score, raw.label_columns[0]), raw.policy, wording, raw.notes
        return RawCosts(raw.rest, found, stated, *about)
