"""Writes each round's outputs to a file, and scores such files in place of fitting the models."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from pytest_modelval.engine.experiment import Experiment
from pytest_modelval.engine.measuring import PredictedRound, RoundMeter
from pytest_modelval.engine.study import Study
from pytest_modelval.engine.summarise import summarise
from pytest_modelval.records.job import WHOLE_FIT, Needs
from pytest_modelval.records.predictions import Array, Outputs
from pytest_modelval.records.summary import Summary
from pytest_modelval.sources.precomputed import Precomputed
from pytest_modelval.spec.tables import Model
from pytest_modelval.usercode.deadline import within_timeout
from pytest_modelval.usercode.faults import blaming


class ExportedRound(NamedTuple):
    """One round's outputs, or those of all rounds of leave-one-out."""

    number: int
    rows: Array
    outputs: Outputs
    under: dict[str, Outputs | str]  # by perturbation, its outputs or why it has none
    is_every_round: bool


def score_exports(study: Study, needs: Needs, models: Mapping[str, tuple[Model, Iterable[ExportedRound]]]) -> Summary:
    """Return what `needs` asks of `models`, each of which has its table and its outputs for the rounds of `study`."""
    tables = {name: replace(table, search=None) for name, (table, _) in models.items()}
    job = replace(study.job, models=tables, sabotage=None, validation=replace(study.job.validation, estimate=None))
    study = dataclasses.replace(study, job=job, needs=needs)
    results = []
    for name, (_, rounds) in models.items():
        with blaming("preparing the model"):
            experiment = Experiment(study, name, Precomputed(study.job, tables[name], {}))
        meter = RoundMeter(experiment, study.splits.rounds)
        for number, rows, outputs, under, is_every_round in rounds:
            training_rows = study.rows_of(WHOLE_FIT if is_every_round else number)[0]
            predicted = PredictedRound(number, (training_rows, rows), outputs, under=under)
            with within_timeout(study.round_name(number)):
                meter.measure_all_at_once(predicted) if is_every_round else meter.measure(predicted)
        results.append((experiment, [meter.finish()].copy))
    return summarise(study, results)
