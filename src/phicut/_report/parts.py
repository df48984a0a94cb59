"""What a result hands to the page."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from phicut._report.summary import Block
from phicut._rules.base import Rule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Draw = Callable[[Any, "Axes"], None]  # takes the result


class Explorer(NamedTuple):
    """The page's interactive section."""

    template: str  # its path within phicut; it sees the data as ``explorer``
    data: Mapping[str, Any]
    still: Draw  # its chart, for download


class Page(NamedTuple):
    """All that a page shows."""

    title: str  # of its tab
    summary: Sequence[Block]
    warnings: Sequence[str]
    appendix: Mapping[str, Sequence[Block]]  # by title
    explorer: Explorer | None
    figures: Mapping[str, Draw]  # by caption
    figures_title: str
    has_rates: bool
    assumptions: Sequence[str]
    methods: Sequence[str]
    command: str
    rules: Mapping[str, Rule]  # to give as SQL, by what the page calls each
