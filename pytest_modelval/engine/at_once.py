"""Finishes a job in the worker that has prepared it, where others could not help. Its rows then never go to disk."""

from pytest_modelval.engine.batch import Batch
from pytest_modelval.engine.prepare import Preparation
from pytest_modelval.engine.rounds import RoundRunner
from pytest_modelval.engine.summarise import summarise
from pytest_modelval.records.summary import ModelSummary, Summary
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.threads import using_threads


def needs_no_other_worker(preparation: Preparation) -> bool:
    """Tell whether a job is one round, in which no model is fitted and at most one runs."""
    study = preparation.study
    job = study.job
    plans = preparation.plan.models.values()
    if study.needs.is_compared or preparation.plan.loader_output or study.splits.rounds > 1:
        return False
    is_plain = not any(plan.storage or plan.whole_fit_runs_alone for plan in plans)
    trains = any(model.source.trains for model in job.models.values())
    # A second model would be lost with the first one's crash.
    running = sum(not plan.is_cheap for plan in plans)
    return is_plain and not trains and running <= (len(job.models) == 1)


def finish(preparation: Preparation) -> Summary:
    """Run every model's round, and return the job's summary."""
    errors = {name: plan.error for name, plan in preparation.plan.models.items() if plan.error}
    batches: dict[str, list[Batch]] = {}
    for name, plan in preparation.plan.models.items():
        if name in errors:
            continue
        try:
            with using_threads(preparation.experiments[name].source.model.threads):
                batches[name] = [RoundRunner(preparation.experiments[name], 1).run(plan.round_numbers, {}, None)]
        except GateError as error:
            errors[name] = str(error)
    results = [(preparation.experiments[name], own.copy) for name, own in batches.items()]
    measured = summarise(preparation.study, results).models
    return Summary(measured | {name: ModelSummary(error=error) for name, error in errors.items()})
