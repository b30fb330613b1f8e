"""A job with its data loaded and split. One worker prepares it, and the others map it from disk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.measures.base import Question
from pytest_modelval.records.job import WHOLE_FIT, Job, Needs, Request
from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes.splits import Splits
from pytest_modelval.sources.base import Source
from pytest_modelval.spec.assertion import MeasureName
from pytest_modelval.spec.catalogue import Metric, with_custom
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import TaskName
from pytest_modelval.tasks import TASKS
from pytest_modelval.tasks.base import Task


@dataclass(frozen=True)
class Study:
    """What all of a job's models share."""

    job: Job
    needs: Needs
    task_name: TaskName
    data: Dataset
    splits: Splits
    units: Array | None  # rows that never part, if any do not
    loaded: dict[str, Any]  # by model, what its source could read only on the first machine
    unsampled_data: Dataset | None = None  # if `max_rows` applies, and `needs.is_compared`

    @property
    def task(self) -> Task:
        """What is predicted."""
        return TASKS[self.task_name]

    @property
    def is_pooled(self) -> bool:
        """Whether all held-out rows are scored together."""
        return self.splits.rounds == 1 or self.job.validation.is_pooled

    @property
    def sets_can_differ(self) -> bool:
        """Whether a round's scored rows are set apart from its training rows by anything but chance."""
        data = self.data
        validation = self.job.validation
        scheme = validation.facts
        if data.has_test_file or scheme.is_chronological or validation.column:
            return True
        if scheme.scores_training_rows or not scheme.has_separate_training_rows:
            return False
        keeps_order = data.instants is not None if validation.shuffle is None else not validation.shuffle
        return data.groups is not None or (
            keeps_order and not (scheme.needs_shuffling or scheme.leaves_rows_out_singly)
        )

    @property
    def unit(self) -> str:
        """What intervals count, if that is the task's own unit: "query" or "series"."""
        data = self.data
        if self.job.dataset.groups or (data.queries is None and data.series is None):
            return ""
        return "series" if data.queries is None else "query"

    @property
    def independent_units(self) -> Array | None:
        """Each row's unit for intervals, if rows are not independent themselves."""
        if not self.unit:
            return self.units
        return self.data.series if self.data.queries is None else self.data.queries

    @cached_property
    def compared_with_unfitted(self) -> set[Request]:
        """The requests that are compared with a reference which the gate does not fit."""
        models = self.job.models
        pairings = (one for one in self.needs.pairings if one.reference in models and not one.is_against_clean)
        return {pairing.request for pairing in pairings if not models[pairing.reference].source.trains}

    def counts_queries(self, metric: Metric) -> bool:
        """Tell whether a metric's slices are made of queries, and not of rows."""
        return self.data.queries is not None and metric.needs_target

    def size_of(self, rows: Array, distinct: int, metric: Metric) -> dict[str, Any]:
        """Return the fields of a score that tell how much it rests on."""
        if not self.counts_queries(metric):
            return {"rows": distinct}
        assert self.data.queries is not None
        relevance = np.bincount(self.data.queries[rows], self.data.known_target[rows])
        return {"rows": int(np.count_nonzero(relevance)), "unit": "query"}

    def rows_of(self, number: int) -> tuple[Array, Array]:
        """Return a round's training rows and scored rows."""
        if number != WHOLE_FIT:
            return self.splits[number]
        rows = np.arange(self.data.training_rows)
        return rows, rows

    def round_name(self, number: int) -> str:
        """Return what messages call a round."""
        if number == WHOLE_FIT:
            return "the fit on all rows"
        noun = self.job.validation.facts.round_noun if self.splits.rounds > 1 else "round"
        return f"{noun} {number + 1:,} of {self.splits.rounds:,}"

    def question(self, name: MeasureName, source: Source) -> Question:
        """Return a measure, as it is asked of one model."""
        custom = self.job.metrics
        metric = with_custom(custom).get(name.metric)
        if metric is None:
            raise GateError(f"this estimate needs the code of the metric {name.metric} beside the model's fits")
        scheme = self.job.validation.facts
        splits = self.splits if self.sets_can_differ else None
        return Question(name, metric, source.data, self.task, source.model, scheme, custom.get(name.metric), splits)
