"""Turns one job's orders into work items, and keeps what comes back beside their answers."""

import contextlib
import itertools
from collections.abc import Generator, Sequence
from typing import Any

from pytest_modelval.jobs.keys import CodeInputs
from pytest_modelval.records import orders
from pytest_modelval.records.job import Job
from pytest_modelval.records.work import ModelWarning, Reply, WorkItem, tallied
from pytest_modelval.spec.problems import GateError

# Yields the items that may run together, is sent their replies, and ends with a result.
type Steps[T] = Generator[list[WorkItem], list[Reply | None], T]

_MOST_PRINTED = 50_000


class Dispatcher:
    """Sends one job's orders."""

    def __init__(
        self, job: Job, scratch: str, turns: str | None, environment: str = "", traces_files: bool = False
    ) -> None:
        """`environment` and `traces_files` are the fields of each `WorkItem`."""
        self._environment = environment
        self._traces_files = traces_files
        self.files_read: set[tuple[str, str]] = set()
        self._job = job
        self._turns = turns
        self._secrets = job.secrets()
        self.scratch = scratch
        self.warnings: dict[str | None, list[ModelWarning]] = {}  # by model
        self.code_read = CodeInputs()
        self.printed = ""

    def item(self, order: orders.Order, may_use_threads: bool = False, lane: int | None = None) -> WorkItem:
        """Return the work item for an order."""
        model = self._job.models.get(order.model) if isinstance(order, orders.FitOrder) else None
        return WorkItem(
            order,
            self.scratch,
            self._job.import_folders,
            environment=self._environment,
            traces_files=self._traces_files,
            group=getattr(order, "model", None),
            activity=getattr(order, "activity", "scoring"),
            outputs=_outputs_of(order),
            is_heavy=isinstance(order, orders.FitOrder),
            may_use_threads=may_use_threads,
            cores=(model and model.threads) or 1,
            timeout=self._job.validation.timeout,
            lane=lane,
            runs_alone=isinstance(order, orders.RunRounds) and order.runs_alone,
            live_folder=self._job.live_folder,
            turns=self._turns,
            secrets=self._secrets,
        )

    def send(self, items: list[WorkItem]) -> Steps[list[Reply | None]]:
        """Run items together. One that a failure of its model has made pointless gets no reply."""
        replies = (yield items) if items else []
        for item, reply in zip(items, replies, strict=True):
            if reply:
                self._note(item, reply)
        return replies

    def pause(self) -> Steps[None]:
        """Wait until some other job has moved on."""
        yield []

    def answers(self, items: Sequence[WorkItem]) -> Steps[list[Any]]:
        """Run items together, and return their answers or raise the first error."""
        replies = [reply for reply in (yield from self.send(list(items))) if reply]
        for reply in replies:
            if reply.error:
                raise GateError(reply.error)
        return [reply.value for reply in replies]

    def answer(self, order: orders.Order, may_use_threads: bool = False) -> Steps[Any]:
        """Run one order, and return its answer."""
        return (yield from self.answers([self.item(order, may_use_threads)]))[0]

    def _note(self, item: WorkItem, reply: Reply) -> None:
        self.printed = (self.printed + reply.printed)[-_MOST_PRINTED:]
        self.files_read |= reply.files_read
        self.code_read.add(reply.local_modules, reply.variables)
        if reply.warnings:
            self.warnings[item.group] = tallied(self.warnings.get(item.group, []) + reply.warnings)


def _outputs_of(order: orders.Order) -> tuple[str, ...]:
    if not isinstance(order, orders.BatchOrder):
        return ()
    names = order.batch_file, orders.get_export_name(order.batch_file), getattr(order, "predictions_file", None)
    return tuple(filter(None, names))


def together(*work: Steps[None]) -> Steps[None]:
    """Run several jobs' steps side by side, so that their items share the cores."""
    waiting: dict[Steps[None], list[Reply | None] | None] = dict.fromkeys(work)
    while waiting:
        items = {}
        for steps, replies in waiting.items():
            with contextlib.suppress(StopIteration):
                items[steps] = next(steps) if replies is None else steps.send(replies)
        answers = iter((yield [item for own in items.values() for item in own]) if items else [])
        waiting = {steps: list(itertools.islice(answers, len(own))) for steps, own in items.items()}
