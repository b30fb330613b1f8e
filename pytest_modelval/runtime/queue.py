"""One queue for the whole run. Earlier files go first, and later ones fill any core that would idle."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pytest_modelval.records.work import Reply, WorkItem
from pytest_modelval.runtime.workers import Workers
from pytest_modelval.usercode.progress import News

# Yields the items that may run together, and is sent their replies: None for those that a failure made pointless.
# To yield none is to pause until other work has moved on.
Work = Generator[list[WorkItem], list[Reply | None], Any]

_TICK_SECONDS = 0.2


@dataclass
class Progress:
    """How far one file's fits have come."""

    title: str
    fits: int = 0
    batches: int = 0  # of rows, for a function
    started_fits: int = 0  # and batches
    since: float = field(default_factory=time.monotonic)


@dataclass(eq=False)
class Ticket:
    """One file's place in the queue."""

    steps: Work
    progress: Progress
    is_done: bool = False
    result: Any = None
    waiting: deque[WorkItem] = field(default_factory=deque)
    replies: dict[WorkItem, Reply | None] = field(default_factory=dict)
    running: int = 0


class Queue:
    """Hands each ticket's items to the workers, and their replies back to the ticket."""

    def __init__(self, workers: Callable[[], Workers], show: Callable[[Progress | None], None]) -> None:
        self._workers = workers
        self._show = show
        self._active: list[Ticket] = []
        self._owners: dict[WorkItem, Ticket] = {}

    def admit(self, ticket: Ticket) -> Ticket:
        """Add a ticket after the others, and run its steps as far as their first items."""
        self._active.append(ticket)
        self._advance(ticket, None)
        return ticket

    def wait(self, ticket: Ticket, upcoming: Iterator[Callable[[], Ticket]]) -> Any:
        """Run until `ticket` is done. Each of `upcoming` admits a later file."""
        try:
            while not ticket.is_done:
                workers = self._workers()
                self._dispatch(workers)
                while workers.has_room and len(self._active) <= workers.size and (admit := next(upcoming, None)):
                    admit()
                    self._dispatch(workers)
                for item, reply in workers.finished(_TICK_SECONDS, partial(self._count_fits, ticket)):
                    self._receive(item, reply)
                self._show(ticket.progress)
        finally:
            self._show(None)
        return ticket.result

    def _count_fits(self, shown: Ticket, item: WorkItem, news: News) -> None:
        progress = self._owners[item].progress
        progress.started_fits += news.started
        progress.batches += news.batches_ahead
        self._show(shown.progress)

    def _dispatch(self, workers: Workers) -> None:
        for ticket in self._active:
            passed_over: list[WorkItem] = []
            while ticket.waiting and len(passed_over) <= workers.size:
                item = ticket.waiting.popleft()
                if workers.try_start(item, self._spare_cores(ticket, item, workers.size)):
                    self._owners[item] = ticket
                    ticket.running += 1
                    continue
                passed_over.append(item)
                if item.lane is None:
                    break
            ticket.waiting.extendleft(reversed(passed_over))

    def _spare_cores(self, ticket: Ticket, item: WorkItem, cores: int) -> int:
        """The last items of a run may use the cores that would otherwise idle: the fifth fold on two cores."""
        last_wave = len(ticket.replies) % cores
        if (
            not item.may_use_threads
            or sum(bool(other.replies) for other in self._active) > 1
            or len(ticket.waiting) >= last_wave
        ):
            return 1
        return cores // last_wave

    def _receive(self, item: WorkItem, reply: Reply) -> None:
        ticket = self._owners.pop(item)
        ticket.replies[item] = reply
        ticket.running -= 1
        if reply.error is not None:
            ticket.waiting = deque(
                other for other in ticket.waiting if (other.scratch, other.group) != (item.scratch, item.group)
            )
        if not (ticket.running or ticket.waiting):
            self._advance(ticket, list(ticket.replies.values()))
            for paused in [other for other in self._active if not other.replies]:
                self._advance(paused, [])

    def _advance(self, ticket: Ticket, replies: list[Reply | None] | None) -> None:
        try:
            items = next(ticket.steps) if replies is None else ticket.steps.send(replies)
        except StopIteration as stop:
            ticket.is_done = True
            ticket.result = stop.value
            self._active.remove(ticket)
        else:
            ticket.waiting = deque(items)
            ticket.replies = dict.fromkeys(items)
