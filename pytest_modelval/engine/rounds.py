"""Fits and predicts rounds, and has each measured as it comes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from pytest_modelval.engine.batch import Batch
from pytest_modelval.engine.experiment import Experiment
from pytest_modelval.engine.exports import ExportedRound
from pytest_modelval.engine.measuring import PredictedRound, RoundMeter
from pytest_modelval.engine.predictor import OutputRequest
from pytest_modelval.engine.search import failures_of
from pytest_modelval.engine.stored_rounds import RoundWriter, Unusable, read_rounds
from pytest_modelval.records.job import WHOLE_FIT
from pytest_modelval.records.orders import Chunk, Trial
from pytest_modelval.records.portable import write_portable
from pytest_modelval.records.predictions import Array, Outputs
from pytest_modelval.sources.base import Fit
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Params
from pytest_modelval.usercode.deadline import within_timeout


class RoundRunner:
    """Runs some of one experiment's rounds."""

    def __init__(self, experiment: Experiment, threads: int, export_stream: BinaryIO | None = None) -> None:
        """`export_stream` receives each round's outputs."""
        self._export_stream = export_stream
        self._experiment = experiment
        self._study = experiment.study
        self._predictor = experiment.predictor
        self._threads = threads

    def run(self, numbers: list[int], trials: dict[int, list[Trial]], writer: RoundWriter | None) -> Batch:
        """Fit each round, with the winner of its trials if there is a search."""
        meter = RoundMeter(self._experiment, len(numbers))
        tuner = self._experiment.tuner
        for number in numbers:
            winner = tuner.winner(number, trials[number]) if tuner else None
            failures = failures_of(trials.get(number, []))
            split = self._study.rows_of(number)
            with self._running(self._study.round_name(number)):
                fit = self._fit(split[0], winner.params if winner else {})
                if number == WHOLE_FIT:
                    meter.measure_whole_fit(fit, winner, failures)
                    continue
                request = meter.request_for(number)
                outputs, has_warned = self._predict(fit, split[1], request, is_for_keeping=writer is not None)
                under = {
                    name: self._predict_under(name, fit, number, split[1], own)
                    for name, own in meter.requests_under(number).items()
                }
                predicted = PredictedRound(number, split, outputs, winner, failures, fit, under)
                if writer:
                    asked = self._predictor.outputs_needed(request, outputs.absent)
                    writer.add(predicted, warned_for=asked if has_warned else None)
                self._measure(meter, predicted)
        return meter.finish()

    def replay(self, path: str, chunk: Chunk) -> Batch | None:
        """Measure stored rounds, or return None if only a fit can tell what is asked."""
        meter = RoundMeter(self._experiment, self._study.splits.rounds)
        try:
            for stored in read_rounds(path, chunk):
                if not stored.answers(self._predictor.outputs_needed(meter.request_for(stored.number), stored.absent)):
                    return None
                with within_timeout(self._study.round_name(stored.number)):
                    self._measure(meter, stored.restored(self._study.rows_of(stored.number)))
        except Unusable:
            return None
        return meter.finish()

    def run_at_once(self) -> Batch | None:
        """Predict all of leave-one-out without its rounds, or return None if that would not be exact."""
        meter = RoundMeter(self._experiment, 1)
        source = self._experiment.source
        split = self._study.rows_of(WHOLE_FIT)
        with self._running("leave-one-out"):
            fit = None if source.model.source.trains else self._fit(split[0], {})
            outputs = self._predictor.predict(fit, split[1], meter.request_for(0)) if fit else source.predict_left_out()
            if outputs is None:
                return None
            if (
                not fit
                and not self._predictor.outputs_needed(meter.request_for(0), outputs.absent) <= outputs.values.keys()
            ):
                return None
            self._measure(meter, PredictedRound(0, split, outputs, fit=fit), is_every_round=True)
        return meter.finish()

    def _measure(self, meter: RoundMeter, predicted: PredictedRound, is_every_round: bool = False) -> None:
        if self._export_stream:
            content = predicted.number, predicted.split[1], predicted.outputs, predicted.under
            write_portable(self._export_stream, ExportedRound(*content, is_every_round))
        if is_every_round:
            meter.measure_all_at_once(predicted)
        else:
            meter.measure(predicted)

    @contextmanager
    def _running(self, label: str) -> Iterator[None]:
        with self._predictor.watching(label), self._predictor.naming_faults(label):
            yield

    def _predict(self, fit: Fit, rows: Array, request: OutputRequest, is_for_keeping: bool) -> tuple[Outputs, bool]:
        """The outputs, and whether the model warned while it gave them."""
        out_of_bag = self._study.job.validation.facts.scores_out_of_bag
        spare = self._study.task.stored_outputs if is_for_keeping else ()
        with warnings.catch_warnings(record=True, action="always") as caught:
            outputs = self._predictor.predict(fit, rows, request, spare, out_of_bag)
        for warning in caught:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
        return outputs, bool(caught)

    def _predict_under(self, name: str, fit: Fit, number: int, rows: Array, request: OutputRequest) -> Outputs | str:
        """A model that refuses the changed rows fails only the thresholds on that perturbation."""
        try:
            with self._predictor.naming_faults(self._study.round_name(number)):
                return self._predictor.predict_under(name, fit, rows, request)
        except GateError as error:
            return f"under {name}, {error}"

    def _fit(self, rows: Array, candidate: Params) -> Fit:
        if self._threads == 1:
            return self._predictor.fit(rows, candidate)
        import joblib

        # Only while fitting: a forest that predicts on threads adds its trees in any order.
        with joblib.parallel_config(backend="threading", n_jobs=self._threads):
            return self._predictor.fit(rows, candidate)
