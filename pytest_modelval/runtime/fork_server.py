"""The parent's end of `runtime.server`."""

import contextlib
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_modelval.spec.problems import GateError

START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # elsewhere, system libraries do not survive a fork

_SECONDS_TO_END = 5
# A spawned worker takes a second or two to import, and slows the others meanwhile. A small run is over sooner.
_SECONDS_OF_PATIENCE = 0.3
_SECONDS_OF_NO_WANT = 1.0
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_BOOT = """
import gc, sys
gc.disable()
sys.path[:] = sys.argv[3:]
from pytest_modelval.runtime.server import serve
serve(*sys.argv[1:3])
"""


def worker_environment(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Return the environment variables that workers start with, given those of their parent."""
    environment = {**variables, **ONE_THREAD}
    environment.setdefault("PYTHONHASHSEED", "0")  # the order of a set of column names can change a fit
    environment.pop("PYTHONWARNINGS", None)
    # Libraries check for this variable: MLflow disables its telemetry. A constant value keeps cache keys stable.
    if "PYTEST_CURRENT_TEST" in environment:
        environment["PYTEST_CURRENT_TEST"] = "pytest-modelval (call)"
    return environment


def tail_of(file: str, start: int = 0) -> str:
    """Return the end of a log, from `start` at the earliest."""
    try:
        with open(file, "rb") as stream:
            stream.seek(max(start, os.path.getsize(file) - 20_000))
            return stream.read().decode(errors="replace")
    except OSError:
        return ""


class ForkServer:
    """Starts the server, and asks it to start and end workers."""

    def __init__(
        self, scratch: str, variables: Mapping[str, str] = os.environ, search_path: Sequence[str] | None = None
    ) -> None:
        """`variables` and `search_path` are the server's environment and `sys.path`; by default this process's."""
        self.scratch = scratch
        self.variables = worker_environment(variables)
        self.search_path = list(map(str, search_path or sys.path))
        self._log = os.path.join(scratch, "server.log")
        self._preloaded: set[str] = set()
        self._workers: set[int] = set()
        self._start_method = START_METHOD
        self._first_wanted = self._last_wanted = -math.inf
        try:
            with open(self._log, "wb") as log:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _BOOT, scratch, START_METHOD, *self.search_path],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=self.variables,
                    start_new_session=True,  # Ctrl-C is the parent's to handle
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # likewise, on Windows
                )
        except OSError as error:
            raise GateError(f"the workers could not be started: {error}") from None

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def preload(self, modules: list[str]) -> None:
        """Have the server import modules, so that workers start with them."""
        for module in modules:
            if module not in self._preloaded:
                self._preloaded.add(module)
                with contextlib.suppress(OSError):
                    self._send("preload", module)

    def cores(self) -> int:
        """Return the number of cores that fits may use."""
        return int(self._ask("cores"))

    def has_imported(self, modules: list[str]) -> bool:
        """Return whether new workers may start with any of `modules` already imported."""
        return self._start_method != "fork" or bool(self._ask("has_imported", modules))

    def has_a_worker_ready(self, wanted: int) -> bool:
        """Tell whether a worker could start without importing. If work has waited long, have some get ready."""
        if self._start_method == "fork":
            return True
        now = time.monotonic()
        if now - self._last_wanted > _SECONDS_OF_NO_WANT:
            self._first_wanted = now
        self._last_wanted = now
        try:
            return bool(self._ask("ready", max(wanted, 1) if now - self._first_wanted > _SECONDS_OF_PATIENCE else 0))
        except GateError:
            return True  # starting one reports it

    def start_worker(self, key: bytes, log: str) -> tuple[int, Any]:
        """The new worker's process id, and the address that it listens on."""
        pid, address = self._ask("start", key, log)
        self._workers.add(pid)
        return pid, address

    def end_worker(self, pid: int) -> int | None:
        """Kill it if it still runs, and give its exit code."""
        try:
            code = int(self._ask("end", pid))
        except GateError:
            return None
        self._workers.discard(pid)
        return code

    def _send(self, *order: object) -> None:
        assert self._process.stdin
        pickle.dump(order, self._process.stdin)
        self._process.stdin.flush()

    def _ask(self, *order: object) -> Any:
        assert self._process.stdout
        try:
            self._send(*order)
            return pickle.load(self._process.stdout)
        except OSError, EOFError, ValueError, pickle.UnpicklingError:
            self.close()
            raise GateError("the workers could not be started", tail_of(self._log)[-2000:]) from None
        except BaseException:
            self.close()  # interrupted: the answer to this order would be taken for the next one's
            raise

    def dismiss(self) -> None:
        """With its input closed, it ends its workers and exits. This does not wait for that."""
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                assert pipe
                pipe.close()

    def close(self) -> None:
        """End the server and its workers."""
        self.dismiss()
        # If it has no workers, it may still be importing, and there is nothing to wait for.
        reaper = threading.Timer(_SECONDS_TO_END if self._workers else 0, self._process.kill)
        reaper.start()
        self._process.wait()
        reaper.cancel()
        reaper.join()
        # A server that was killed has not ended the processes that its workers started.
        for pid in self._workers if self._process.returncode else ():
            with contextlib.suppress(OSError, AttributeError):
                os.killpg(pid, signal.SIGKILL)
        self._workers.clear()
