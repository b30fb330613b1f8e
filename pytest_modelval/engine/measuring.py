"""Measures rounds from their outputs, so that rows are kept only for pooling and for explanations."""

import contextlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from pytest_modelval.engine.batch import Batch
from pytest_modelval.engine.experiment import Experiment
from pytest_modelval.engine.optimism import Optimism
from pytest_modelval.engine.predictor import OutputRequest
from pytest_modelval.engine.study import Study
from pytest_modelval.measures.base import Scorer
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.job import WHOLE_FIT
from pytest_modelval.records.predictions import CONFIDENCE, Array, Outputs, Predictions
from pytest_modelval.records.summary import Winner
from pytest_modelval.records.work import recorded, tallied
from pytest_modelval.sources.base import Fit
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.randomness import seed_globally


@dataclass(frozen=True)
class PredictedRound:
    """All that one round's fit has said about its held-out rows."""

    number: int
    split: tuple[Array, Array]
    outputs: Outputs
    winner: Winner | None = None
    failed_candidates: dict[str, str] = field(default_factory=dict)
    fit: Fit | None = None  # unless the outputs were stored
    under: dict[str, Outputs | str] = field(default_factory=dict)  # by perturbation, its outputs or why it has none


class RoundMeter:
    """Fills a batch, one round at a time."""

    def __init__(self, experiment: Experiment, rounds: int) -> None:
        self._predictor = experiment.predictor
        self._scoring = experiment.scoring
        self._tuner = experiment.tuner
        self._study = study = experiment.study
        self._pooled = self._scoring.pooled_request(on_train=False)
        self._on_train = self._scoring.request(on_train=True)
        self._pooled_on_train = self._scoring.pooled_request(on_train=True)
        self._keeps_rows = any(not request.on_train for request in self._scoring.pooled)
        if compared := self._scoring.compared_on_labels:
            self._pooled |= OutputRequest.of(scorers[0] for scorers in compared.values())
            self._keeps_rows = True
        self._scores_training_rows = any(
            request.on_train for request in self._scoring.each_round | self._scoring.pooled
        )
        self._request = self._scoring.request(on_train=False)
        if self._tuner and self._tuner.is_about_rows:
            self._add_search_metric(self._tuner.scorer)
        self._explaining = self._request | self._scoring.explanation_request
        self._followed = self._scoring.worth_following(study.needs.contrasted(experiment.name))
        self._batch = Batch()
        views = experiment.views.items()
        self._views = {name: RoundMeter(view, rounds) for name, view in views if view.scoring.needs_rounds}
        if self._scoring.each_round:
            self._batch.times_scored = np.zeros(len(study.data), np.min_scalar_type(rounds))
        self._optimistic = self._scoring.optimistic
        self._is_632 = bool(self._scoring.corrected) and not self._optimistic
        if self._is_632:
            self._batch.losses = np.zeros(len(study.data))

    def _add_search_metric(self, scorer: Scorer) -> None:
        self._request |= OutputRequest.of([scorer])
        if self._study.is_pooled:
            self._pooled |= OutputRequest.of([scorer], across_fits=self._study.splits.rounds > 1)
            self._request |= self._pooled
            self._keeps_rows = True

    def request_for(self, number: int) -> OutputRequest:
        """Return what a round must find out about its held-out rows."""
        return self._explaining if number < self._scoring.explained_rounds else self._request

    def requests_under(self, number: int) -> dict[str, OutputRequest]:
        """Return the same for each perturbation that has not failed."""
        return {name: view.request_for(number) for name, view in self._views.items() if not view._batch.failure}

    def finish(self) -> Batch:
        """Return the batch."""
        self._batch.under = {name: view.finish() for name, view in self._views.items()}
        self._batch.compact()
        return self._batch

    def measure(self, predicted: PredictedRound) -> None:
        """Add one round."""
        batch = self._batch
        number = predicted.number
        training_rows, rows = predicted.split
        if self._study.job.metrics:
            seed_globally(self._study.job.model_seed)  # a metric draws the same numbers whether or not a fit came first
        with self._noting_warnings():
            request = self.request_for(number)
            sample = self._predictor.sample(predicted.outputs, predicted.split, request, number, predicted.fit)
            self._score(sample, on_train=False)
            if self._scores_training_rows:
                self._measure_training_rows(predicted)
            if self._optimistic:
                self._measure_optimism(predicted)
            self._note_search(predicted.winner, predicted.failed_candidates, sample)
            if number < self._scoring.explained_rounds:
                batch.explained.append(self._for_explanation(predicted, sample.predictions))
        batch.sizes.append((len(training_rows), len(rows)))
        batch.notes += [note for note in predicted.outputs.notes if note not in batch.notes]
        if self._keeps_rows:
            batch.held_out.append(sample.predictions.for_pooling(self._pooled.kept))
        if batch.times_scored is not None:
            batch.times_scored[rows] += 1
        if batch.losses is not None:
            batch.losses[rows] += losses_of(self._study, sample.predictions)
        self._measure_views(predicted)

    def _measure_views(self, predicted: PredictedRound) -> None:
        for name, view in self._views.items():
            outputs = predicted.under.get(name)
            if isinstance(outputs, Outputs):
                view.measure(PredictedRound(predicted.number, predicted.split, outputs))
            else:
                view._batch.failure = view._batch.failure or outputs

    def measure_all_at_once(self, predicted: PredictedRound) -> None:
        """Add the pooled rows of all rounds, which have no sizes or scores of their own."""
        self.measure(predicted)
        self._batch.sizes.clear()

    def measure_whole_fit(self, fit: Fit, winner: Winner | None, failed_candidates: dict[str, str]) -> None:
        """Add the fit on all rows."""
        request = OutputRequest.of(scorers[0] for scorers in (self._scoring.whole_fit | self._optimistic).values())
        if self._is_632:
            request |= OutputRequest.of_kinds([self._study.task.main_output], across_fits=False)
        with self._noting_warnings():
            sample = self._predictor.predicted_sample(fit, fit.rows, request, WHOLE_FIT)
            for one, scorers in self._scoring.whole_fit.items():
                self._batch.add_scores(one, scorers, sample)
            for optimism, scorer in self._optimisms():
                optimism.add_apparent(scorer, sample)
        if self._is_632:
            self._batch.apparent = sample.predictions
        self._note_search(winner, failed_candidates, None)

    @contextmanager
    def _noting_warnings(self) -> Iterator[None]:
        """These are kept apart from the model's own, which are stored with its outputs."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
        if caught:
            self._batch.warnings = tallied(self._batch.warnings + recorded(caught))

    def _score(self, sample: Sample, on_train: bool) -> None:
        for request, scorers in self._scoring.each_round.items():
            if request.on_train == on_train:
                self._batch.add_scores(request, scorers, sample)
                if request in self._followed:
                    self._batch.add_influences(request, scorers, sample)

    def _measure_training_rows(self, predicted: PredictedRound) -> None:
        assert predicted.fit
        sample = self._predictor.predicted_sample(predicted.fit, predicted.split[0], self._on_train, predicted.number)
        self._score(sample, on_train=True)
        if any(request.on_train for request in self._scoring.pooled):
            self._batch.trained_on.append(sample.predictions.for_pooling(self._pooled_on_train.kept))

    def _measure_optimism(self, predicted: PredictedRound) -> None:
        assert predicted.fit
        request = OutputRequest.of(scorers[0] for scorers in self._optimistic.values())
        every_row = self._study.rows_of(WHOLE_FIT)[0]
        all_rows = self._predictor.predicted_sample(predicted.fit, every_row, request, predicted.number)
        drawn = Sample(self._study.data, all_rows.predictions.take(predicted.split[0]))
        for optimism, scorer in self._optimisms():
            optimism.add_round(scorer, drawn, all_rows)

    def _optimisms(self) -> Iterator[tuple[Optimism, Scorer]]:
        for request, scorers in self._optimistic.items():
            yield from ((self._batch.optimism[request, index], scorer) for index, scorer in enumerate(scorers))

    def _note_search(self, winner: Winner | None, failed_candidates: dict[str, str], sample: Sample | None) -> None:
        if self._tuner and winner:
            outer = None if sample is None else self._tuner.outer_score(sample)
            self._batch.winners.append(replace(winner, outer=outer))
            self._batch.failed_candidates = failed_candidates | self._batch.failed_candidates

    def _for_explanation(self, predicted: PredictedRound, predictions: Predictions) -> Predictions:
        predictions = self._study.task.completed(predictions)
        confidence = self._confidence(predicted, predictions)
        if confidence is not None:
            predictions = predictions.adding(**{CONFIDENCE: confidence})
        return predictions.for_pooling(self._scoring.explanation_request.kept)

    def _confidence(self, predicted: PredictedRound, predictions: Predictions) -> Array | None:
        """The model's highest score for each row that it missed. It may be left out, but never fails."""
        task = self._study.task
        outputs = predicted.outputs
        fit = predicted.fit
        output = next((output for output in task.confidence_outputs if output not in outputs.absent), None)
        losses = task.row_losses(self._study.data, predictions) if output else None
        if output is None or losses is None:
            return None
        confidence = np.zeros(len(losses))
        missed = np.flatnonzero(losses)
        if not len(missed):
            return confidence
        if output in outputs.values:
            confidence[missed] = outputs.values[output][missed].max(axis=1)
            return confidence
        if fit is None:
            return None
        with contextlib.suppress(Exception):
            scores = fit.model.predict(fit.model.features_of(predictions.rows[missed]), (), [output]).values[output]
            confidence[missed] = scores.max(axis=1)
            return confidence
        return None


def losses_of(study: Study, predictions: Predictions) -> Array:
    """Return each row's loss, or raise the reason why the model gave nothing to take it on."""
    losses = study.task.row_losses(study.data, predictions)
    if losses is None:
        raise GateError(predictions.lacking[study.task.main_output])
    return losses
