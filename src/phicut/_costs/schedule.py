"""A cost rule as a person can follow it: its cut on the score at a few typical amounts."""

import itertools

import numpy as np

from phicut._arrays import Array
from phicut._costs.means import Stated
from phicut._report.summary import Block, TextTable
from phicut._rules.amounts import Costs
from phicut._rules.base import FEWEST_SHOWN
from phicut._rules.costs import CostRule
from phicut._rules.threshold import ThresholdRule, spell
from phicut._search.midpoints import roundest_between

# The quantiles between which an amount is shown, for one column of amounts, for two and for more.
_SHARES = (0.02, 0.2, 0.4, 0.6, 0.8, 0.95, 0.995), (0.02, 0.35, 0.7, 0.99), (0.02, 0.5, 0.98)


def schedule(rule: CostRule, costs: Costs, stated: Stated) -> list[Block]:
    """Nothing where the costs are flat, since the rule then states its one threshold."""
    names = {role: str(stated[role] or f"cost {role}") for role in costs.columns}
    columns = {names[role]: amounts for role, amounts in costs.columns.items()}
    if not columns or rule._cut._is_constant:
        return []
    shares = _SHARES[min(len(columns), len(_SHARES)) - 1]
    rows = []
    for amounts in itertools.product(*(_typical(each, shares) for each in columns.values())):
        given = dict(zip(columns, amounts, strict=True))
        cut = rule._threshold_at(costs._replace(**{r: given[name] for r, name in names.items()}))
        rows.append([*map(spell, amounts), _scores_flagged(cut)])
    if not rows:
        return []
    told = f"The cut on {rule._cut._subject()} moves with the costs. At some typical ones:"
    return [told, TextTable([[*columns, "flag when the score is"], *rows])]


def _typical(amounts: Array, shares: tuple[float, ...]) -> list[float]:
    """The roundest number in each stretch of several rows, so that none tells a row's amount."""
    ordered, step = np.sort(amounts), FEWEST_SHOWN
    start, last = max(step - 1, int(shares[0] * len(ordered))), len(ordered) - step
    found = []
    for share in shares[1:]:
        end = min(int(share * len(ordered)), last)
        if end - start >= step:
            low, high = float(ordered[start]), float(ordered[end])
            inside = roundest_between(low, high, ordered.dtype)
            found.append(low if inside is None else inside[1])
            start = end
    return list(dict.fromkeys(found))


def _scores_flagged(cut: ThresholdRule) -> str:
    return "never" if cut.threshold is None else cut._range()
