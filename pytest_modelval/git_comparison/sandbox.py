"""All that one revision runs in: its checkout, shared files, packages, `setup` outputs, fixtures and workers."""

import contextlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from pytest_modelval.git_comparison import events, startup
from pytest_modelval.git_comparison.checkout import create_checkout
from pytest_modelval.git_comparison.fixture_process import FixtureProcess, FixtureRequest, ProcessState
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.launch import Launch
from pytest_modelval.git_comparison.package_changes import find_overlay_packages
from pytest_modelval.git_comparison.shared_files import place_shared_files
from pytest_modelval.git_comparison.subprocesses import run_setup
from pytest_modelval.git_comparison.variables import build_variables, find_differing_names
from pytest_modelval.runtime.fork_server import ForkServer, worker_environment
from pytest_modelval.runtime.scratch import new_folder
from pytest_modelval.spec.document import Document
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Against

# The working tree's server imports these, or may for a later gate.
_PRELOADED_MODULES = {"joblib", "numpy", "pandas", "scipy", "sklearn", "lightgbm", "xgboost", "imblearn"}


class Sandbox:
    """Gates with the same `[against]` table share one."""

    def __init__(
        self,
        revision: Revision,
        launch: Launch,
        against: Against,
        shared_paths: tuple[str, ...],
        gate_path: str,
        temp_directory: str,
    ) -> None:
        """`shared_paths` are the files that `against.shared` matches."""
        self.revision = revision
        self.launch = launch
        self.against = against
        self.checkout = checkout = create_checkout(revision, temp_directory, launch)
        self.shared = place_shared_files(shared_paths, revision, checkout)
        self.packages = find_overlay_packages(revision, checkout, gate_path)
        variables = startup.write_startup_files(checkout, self.packages, build_variables(launch, checkout, against.env))
        self.event_log_path = variables[events.LOG_VARIABLE]
        directory = checkout.relocate(launch.directory)
        os.makedirs(directory, exist_ok=True)
        self.initial_state = ProcessState(
            variables, variables, directory, list(map(checkout.relocate, launch.search_path))
        )
        self.documents: dict[str, dict[str | None, Document]] = {}  # by the gate's path, and then by case
        self._is_set_up = not against.setup
        self._setup_error: GateError | None = None
        self._fixture_processes: dict[tuple[str, ...], FixtureProcess] = {}
        self._servers: list[ForkServer] = []
        self._modules = [module for package in self.packages for module in package.modules]
        if _PRELOADED_MODULES.intersection(self._modules):  # its imports then overlap `setup` and the fixtures
            self._start_server(self.initial_state)

    def get_state(self, gate_path: str, on_wait: Callable[[], None]) -> ProcessState:
        """Return the state after `setup` and the fixtures of the gate at `gate_path`, in the checkout."""
        if not self._is_set_up:
            self._is_set_up = True
            try:
                run_setup(self.against.setup or [], self.checkout, self.initial_state.variables, on_wait)
            except GateError as error:
                self._setup_error = error
        if self._setup_error:
            raise self._setup_error
        if self.launch.pytest_arguments is None:
            return self.initial_state
        conftests = tuple(str(parent) for parent in Path(gate_path).parents if (parent / "conftest.py").exists())
        if conftests not in self._fixture_processes:
            arguments = list(map(self.checkout.relocate_text, self.launch.pytest_arguments))
            test_paths = list(filter(os.path.exists, map(self.checkout.relocate, self.launch.test_paths)))
            log_path = os.path.join(self.checkout.temp_directory, f"pytest-{len(self._fixture_processes)}.log")
            request = FixtureRequest(gate_path, arguments, test_paths)
            self._fixture_processes[conftests] = FixtureProcess(request, self.initial_state, log_path)
        return self._fixture_processes[conftests].read_state()

    def select_server(self, state: ProcessState, main_server: ForkServer) -> ForkServer | None:
        """Return a server for the workers of `state`, or None if they can be forked from `main_server`."""
        variables = worker_environment(state.variables_before_fixtures)
        for server in self._servers:
            if not find_differing_names(server.variables, variables, self.checkout):
                return server
        has_other_variables = find_differing_names(main_server.variables, variables, self.checkout)
        modules = self._modules
        has_other_modules = _PRELOADED_MODULES.intersection(modules) or (modules and main_server.has_imported(modules))
        return self._start_server(state) if has_other_variables or has_other_modules else None

    def _start_server(self, state: ProcessState) -> ForkServer:
        directory = new_folder(self.checkout.temp_directory)
        self._servers.append(ForkServer(directory, state.variables_before_fixtures, state.search_path))
        return self._servers[-1]

    def request_exit(self) -> None:
        """Let its processes end, without waiting for them."""
        for server in self._servers:
            server.dismiss()
        for process in self._fixture_processes.values():
            process.request_exit()

    def close(self) -> None:
        """End its processes, and delete its files."""
        with contextlib.ExitStack() as stack:
            stack.callback(shutil.rmtree, self.checkout.temp_directory, ignore_errors=True)
            for process in self._fixture_processes.values():
                stack.callback(process.close)
            for server in self._servers:
                stack.callback(server.close)
        self._fixture_processes.clear()
        self._servers.clear()
