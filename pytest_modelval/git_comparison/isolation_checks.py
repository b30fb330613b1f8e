"""Decides whether anything of the working tree's can have reached one job of a revision."""

import os
from collections.abc import Iterable

from pytest_modelval.git_comparison.base_job import BaseJob
from pytest_modelval.git_comparison.events import read_events
from pytest_modelval.git_comparison.file_checks import (
    FileChecker,
    FileRead,
    classify_reads,
    list_named_files,
    list_parameter_files,
)
from pytest_modelval.git_comparison.fixture_process import ProcessState
from pytest_modelval.git_comparison.mentioned_files import find_mentioned_files, find_mentioned_names
from pytest_modelval.git_comparison.sandbox import Sandbox
from pytest_modelval.git_comparison.variables import check_variable_values, check_variables, find_differing_names
from pytest_modelval.jobs.dispatch import Dispatcher
from pytest_modelval.records.job import Job
from pytest_modelval.spec.gate import Spec
from pytest_modelval.spec.paths import is_uri
from pytest_modelval.spec.places import lies_in
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.variables import EVERY_VARIABLE, THE_NETWORK


class IsolationChecker:
    """Each check raises a `GateError` that names the line to add."""

    def __init__(self, sandbox: Sandbox, state: ProcessState, spec: Spec, job: Job) -> None:
        """`spec` and `job` are the working tree's."""
        self._sandbox = sandbox
        self._state = state
        self._spec = spec
        self._job = job
        self._current_variables = dict(os.environ)
        self.event_log_paths = [sandbox.event_log_path]
        names = find_differing_names(os.environ, state.variables, sandbox.checkout)
        current_paths = _list_paths(names, self._current_variables, os.getcwd())
        self._files = FileChecker(
            sandbox, spec.file, current_paths, _list_paths(names, state.variables, state.directory)
        )

    def check_named_files(self, includes_models: bool) -> None:
        """Check the files that the working tree's gate names. `includes_models` is that of `list_named_files`."""
        self._files.check_working_tree_reads(list_named_files(self._spec, self._job, includes_models))

    def check_working_tree(self, dispatcher: Dispatcher) -> None:
        """Check the files that the working tree's code has read through `dispatcher`."""
        named_models = {file for model in self._job.models.values() for file in model.files.values()}
        reads = [*list_parameter_files(self._job, os.getcwd()), *_list_traced_reads([dispatcher], self._job)]
        self._files.check_working_tree_reads(read for read in reads if read[0] not in named_models)

    def check_base(self, base: BaseJob, dispatchers: list[Dispatcher]) -> None:
        """Check all that the revision has read so far, in its `setup`, its fixtures and through `dispatchers`."""
        self.check_events()
        names = {name for dispatcher in dispatchers for name in dispatcher.code_read.variables}
        if THE_NETWORK in names:
            model = base.job.models[base.model_name]
            raise GateError(
                f"{model.function or model.load} asks a service, whose model git does not track",
                "Both sides would get the same answers. Compare with a second model that has gated = false.",
            )
        names |= (
            base.variable_names | self._state.names_read | ({EVERY_VARIABLE} if self._sandbox.against.setup else set())
        )
        traced_reads = _list_traced_reads(dispatchers, base.job)
        reads = [
            *list_named_files(base.spec, base.job),
            *list_parameter_files(base.job, self._state.directory),
            *traced_reads,
        ]
        sources = [path for path, _ in traced_reads if lies_in(path, self._sandbox.checkout.directory)]
        # Code that iterates over the environment reads every variable, and uses few.
        used_names = (
            names if EVERY_VARIABLE not in names else base.variable_names | find_mentioned_names(sources, names)
        )
        values = [self._state.variables.get(name, "") for name in used_names]
        reads += classify_reads((path, "load") for path in find_mentioned_files(sources, values))
        if not _uses_registry(base.job):
            reads += classify_reads((path, "load") for path in read_events(self.event_log_paths, "read"))
        self._files.check_base_reads(reads)
        names_set = {*self._state.names_set, *self._sandbox.against.env}
        check_variables(
            names, names_set, self._current_variables, self._sandbox.launch, self._sandbox.revision, self._spec.file
        )
        check_variable_values(used_names - names_set, self._sandbox.launch, self._sandbox.revision)

    def check_events(self) -> None:
        """Raise the first error that one of the revision's processes has logged."""
        for error in read_events(self.event_log_paths, "error"):
            raise GateError(f"{self._sandbox.revision.name} cannot be run as itself: {error}")

    def explain_error(self, error: str, gate_directory: str) -> None:
        """Raise a better error than `error`, which the revision has raised, if an untracked file is its cause."""
        self.check_events()
        self._files.explain_base_error(error, [self._state.directory, gate_directory, self._sandbox.checkout.directory])


def _list_paths(names: Iterable[str], variables: dict[str, str], directory: str) -> list[str]:
    paths = (os.path.join(directory, variables[name]) for name in names if variables.get(name))
    return [os.path.realpath(path) for path in paths if os.path.exists(path)]


def _uses_registry(job: Job) -> bool:
    """Return whether a model comes from an MLflow registry, whose files are fixed by its version."""
    return any(is_uri(model.artifact or "") for model in job.models.values())


def _list_traced_reads(dispatchers: list[Dispatcher], job: Job) -> list[FileRead]:
    reads = {read for dispatcher in dispatchers for read in dispatcher.files_read}
    return classify_reads(read for read in reads if read[1] != "source" or not _uses_registry(job))
