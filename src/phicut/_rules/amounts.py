"""What each of the four outcomes costs: one number, or an amount for each row."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array, as_number_column, check_lengths, refuse_rows
from phicut._errors import InputError, check_choice, excerpt
from phicut._messages import Message

LARGEST = 1e100  # beyond it an amount counts as infinite, since its cube would overflow
TOO_LARGE = f"infinite, or beyond {LARGEST:g},", "Give finite amounts."  # the cause and the remedy


class Costs(NamedTuple):
    """Each is a float, or an array of them."""

    tp: Any = 0.0
    fp: Any = 0.0
    fn: Any = 0.0
    tn: Any = 0.0

    @property
    def columns(self) -> dict[str, Array]:
        return {role: cost for role, cost in self._asdict().items() if np.ndim(cost)}

    def rows(self, index: Any) -> "Costs":
        return self._replace(**{role: cost[index] for role, cost in self.columns.items()})

    def gains(self, risks: Any) -> Any:
        """What flagging is expected to save. SQL and Polars do these steps in this order."""
        wasted = self.fp - self.tn
        return risks * (self.fn - self.tp + wasted) - wasted

    def paid(self, positive: Array, flagged: Any) -> Array:
        if_flagged = np.where(positive, self.tp, self.fp)
        return np.asarray(np.where(flagged, if_flagged, np.where(positive, self.fn, self.tn)))


def given_costs(costs: Any) -> dict[str, Any]:
    """The entries of ``costs=``, with each number checked. Columns and names stay as they are."""
    if not isinstance(costs, Mapping) or not costs:
        template = "{costs!s} must map some of tp, fp, fn and tn to a number or a column, not {}."
        raise InputError(Message(template, excerpt(costs)))
    found = {}
    for role, cost in costs.items():
        check_choice("cost", role, Costs._fields)
        if cost is None or isinstance(cost, numbers.Number) or getattr(cost, "shape", 1) == ():
            cost = one_cost(role, cost)
        found[role] = cost
    return found


def one_cost(role: str, cost: Any) -> float:
    number = float(as_number_column([cost.item() if hasattr(cost, "item") else cost], role)[0])
    if not abs(number) <= LARGEST:
        raise InputError(f"The cost {role} is {excerpt(cost)}. Give a finite number, or a column.")
    return number


def unusable(amounts: Array) -> Array:
    return np.asarray(~(np.abs(amounts) <= LARGEST))


def checked_amounts(costs: Mapping[str, Any], **beside: Array) -> dict[str, Any]:
    """`given_costs`, with each column as floats, for a caller that has no ``data=``."""
    found = dict(costs)
    for role, cost in costs.items():
        if isinstance(cost, str):
            raise InputError(
                f"The cost {role} must be a number or each row's amount here, not the name "
                f"{excerpt(cost)}. Pass the column itself, as in frame[{excerpt(cost)}]."
            )
        if isinstance(cost, float):
            continue
        name = f"The cost {role}"
        found[role] = amounts = as_number_column(cost, name).astype(np.float64, copy=False)
        check_lengths({**beside, f"the cost {role}": amounts})
        if (faulty := unusable(amounts)).any():
            refuse_rows(np.isnan(amounts), f"{name} is NaN or missing", "Drop or fill those rows.")
            refuse_rows(faulty, f"{name} is {TOO_LARGE[0]}", TOO_LARGE[1])
    return found
