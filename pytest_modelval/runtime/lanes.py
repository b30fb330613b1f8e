"""Worker processes that each run one item at a time, so that a crash or a hang has one owner."""

import contextlib
import os
import re
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from pytest_modelval.records.work import Reply, WorkItem
from pytest_modelval.runtime.fork_server import ForkServer, tail_of, worker_environment
from pytest_modelval.runtime.workers import OnFit
from pytest_modelval.spec import secrets
from pytest_modelval.spec.problems import GateError, shown_path
from pytest_modelval.usercode import deadline
from pytest_modelval.usercode.progress import News

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_FRAME = re.compile(r'  File "(.+)", line (\d+) in (.+)')
_PLUMBING = ("pytest_modelval", "multiprocessing", "<", "contextlib")


@dataclass(frozen=True)
class WorkerEnvironment:
    """What an isolated set of workers runs in, in place of this process's state."""

    variables: dict[str, str]
    directory: str
    search_path: list[str]
    initializer: str  # `module:function`, which each worker calls before its first item
    server: ForkServer | None  # None for the run's own


@dataclass(eq=False)
class Lane:
    """One worker process, and what it has last run."""

    server: ForkServer
    pid: int
    connection: Connection[Any, Any]
    log: str
    log_read: int = 0
    import_folders: tuple[str, ...] = ()  # whose modules it has run
    scratch: str = ""
    surroundings: object = None
    item: WorkItem | None = None

    def new_output(self) -> str:
        """Return what the worker has printed since this was last called."""
        size = os.path.getsize(self.log) if os.path.exists(self.log) else 0
        start = self.log_read
        self.log_read = size
        with secrets.keeping(self.item.secrets if self.item else {}):
            return secrets.masked(tail_of(self.log, start)) if size > start else ""

    def has_died(self) -> bool:
        """Tell whether an idle worker is gone. Only then is there anything to read."""
        try:
            return self.connection.poll()
        except OSError:  # on Windows
            return True

    def end(self) -> int | None:
        """End the worker."""
        code = self.server.end_worker(self.pid)
        self.connection.close()
        return code


