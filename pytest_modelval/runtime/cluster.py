"""Runs fits on a Dask cluster. Loading and summarising stay on this machine."""

import contextlib
import importlib
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_modelval.records.files import write_atomically
from pytest_modelval.records.work import SHARED_INPUT, Reply, WorkItem
from pytest_modelval.runtime.dask_worker import release_remotely, run_remotely, version_mismatch, versions
from pytest_modelval.runtime.lanes import Lanes
from pytest_modelval.runtime.workers import OnFit
from pytest_modelval.spec.problems import GateError, import_extra
from pytest_modelval.usercode.progress import News

_CONNECT_SECONDS = 5
_ATTEMPTS = 3
_POLL_SECONDS = 0.005
_PATIENCE = "distributed.comm.timeouts.connect"


@dataclass
class _Submitted:
    item: WorkItem
    future: Any
    attempts: int


class Cluster:
    """Workers on a Dask cluster, with local ones for the light items."""

    def __init__(self, address: str, local: Lanes) -> None:
        self._local = local
        self._run = os.urandom(8).hex()
        self._submitted: list[_Submitted] = []
        self._failed: list[tuple[WorkItem, Reply]] = []
        self._prepared: dict[str, Any] = {}
        self._last_seen = self._last_counted = time.monotonic()
        distributed = import_extra("distributed", "dask", "--modelval-dask")
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except Exception as error:
            raise GateError(f"cannot reach a Dask scheduler at {address}", str(error)) from None
        self._address = address
        self._versions = versions()
        dask = importlib.import_module("dask")
        self._workerless_seconds: float = 2 * dask.utils.parse_timedelta(dask.config.get(_PATIENCE))
        try:
            self._await_worker()
        except GateError:
            self._client.close()
            raise
        self.size: int = max(1, sum(self._client.nthreads().values()))

    def _await_worker(self) -> None:
        """An adaptive cluster starts a worker only for a task, so waiting for one is not enough."""
        try:
            theirs = self._client.submit(versions, pure=False).result(timeout=self._workerless_seconds)
        except TimeoutError:
            raise GateError(
                f"the Dask scheduler at {self._address} has no workers free after {self._workerless_seconds:g} seconds",
                f"To wait longer, raise Dask's setting {_PATIENCE}.",
            ) from None
        except Exception as error:
            raise GateError(
                "the Dask workers cannot run pytest-modelval", f"Install it on each of them. ({error!r})"
            ) from None
        if mismatch := version_mismatch(theirs, self._versions):
            raise GateError(mismatch)

    @property
    def has_room(self) -> bool:
        return len(self._submitted) < self.size and self._local.has_room

    def try_start(self, item: WorkItem, threads: int = 1) -> bool:
        if item.environment or item.runs_alone or not item.is_heavy:
            return self._local.try_start(item, threads)
        if len(self._submitted) >= 2 * self.size:  # one waiting for each that runs hides the round trip
            return False
        self._submit(item, attempts=1)
        return True

    def _submit(self, item: WorkItem, attempts: int) -> None:
        try:
            self._prepared = {
                scratch: data
                for scratch, data in self._prepared.items()
                if os.path.isdir(scratch) and data.status == "finished"
            }
            if item.scratch not in self._prepared:
                if not self._client.nthreads():
                    self._await_worker()
                content = Path(item.scratch, SHARED_INPUT).read_bytes()
                self._prepared[item.scratch] = self._client.scatter(
                    [content], broadcast=True, hash=False, timeout=self._workerless_seconds
                )[0]
            future = self._client.submit(
                run_remotely, self._run, item, self._prepared[item.scratch], self._versions, pure=False
            )
            self._submitted.append(_Submitted(item, future, attempts))
        except GateError as error:
            self._failed.append((item, Reply(error=str(error))))
        except Exception as error:
            self._retry(item, attempts, error)

    def _retry(self, item: WorkItem, attempts: int, error: BaseException) -> None:
        # Dask itself reruns a dead worker's tasks. This is for when the data went down with it.
        self._prepared.pop(item.scratch, None)
        if attempts < _ATTEMPTS and self._client.status == "running":
            self._submit(item, attempts + 1)
        else:
            self._failed.append((item, Reply(error=f"the Dask cluster could not run a task: {error!r}")))

    def finished(self, timeout: float, on_fit: OnFit) -> list[tuple[WorkItem, Reply]]:
        done = self._local.finished(_POLL_SECONDS if self._submitted else timeout, on_fit)
        for entry in [entry for entry in self._submitted if entry.future.done()]:
            self._submitted.remove(entry)
            try:
                reply, fits, outputs = entry.future.result()
                for name, content in outputs.items():
                    write_atomically(os.path.join(entry.item.scratch, name), content)
            except GateError as error:
                reply = Reply(error=str(error))
                fits = 0
            except Exception as error:
                self._retry(entry.item, entry.attempts, error)
                continue
            on_fit(entry.item, News(started=fits))
            done.append((entry.item, reply))
        self._give_up_if_deserted()
        done = done + self._failed
        self._failed = []
        return done

    def _give_up_if_deserted(self) -> None:
        now = time.monotonic()
        if now - self._last_counted < 2:
            return
        self._last_counted = now
        with contextlib.suppress(Exception):
            threads = sum(self._client.nthreads().values())
            self.size = max(1, threads)  # an adaptive cluster grows
            if threads or not self._submitted:
                self._last_seen = now
        if now - self._last_seen > self._workerless_seconds:
            self._failed += [
                (entry.item, Reply(error="the Dask cluster has no workers left")) for entry in self._submitted
            ]
            self._submitted = []

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._client.cancel([entry.future for entry in self._submitted])
            self._client.run(release_remotely, self._run, on_error="ignore")
        self._client.close()
        self._local.close()
