"""Loads and checks everything that can be checked before the first fit, and counts the work."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pytest_modelval.data.change import ChangedColumns
from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.labelling import target_cells
from pytest_modelval.data.loading import read_dataset, select_rows
from pytest_modelval.data.parquet import reading_ahead
from pytest_modelval.data.perturbing import change_of
from pytest_modelval.data.raw_rows import read_raw_rows
from pytest_modelval.engine.experiment import Experiment, source_of
from pytest_modelval.engine.stored_rounds import storage_plan
from pytest_modelval.engine.study import Study
from pytest_modelval.engine.workload import check_fewest_fits
from pytest_modelval.records.job import Job, Needs
from pytest_modelval.records.orders import ModelPlan, Plan
from pytest_modelval.schemes import make_splits
from pytest_modelval.schemes.base import Population
from pytest_modelval.schemes.horizon import HORIZON, add_horizons
from pytest_modelval.schemes.splits import Splits
from pytest_modelval.sources.base import Source
from pytest_modelval.spec import limits
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import TaskName
from pytest_modelval.tasks import TASKS
from pytest_modelval.tasks.base import Task
from pytest_modelval.tasks.inference import task_for_job, task_of_model
from pytest_modelval.usercode.faults import blaming
from pytest_modelval.usercode.randomness import seed_globally


@dataclass(frozen=True)
class Preparation:
    """A study, the experiments that could be set up on it, and the work that they need."""

    study: Study
    experiments: dict[str, Experiment]
    plan: Plan


@dataclass(frozen=True)
class LoadedData:
    """A job's rows before they are sampled and split."""

    task_name: TaskName
    data: Dataset
    declared_classes: list[object]  # those that its models know
    loader_fingerprint: str


def prepare(job: Job, needs: Needs, is_cacheable: bool) -> Preparation:
    """Prepare a job. A fault of one model is that model's alone, unless all have the same."""
    check_fewest_fits(job, needs)
    errors: dict[str, str] = {}
    sources, loaded = load_data(job, is_cacheable, errors)
    study = _make_study(job, needs, loaded)
    return plan_study(study, sources, errors, is_cacheable, loaded.loader_fingerprint)


def load_data(job: Job, is_cacheable: bool, errors: dict[str, str]) -> tuple[dict[str, Source], LoadedData]:
    """Return the job's sources and its rows. `errors` receives the error of each model that cannot be built."""
    with reading_ahead([file.path for file in job.files + job.test_files]):
        sources = _make_sources(job, errors)
        seed_globally(job.validation.seed)  # for a loader or a splitter
        hint = next(filter(None, map(_task_of, sources.values())), _asked_task(job))
        with blaming("inspecting the model"):
            categorical = [name for source in sources.values() for name in source.categorical_columns]
            declared = [label for source in sources.values() for label in source.declared_classes]
        raw = read_raw_rows(job, hint is None or hint.target_names_things, categorical, is_cacheable)
    task = _shared_task(job, sources, target_cells(job, raw, are_typed=hint is None))
    return sources, LoadedData(task.name, read_dataset(job, raw, task, declared), declared, raw.fingerprint)


def plan_study(
    study: Study, sources: dict[str, Source], errors: dict[str, str], is_cacheable: bool, loader_fingerprint: str
) -> Preparation:
    """Attach `sources` to `study`, and count their work. `errors` are those of the models that have no source."""
    experiments = {}
    plans = {}
    for name in study.needs.requests:
        try:
            if name in errors:
                raise GateError(errors[name])
            with blaming("preparing the model"):
                if name in sources:
                    study.loaded[name] = sources[name].load(study.data, study.task)
                experiments[name] = Experiment(study, name, sources.get(name))
                plans[name] = _plan(experiments[name], is_cacheable)
        except GateError as error:
            plans[name] = ModelPlan(error=str(error))
    return Preparation(study, experiments, Plan(plans, len(study.data) * study.data.feature_count, loader_fingerprint))


def _make_sources(job: Job, errors: dict[str, str]) -> dict[str, Source]:
    sources = {}
    for name in job.models:
        try:
            sources[name] = source_of(job, name)
        except GateError as error:
            errors[name] = str(error)
    if not sources and len(set(errors.values())) == 1:
        raise GateError(next(iter(errors.values())))
    return sources