class Lanes:
    """The workers on this machine."""

    def __init__(self, server: ForkServer, jobs: int | None, sharers: int = 1) -> None:
        """With `jobs` unset, take an equal part of the cores among `sharers`."""
        self._scratch = server.scratch
        self._jobs = jobs
        self._sharers = sharers
        self._server = server
        self._lanes: dict[tuple[str, int], Lane] = {}  # by environment and index
        self._environments: dict[str, WorkerEnvironment] = {}
        self._failed_to_start: list[tuple[WorkItem, Reply]] = []

    @cached_property
    def size(self) -> int:
        return self._jobs or max(1, self._server.cores() // self._sharers)

    @property
    def has_room(self) -> bool:
        return self._busy_cores < self.size

    @property
    def _busy_cores(self) -> int:
        return sum(lane.item.cores for lane in self._lanes.values() if lane.item)

    @property
    def server(self) -> ForkServer:
        """The server of the run's own workers."""
        return self._server

    def preload(self, modules: list[str]) -> None:
        """Have modules imported before any worker starts."""
        self._server.preload(modules)

    @contextlib.contextmanager
    def provide_environment(self, name: str, environment: WorkerEnvironment) -> Iterator[None]:
        """Within this, the items whose `environment` is `name` run on workers of their own, within the same cores."""
        self._environments[name] = environment
        try:
            yield
        finally:
            del self._environments[name]
            for key in [key for key in self._lanes if key[0] == name]:
                self._lanes.pop(key).end()

    def try_start(self, item: WorkItem, threads: int = 1) -> bool:
        indices = range(self.size) if item.lane is None else [item.lane % self.size]
        keys = ((item.environment, index) for index in indices)
        free = [key for key in keys if key not in self._lanes or self._lanes[key].item is None]
        busy = self._busy_cores
        if not free or (busy and busy + item.cores > self.size):
            return False
        key = max(free, key=lambda key: self._suitability(self._lanes.get(key), item))
        # While a new worker is importing, those that run already may finish the work.
        needs_a_worker = self._suitability(self._lanes.get(key), item) <= 1
        missing_count = self.size // item.cores - sum(name == item.environment for name, _ in self._lanes)
        if busy and needs_a_worker and not self._get_server(item).has_a_worker_ready(missing_count):
            return False
        try:
            lane = self._lane_at(key, item)
        except GateError as error:
            self._failed_to_start.append((item, Reply(error=str(error))))
            return True
        surroundings = lane.surroundings if lane.scratch == item.scratch else self._get_process_state(item)
        news = surroundings if surroundings != lane.surroundings else None
        lane.item = item
        lane.scratch = item.scratch
        lane.surroundings = surroundings
        lane.import_folders = item.import_folders
        with contextlib.suppress(OSError):  # if it has just died, `finished` finds and reports that
            lane.connection.send((item, threads, news))
        return True

    def _get_server(self, item: WorkItem) -> ForkServer:
        return (self._environments[item.environment].server if item.environment else None) or self._server

    def _get_process_state(self, item: WorkItem) -> tuple[dict[str, str], str, list[str], str]:
        if not item.environment:
            return worker_environment(), os.getcwd(), sys.path[:], ""
        isolated = self._environments[item.environment]
        return worker_environment(isolated.variables), isolated.directory, isolated.search_path, isolated.initializer

    @staticmethod
    def _suitability(lane: Lane | None, item: WorkItem) -> int:
        if lane is None:
            return 1
        if lane.scratch == item.scratch:  # it has the data already
            return 3
        # A trace must see what the user's modules read when they are imported. An environment has one trace.
        has_same_modules = lane.import_folders == item.import_folders and (item.environment or not item.traces_files)
        return 2 if has_same_modules or not lane.import_folders else 0

    def _lane_at(self, key: tuple[str, int], item: WorkItem) -> Lane:
        from multiprocessing.connection import Client

        lane = self._lanes.get(key)
        # Another folder's modules may share names with this one's, or have changed global state.
        if lane and (not self._suitability(lane, item) or lane.has_died()):
            self._lanes.pop(key).end()
        if key not in self._lanes:
            authkey = os.urandom(32)
            log = os.path.join(self._scratch, f"{os.urandom(6).hex()}.log")
            try:
                if not self._server.is_alive:
                    self._server.close()
                    os.makedirs(self._scratch, mode=0o700, exist_ok=True)
                    self._server = ForkServer(self._scratch, self._server.variables, self._server.search_path)
                server = self._get_server(item)
                pid, address = server.start_worker(authkey, log)
                self._lanes[key] = Lane(server, pid, Client(address, authkey=authkey), log)
            except (OSError, EOFError) as error:
                raise GateError(f"a worker could not be started: {error}", tail_of(log)) from None
        return self._lanes[key]

    def finished(self, timeout: float, on_fit: OnFit) -> list[tuple[WorkItem, Reply]]:
        from multiprocessing.connection import wait

        done = self._failed_to_start
        self._failed_to_start = []
        busy = {lane.connection: place for place, lane in self._lanes.items() if lane.item}
        ready = wait(list(busy), 0 if done else timeout)
        for place in [place for connection, place in busy.items() if connection in ready]:
            lane = self._lanes[place]
            item = lane.item
            assert item
            try:
                message = lane.connection.recv()
            except EOFError, OSError:
                done.append((item, Reply(error=_cause_of_death(self._lanes.pop(place)))))
                continue
            if isinstance(message, News):
                on_fit(item, message)
            else:
                done.append((item, replace(message, printed=lane.new_output())))
                lane.item = None
        return done

    def dismiss(self) -> None:
        self._server.dismiss()

    def close(self) -> None:
        self._server.close()
        for lane in self._lanes.values():
            lane.connection.close()
        self._lanes.clear()


def _cause_of_death(lane: Lane) -> str:
    code = lane.end()
    output = lane.new_output()
    doing = tail_of(f"{lane.log}.doing").strip()
    activity = doing or (lane.item.activity if lane.item else "")
    frames = [
        f"  {shown_path(file).rpartition('site-packages/')[2]}:{line} in {function}"
        for file, line, function in _FRAME.findall(output)
        if not any(part in file.replace("\\", "/").split("/") or file.startswith(part) for part in _PLUMBING)
    ]
    advice = ""
    if re.search(r"^Timeout \(", output, re.MULTILINE):
        problem = f"{activity} ran past its timeout"
        advice = deadline.ADVICE
    elif code is None:
        problem = f"the process that starts the workers died during {activity}"
    elif code < 0:
        name = signal.Signals(-code).name if -code in signal.valid_signals() else f"signal {-code}"
        problem = f"the worker died of {name} ({signal.strsignal(-code)}) during {activity}"
        advice = "It may have run out of memory: lower --modelval-jobs or set `max_rows`." if name == "SIGKILL" else ""
    else:
        problem = f"the worker exited with code {code} during {activity}"
    return str(GateError(problem, advice, *(reversed(frames[:8]) if frames else output.strip().splitlines()[-8:])))
