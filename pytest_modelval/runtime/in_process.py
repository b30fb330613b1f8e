"""Runs items in the calling process, for debuggers and coverage."""

from collections.abc import Callable

from pytest_modelval.records.work import Reply, WorkItem
from pytest_modelval.runtime.workers import OnFit, Workers
from pytest_modelval.usercode.progress import News


class InProcess:
    """One worker, which is the caller itself."""

    size = 1

    def __init__(self, lanes: Callable[[], Workers]) -> None:
        """`lanes` run the items that name an `environment`, which must not meet this process's modules."""
        from pytest_modelval.runtime.host import Host

        self._host = Host(self._announce, note=lambda _: None, may_exit=False)
        self._lanes = lanes
        self._task: WorkItem | None = None
        self._on_fit: OnFit | None = None

    @property
    def has_room(self) -> bool:
        return False  # nothing is gained by looking ahead, and two files' modules must not meet

    def try_start(self, item: WorkItem, threads: int = 1) -> bool:
        if self._task is not None or (item.environment and not self._lanes().try_start(item)):
            return False
        self._task = item
        return True

    def finished(self, timeout: float, on_fit: OnFit) -> list[tuple[WorkItem, Reply]]:
        item = self._task
        self._on_fit = on_fit
        if item is None:
            return []
        if item.environment:
            done = self._lanes().finished(timeout, on_fit)
            self._task = None if done else item
            return done
        try:
            return [(item, self._host.execute(item))]
        finally:
            self._task = None

    def _announce(self, news: News) -> None:
        if self._on_fit and self._task:
            self._on_fit(self._task, news)

    def close(self) -> None:
        """Forget the last file's modules. More items may follow."""
        self._host.close()
