"""Runs one model of a git revision on the working tree's splits."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from pytest_modelval.git_comparison import events, startup
from pytest_modelval.git_comparison.base_job import BaseJobInputs, resolve_base_job
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.isolation_checks import IsolationChecker
from pytest_modelval.git_comparison.messages import (
    ExportedModel,
    ExportRows,
    LoadBaseRows,
    MatchResult,
    MatchRows,
    PrepareBase,
)
from pytest_modelval.git_comparison.revision_pool import RevisionPool
from pytest_modelval.git_comparison.variables import using_variables
from pytest_modelval.jobs import code
from pytest_modelval.jobs.dispatch import Steps, together
from pytest_modelval.jobs.flow import Flow
from pytest_modelval.jobs.keys import is_cacheable
from pytest_modelval.jobs.resolve import MissingFileError
from pytest_modelval.jobs.runner import JobRunner
from pytest_modelval.records.job import Job, Needs, Request
from pytest_modelval.records.orders import Extension, Plan
from pytest_modelval.records.summary import ModelSummary
from pytest_modelval.runtime.lanes import WorkerEnvironment
from pytest_modelval.spec import secrets
from pytest_modelval.spec.gate import Spec
from pytest_modelval.spec.problems import GateError

NO_SCORED_ROWS = "none of the rows that are scored is among its own"


@dataclass(eq=False)
class BaseFit:
    """The revision's model on one set of rows."""

    flow: Flow
    plan: Plan
    alignment_path: str
    summary: ModelSummary | None = None


