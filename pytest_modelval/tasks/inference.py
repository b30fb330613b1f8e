"""Works out the task where a file does not state it: from the estimator, from given columns, or from the target."""

from typing import Any

import pandas as pd

from pytest_modelval.data.lists import holds_lists
from pytest_modelval.data.table import is_numeric
from pytest_modelval.records.job import Job
from pytest_modelval.spec.tables import Model
from pytest_modelval.tasks import TASKS
from pytest_modelval.tasks.base import Task, estimator_type

_MOST_NUMBERED_CLASSES = 20
_OF_CLASSES = TASKS["classification"]
_OF_NUMBERS = TASKS["regression"]
_OVER_TIME = TASKS["forecasting"]


def task_of_model(model: Model, estimators: list[Any]) -> Task | None:
    """Return the task that a [model] table states or implies, if it does."""
    if model.task:
        return TASKS[model.task]
    if model.probabilities or model.ranking or model.classes:
        return _OF_CLASSES
    if model.lower:
        return _OF_NUMBERS
    if model.returns:
        return next(task for task in TASKS.values() if model.returns in task.returned)
    return task_of_estimator(estimators[-1]) if estimators else None


def task_of_estimator(estimator: Any) -> Task | None:
    """Return the task that an estimator's tags or methods show."""
    kind = estimator_type(estimator)
    tagged = next((task for task in TASKS.values() if kind in task.estimator_types), None)
    return tagged or (_OF_CLASSES if hasattr(estimator, "predict_proba") else None)


def task_for_job(hint: Task | None, targets: pd.DataFrame, job: Job) -> Task:
    """As `task_for_rows`, by what a gate says of its rows."""
    is_over_time = job.dataset.series or job.validation.season or _OVER_TIME.name in job.tasks_asked
    return task_for_rows(hint, targets, bool(job.dataset.query), bool(is_over_time))


def task_for_rows(hint: Task | None, targets: pd.DataFrame, has_queries: bool, is_over_time: bool) -> Task:
    """Return the task, given the one that a model or a metric suggests and what the rows turn out to be."""
    if has_queries:
        return TASKS["ranking"]
    if hint and hint not in (_OF_CLASSES, _OF_NUMBERS, _OVER_TIME):
        return hint
    columns = [targets[name] for name in targets]
    if any(map(holds_lists, columns)):
        return TASKS["multilabel"]
    if len(columns) > 1:
        are_labels = hint is _OF_CLASSES if hint else all(column.dropna().isin([0, 1]).all() for column in columns)
        return TASKS["multilabel" if are_labels else "multioutput"]
    task = hint or (_OF_NUMBERS if is_over_time else task_of_target(next(iter(columns), None)))
    return _OVER_TIME if task is _OF_NUMBERS and is_over_time and columns else task


def task_of_target(target: pd.Series | None) -> Task:
    """Return the task that a column's values suggest, when nothing else tells. With none, predictions are values."""
    if target is None:
        return _OF_NUMBERS
    counts = target.value_counts()
    if not is_numeric(target) or len(counts) <= 2:
        return _OF_CLASSES
    if len(counts) > _MOST_NUMBERED_CLASSES or not all(float(value).is_integer() for value in counts.index):
        return _OF_NUMBERS
    # Ratings and counts thin out towards their ends; numbered classes do not.
    return _OF_CLASSES if counts.min() >= max(5, counts.max() / 20) else _OF_NUMBERS
