"""What every result shares: equality, JSON, a summary and a page."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from phicut._errors import InputError
from phicut._files import PathLike, check_replaceable, plain, whole_file
from phicut._messages import Message
from phicut._report.parts import Draw, Explorer, Page
from phicut._report.summary import Block, as_html, as_text
from phicut._rules.base import Rule

_TITLES = {
    "tune": "Tuned rule",
    "evaluate": "Evaluation",
    "triage": "Triage",
    "compare": "Comparison",
    "calibrate": "Calibration",
    "monitor": "Monitoring",
    "sample": "Rows to label",
    "plan": "Study size",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """Immutable attributes. Two records are equal if their public attributes are."""

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as strict JSON holds them: NaN is None, and infinity text."""
        return {name: plain(value) for name, value in self._attributes().items()}

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and _same(self._attributes(), other._attributes())

    def __hash__(self) -> int:
        return hash(tuple(v for v in self._attributes().values() if isinstance(v, str)))

    def _attributes(self) -> dict[str, Any]:
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if not name.startswith("_")}


def _same(one: Any, other: Any) -> bool:
    """Equality that looks inside arrays, and for which NaN equals NaN."""
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    if np.shape(one) != np.shape(other):
        return False
    return bool(np.all((one == other) | ((one != one) & (other != other))))


def no_plot(result: object) -> InputError:
    return InputError(
        "A plot needs the result of tune or evaluate for two classes, not a "
        f"{type(result).__name__}. For the exact cut, use tune with method='exact'."
    )


def check_has_profile(result: Any) -> None:
    """Refuse to plot a result that has no figures along one score."""
    if result._profile is not None:
        return
    if np.isnan(getattr(result, "in_sample", result).counts).any():
        raise InputError("A plot needs labels all along the score. Label a small random audit.")
    if result._provenance.positives in (0, result._provenance.rows):
        raise InputError("These rows have one class, and a plot needs both. Add rows of the other.")
    if any(part._profile for part in (getattr(result, "segments", None) or {}).values()):
        raise InputError("These plots are of one threshold. Give one of the result's segments.")
    raise InputError("These plots are of one threshold, and this rule has none. Use to_html().")


class Result(Record, ABC):
    """A record that prints as a short summary, in a terminal or a notebook."""

    @abstractmethod
    def _summary(self) -> list[Block]: ...

    def _figure_for(self, plot: str) -> Draw:
        """What draws the figure that `phicut.plot` has under this name."""
        raise no_plot(self)

    def _blocks(self) -> list[Block]:
        warnings: tuple[str, ...] = getattr(self, "warnings", ())
        return [*self._summary(), *(Message("Warning: {}", warning) for warning in warnings)]

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return f"<div>{as_html(self._blocks())}</div>"


class Reportable(Result):
    """A result that also has a page, made of the parts below.

    A part that draws imports its module when it is called, since Matplotlib is slow to load.
    """

    warnings: tuple[str, ...]
    _function: ClassVar[str]  # the public one that returns it
    _figures_title: ClassVar[str] = "The scores"
    _has_rates: ClassVar[bool] = True  # such as sensitivity, which the page then explains

    def to_html(self, path: PathLike | None = None) -> str:
        """Make one self-contained page, for a reader with no Python.

        Parameters
        ----------
        path : str or path
            Where to write the page, if anywhere. It replaces only another of phicut's pages.

        Returns
        -------
        str
            The page.
        """
        if path is not None:
            check_replaceable(path, "page")
        page = self._page()
        if path is not None:
            with whole_file(path, "page") as file:
                file.write(page.encode())
        return page

    def _page(self, command: str = "", dialect: str = "ansi", notes: Sequence[str] = ()) -> str:
        from phicut._report.page import render_page

        page = Page(
            title=": ".join(filter(None, [_TITLES[self._function], self._subject_of_page()])),
            summary=[*self._summary(), *notes],
            warnings=self.warnings,
            appendix=self._appendix(),
            explorer=self._explorer(),
            figures=self._figures(),
            figures_title=self._figures_title,
            has_rates=self._has_rates,
            assumptions=self._assumptions(),
            methods=self._methods(),
            command=command or self._call(),
            rules=self._rules_on_the_page(),
        )
        return render_page(page, self, dialect)

    def _subject_of_page(self) -> str:
        """The columns that it is about, by which a reader can tell its tab from others."""
        return ""

    def _exported(self) -> Rule | None:
        """The rule to give as SQL, if it has one."""
        return getattr(self, "rule", None)

    def _rules_on_the_page(self) -> dict[str, Rule]:
        """By name."""
        rule = self._exported()
        return {} if rule is None else {"The rule": rule}

    def _appendix(self) -> dict[str, list[Block]]:
        """What follows the summary, by title."""
        return {}

    def _explorer(self) -> Explorer | None:
        return None

    def _figures(self) -> dict[str, Draw]:
        """By caption."""
        return {}

    @abstractmethod
    def _assumptions(self) -> list[str]: ...

    @abstractmethod
    def _methods(self) -> list[str]:
        """The sentences of a paper's methods paragraph."""

    @abstractmethod
    def _call(self) -> str:
        """The call that made it, in outline."""