class BaseRun:
    """`start` raises `Absent` if there is no counterpart. Any other failure ends the run, and `finish` raises it."""

    def __init__(
        self, pool: RevisionPool, runner: JobRunner, revision: Revision, spec: Spec, job: Job, model: str
    ) -> None:
        """`spec`, `job` and `model` are the working tree's."""
        self.revision = revision
        self._pool = pool
        self._runner = runner
        self._spec = spec
        self._job = job
        self._model = model
        self._error: GateError | None = None
        self._is_error_final = False
        self._is_set_up = False  # its `setup` and its fixtures have succeeded
        self._checker: IsolationChecker | None = None
        self._flows: list[Flow] = []
        self.match: MatchResult | None = None
        self.fit: BaseFit | None = None  # which gives the reported reference
        self.fit_without_added_rows: BaseFit | None = None

    def start(self, fit_requests: list[Request], perturbations: tuple[str, ...], exports: bool) -> None:
        """Check the revision out, run its `setup` and its fixtures, and resolve its job.

        The revision measures `fit_requests` itself. With `exports`, it writes its outputs, also under `perturbations`.
        """
        with self._capturing_error():
            counterparts = self._pool.get_counterparts(self.revision)
            file, case, document = counterparts.find_gate(self._spec)
            name = counterparts.find_model(self._spec, self._model, document)
            self._sandbox = sandbox = self._pool.get_sandbox(self.revision, self._spec)
            self._gate_path = os.path.join(sandbox.checkout.directory, *file.split("/"))
            self._checker = IsolationChecker(sandbox, sandbox.initial_state, self._spec, self._job)
            self._state = sandbox.get_state(self._gate_path, lambda: self._pool.show(self._runner.progress))
            self._is_set_up = True
            self._checker = IsolationChecker(sandbox, self._state, self._spec, self._job)
            self._base = resolve_base_job(sandbox, self._state, self._gate_path, case, name, self._spec, self._job)
            self._needs = Needs(
                {name: fit_requests},
                exports={name: perturbations} if exports else {},
                is_compared=True,
                exports_all_outputs=True,
            )
            self._is_error_final = True
            self._checker.check_named_files(includes_models=False)
            self._checker.check_base(self._base, [])
            self._is_error_final = False
            lanes = self._pool.get_lanes()
            self._server = sandbox.select_server(self._state, lanes.server)
            (self._server or lanes.server).preload(code.modules_to_preload(self._base.spec))

    def load_rows(self, stack: ExitStack) -> Steps[None]:
        """Load the revision's data. Its workers and its files last until `stack` is closed."""
        if self._error:
            return
        with self._capturing_error():
            base, state = self._base, self._state
            assert self._checker
            log_path = os.path.join(self._sandbox.checkout.temp_directory, f"events-{os.urandom(6).hex()}")
            self._checker.event_log_paths.append(log_path)
            variables = state.variables | {events.LOG_VARIABLE: log_path}
            environment = WorkerEnvironment(
                variables, state.directory, state.search_path, startup.INITIALIZER, self._server
            )
            self._environment_name = log_path
            stack.enter_context(self._pool.get_lanes().provide_environment(log_path, environment))
            self._open_flow(stack)
            cache = self._runner.cache
            self._inputs = None
            if cache and is_cacheable(base.spec, base.job, self._needs, runs_in_process=False):
                self._inputs = BaseJobInputs(base, self._sandbox, state, cache.environment, self._is_isolated)
            self._digest: str = yield from self._send(LoadBaseRows(base.job, self._inputs is not None))

    def prepare(self, current: Flow, stack: ExitStack, prefers_own_rows: bool = False) -> Steps[None]:
        """Match the rows with those of the flow `current`, and plan the fits.

        With `prefers_own_rows`, the model gets added rows only if none of its own is scored.
        """
        if self._error:
            return
        with self._capturing_error():
            directory = self._flows[0].dispatcher.scratch
            export_path = os.path.join(directory, "working-tree-rows")
            self.shared_rows_path = os.path.join(directory, "shared-rows")
            yield from current.dispatcher.answer(ExportRows(export_path, self._digest))
            match: MatchResult = yield from self._send(MatchRows(export_path, self.shared_rows_path))
            self.match = match
            adopts_rows = match.can_adopt_added_rows and not (prefers_own_rows and match.has_scored_rows)
            if not (adopts_rows or match.has_scored_rows):
                raise GateError(NO_SCORED_ROWS, "Change the scored rows and the model in separate steps.")
            self.fit = yield from self._prepare_fit(self._flows[0], adopts_rows)
            if adopts_rows and match.has_scored_rows and self._needs.exports:
                is_trained = self._base.job.models[self._base.model_name].source.trains
                self.fit_without_added_rows = (
                    (yield from self._prepare_fit(self._open_flow(stack), False)) if is_trained else self.fit
                )

    def predict(self) -> Steps[None]:
        """Fit and predict every round."""
        if not self._error:
            fits = dict.fromkeys(filter(None, [self.fit, self.fit_without_added_rows]))
            yield from together(*(self._with_base_variables(self._predict(fit)) for fit in fits))

    def finish(self, current: Flow) -> None:
        """Raise why the revision cannot be compared, if so. `current` has run the working tree's code."""
        checker = self._checker
        if checker is None or (self._error and self._is_error_final):
            assert self._error
            raise self._error
        checker.check_events()
        if isinstance(self._error, MissingFileError):
            checker.check_named_files(includes_models=True)
        if self._is_set_up:
            checker.check_working_tree(current.dispatcher)
        if self._flows:
            checker.check_base(self._base, [flow.dispatcher for flow in self._flows])
        if self._error:
            checker.explain_error(str(self._error), os.path.dirname(self._gate_path))
            text = str(self._error).replace(self._sandbox.checkout.directory + os.sep, "")
            with secrets.keeping(self._job.secrets()):
                raise GateError(f"the model of {self.revision.title} has no score: {text}")

    def get_exported_model(self, fit: BaseFit) -> ExportedModel:
        """Return the outputs of `fit`."""
        name = self._base.model_name
        return ExportedModel(self._base.job.models[name], fit.flow.get_export_paths(name), fit.alignment_path)

    def list_changed_packages(self) -> list[str]:
        """Return the packages of which the revision has imported its own version, as `name old → new`."""
        assert self._checker
        return sorted(events.read_events(self._checker.event_log_paths, "package"))

    def list_changed_files(self) -> list[str]:
        """Return the tracked files that differ, if the model can depend on any."""
        model = self._base.job.models[self._base.model_name]
        reads_files = self._base.job.import_folders or model.files or model.params_from or self._spec.against.setup
        return self._sandbox.checkout.changed_files if reads_files else []

    @contextmanager
    def _capturing_error(self) -> Iterator[None]:
        try:
            yield
        except GateError as error:
            self._error = self._error or error

    def _is_isolated(self) -> bool:
        assert self._checker
        try:
            self._checker.check_base(self._base, [flow.dispatcher for flow in self._flows])
        except GateError:
            return False
        return True

    def _open_flow(self, stack: ExitStack) -> Flow:
        with using_variables(self._state.variables):  # for its secrets
            flow = stack.enter_context(
                self._runner.open_flow(None, self._base.job, self._environment_name, traces_files=True)
            )
        self._flows.append(flow)
        return flow

    def _send[T](self, order: Extension) -> Steps[T]:
        """Run `order` on the one worker that holds the revision's rows."""
        dispatcher = self._flows[0].dispatcher
        answers: list[T] = yield from dispatcher.answers([dispatcher.item(order, lane=0)])
        return answers[0]

    def _prepare_fit(self, flow: Flow, adopts_added_rows: bool) -> Steps[BaseFit]:
        directory = flow.dispatcher.scratch
        alignment_path = os.path.join(directory, "alignment")
        plan: Plan = yield from self._send(PrepareBase(self._needs, adopts_added_rows, directory, alignment_path))
        return BaseFit(flow, flow.adopt_plan(plan), alignment_path)

    def _predict(self, fit: BaseFit) -> Steps[None]:
        with self._capturing_error():
            first = self._flows[0].dispatcher.code_read
            fit.flow.dispatcher.code_read.add(dict(first.modules), dict(first.variables))
            yield from fit.flow.predict(fit.plan, self._runner.open_store(self._base.job, self._inputs, fit.plan))
            fit.summary = (yield from fit.flow.summarise()).models[self._base.model_name]
            if fit.summary.error:
                raise GateError(fit.summary.error)

    def _with_base_variables(self, steps: Steps[None]) -> Steps[None]:
        """Resume `steps` with the revision's variables, on which its cache entries depend."""
        replies = None
        while True:
            try:
                with using_variables(self._state.variables):
                    items = next(steps) if replies is None else steps.send(replies)
            except StopIteration:
                return
            replies = yield items
