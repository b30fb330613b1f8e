"""Runs work items in this process, and turns every failure into text."""

import os
import pkgutil
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from pytest_modelval.records.work import Reply, WorkItem, merge_digests, recorded
from pytest_modelval.runtime.workers import HANDLER
from pytest_modelval.spec import secrets
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode import file_trace, live, progress, scratch, variables
from pytest_modelval.usercode.deadline import TimeLimit
from pytest_modelval.usercode.modules import imported_sources, importing_from
from pytest_modelval.usercode.randomness import keeping_random_state
from pytest_modelval.usercode.threads import granting


class Host:
    """Gives each item its imports, threads and time limit, and notes what it read."""

    def __init__(self, listener: Callable[[progress.News], None], note: Callable[[str], None], may_exit: bool) -> None:
        """`note` is told what is running. `may_exit`: whether an overrun may take this process down with it."""
        self._handler = pkgutil.resolve_name(HANDLER)()
        self._listener = listener
        self._note = note
        self._may_exit = may_exit
        self._imports = ExitStack()
        self._folders: tuple[str, ...] = ()
        self._environment: dict[str, str] | None = None  # before any item changed it
        self._variables: dict[str, str] = {}

    def close(self) -> None:
        """Forget the last job's data and modules. More items may follow."""
        self._handler.close()
        self._imports.close()
        self._folders = ()
        self._environment = None

    def execute(self, item: WorkItem, threads: int = 1) -> Reply:
        """Run one item."""
        self._environment = environment = self._environment or dict(os.environ)
        value = error = None
        files_read: set[tuple[str, str]] = set()
        with secrets.keeping(item.secrets), warnings.catch_warnings(record=True, action="always") as caught:
            try:
                with self._surroundings(item, threads, files_read):
                    value = self._handler.handle(item.order, item.scratch, threads)
            except GateError as problem:
                error = str(problem)
            except MemoryError:
                error = "a worker ran out of memory\nSet `dataset.max_rows`, or lower --modelval-jobs."
            except Exception as fault:
                error = secrets.masked(f"pytest-modelval failed with {fault!r}\n{traceback.format_exc()}")
            raised = recorded(caught)
        if not item.import_folders:
            return Reply(value, error, raised)
        merge_digests(self._variables, {name: variables.digest_of(name, environment) for name in variables.names_read})
        reads = frozenset(entry for entry in files_read if entry[1] != "write")
        return Reply(value, error, raised, dict(imported_sources), dict(self._variables), files_read=reads)

    @contextmanager
    def _surroundings(self, item: WorkItem, threads: int, files_read: set[tuple[str, str]]) -> Iterator[None]:
        if item.import_folders != self._folders:
            self._imports.close()
            self._imports.enter_context(importing_from(item.import_folders))
            self._folders = item.import_folders
        with ExitStack() as stack:
            if item.turns and os.path.isdir(item.turns):  # on another machine it disturbs no timing
                from pytest_modelval.runtime.turns import taking_turn

                stack.enter_context(taking_turn(item.turns, item.runs_alone))
            stack.enter_context(granting(threads if self._may_exit else None))
            if item.live_folder:
                stack.enter_context(live.holding(item.live_folder))
            stack.enter_context(keeping_random_state())
            stack.enter_context(scratch.leaving_files_in(item.scratch))
            stack.enter_context(progress.counting(self._listener))
            stack.enter_context(TimeLimit(item.timeout, self._may_exit, self._note).applied())
            if item.import_folders and self._may_exit:
                stack.enter_context(variables.noting_variables())
            if item.traces_files:
                stack.enter_context(file_trace.tracing_files(lambda *entry: files_read.add(entry)))
            yield