def _task_of(source: Source) -> Task | None:
    implied = TASKS[source.implied_task] if source.implied_task and not source.model.task else None
    return implied or task_of_model(source.model, source.estimators)


def _shared_task(job: Job, sources: dict[str, Source], targets: pd.DataFrame) -> Task:
    hints = {name: hint for name, source in sources.items() if (hint := _task_of(source))}
    tasks = {name: task_for_job(hint, targets, job) for name, hint in hints.items()}
    if len(set(tasks.values())) > 1:
        kinds = (f"{name} is {task.name}" for name, task in tasks.items())
        raise GateError(f"the models have different tasks: {listing(kinds)}")
    return next(iter(tasks.values()), None) or task_for_job(_asked_task(job), targets, job)


def _asked_task(job: Job) -> Task | None:
    return TASKS[job.tasks_asked[0]] if job.tasks_asked else None


def _make_study(job: Job, needs: Needs, loaded: LoadedData) -> Study:
    data = select_rows(job, loaded.data)
    population = Population(data, np.arange(len(data)), job.validation, job.validation.seed)
    splits = make_splits(population)
    if splits.rounds > limits.ROUNDS:
        problem = f"this scheme has {splits.rounds:,} rounds; the limit is {limits.ROUNDS:,}"
        raise GateError(problem, "Set `dataset.max_rows`.")
    if any(model.search for model in job.models.values()):
        check_fewest_fits(job, needs, splits.rounds)
    mark_scored_rows(job, data, TASKS[loaded.task_name], splits)
    data.changes = _changes(job, needs, data, splits)
    unsampled_data = loaded.data if needs.is_compared and len(data) < len(loaded.data) else None
    return Study(job, needs, loaded.task_name, data, splits, population.units, {}, unsampled_data)


def mark_scored_rows(job: Job, data: Dataset, task: Task, splits: Splits) -> None:
    """Set the horizons of `data`, and the rows that given predictions must cover."""
    is_in_time = data.instants is not None or job.validation.facts.is_chronological
    if is_in_time and (task.has_horizons or HORIZON in map(str.casefold, job.sliced_columns)):
        add_horizons(data, splits)
    if job.predicts_training_rows:
        data.predicted_rows = np.arange(len(data))
    elif is_in_time and any(model.given_columns for model in job.models.values()):  # the history has no forecasts
        data.predicted_rows = splits.scored_rows(len(data))


def _changes(job: Job, needs: Needs, data: Dataset, splits: Splits) -> dict[str, ChangedColumns | str]:
    """A perturbation's fault fails only the thresholds that name it."""
    names = dict.fromkeys(name for model in needs.requests for name in needs.perturbations_of(model))
    rows = splits.scored_rows(len(data)) if names else data.scored_rows[:0]
    changes: dict[str, ChangedColumns | str] = {}
    for name in names:
        try:
            changes[name] = change_of(name, job.perturbations[name], data, rows, job.validation.seed)
        except GateError as error:
            changes[name] = str(error)
    return changes


def _plan(experiment: Experiment, is_cacheable: bool) -> ModelPlan:
    study = experiment.study
    scoring = experiment.scoring
    source = experiment.source
    facts = source.model.source
    has_one_answer = not facts.trains or (source.may_predict_left_out and study.units is None)
    may_skip_rounds = study.job.validation.facts.is_always_pooled and has_one_answer and not experiment.tuner
    return ModelPlan(
        rounds=study.splits.rounds if scoring.needs_rounds else 0,
        whole_fit=bool(scoring.whole_fit or scoring.corrected),
        whole_fit_runs_alone=scoring.runs_alone,
        may_skip_rounds=may_skip_rounds and scoring.needs_only_pooled_predictions,
        is_cheap=not facts.runs_a_model,
        in_one_order=facts.predicts_in_batches,
        search=experiment.tuner.plan() if experiment.tuner else None,
        storage=storage_plan(experiment) if is_cacheable and scoring.needs_rounds else None,
    )
