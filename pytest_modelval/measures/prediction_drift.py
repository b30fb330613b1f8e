"""How far a model's output on the scored rows is from its output on the training rows."""

from dataclasses import dataclass

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.variables import Variable
from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.histograms import Histogram, bins_of
from pytest_modelval.measures.sample import Sample
from pytest_modelval.measures.two_sets import FEWEST_ROWS, RISK, check_sizes, dealer, splits_that_differ
from pytest_modelval.records.predictions import Array, Predictions
from pytest_modelval.spec.problems import GateError

_WORTH_CHECKING = 0.02  # a smaller index is no alarm under any usual bound
_REFITTED = (
    "the model treats rows that it was fitted on differently, so this is of a fit on half of them, "
    "with the other half as the training side"
)
_MAY_HAVE_SEEN = "if the model was fitted on the training rows, part of this may be its memory of them"


class PredictionDrift(Measure):
    """It needs no target in the scored rows."""

    names = ("prediction_psi",)

    def scorers(self, question: Question) -> list[Scorer]:
        splits_that_differ(question)
        task = question.task
        if task.numbers_its_answers or question.data.target_parts:
            problem = f"prediction_psi compares one value or class a row, which {task.name} does not give"
            raise GateError(problem, "Use `psi[*]`.")
        shift = _Shift(question, frozenset({task.main_output, task.likelihood_output}))
        return [
            Scorer(
                question.metric,
                lambda sample: shift.histogram(sample).psi(),
                shift.kinds,
                exhibit=lambda sample: shift.histogram(sample).exhibit(),
                chance=lambda sample: shift.histogram(sample).psi_by_chance(RISK),
            )
        ]


@dataclass(frozen=True, eq=False)
class _Shift:
    question: Question
    kinds: frozenset[str]

    def histogram(self, sample: Sample) -> Histogram:
        histogram, note = sample.unweighted(_Shift, lambda: self._measured(sample))
        sample.notes.update(filter(None, [note]))
        return histogram

    def _measured(self, sample: Sample) -> tuple[Histogram, str]:
        assert sample.fit and sample.round
        training = sample.fit.rows
        check_sizes(len(training), len(sample))
        plain = self._compared(sample.round.predict(training, self.kinds), sample.predictions)
        source = self.question.model.source
        if not source.runs_a_model or plain.psi() <= max(_WORTH_CHECKING, plain.psi_by_chance(RISK)):
            return plain, ""
        if not source.trains:
            return plain, _MAY_HAVE_SEEN
        fair = self._without_memory(sample, training)
        return (fair, _REFITTED) if fair else (plain, "")

    def _without_memory(self, sample: Sample, training: Array) -> Histogram | None:
        """A forest is sure of its own training rows, which looks like drift. None if this model is not so."""
        assert sample.round
        is_seen = _half_of(self.question.data, training)
        if min(is_seen.sum(), (~is_seen).sum()) < FEWEST_ROWS:
            return None
        rows = np.concatenate([training, sample.predictions.rows])
        predictions = sample.round.predict(rows, self.kinds, fitted_on=training[is_seen])
        seen, unseen = (predictions.take(np.flatnonzero(half)) for half in (is_seen, ~is_seen))
        memory = self._compared(seen, unseen)
        if memory.psi() <= max(_WORTH_CHECKING, memory.psi_by_chance(RISK)):
            return None
        return self._compared(unseen, predictions.take(np.arange(len(training), len(rows))))

    def _compared(self, training: Predictions, scored: Predictions) -> Histogram:
        before, after = map(self._output, (training, scored))
        bins = bins_of(before, before.values)
        return Histogram(before.name, bins, bins.count(after.values))

    def _output(self, predictions: Predictions) -> Variable:
        """Values, the probability of one of two classes, or else labels."""
        task = self.question.task
        classes = self.question.data.classes
        sample = Sample(self.question.data, predictions)
        if classes is None:
            return Variable("prediction", sample.output(task.main_output))
        if len(classes) == 2 and task.likelihood_output in predictions.outputs:
            code = 1 if classes.positive is None else classes.positive
            return Variable(f"probability of {classes.names[code]}", sample.output(task.likelihood_output)[:, code])
        return Variable("predicted class", sample.output(task.main_output), [*classes.names, "(no class)"])


def _half_of(data: Dataset, rows: Array) -> Array:
    """A mask of half the groups, or half the rows of each class."""
    if data.groups is not None:
        units = np.unique(data.groups[rows], return_inverse=True)[1]
        return np.asarray(dealer().permutation(units.max() + 1)[units] % 2 == 0)
    order = dealer().permutation(len(rows))
    if data.strata is not None:
        order = order[np.argsort(data.strata[rows][order], kind="stable")]
    return np.isin(np.arange(len(rows)), order[::2])
