"""Showing how long work is going: in place on a terminal, and only its steps in a log."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

from phicut import _progress
from phicut._report.summary import printable

_QUIET_SECONDS = 0.7  # work that ends sooner would only make the line flicker


@contextlib.contextmanager
def show_progress() -> Iterator[None]:
    """Within this block, show how long work is going, as the command does.

    It writes to standard error. A terminal or a notebook gets one line, which changes in place
    and then goes. A log gets a line for each step of `PlugInClassifier.fit`, and nothing else.

    Examples
    --------
    >>> import phicut
    >>> with phicut.show_progress():
    ...     best = phicut.optimize([0, 0, 1], [0.1, 0.2, 0.9])
    """
    listening = _progress.listener.set(progress := Progress())
    try:
        yield
    finally:
        progress.clear()
        _progress.listener.reset(listening)


class Progress:
    """A listener that loads Rich only once there is something to draw."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self.live: Any = None

    def __call__(self, news: str, is_step: bool) -> None:
        seconds = time.monotonic() - self.began
        if (sys.stderr.isatty() or "ipykernel" in sys.modules) and (
            is_step or seconds > _QUIET_SECONDS
        ):
            self._draw(f"{seconds:3.0f} s  {printable(news)}")
        elif is_step:
            print(printable(news), file=sys.stderr)

    def clear(self) -> None:
        if self.live:
            self.live.stop()

    def _draw(self, line: str) -> None:
        from rich import console, control, live, text

        screen = console.Console(stderr=True)
        self.live = self.live or live.Live(console=screen, transient=True, redirect_stdout=False)
        shown = text.Text(line, no_wrap=True, overflow="ellipsis", end="")
        # The cursor goes back to the start, so that rows on standard output replace the line.
        self.live.update(console.Group(shown, control.Control.move_to_column(0)), refresh=True)
        self.live.start(refresh=True)
