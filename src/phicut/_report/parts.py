"""What a result hands to the page, beyond paragraphs and tables."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Draw = Callable[[Any, "Axes"], None]  # takes the result


class Explorer(NamedTuple):
    """The page's interactive section."""

    template: str  # its path within phicut; it sees the data as ``explorer``
    data: Mapping[str, Any]
    still: Draw  # its chart, for download
