"""Compares a model with a reference that answered some rows with no class, which would otherwise lower the bound."""

import copy

import numpy as np
from msgspec.structs import replace

from pytest_modelval.engine.batch import Batch
from pytest_modelval.engine.pairing import MeasuredModel, compute_contrasts
from pytest_modelval.engine.readings import readings_of
from pytest_modelval.engine.scoring_plan import ScoringPlan
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.job import Pairing, Request
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import PartialComparison, Reading
from pytest_modelval.spec.problems import GateError

MAX_UNANSWERED_SHARE = 0.05


def compare_on_answered_rows(own: MeasuredModel, reference: MeasuredModel, pairing: Pairing) -> None:
    """Add a `PartialComparison` to the model's reading, if the reference has unanswered rows."""
    request = pairing.request
    name = pairing.reference
    if request not in reference.experiment.scoring.compared_on_labels or not (own.held_out and reference.held_out):
        return
    study = own.experiment.study
    rows = reference.held_out.rows
    is_unanswered = study.task.find_unanswered(study.data, reference.held_out)
    if pairing.is_against_clean or is_unanswered is None or not is_unanswered.any():
        return
    excluded = np.unique(rows[is_unanswered])
    row_count = len(np.unique(rows))
    summary = f"the reference {name} gave an answer that is no class on {len(excluded):,} of {row_count:,} rows"
    error = None
    if len(excluded) > MAX_UNANSWERED_SHARE * row_count:
        error = f"{summary}, which is over {MAX_UNANSWERED_SHARE:.0%}"
    elif request in own.experiment.scoring.corrected:
        error = f"{summary}, which the {study.job.validation.estimate} estimate cannot leave out"
    if error:
        advice = f"The first is at {study.data.table.origin.place(excluded[0])}. Predict those rows again."
        comparison = PartialComparison(Reading(error=str(GateError(error, advice))), Reading())
    else:
        candidate, theirs = (_measure_without(model, request, excluded) for model in (own, reference))
        reading = candidate.readings[request]
        contrasts = {name: compute_contrasts(candidate, theirs, request, request)}
        notes = [*reading.notes, f"{summary}, which the comparison leaves out"]
        comparison = PartialComparison(replace(reading, contrasts=contrasts, notes=notes), theirs.readings[request])
    own.readings[request] = replace(own.readings[request], partial=own.readings[request].partial | {name: comparison})


def _measure_without(model: MeasuredModel, request: Request, excluded_rows: Array) -> MeasuredModel:
    assert model.held_out
    experiment = copy.copy(model.experiment)
    experiment.scoring = scoring = ScoringPlan(experiment.predictor, [request], is_perturbed=False)
    data = experiment.study.data
    is_kept = ~np.isin(model.held_out.rows, excluded_rows)
    kept = model.held_out.take(np.flatnonzero(is_kept))
    batch = Batch(held_out=[kept], explained=[kept], times_scored=np.bincount(kept.rows, minlength=len(data)))
    start = 0
    for training_count, scored_count in model.round_sizes if scoring.each_round else ():
        positions = start + np.flatnonzero(is_kept[start : start + scored_count])
        start += scored_count
        if len(positions):
            _add_round(batch, scoring, request, Sample(data, model.held_out.take(positions)))
            batch.sizes.append((training_count, len(positions)))
    readings, influences = readings_of(experiment, batch, {})
    return MeasuredModel(experiment, readings, influences, None, model.evidence)


def _add_round(batch: Batch, scoring: ScoringPlan, request: Request, sample: Sample) -> None:
    batch.add_scores(request, scoring.each_round[request], sample)
    if request.has_limits and scoring.worth_following([request]):
        batch.add_influences(request, scoring.each_round[request], sample)
