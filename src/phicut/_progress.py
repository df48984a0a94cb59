"""Word of how long work is going, for whoever listens. By default nobody does."""

from collections.abc import Callable
from contextvars import ContextVar

# Called with the news, and whether it is a step that is worth a line in a log.
listener: ContextVar[Callable[[str, bool], None] | None] = ContextVar("listener", default=None)


def step(news: str) -> None:
    if hear := listener.get():
        hear(news, True)


def tick(news: str) -> None:
    if hear := listener.get():
        hear(news, False)
