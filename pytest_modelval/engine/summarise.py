"""Gathers a job's rounds into the `Summary` that thresholds are judged against."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec import structs

from pytest_modelval.engine import setting
from pytest_modelval.engine.batch import Batch
from pytest_modelval.engine.drifted import drifted_columns
from pytest_modelval.engine.experiment import Experiment
from pytest_modelval.engine.explain import Explanation
from pytest_modelval.engine.pairing import MeasuredModel, compare
from pytest_modelval.engine.partial_comparison import compare_on_answered_rows
from pytest_modelval.engine.readings import Counterparts, readings_of
from pytest_modelval.engine.search import Tuner
from pytest_modelval.engine.study import Study
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.job import WHOLE_FIT, Request, View
from pytest_modelval.records.predictions import Predictions
from pytest_modelval.records.summary import Diagnosis, Evidence, ModelSummary, Reading, SearchReport, Summary
from pytest_modelval.spec import space
from pytest_modelval.spec.assertion import DUMMY

# Reads a model's batches from disk, one at a time.
Batches = Callable[[], Iterable[Batch]]


def summarise(study: Study, results: Sequence[tuple[Experiment, Batches]]) -> Summary:
    """Return the readings and the evidence of each model, holding few models' pooled rows at a time."""
    shared = setting.fingerprints_of(study, study.data)
    counterparts = _counterparts(study, results)
    measured: dict[View, MeasuredModel] = {}
    for experiment, batches in results:
        source = experiment.source
        fingerprints = setting.fingerprints_of(study, source.data) if source.model.has_own_columns else shared
        batch = Batch()
        for part in batches():
            batch.absorb(part)
        clean = measured[experiment.name, None] = _measured(experiment, batch, fingerprints, counterparts)
        for name, view in experiment.views.items():
            changed = _measured(view, batch.under.get(name, Batch()), fingerprints, counterparts)
            measured[experiment.name, name] = _with_moves(name, changed, clean)
    for pairing in study.needs.pairings:
        own, reference = (measured.get((model, request.under)) for model, request in pairing.sides)
        if own and reference:
            compare(own, reference, pairing)
            compare_on_answered_rows(own, reference, pairing)
    return Summary({experiment.name: _summary(experiment, measured) for experiment, _ in results})


def _counterparts(study: Study, results: Sequence[tuple[Experiment, Batches]]) -> Counterparts:
    named = {request.counterpart_of(model) for model, requests in study.needs.requests.items() for request in requests}
    found: Counterparts = {}
    for experiment, batches in results:
        names = (under for under in [None, *experiment.views] if (experiment.name, under) in named)
        parts: dict[str | None, list[Predictions]] = {under: [] for under in names}
        for batch in batches() if parts else ():  # one pass, since a batch holds every perturbation
            for under, own_parts in parts.items():
                own = batch.under.get(under, Batch()) if under else batch
                own_parts += own.held_out
                if own.failure:
                    found.setdefault((experiment.name, under), own.failure)
        for under, own_parts in parts.items():
            if own_parts:
                found.setdefault((experiment.name, under), Predictions.pooled(own_parts))
    return found


def _with_moves(perturbation: str, changed: MeasuredModel, clean: MeasuredModel) -> MeasuredModel:
    if not (changed.explanation and clean.explanation):
        return changed
    moved = clean.explanation.moved_by(perturbation, changed.explanation)
    return dataclasses.replace(changed, evidence=structs.replace(changed.evidence, moved=moved, curves=[]))


def _summary(experiment: Experiment, measured: dict[View, MeasuredModel]) -> ModelSummary:
    """One model's results without any rows."""
    clean = measured[experiment.name, None]
    views = {name: measured[experiment.name, name] for name in experiment.views}
    readings = {request.key: one for view in (clean, *views.values()) for request, one in view.readings.items()}
    return ModelSummary(readings, clean.evidence, under={name: view.evidence for name, view in views.items()})


def _measured(
    experiment: Experiment, batch: Batch, fingerprints: setting.Fingerprints, counterparts: Counterparts
) -> MeasuredModel:
    explanation = None
    if batch.explained and experiment.name != DUMMY and not batch.failure:
        explanation = Explanation(experiment.study, Predictions.pooled(batch.explained))
    readings, influences = readings_of(experiment, batch, counterparts)
    if explanation:
        readings = _with_weakest_slices(experiment, readings, explanation)
    evidence = _evidence(experiment, batch, explanation, fingerprints)
    is_compared = experiment.scoring.compared_on_labels and batch.held_out and not batch.failure
    held_out = Predictions.pooled(batch.held_out) if is_compared else None
    return MeasuredModel(experiment, readings, influences, explanation, evidence, held_out, batch.sizes)


def _with_weakest_slices(
    experiment: Experiment, readings: dict[Request, Reading], explanation: Explanation
) -> dict[Request, Reading]:
    found = {}
    for request, scorers in (experiment.scoring.each_round | experiment.scoring.pooled).items():
        reading = readings[request]
        if len(scorers) == 1 and reading.scores and not request.on_train:
            overall = None if request.is_sliced else reading.scores[0].value
            found[request] = structs.replace(reading, weakest=explanation.weakest(scorers[0], overall))
    return readings | found


def _evidence(
    experiment: Experiment, batch: Batch, explanation: Explanation | None, fingerprints: setting.Fingerprints
) -> Evidence:
    study = experiment.study
    source = experiment.source
    diagnosis = explanation.diagnosis() if explanation else Diagnosis()
    is_scored = explanation is not None and study.job.needs_target
    shows_sizes = not study.job.validation.facts.is_always_pooled
    explained = experiment.scoring.explained_rounds
    shortcuts = sorted({winner.note for winner in batch.winners} - {""})
    return Evidence(
        estimator=source.description,
        design=setting.design_of(study, source, batch.sizes, fingerprints),
        params=setting.settings_of(source),
        features=list(source.data.features.values())
        if (study.needs.data_fingerprint or study.needs.is_compared) and source.model.source.trains
        else [],
        versions=setting.versions_of(source),
        notes=[*study.data.notes, *source.notes, *setting.notes_on_features(study, source), *batch.notes, *shortcuts],
        warnings=batch.warnings,
        round_sizes=[scored for _, scored in batch.sizes] if shows_sizes else [],
        explained_rounds=explained
        if explanation and explained < study.splits.rounds and not study.splits.one_pass
        else None,
        confusion=diagnosis.confusion,
        misses=diagnosis.misses,
        misses_ranked=diagnosis.misses_ranked,
        residuals=diagnosis.residuals,
        tables=diagnosis.tables,
        curves=explanation.curves() if explanation and study.needs.curves and study.data.target is not None else [],
        drifted=drifted_columns(study, source.data) if is_scored and not experiment.under else [],
        search=_search_report(study, experiment.tuner, batch) if experiment.tuner and batch.winners else None,
    )


def _search_report(study: Study, tuner: Tuner, batch: Batch) -> SearchReport:
    scores = [winner.outer for winner in batch.winners if winner.round != WHOLE_FIT]
    outer = None
    if study.is_pooled and batch.held_out:
        outer = tuner.outer_score(Sample(study.data, Predictions.pooled(batch.held_out)))
    elif scores and None not in scores:
        outer = float(np.mean(np.array(scores)))
    failures = [f"{params}: {reason}" for params, reason in batch.failed_candidates.items()]
    candidates = space.candidate_count(tuner.search)
    return SearchReport(tuner.search.strategy, str(tuner.measure), candidates, batch.winners, outer, failures)
