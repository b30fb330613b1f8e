"""The order of one job's work: prepare, replay what is stored, search and fit the rest, summarise."""

import itertools
import os
from collections.abc import Callable

from msgspec.structs import replace

from pytest_modelval.jobs.dispatch import Dispatcher, Steps
from pytest_modelval.jobs.searching import SearchFlow, Trials
from pytest_modelval.jobs.store import PredictionStore
from pytest_modelval.records import orders
from pytest_modelval.records.job import WHOLE_FIT, Job, Needs
from pytest_modelval.records.orders import ModelPlan, Plan, Trial
from pytest_modelval.records.summary import ModelSummary, Summary, Winner
from pytest_modelval.records.work import ModelWarning, WorkItem, tallied
from pytest_modelval.runtime.queue import Progress
from pytest_modelval.spec.problems import GateError

_LONGEST_BATCH = 250
_CELLS_WORTH_THREADS = 100_000


class Flow:
    """One run of one job."""

    def __init__(
        self, job: Job, dispatcher: Dispatcher, cores: int, progress: Progress, reserve_fits: Callable[[int], None]
    ) -> None:
        """`reserve_fits` is called with the number of planned fits, and raises if they exceed the limit."""
        self._reserve_fits = reserve_fits
        self._job = job
        self._cores = cores
        self._progress = progress
        self.dispatcher = dispatcher
        self._file_names = (f"batch-{number}" for number in itertools.count())
        self._batch_files: dict[str, list[str]] = {}
        self._errors: dict[str, str] = {}
        self._warnings: dict[str, list[ModelWarning]] = {}  # from before a model's fits, or stored with them
        self._served: set[str] = set()  # the models that took no fit
        self._may_use_threads = False
        self._finished: Summary | None = None  # by the worker that prepared it

    def prepare(self, needs: Needs, is_cacheable: bool = False) -> Steps[Plan]:
        """Load and check the data and the models."""
        order = orders.Prepare(self._job, needs, is_cacheable)
        plan = yield from self.dispatcher.answer(order, may_use_threads=not self._job.measures_the_model)
        return self.adopt_plan(plan)

    def adopt_plan(self, plan: Plan) -> Plan:
        """Reserve the fits of `plan`, which a worker has made for this job, and return it."""
        certain = (model for model in plan.models.values() if not (model.may_skip_rounds or model.is_cheap))
        self._reserve_fits(sum(model.fits_in(model.rounds + model.whole_fit) for model in certain))
        self._finished = plan.summary
        self._may_use_threads = plan.cells >= _CELLS_WORTH_THREADS and not self._job.measures_the_model
        return plan

    def predict(self, plan: Plan, store: PredictionStore | None) -> Steps[None]:
        """Run every model's rounds that are not stored. A model that fails does not stop the others."""
        if self._finished is not None:
            return
        self._errors = {name: model.error for name, model in plan.models.items() if model.error}
        sound = {name: model for name, model in plan.models.items() if not model.error}
        self._batch_files = {name: [] for name in sound}
        remaining = yield from self._predict_at_once(sound)
        if store:
            yield from self._replay_or_fit(remaining, store)
        else:
            yield from self._fit(remaining, None)

    def get_export_paths(self, name: str) -> list[str]:
        """Return the files with the exported outputs of the model `name`, in the order of its rounds."""
        return [os.path.join(self.dispatcher.scratch, orders.get_export_name(file)) for file in self._batch_files[name]]

    def tune(self, name: str, plan: ModelPlan, number: int) -> Steps[tuple[str, Winner, list[Trial]]]:
        """Search one round's training rows, and return the metric's name, the winner and every trial."""
        if plan.error or plan.search is None:
            raise GateError(plan.error or f"{name} has no search")
        self._progress.fits = plan.search.candidates * plan.search.fits_a_candidate
        trials = (yield from self._search(name, plan, [number]))[number]
        metric, winner = yield from self.dispatcher.answer(orders.Choose(name, number, trials))
        return metric, winner, trials

    def _predict_at_once(self, plans: dict[str, ModelPlan]) -> Steps[dict[str, ModelPlan]]:
        """Return the work that is left."""
        names = [name for name, plan in plans.items() if plan.may_skip_rounds]
        items = [self.dispatcher.item(orders.PredictAtOnce(name, next(self._file_names))) for name in names]
        done = yield from self._gather(items)
        return {name: replace(plan, rounds=0) if name in done else plan for name, plan in plans.items()}

    def _replay_or_fit(self, plans: dict[str, ModelPlan], store: PredictionStore) -> Steps[None]:
        """A job never waits while it holds a claim, so no two wait for each other."""
        while plans:
            ready = {name: plan for name, plan in plans.items() if not store.is_awaited(name)}
            if not ready:
                yield from self.dispatcher.pause()
                continue
            with store.claiming(ready):
                remaining = yield from self._replay(ready, store)
                yield from self._fit(remaining, store)
            plans = {name: plan for name, plan in plans.items() if name not in ready}

    def _replay(self, plans: dict[str, ModelPlan], store: PredictionStore) -> Steps[dict[str, ModelPlan]]:
        """Return the work that is left."""
        found = {name: stored for name, plan in plans.items() if plan.rounds and (stored := store.find(name))}
        replays = [
            orders.ReplayRounds(name, stored.path, chunk, next(self._file_names))
            for name, stored in found.items()
            for chunk in stored.chunks
        ]
        # An error is left for the fit to raise again, in the words that a run with no cache has for it.
        replies = yield from self.dispatcher.send(list(map(self.dispatcher.item, replays)))
        missed = {order.model for order, reply in zip(replays, replies, strict=True) if not (reply and reply.value)}
        served = found.keys() - missed
        for name in served:
            self._batch_files[name] += [order.batch_file for order in replays if order.model == name]
            self.dispatcher.code_read.add(found[name].code_read.modules, found[name].code_read.variables)
            self._warnings[name] = found[name].warnings
            if not plans[name].whole_fit:
                self._served.add(name)
        return {name: replace(plan, rounds=0) if name in served else plan for name, plan in plans.items()}

    def _fit(self, plans: dict[str, ModelPlan], store: PredictionStore | None) -> Steps[None]:
        plans = {name: plan for name, plan in plans.items() if name not in self._errors}
        self._progress.fits += sum(plan.fits_in(plan.rounds + plan.whole_fit) for plan in plans.values())
        runs: list[orders.RunRounds] = []
        for name, plan in plans.items():
            # What was raised before these fits is set aside, so that it is not stored with them.
            self._warnings[name] = self.dispatcher.warnings.pop(name, []) + self._warnings.get(name, [])
            try:
                trials = yield from self._search(name, plan, plan.round_numbers)
            except GateError as error:
                self._errors[name] = str(error)
                continue
            is_kept = bool(store and plan.rounds and store.keeps(name))
            if plan.whole_fit_runs_alone:
                runs.append(replace(self._run_of(name, [WHOLE_FIT], trials, is_kept=False), runs_alone=True))
                plan = replace(plan, whole_fit=False)
            runs += [self._run_of(name, numbers, trials, is_kept) for numbers in self._batches(plan)]
        fitted = yield from self._gather([self.dispatcher.item(order, self._may_use_threads) for order in runs])
        for name in fitted:
            self._keep(name, plans[name], [order for order in runs if order.model == name], store)

    def _run_of(self, name: str, numbers: list[int], trials: Trials, is_kept: bool) -> orders.RunRounds:
        batch_file = next(self._file_names)
        own_trials = {number: trials[number] for number in numbers if trials}
        return orders.RunRounds(name, numbers, own_trials, batch_file, f"{batch_file}.kept" if is_kept else None)

    def _keep(self, name: str, plan: ModelPlan, runs: list[orders.RunRounds], store: PredictionStore | None) -> None:
        files = [os.path.join(self.dispatcher.scratch, run.predictions_file) for run in runs if run.predictions_file]
        warnings = self.dispatcher.warnings.get(name, [])
        if warnings and plan.whole_fit:
            return  # the rounds' own warnings cannot be told from those of the fit on all rows
        if store and files:
            store.keep(name, files, self.dispatcher.code_read, warnings)

    def _gather(self, items: list[WorkItem]) -> Steps[set[str]]:
        """Run items that each leave a batch, and return the models all of whose items did."""
        replies = yield from self.dispatcher.send(items)
        declined = set()
        for item, reply in zip(items, replies, strict=True):
            if reply and reply.error:
                self._errors.setdefault(item.order.model, reply.error)
            if not (reply and reply.value):
                declined.add(item.order.model)
        done = {item.order.model for item in items} - declined
        for name in done:
            # The fit on all rows goes before any stored rounds, as it goes before fresh ones.
            self._batch_files[name][:0] = [item.order.batch_file for item in items if item.order.model == name]
        return done

    def summarise(self) -> Steps[Summary]:
        """Gather what the rounds have measured."""
        files = {name: own for name, own in self._batch_files.items() if name not in self._errors}
        summary = self._finished or Summary()
        if files:
            summary = yield from self.dispatcher.answer(orders.Summarise(files))
        models = {
            name: model if model.error else self._completed(name, model) for name, model in summary.models.items()
        }
        return Summary(models | {name: ModelSummary(error=error) for name, error in self._errors.items()})

    def _completed(self, name: str, model: ModelSummary) -> ModelSummary:
        assert model.evidence
        raised = self.dispatcher.warnings
        from_fits = [*self._warnings.get(name, []), *raised.get(name, [])]
        warnings = tallied([*from_fits, *model.evidence.warnings, *raised.get(None, [])])
        return replace(model, evidence=replace(model.evidence, warnings=warnings), cached=name in self._served)

    def _batches(self, plan: ModelPlan) -> list[list[int]]:
        """Long batches first, to save messages, and single rounds last, so that workers finish together."""
        numbers = plan.round_numbers
        if plan.in_one_order:
            return [numbers] if numbers else []
        batches = []
        start = 0
        while start < len(numbers):
            fair_share = max(1, (len(numbers) - start) // (3 * self._cores))
            size = _LONGEST_BATCH if plan.is_cheap else min(_LONGEST_BATCH, fair_share)
            batches.append(numbers[start : start + size])
            start += size
        return batches

    def _search(self, name: str, plan: ModelPlan, rounds: list[int]) -> Steps[Trials]:
        search = self._job.models[name].search if plan.search else None
        if search is None or plan.search is None:
            return {}
        flow = SearchFlow(self.dispatcher, name, search, plan.search, self._cores)
        return (yield from flow.trials(rounds, self._job.validation.seed))
