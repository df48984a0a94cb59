"""Showing how long work is going: in place on a terminal, and only its steps in a log."""

import shutil
import sys
import time

from phicut._report.summary import printable

_QUIET_SECONDS = 0.7


class Progress:
    def __init__(self) -> None:
        self.began, self.drawn = time.monotonic(), False

    def __call__(self, news: str, is_step: bool) -> None:
        seconds = time.monotonic() - self.began
        if not sys.stderr.isatty():
            print(*[printable(news) + "\n"] * is_step, end="", file=sys.stderr)
        elif is_step or seconds > _QUIET_SECONDS:
            line = f"{seconds:3.0f} s  {printable(news)}"[: shutil.get_terminal_size().columns - 1]
            # The cursor goes back to the start, so that any other output replaces the line.
            print(f"\x1b[K{line}\r", end="", file=sys.stderr, flush=True)
            self.drawn = True

    def clear(self) -> None:
        if self.drawn:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
            self.drawn = False
