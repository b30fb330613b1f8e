"""What the jobs of one gate share, and the run of a job that is compared with no git revision."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from pytest_modelval.jobs.cache import Cache
from pytest_modelval.jobs.dispatch import Dispatcher, Steps
from pytest_modelval.jobs.flow import Flow
from pytest_modelval.jobs.keys import JobInputs, is_cacheable
from pytest_modelval.jobs.resolve import find_dependencies
from pytest_modelval.jobs.store import PredictionStore
from pytest_modelval.records.job import Job, Needs
from pytest_modelval.records.orders import Plan
from pytest_modelval.records.summary import Summary
from pytest_modelval.runtime.queue import Progress
from pytest_modelval.spec.fit_limit import check_fit_count
from pytest_modelval.spec.gate import Spec


@dataclass(frozen=True)
class JobRunner:
    """The resources of a run, as one gate uses them."""

    progress: Progress
    cache: Cache | None
    reads_cache: bool
    runs_in_process: bool
    claims: set[str]  # the keys of the predictions that some job is making
    turns: str | None  # the directory in which workers take turns, if any timing must run alone
    make_directory: Callable[[], str]
    start_workers: Callable[[Spec | None], int]  # returns the number of cores
    reserve_fits: Callable[[Spec, int], None]
    record_output: Callable[[str], None]  # receives what the working tree's code has printed

    def read_inputs(self, spec: Spec, job: Job, needs: Needs) -> JobInputs | None:
        """Return the digests of the files of `job`, or None if it cannot be cached."""
        dependencies = find_dependencies(spec)
        if self.cache is None or not is_cacheable(spec, job, needs, self.runs_in_process):
            return None
        return JobInputs(job, dependencies, self.cache.environment)

    @contextmanager
    def open_flow(
        self, spec: Spec | None, job: Job, environment: str = "", traces_files: bool = False
    ) -> Iterator[Flow]:
        """Yield the flow of `job`, and then delete its directory. The options are those of `Dispatcher`.

        `spec` is None for a revision's job, which has a limit on fits of its own.
        """
        cores = self.start_workers(spec)
        reserve_fits = partial(self.reserve_fits, spec) if spec else check_fit_count
        dispatcher = Dispatcher(job, self.make_directory(), self.turns, environment, traces_files)
        try:
            yield Flow(job, dispatcher, cores, self.progress, reserve_fits)
        finally:
            if not environment:
                self.record_output(dispatcher.printed)
            shutil.rmtree(dispatcher.scratch, ignore_errors=True)

    def open_store(self, job: Job, inputs: JobInputs | None, plan: Plan) -> PredictionStore | None:
        """Return the stored predictions of `job`, if it is cached."""
        if self.cache is None or inputs is None:
            return None
        return PredictionStore(self.cache, job, inputs, plan, self.reads_cache, self.claims)

    def run(self, spec: Spec, job: Job, needs: Needs) -> Steps[Summary]:
        """Return all that `needs` asks of `job`, from the cache if possible."""
        inputs = self.read_inputs(spec, job, needs)
        if not job.dataset.loader and (cached := self._find_summary(inputs, "", needs)):
            return cached
        with self.open_flow(spec, job) as flow:
            plan = yield from flow.prepare(needs, inputs is not None)
            if job.dataset.loader and (cached := self._find_summary(inputs, plan.loader_output, needs)):
                return cached
            yield from flow.predict(plan, self.open_store(job, inputs, plan))
            summary = yield from flow.summarise()
        if self.cache and inputs and summary.is_whole and inputs.are_unchanged():
            self.cache.keep_summary(inputs.summary_key(plan.loader_output), needs, summary, flow.dispatcher.code_read)
        return summary

    def _find_summary(self, inputs: JobInputs | None, loader_output: str, needs: Needs) -> Summary | None:
        if not (self.cache and inputs and self.reads_cache):
            return None
        return self.cache.summary(inputs.summary_key(loader_output), needs)
