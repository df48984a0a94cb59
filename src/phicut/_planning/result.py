"""What `plan` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from phicut._errors import counted
from phicut._report import phrases
from phicut._report.parts import Draw
from phicut._report.summary import Block, Lead, TextTable
from phicut._results.base import Reportable
from phicut.metrics._catalog import title_of


class Pilot(NamedTuple):
    """What a plan says of the rows that it was made from."""

    labels: int
    prevalence: float | None  # in the field, if it is not the rows' own


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Plan(Reportable):
    """How many random, labelled rows a study needs.

    Attributes
    ----------
    n_rows : int
    n_positives : int
        To be expected among them. The plan allows for there being more or fewer.
    width, power : float or None
        The median width of the interval, or the power, with that many rows.
    curve : mapping of int to float
        The same for other numbers of rows.
    protocol : str
        A sentence for the study's protocol.
    metric : str or None
        The one that will be tuned for, or whose interval is widest.
    prevalence : float
        The share of positives in the study.
    expected, constraints, confidence
        What was asked for. With a pilot, ``expected`` is None.
    warnings : tuple of str

    Examples
    --------
    >>> import phicut
    >>> needed = phicut.plan(expect={"recall": 0.95}, prevalence=0.5, constraints="recall>=0.8")
    >>> needed.power >= 0.8
    True
    """

    n_rows: int
    n_positives: int
    width: float | None
    power: float | None
    curve: Mapping[int, float]
    metric: str | None
    constraints: tuple[str, ...]
    expected: Mapping[str, float] | None
    prevalence: float
    confidence: float
    warnings: tuple[str, ...]
    _pilot: Pilot | None = None
    _exact: bool = False  # whether the power was summed, and not simulated

    _function = "plan"
    _figures_title = "Other sizes"

    @property
    def protocol(self) -> str:
        """A sentence for the study's protocol."""
        share = f"a prevalence of {100 * self.prevalence:.3g}%"
        if self._pilot is None:
            figures = (
                f"{title_of(name)} of {value:g}" for name, value in (self.expected or {}).items()
            )
            basis = f"Assuming {' and '.join(figures)} at {share}"
        else:
            basis = (
                f"Judging by a pilot of {counted(self._pilot.labels, 'labelled row')} with {share}"
            )
        return f"{basis}, a random sample of {self._size} {self._outcome()}."

    def _attributes(self) -> dict[str, Any]:
        return super()._attributes() | {"protocol": self.protocol}

    @property
    def _size(self) -> str:
        return f"{counted(self.n_rows, 'row')} (about {counted(self.n_positives, 'positive')})"

    @property
    def _measure(self) -> str:
        return "power" if self.width is None else "width"

    def _outcome(self) -> str:
        title, sure = title_of(self.metric or ""), phrases.percent(self.confidence)
        wanted = " and ".join(self.constraints)
        if self.power is None:
            limited = f" under {wanted}" if wanted else ""
            tuned = "" if self._pilot is None else f", at a cut that is tuned on them{limited},"
            return (
                f"gives a {sure} interval for {title}{tuned} with a median width of "
                f"{self.width:.2g}"
            )
        if self._pilot is None:
            level = phrases.percent(1 - self.confidence)
            return (
                f"has {self.power:.0%} power to show {wanted}, by exact one-sided tests at {level}"
            )
        return (
            f"has {self.power:.0%} power to tune a cut that is guaranteed to meet {wanted} with "
            f"{sure} confidence, and that keeps two thirds of the best such cut's gain in {title} "
            "over flagging every row or none"
        )

    def _summary(self) -> list[Block]:
        rows = [["rows", "positives", self._measure]]
        for size, value in self.curve.items():
            rows.append([f"{size:,}", f"{size * self.prevalence:,.0f}", phrases.figure(value)])
        in_field = phrases.prevalence_note(self._pilot and self._pilot.prevalence)
        return [Lead(f"The study needs {self._size}."), self.protocol, *in_field, TextTable(rows)]

    def _figures(self) -> dict[str, Draw]:
        from phicut._planning.figures import against_rows

        return {f"The {self._measure} against the number of rows": against_rows}

    def _assumptions(self) -> list[str]:
        rows = "The study's rows are independent, are drawn at random, and all get a label."
        if self._pilot is None:
            return [rows, "The rule is fixed beforehand, and gets what is expected of it."]
        return [rows, "They come from the pilot's population, and are scored by the same model."]

    def _methods(self) -> list[str]:
        if self._pilot is not None:
            how = (
                "Each simulated study was drawn from another resample of the pilot, whose labels "
                "were averaged with a smooth curve of risk, to allow for its sampling error."
            )
        elif self._exact:
            how = (
                "The power of Clopper and Pearson's bounds was summed over the possible counts, "
                "and the size is the least from which it stays high enough."
            )
        else:
            how = "Studies were simulated, each with a random number of positives."
        return [self.protocol, how]

    def _call(self) -> str:
        given = "y_true, y_score" if self.expected is None else f"expect={dict(self.expected)}"
        return f"phicut.plan({given}, ...)"
