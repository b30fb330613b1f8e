"""A pytest process in a revision's checkout, which holds that revision's session fixtures open."""

import contextlib
import pickle
import subprocess
import sys

from msgspec import Struct

from pytest_modelval.git_comparison.subprocesses import kill_process_group, read_log_tail, start_process
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import CustomMetric

_TEARDOWN_TIMEOUT_SECONDS = 60
_BOOT = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
from pytest_modelval.plugin.revision_fixtures import main
main()
"""


class FixtureRequest(Struct, frozen=True):
    """What the process needs to start pytest as the user did. Its paths are in the checkout."""

    gate_path: str
    arguments: list[str]
    test_paths: list[str]


class ProcessState(Struct, frozen=True):
    """What a revision's conftest.py files and session fixtures leave for its workers."""

    variables: dict[str, str]
    variables_before_fixtures: dict[str, str]
    directory: str
    search_path: list[str]
    names_read: frozenset[str] = frozenset()  # of variables
    names_set: frozenset[str] = frozenset()
    metrics: dict[str, CustomMetric] | None = None  # from the hook; None outside pytest


class FixtureProcess:
    """It answers with a `ProcessState` or an error, and tears the fixtures down when its input is closed."""

    def __init__(self, request: FixtureRequest, initial: ProcessState, log_path: str) -> None:
        self._log_path = log_path
        self._process = start_process(
            [sys.executable, "-P", "-c", _BOOT],
            initial.directory,
            initial.variables,
            log_path,
            uses_pipes=True,
        )
        assert self._process.stdin
        with contextlib.suppress(OSError):  # `read_state` reports that it has died
            self._process.stdin.write(pickle.dumps(initial.search_path) + pickle.dumps(request))
            self._process.stdin.flush()
        self._result: ProcessState | str | None = None

    def read_state(self) -> ProcessState:
        """Wait for the fixtures, and return the state that they leave."""
        assert self._process.stdout
        if self._result is None:
            try:
                self._result = pickle.load(self._process.stdout)
            except EOFError, pickle.UnpicklingError:
                self.close()
                self._result = (
                    f"pytest cannot load its configuration or its conftest.py\n{read_log_tail(self._log_path)}"
                )
        if not isinstance(self._result, ProcessState):
            raise GateError(self._result)
        return self._result

    def request_exit(self) -> None:
        """Start the teardown without waiting for it."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def close(self) -> None:
        """Wait for the teardown, and end the process."""
        assert self._process.stdout
        self.request_exit()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_TEARDOWN_TIMEOUT_SECONDS if self._result else 1)
        finally:
            kill_process_group(self._process)
            self._process.stdout.close()
