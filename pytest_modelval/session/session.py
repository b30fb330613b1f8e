"""Judges the selected thresholds of a run, on one queue and one set of workers."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.launch import Launch
from pytest_modelval.git_comparison.planning import get_working_tree_needs, plan_comparisons
from pytest_modelval.jobs import code
from pytest_modelval.jobs.cache import Cache
from pytest_modelval.jobs.dispatch import Steps
from pytest_modelval.jobs.resolve import Variation, make_job
from pytest_modelval.jobs.runner import JobRunner
from pytest_modelval.judging.baseline import Baselines, block_seed_of
from pytest_modelval.judging.needs import needs_of
from pytest_modelval.judging.verdicts import guards_of_recording, judge_all, judge_and_record, on_baseline
from pytest_modelval.records.job import WHOLE_FIT, Needs
from pytest_modelval.records.orders import Trial
from pytest_modelval.records.summary import Summary, Winner
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.runtime.fork_server import ForkServer
from pytest_modelval.runtime.lanes import Lanes
from pytest_modelval.runtime.queue import Progress, Queue, Ticket
from pytest_modelval.runtime.scratch import new_folder
from pytest_modelval.runtime.workers import Workers
from pytest_modelval.spec.fit_limit import check_fit_count
from pytest_modelval.spec.gate import Check, Spec, joined_id
from pytest_modelval.spec.places import baseline_path
from pytest_modelval.spec.problems import GateError

if TYPE_CHECKING:
    from pytest_modelval.git_comparison.revision_pool import RevisionPool


@dataclass(frozen=True)
class Settings:
    """What a run's options say, for all of its files."""

    jobs: int | None = None
    sharers: int = 1  # processes that divide the cores between them
    shared_folder: str | None = None  # of those processes
    dask: str | None = None
    cache: Cache | None = None
    update: bool = False
    baseline_folder: str | None = None
    curves: bool = False
    against: Revision | None = None  # what `baseline` means, in place of a baseline file
    launch: Launch = field(default_factory=Launch.capture)


@dataclass(eq=False)
class Selection:
    """Some of a file's thresholds, to be judged on one set of fits."""

    spec: Spec
    name: str  # of the file, in reports
    checks: list[Check]
    variation: Variation = field(default_factory=Variation)
    is_rerun: bool = False  # which the cache must not answer
    printed: str = ""  # by the user's code


