"""Fits one model and turns its outputs into samples. Rounds and searches both go through here."""

import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from pytest_modelval.engine.study import Study
from pytest_modelval.measures.base import RowValues, Scorer
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import POOLED_RANKING, Array, Outputs, Predictions, RowError
from pytest_modelval.sources.base import Family, Fit, FittedModel, Source
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Params
from pytest_modelval.tasks.base import DecisionRule
from pytest_modelval.usercode.deadline import within_timeout
from pytest_modelval.usercode.faults import blaming, fault
from pytest_modelval.usercode.progress import News, tell


@dataclass(frozen=True)
class OutputRequest:
    """What some scorers need to know about a round's rows."""

    kinds: frozenset[str] = frozenset()  # of prediction
    row_values: frozenset[RowValues] = frozenset()
    kept: frozenset[str] = frozenset()  # the kinds and row values that their formulas read

    @classmethod
    def of(cls, scorers: Iterable[Scorer], across_fits: bool = False) -> OutputRequest:
        """Return what these scorers need, on one fit's rows or on the pooled rows of several."""
        request = cls()
        for scorer in scorers:
            request |= cls.of_kinds(scorer.kinds, across_fits, scorer.row_values)
        return request

    @classmethod
    def of_kinds(cls, kinds: Iterable[str], across_fits: bool, row_values: RowValues | None = None) -> OutputRequest:
        """Return a request for some kinds of prediction."""
        own = frozenset(POOLED_RANKING if kind == "ranking" and across_fits else kind for kind in kinds)
        if row_values is None:
            return cls(own, kept=own)
        return cls(own, frozenset({row_values}), frozenset({row_values.kind}))

    def __or__(self, other: OutputRequest) -> OutputRequest:
        return OutputRequest(self.kinds | other.kinds, self.row_values | other.row_values, self.kept | other.kept)


class Predictor:
    """One model on one study."""

    def __init__(self, study: Study, source: Source) -> None:
        self.study = study
        self.source = source
        self.rule = DecisionRule(study.data.classes, source.model.cutoff, source.margins_hold_across_fits)

    @contextmanager
    def watching(self, activity: str) -> Iterator[None]:
        """Announce a fit, and hold it to the time limit."""
        if not self.source.model.source.predicts_in_batches:  # which announce themselves
            tell(News(started=1))
        with within_timeout(activity):
            yield

    @contextmanager
    def naming_faults(self, activity: str) -> Iterator[None]:
        """Within this, an exception from the model becomes an error with advice."""
        try:
            yield
        except GateError:
            raise
        except (Exception, SystemExit) as error:
            raise GateError(str(fault(activity, error)), self.source.advice(str(error))) from error

    def fit(self, rows: Array, candidate: Params, family: Family | None = None) -> Fit:
        """Fit the model on some rows, which are those of any `family` that the candidate is in."""
        started = time.perf_counter()
        model = family.fit(candidate) if family else self.source.fit(rows, candidate)
        return Fit(model, rows, time.perf_counter() - started, candidate)

    def outputs_needed(self, request: OutputRequest, absent: dict[str, str]) -> set[str]:
        """Return the outputs, of those that a model has, from which a request is met."""
        chosen = {self.study.task.choose_output(kind, absent, self.rule) for kind in request.kinds}
        return chosen - absent.keys()

    def predict(
        self, fit: Fit, rows: Array, request: OutputRequest, spare: Collection[str] = (), out_of_bag: bool = False
    ) -> Outputs:
        """Return a fit's outputs for some rows."""
        model = fit.model
        if len(rows) == len(fit.rows) and np.array_equal(rows, fit.rows):
            model = model.for_training_rows(out_of_bag)
        return self._outputs(model, rows, request, spare)

    def predict_under(self, perturbation: str, fit: Fit, rows: Array, request: OutputRequest) -> Outputs:
        """Return a fit's outputs for some rows as a perturbation has changed them."""
        return self._outputs(fit.model.under(perturbation), rows, request, spare=())

    def _outputs(self, model: FittedModel, rows: Array, request: OutputRequest, spare: Collection[str]) -> Outputs:
        try:
            outputs = model.predict(model.features_of(rows), self.outputs_needed(request, model.absent), spare)
        except RowError as error:
            raise self._located(error, rows) from None
        return replace(outputs, failed={name: self._located(error, rows) for name, error in outputs.failed.items()})

    def sample(
        self, outputs: Outputs, split: tuple[Array, Array], request: OutputRequest, number: int, fit: Fit | None = None
    ) -> Sample:
        """Return a round's scored rows with all that a request needs. `split` has its training rows first."""
        data = self.study.data
        (training_rows, rows) = split
        predictions = self.study.task.predictions(rows, request.kinds, outputs, self.rule, number)
        sample = Sample(data, predictions, fit, outputs.takes_distances, _Round(self, fit, number))
        for values in request.row_values:
            try:
                with blaming(f"measuring {values.kind}"):
                    predictions.outputs[values.kind] = values.observe(sample, training_rows)
            except GateError as error:
                predictions.lacking[values.kind] = str(error)
        return sample

    def predicted_sample(self, fit: Fit, rows: Array, request: OutputRequest, number: int) -> Sample:
        """Predict some rows, and return them as a sample."""
        return self.sample(self.predict(fit, rows, request), (fit.rows, rows), request, number, fit)

    def _located(self, error: GateError, rows: Array) -> GateError:
        if not isinstance(error, RowError):
            return error
        return GateError(f"{error} for {self.study.data.table.origin.place(rows[error.position])}")


@dataclass(frozen=True)
class _Round:
    predictor: Predictor
    fit: Fit | None  # unless its outputs were stored
    number: int

    def predict(self, rows: Array, kinds: frozenset[str], fitted_on: Array | None = None) -> Predictions:
        assert self.fit
        fit = self.fit if fitted_on is None else self.predictor.fit(fitted_on, self.fit.candidate)
        return self.predictor.predicted_sample(fit, rows, OutputRequest(kinds), self.number).predictions
