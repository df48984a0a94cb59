"""What a reader of a cost must not miss about the amounts."""

from collections.abc import Iterator

import numpy as np

from phicut._arrays import Array
from phicut._costs.means import Population
from phicut._errors import counted
from phicut._rules.amounts import Costs
from phicut._search.cells import Cells

_FEW, _MUCH = 5, 0.3  # so many rows with this share of a cost are said to carry it
_NEGLIGIBLE = 1e-4  # of a cost: rows that carry less need not be sorted
_CLEAR = 3  # standard errors, which chance passes once in 370 samples
_MATERIAL = 0.1  # in log odds for a standard deviation of the amount's logarithm


def amount_warnings(population: Population, flagged: Array) -> tuple[str, ...]:
    costs = population.costs
    choices = {"this rule": flagged, "flagging none": False, "flagging all": True}
    for whose, flags in choices.items() if costs.columns else ():
        if heavy := _tail_warning(population, population.paid(flags), whose):
            return _reversal_warning(costs) + heavy
    return _reversal_warning(costs)


def _tail_warning(population: Population, paid: Array, whose: str) -> tuple[str, ...]:
    parts = np.abs(paid) * population.shares
    total, copies = parts.sum(), population.sample.design.copies
    if not total > 0 or len(parts) <= _FEW:
        return ()
    each = parts if copies is None else parts / copies
    costliest = np.flatnonzero(each >= _NEGLIGIBLE * total)
    costliest = costliest[np.argsort(-each[costliest])]
    rows = np.ones(len(costliest)) if copies is None else copies[costliest]
    carried = np.interp(_FEW, np.append(0, rows.cumsum()), np.append(0, parts[costliest].cumsum()))
    if carried < _MUCH * total:
        return ()
    return (
        f"Just {_FEW} rows carry {carried / total:.0%} of the cost of {whose}. With so heavy a "
        "tail, new rows may cost more than the interval allows. Add rows, or cap the amounts.",
    )


def _reversal_warning(costs: Costs) -> tuple[str, ...]:
    rows = (costs.fn < costs.tp) | (costs.fp < costs.tn)
    if not np.any(rows):
        return ()
    where = counted(int(rows.sum()), "row") if np.ndim(rows) else "every row"
    return (
        f"In {where}, a mistake costs less than the right decision. A negative cost counts as a "
        "benefit. If that is not meant, as for a refund, give its size or 0.",
    )


def dependence_warnings(population: Population, cells: Cells) -> Iterator[str]:
    """A score test of each amount's logarithm, among rows of about the same score."""
    scores, positive, weights = population.batch
    costs, stated = population.costs, population.stated
    if not costs.columns:
        return
    cell = np.searchsorted(cells.low[1:], scores, side="right")
    mass = 1.0 if weights is None else weights / weights.mean()
    sizes = np.bincount(cell, None if weights is None else mass)
    rates = np.bincount(cell, positive * mass) / sizes
    for role, amounts in costs.columns.items():
        if amounts.min() == amounts.max():
            continue
        level = np.arcsinh(amounts / (np.median(np.abs(amounts)) / 10 or np.abs(amounts).mean()))
        level /= level.std() or 1
        level -= (np.bincount(cell, level * mass) / sizes)[cell]
        information = np.bincount(cell, level * level * mass) @ (rates * (1 - rates))
        level *= mass
        level *= positive - rates[cell]
        total, variance = level.sum(), population.spread(level[None]).item()
        if total**2 > _CLEAR**2 * variance and abs(total) > _MATERIAL * information > 1e-9:
            name = f"The cost {role}" + (f" ({stated[role]})" if stated[role] else "")
            yield (
                f"{name} predicts the label beyond the score: at the same score, rows where it is "
                f"larger are {'more' if total > 0 else 'less'} often positive. The estimate holds, "
                "but the rule would do better if the model had this amount as a feature."
            )
