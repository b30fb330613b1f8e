"""What the queue needs from whatever runs its items."""

from collections.abc import Callable
from typing import Protocol

from pytest_modelval.records.work import Reply, WorkItem
from pytest_modelval.usercode.progress import News

# The class that carries out orders. Workers import it by this name, and nothing here knows more of it.
HANDLER = "pytest_modelval.engine.handler:Handler"

# Told how much further an item has come.
OnFit = Callable[[WorkItem, News], None]


class Workers(Protocol):
    """Something that runs work items."""

    @property
    def size(self) -> int:
        """How many fits can run at once."""

    @property
    def has_room(self) -> bool: ...

    def try_start(self, item: WorkItem, threads: int = 1) -> bool:
        """Start an item if there is room for it, and tell whether there was."""

    def finished(self, timeout: float, on_fit: OnFit) -> list[tuple[WorkItem, Reply]]:
        """Wait for at most `timeout` seconds, and give the items that have ended."""

    def close(self) -> None:
        """End all work."""