class Session:
    """Judges gate files. Workers start when they are first needed."""

    def __init__(
        self,
        settings: Settings,
        show: Callable[[Progress | None], None] = lambda _: None,
        server: ForkServer | None = None,
    ) -> None:
        """`server` is one that was started early, so that its imports overlap the caller's."""
        self._settings = settings
        self._show = show
        self._scratch = server.scratch if server else None
        self._lanes = Lanes(server, settings.jobs, settings.sharers) if server else None
        self._workers: Workers | None = None
        self._is_dismissed = False
        self._takes_turns = False
        self._unavailable: GateError | None = None
        self._queue = Queue(self._started_workers, show)
        self._tickets: dict[Selection, Ticket] = {}
        self._claims: set[str] = set()  # the keys of the predictions that some file is making
        self._fit_counts: dict[str, dict[str, int]] = {}  # by file, and then by `Spec.workload_key`
        self._revision_pool: RevisionPool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End all workers. The session can still be used, and then starts new ones."""
        if self._workers and self._workers is not self._lanes:
            self._workers.close()
        if self._lanes:
            self._lanes.close()
        if self._revision_pool:
            self._revision_pool.close()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch = self._lanes = self._workers = None
        self._is_dismissed = False
        self._queue = Queue(self._started_workers, self._show)
        self._tickets = {}
        self._claims = set()

    def get_revision_pool(self) -> RevisionPool:
        """Return the run's git revisions. A run that compares with none never imports their code."""
        if self._revision_pool is None:
            from pytest_modelval.git_comparison.revision_pool import RevisionPool

            self._revision_pool = RevisionPool(
                self._settings.launch, self._make_directory, self._local_lanes, self._show
            )
        return self._revision_pool

    def dismiss(self) -> None:
        """No more gates are expected, so let the workers end, and free their memory, while other work goes on."""
        if self._lanes:
            self._lanes.dismiss()
            self._is_dismissed = True
        if self._revision_pool:
            self._revision_pool.request_exit()

    def warm_up(self, modules: Iterable[str] = ()) -> None:
        """Start importing libraries in the background. Any failure is left for a gate to report."""
        try:
            if self._settings.jobs != 0:
                self._local_lanes().preload(list(modules))
        except GateError:
            return

    def expect(self, selections: Iterable[Selection]) -> None:
        """Take note of all that the run may judge. If any of it is timed alone, all work must take turns."""
        checks = ((one.spec, check) for one in selections for check in one.checks)
        metrics = (spec.metrics[check.threshold.assertion.measure.metric] for spec, check in checks)
        self._takes_turns |= any(metric.runs_alone for metric in metrics)

    def verdicts(self, selection: Selection, upcoming: Iterable[Selection] = ()) -> dict[str, Verdict]:
        """By check. `upcoming` may be started too, but nothing is judged or recorded for them yet."""
        if self._is_dismissed:
            self.close()
        later = (partial(self._ticket, other) for other in upcoming if other not in self._tickets)
        summary = self._wait(self._ticket(selection), later)
        del self._tickets[selection]
        spec = selection.spec
        judge = judge_and_record if self._settings.update else judge_all
        return judge(spec, self._checks(selection), summary, selection.name, self._baselines(spec))

    def verdicts_in_turn(self, selections: list[Selection]) -> list[dict[str, Verdict]]:
        """Judge several selections, letting later ones use the cores that earlier ones leave idle."""
        self.expect(selections)
        return [self.verdicts(one, selections[index + 1 :]) for index, one in enumerate(selections)]

    def tune(
        self, spec: Spec, model: str, seed: int | None, on_count: Callable[[int, int], None]
    ) -> tuple[str, Winner, list[Trial]]:
        """Search one model's parameters, and return the metric's name, the winner and every trial."""
        progress = Progress(os.path.basename(spec.file))

        def steps() -> Steps[tuple[str, Winner, list[Trial]]]:
            job = make_job(spec, Variation(seed, tuning=True))
            with self.create_runner(Selection(spec, progress.title, []), progress).open_flow(spec, job) as flow:
                plan = (yield from flow.prepare(Needs({model: []}))).models[model]
                if plan.search:
                    on_count(plan.search.candidates, plan.search.candidates * plan.search.fits_a_candidate)
                # A hold-out's test rows are left for the gate to judge the winner on.
                holds_out = spec.validation.facts.is_one_split and spec.dataset.test is None
                return (yield from flow.tune(model, plan, 0 if holds_out else WHOLE_FIT))

        return self.run_steps(steps(), progress)

    def run_steps[T](self, steps: Steps[T], progress: Progress) -> T:
        """Run `steps` alone on the workers, and return their result."""
        result: T = self._wait(self._queue.admit(Ticket(steps, progress)), iter(()))
        return result

    def _wait(self, ticket: Ticket, upcoming: Iterator[Callable[[], Ticket]]) -> Any:
        try:
            return self._queue.wait(ticket, upcoming)
        except BaseException:
            self.close()  # Ctrl-C, or another plugin's timeout: whatever is running is abandoned
            raise
        finally:
            if self._settings.jobs == 0 and self._settings.dask is None and self._workers:
                self._workers.close()

    def _baselines(self, spec: Spec) -> Baselines:
        path = self._baseline_path(spec)
        revision = self._settings.against
        if revision is None:
            return Baselines(path)
        has_expired = partial(self.get_revision_pool().get_counterparts(revision).has_expired, spec)
        return Baselines(path, revision.title, has_expired, revision.describe_divergence)

    def _baseline_path(self, spec: Spec) -> str:
        return baseline_path(spec.file, spec.case, self._settings.baseline_folder)

    def _checks(self, selection: Selection) -> list[Check]:
        return guards_of_recording(selection.spec, selection.checks) if self._settings.update else selection.checks

    def _ticket(self, selection: Selection) -> Ticket:
        if selection not in self._tickets:
            progress = Progress(joined_id(selection.name, selection.spec.case))
            self._tickets[selection] = self._queue.admit(Ticket(self._summary(selection, progress), progress))
        return self._tickets[selection]

    def _summary(self, selection: Selection, progress: Progress) -> Steps[Summary]:
        spec = selection.spec
        checks = self._checks(selection)
        try:
            block_seed = block_seed_of(self._baseline_path(spec)) if any(map(on_baseline, checks)) else 0
            job = make_job(spec, selection.variation, block_seed)
            settings = self._settings
            runner = self.create_runner(selection, progress)
            needs = needs_of(checks, settings.curves)
            plans = plan_comparisons(spec, checks, has_base_revision=settings.against is not None)
            if plans or spec.revisions:
                needs = get_working_tree_needs(spec, needs, plans)
            if not plans:
                return (yield from runner.run(spec, job, needs))
            from pytest_modelval.git_comparison.comparison import GateComparison

            self.warm_up(code.modules_to_preload(spec))
            needs = replace(
                needs, data_fingerprint=needs.data_fingerprint and (settings.update or not settings.against)
            )
            comparison = GateComparison(self.get_revision_pool(), runner, spec, job, settings.against)
            return (yield from comparison.run(needs, plans))
        except GateError as error:
            return Summary(error=str(error))

    def create_runner(self, selection: Selection, progress: Progress) -> JobRunner:
        """Return the run's resources for the jobs of `selection`."""

        def start_workers(spec: Spec | None) -> int:
            self.warm_up(code.modules_to_preload(spec) if spec else ())
            return self._started_workers().size

        cache = self._settings.cache
        return JobRunner(
            progress,
            cache,
            bool(cache and cache.reads) and not selection.is_rerun,
            self._settings.jobs == 0,
            self._claims,
            self._turns(),
            self._make_directory,
            start_workers,
            self._reserve_fits,
            partial(setattr, selection, "printed"),
        )

    def _make_directory(self) -> str:
        return new_folder(self._root())

    def _reserve_fits(self, spec: Spec, fit_count: int) -> None:
        """Count one case's fits, for it and for the cases like it, toward the limit for its file."""
        counts = self._fit_counts.setdefault(spec.file, {})
        counts[spec.workload_key] = fit_count * spec.similar_case_count
        check_fit_count(sum(counts.values()))

    def _turns(self) -> str | None:
        if not self._takes_turns:
            return None
        folder = os.path.join(self._settings.shared_folder or self._root(), "turns")
        with contextlib.suppress(OSError):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        return folder

    def _root(self) -> str:
        self._scratch = self._scratch or new_folder()
        return self._scratch

    def _local_lanes(self) -> Lanes:
        self._lanes = self._lanes or Lanes(ForkServer(self._root()), self._settings.jobs, self._settings.sharers)
        return self._lanes

    def _started_workers(self) -> Workers:
        if self._unavailable:
            raise self._unavailable
        if self._workers is None and self._settings.dask:
            from pytest_modelval.runtime.cluster import Cluster

            try:
                self._workers = Cluster(self._settings.dask, self._local_lanes())
            except GateError as error:
                self._unavailable = error  # so that each file does not wait for it in turn
                raise
        elif self._workers is None:
            from pytest_modelval.runtime.in_process import InProcess

            self._workers = InProcess(self._local_lanes) if self._settings.jobs == 0 else self._local_lanes()
        return self._workers
