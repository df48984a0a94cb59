"""The flags of a fixed capacity, which ``apply`` and ``evaluate`` share."""

from dataclasses import dataclass

from phicut._cli.options import option
from phicut._rules.capacity import Capacity


@dataclass(frozen=True)
class CapacityFlags:
    """How many rows can be acted on."""

    top: int | None = option(
        "--top K", "Ignore the cut, and flag at most K rows: by score, or by expected saving."
    )
    per: str | None = option("--per COLUMN", "Each row's period, or its date. Each gets K rows.")
    every: str | None = option("--every UNIT", "Cut the dates of --per by day, week or month.")

    def capacity(self) -> Capacity | None:
        return Capacity.of(self.top, self.per, self.every)
