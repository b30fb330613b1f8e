"""Carries out the orders of `messages.py` in a worker."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from pytest_modelval.data.loading import select_rows
from pytest_modelval.engine.experiment import source_of
from pytest_modelval.engine.handler import Handler, explaining_write_errors
from pytest_modelval.engine.prepare import LoadedData, load_data, plan_study
from pytest_modelval.engine.study import Study
from pytest_modelval.git_comparison.base_study import (
    Alignment,
    WorkingTreeRows,
    build_study,
    build_study_on_all_rows,
    can_adopt_rows,
)
from pytest_modelval.git_comparison.mapped_splits import RestrictedSplits
from pytest_modelval.git_comparison.messages import (
    ExportRows,
    LoadBaseRows,
    MatchResult,
    MatchRows,
    PrepareBase,
    ScorePredictions,
    Scores,
)
from pytest_modelval.git_comparison.paired_scoring import score_on_shared_rows
from pytest_modelval.git_comparison.row_hashes import compute_rows_digest
from pytest_modelval.git_comparison.row_matching import UNMATCHED, RowMatch, match_rows
from pytest_modelval.records.job import Job
from pytest_modelval.records.orders import Plan
from pytest_modelval.records.portable import read_portable, write_portable
from pytest_modelval.records.summary import RowChanges
from pytest_modelval.schemes.horizon import HORIZON
from pytest_modelval.sources.base import Source
from pytest_modelval.spec.problems import GateError


@dataclass
class _BaseState:
    """What a revision's worker keeps from one order to the next."""

    job: Job
    is_cacheable: bool
    sources: dict[str, Source]
    loaded: LoadedData
    current_rows: WorkingTreeRows | None = None
    match: RowMatch | None = None


_states: dict[str, _BaseState] = {}  # by the job's directory


def load_base_rows(order: LoadBaseRows, directory: str, _: Handler) -> str:
    """Load the revision's rows, and return their digest."""
    sources, loaded = load_data(order.job, order.is_cacheable, {})
    loaded = dataclasses.replace(loaded, data=select_rows(order.job, loaded.data))
    _states[directory] = _BaseState(order.job, order.is_cacheable, sources, loaded)
    return compute_rows_digest(loaded.data)


def export_rows(order: ExportRows, directory: str, handler: Handler) -> None:
    """Write the working tree's `WorkingTreeRows`."""
    study = handler.get_study(directory)
    data = study.unsampled_data or study.data
    sample = np.arange(len(data))
    if study.unsampled_data:
        assert study.data.rows_as_read is not None
        sample = (
            study.data.rows_as_read
            if data.rows_as_read is None
            else np.searchsorted(data.rows_as_read, study.data.rows_as_read)
        )
    is_same = compute_rows_digest(data) == order.base_digest
    rows = WorkingTreeRows(
        study.job.dataset,
        study.task_name,
        None if is_same else dataclasses.replace(data, matrix=None, changes={}),
        sample,
        [column for model in study.job.models.values() for column in model.dataset_columns],
        study.splits.without_library_objects(),
        study.units,
        _trains_on_past(study),
        study.data.changes,
    )
    _write_file(order.path, rows)


def _trains_on_past(study: Study) -> bool:
    instants = study.data.instants
    if instants is None:
        return study.job.validation.facts.is_chronological
    splits = (study.splits[number] for number in {0, study.splits.rounds - 1})
    return all(instants[training_rows].max() < instants[scored_rows].min() for training_rows, scored_rows in splits)


def match_base_rows(order: MatchRows, directory: str, _: Handler) -> MatchResult:
    """Match the revision's rows with the working tree's."""
    state = _get_state(directory)
    job, base = state.job, state.loaded.data
    rows: WorkingTreeRows = next(read_portable(order.export_path))
    if rows.task_name != state.loaded.task_name:
        raise GateError(f"its task is {state.loaded.task_name}, and the working tree's is {rows.task_name}")
    match = RowMatch(np.arange(len(base)), RowChanges())
    if rows.data:
        names = [
            *rows.prediction_columns,
            *(column for model in job.models.values() for column in model.dataset_columns),
        ]
        excluded = {column for data in (rows.data, base) for name in names if (column := data.table.lookup(name))}
        excluded |= rows.data.bookkeeping & {HORIZON}
        match = match_rows(
            rows.data,
            rows.table,
            base,
            job.dataset,
            excluded,
            all(model.source.runs_a_model for model in job.models.values()),
        )
    state.current_rows, state.match = rows, match
    base_rows = match.base_rows[rows.sample]
    restricted = RestrictedSplits.create(rows.splits, base_rows != UNMATCHED)
    _write_file(order.alignment_path, Alignment(base_rows, restricted.round_numbers))
    can_adopt = rows.data is not None and can_adopt_rows(job, base, rows.data, match.changes)
    return MatchResult(match.changes, can_adopt, restricted.rounds > 0)


def prepare_base(order: PrepareBase, directory: str, handler: Handler) -> Plan:
    """Build and save the revision's study."""
    state = _get_state(directory)
    assert state.current_rows and state.match
    if order.adopts_added_rows:
        study, alignment = build_study_on_all_rows(state.job, order.needs, state.loaded, state.current_rows)
    else:
        study, alignment = build_study(state.job, order.needs, state.loaded, state.current_rows, state.match)
    _write_file(order.alignment_path, alignment)
    # A source is attached to one data set.
    sources = state.sources or {name: source_of(state.job, name) for name in state.job.models}
    state.sources = {}
    preparation = plan_study(study, sources, {}, state.is_cacheable, state.loaded.loader_fingerprint)
    return handler.store_preparation(preparation, order.directory)


def score_predictions(order: ScorePredictions, directory: str, handler: Handler) -> Scores:
    """Score exported outputs against the working tree's rows."""
    return score_on_shared_rows(handler.get_study(directory), order)


def _get_state(directory: str) -> _BaseState:
    if directory not in _states:
        raise GateError("the worker that loaded its rows has died")
    return _states[directory]


def _write_file(path: str, value: object) -> None:
    with explaining_write_errors(path), open(path, "wb") as stream:
        write_portable(stream, value)
