"""Resolves a revision's gate into a job for one of its models, in that revision's directory and environment."""

import contextlib
import dataclasses
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from pytest_modelval.git_comparison.fixture_process import ProcessState
from pytest_modelval.git_comparison.gates import without_thresholds
from pytest_modelval.git_comparison.sandbox import Sandbox
from pytest_modelval.git_comparison.variables import using_variables
from pytest_modelval.jobs.keys import CodeInputs, JobInputs
from pytest_modelval.jobs.resolve import Variation, find_dependencies, make_job
from pytest_modelval.records.job import DataFile, Job
from pytest_modelval.spec.cases import documents_by_case
from pytest_modelval.spec.document import read_document
from pytest_modelval.spec.gate import Spec, spec_of
from pytest_modelval.spec.paths import is_uri, list_variable_names
from pytest_modelval.spec.places import relative
from pytest_modelval.spec.problems import GateError

_FIXED_MLFLOW_VERSION = re.compile(r"models:/([^/@]+/\d+|m-\w+)/?$")  # an alias, a stage or a run can change its model


@dataclass(frozen=True)
class BaseJob:
    """One model of a revision, with its own data and the working tree's validation scheme."""

    spec: Spec
    model_name: str
    job: Job
    variable_names: frozenset[str]  # those that its gate names


@contextlib.contextmanager
def using_state(state: ProcessState) -> Iterator[None]:
    """Within this, this process has the variables, the directory and the search path of `state`."""
    search_path = sys.path[:]
    sys.path[:] = state.search_path
    try:
        with using_variables(state.variables), contextlib.chdir(state.directory):
            yield
    finally:
        sys.path[:] = search_path


def resolve_base_job(
    sandbox: Sandbox,
    state: ProcessState,
    gate_path: str,
    case: str | None,
    name: str,
    current_spec: Spec,
    current_job: Job,
) -> BaseJob:
    """Return the job of the model `name` in the gate at `gate_path`, in the checkout."""
    metrics = state.metrics
    if metrics is None:
        relocate = sandbox.checkout.relocate_text
        metrics = {
            key: replace(one, function=relocate(one.function)) for key, one in current_spec.custom_metrics.items()
        }
    with using_state(state):
        try:
            if gate_path not in sandbox.documents:
                sandbox.documents[gate_path] = documents_by_case(read_document(gate_path))
            document = sandbox.documents[gate_path][case]
            spec = _select_model(spec_of(without_thresholds(document), metrics, case), name, current_job)
        except GateError as error:
            raise GateError(f"its {relative(gate_path, sandbox.checkout.directory)} is malformed", str(error)) from None
        job = make_job(spec, Variation(model_seed=current_job.model_seed))
        tables = spec.dataset, spec.models, document.content.get("extends")
        variable_names = frozenset([*list_variable_names(repr(tables)), *job.secrets()])
    _check_model(spec, job, name, current_job, sandbox)
    return BaseJob(spec, name, _adopt_requirements(job, current_job), variable_names)


def _select_model(spec: Spec, name: str, current_job: Job) -> Spec:
    """Return `spec` with one model. The columns that had a role for the others are still no features."""
    model = spec.models[name]
    dataset = model.view_of(spec.dataset)
    if dataset.features is None:
        others = [other for key, other in spec.models.items() if key != name]
        columns = [
            column
            for other in others
            for column in (*other.dataset_columns, other.search and other.search.validation.column)
        ]
        dataset = replace(dataset, ignore=[*dataset.ignore, *(column for column in columns if column)])
    # The working tree samples the rows and splits them.
    validation = replace(current_job.validation, splitter=None, params=None, column=spec.validation.column)
    models = {name: replace(model, features=None, ignore=None)}
    return dataclasses.replace(spec, models=models, dataset=replace(dataset, max_rows=None), validation=validation)


def _check_model(spec: Spec, job: Job, name: str, current_job: Job, sandbox: Sandbox) -> None:
    source = job.models[name].source
    if source.trains and current_job.validation.scheme is None:
        raise GateError("it is fitted in the gate, and the working tree's gate has no training rows for it")
    if source.needs_unseen_rows and not (
        current_job.dataset.test or current_job.dataset.held_out or job.dataset.held_out
    ):
        raise GateError(f"it is a {source.noun}, which may have been trained on the rows that are scored")
    written, uri = spec.models[name].artifact or "", job.models[name].artifact or ""
    is_inherited = any(variable not in sandbox.against.env for variable in list_variable_names(written))
    if is_uri(uri) and (is_inherited or not _FIXED_MLFLOW_VERSION.match(uri)):
        advice = "Name a version, as in models:/NAME/3, or compare with a second model that has gated = false."
        raise GateError(f"git does not track which model {written} is", advice)


def _adopt_requirements(job: Job, current: Job) -> Job:
    """Return `job` with what the working tree's thresholds require of its rows and its model."""

    def update_files(files: list[DataFile], is_test: bool) -> list[DataFile]:
        is_unlabelled = not current.needs_target
        return [
            replace(
                file,
                may_lack_target=is_test and is_unlabelled,
                may_have_empty_rows=file.may_have_empty_rows and is_unlabelled,
            )
            for file in files
        ]

    return replace(
        job,
        files=update_files(job.files, is_test=False),
        test_files=update_files(job.test_files, is_test=True),
        block_seed=current.block_seed,
        tasks_asked=current.tasks_asked,
        reads_cutoff=True,
        needs_target=current.needs_target,
        checks_drift=current.checks_drift,
        predicts_training_rows=current.predicts_training_rows,
        measures_the_model=current.measures_the_model,
        bounds_overlap=True,  # the working tree's splits decide which rows repeat
        matched_columns=current.matched_columns,
    )


class BaseJobInputs(JobInputs):
    """The cache keys of a revision's job, in which git's id of its tree stands for the temporary checkout."""

    def __init__(
        self, base: BaseJob, sandbox: Sandbox, state: ProcessState, environment: str, is_isolated: Callable[[], bool]
    ) -> None:
        """`is_isolated` returns whether nothing of the working tree's has reached the job so far."""
        self._sandbox = sandbox
        self._is_isolated = is_isolated
        temp_directory = sandbox.checkout.temp_directory
        self._temp_variables = {
            name: value for name, value in sorted(state.variables.items()) if temp_directory in value
        }
        environment += "".join(repr((package.description, package.install_arguments)) for package in sandbox.packages)
        with using_state(state):
            super().__init__(
                base.job, find_dependencies(base.spec), environment, {temp_directory: sandbox.revision.tree_id}
            )
        self._own_code = (*self._own_code, self._temp_variables, sandbox.against.setup)

    def select_code_inputs(self, code_read: CodeInputs) -> CodeInputs:
        checkout = self._sandbox.checkout
        tracked = set(checkout.source_files)
        originals = self._sandbox.shared.originals
        return CodeInputs(
            {
                originals.get(path, path): digest
                for path, digest in code_read.modules.items()
                if relative(path, checkout.directory) not in tracked
            },
            {name: digest for name, digest in code_read.variables.items() if name not in self._temp_variables},
        )

    def are_unchanged(self) -> bool:
        return super().are_unchanged() and self._is_isolated()
