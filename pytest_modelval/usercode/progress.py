"""Lets code deep inside a work item tell how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class News(NamedTuple):
    """What an item has done since it last told."""

    started: int = 0  # fits, or batches of rows
    batches_ahead: int = 0


_listener: ContextVar[Callable[[News], None] | None] = ContextVar("progress", default=None)


@contextmanager
def counting(listener: Callable[[News], None]) -> Iterator[None]:
    """Within this, `listener` hears all news."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def tell(news: News) -> None:
    """Tell whoever listens."""
    if listener := _listener.get():
        listener(news)
