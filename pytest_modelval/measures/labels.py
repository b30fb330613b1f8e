"""Metrics of predicted labels, from weighted counts."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pytest_modelval.measures.base import Formula, Measure, Question, Scorer, per_class_scorers, plain_scorer
from pytest_modelval.measures.counts import Counts, counts
from pytest_modelval.measures.influence import Influence, MeanOf
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.assertion import MeasureName

_MOST_CELLS = 400


def _fbeta(c: Counts, beta: float) -> tuple[Array, Array]:
    return (1 + beta**2) * c.tp, (1 + beta**2) * c.tp + beta**2 * c.fn + c.fp


# A numerator and a denominator for each class, and what no row does when that denominator is zero.
RATES: dict[str, tuple[Callable[[Counts, float], tuple[Array, Array]], str]] = {
    "precision": (lambda c, _: (c.tp, c.tp + c.fp), "are predicted"),
    "fdr": (lambda c, _: (c.fp, c.tp + c.fp), "are predicted"),
    "recall": (lambda c, _: (c.tp, c.tp + c.fn), "are"),
    "specificity": (lambda c, _: (c.tn, c.tn + c.fp + c.astray), "are other than"),
    "fallout": (lambda c, _: (c.fp + c.astray, c.tn + c.fp + c.astray), "are other than"),
    "npv": (lambda c, _: (c.tn, c.tn + c.fn + c.astray), "are predicted other than"),
    "jaccard": (lambda c, _: (c.tp, c.tp + c.fp + c.fn), "are or are predicted"),
    "f1": (lambda c, _: _fbeta(c, 1.0), "are or are predicted"),
    "fbeta": (_fbeta, "are or are predicted"),
    "selection_rate": (lambda c, _: (c.tp + c.fp, c.tp + c.fp + c.fn + c.tn + c.astray), "could be"),
}


def per_class(sample: Sample, measure: MeasureName, code: int | None) -> float:
    """For one class, or the measure's average over all if `code` is None."""
    c = counts(sample)
    if measure.metric not in RATES:
        values = getattr(c, measure.metric)
        if code is not None or measure.average == "micro":
            return float(values.sum() if code is None else values[code])
        return float(np.average(values, weights=shares_of(sample, measure)))
    formula, lacking = RATES[measure.metric]
    above, below = sample.weighted((measure.metric, measure.argument), lambda: formula(c, measure.argument or 1.0))
    if code is not None:
        if not below[code]:
            raise sample.lacks(lacking, code)
        return float(above[code] / below[code])
    if measure.average == "micro":
        if not below.sum():
            raise Undefined(f"0 of {len(sample):,} rows {lacking} any class")
        return float(above.sum() / below.sum())
    support = c.tp + c.fn
    shares = shares_of(sample, measure)
    rates = above / np.where(below > 0, below, 1)
    for empty in np.flatnonzero((below == 0) & (shares > 0)).tolist():
        if measure.metric not in ("precision", "fdr") or not support[empty]:
            raise sample.lacks(lacking, empty)
        rates[empty] = measure.metric == "fdr"
        sample.notes.add(f"where `{sample.classes.names[empty]}` is never predicted, its precision counts as 0")
    return float((rates * shares).sum() / shares.sum())


def shares_of(sample: Sample, measure: MeasureName) -> Array:
    """Return each class's weight in an average."""
    c = counts(sample)
    if measure.average == "weighted":
        if not (c.tp + c.fn).any():
            raise Undefined(f"none of {len(sample):,} rows has any label")
        return np.asarray(c.tp + c.fn)
    return np.asarray(np.arange(len(c.tp)) < len(sample.classes), float)


def most_possible(sample: Sample, measure: MeasureName, code: int | None) -> float:
    """Return the largest value that any predictions could give a count on these rows."""
    support = sample.support()
    total = float(sample.total)
    if measure.metric == "errors":
        return total
    each_class = support if measure.metric in ("tp", "fn") else total - support
    if code is not None:
        return float(each_class[code])
    if measure.average == "weighted":
        return float(np.average(each_class, weights=support))
    is_once_a_row = measure.metric == "fp" and sample.truth.ndim == 1
    summed = total if is_once_a_row else float(each_class.sum())
    return summed if measure.average == "micro" else summed / len(support)


def accuracy(sample: Sample) -> float:
    """Return the share of rows that are predicted rightly."""
    c = counts(sample)
    return float(c.tp.sum() / (c.tp.sum() + c.fn.sum()))


def errors(sample: Sample) -> float:
    """Return the number of rows that are predicted wrongly."""
    return float(counts(sample).fn.sum())


def error_rate(sample: Sample) -> float:
    """Return the share of rows that are predicted wrongly."""
    return errors(sample) / sample.total


def balanced_accuracy(sample: Sample) -> float:
    """Return the mean of the classes' recalls."""
    return per_class(sample, MeasureName("recall", average="macro"), None)


def _margins(sample: Sample) -> tuple[Array, Array]:
    """The shares of true and of predicted labels. Predictions that are no class come last."""
    c = counts(sample)
    true = (c.tp + c.fn) / sample.total
    predicted = (c.tp + c.fp) / sample.total
    strays = 1 - predicted.sum() if c.astray.any() else 0.0
    return np.append(true, 0.0), np.append(predicted, strays)


def mcc(sample: Sample) -> float:
    """Return Matthews' correlation coefficient."""
    true, predicted = _margins(sample)
    if np.count_nonzero(true) < 2:
        raise sample.lacks("are other than", int(true.argmax()))
    if np.count_nonzero(predicted > 1e-15) < 2:
        sample.notes.add("where the prediction is constant, mcc counts as 0")
        return 0.0
    return float(accuracy(sample) - true @ predicted) / math.sqrt((1 - true @ true) * (1 - predicted @ predicted))


def kappa(sample: Sample) -> float:
    """Return Cohen's kappa."""
    true, predicted = _margins(sample)
    chance = float(true @ predicted)
    if chance > 1 - 1e-15:
        raise sample.lacks("are or are predicted other than", int(true.argmax()))
    return (accuracy(sample) - chance) / (1 - chance)


_FORMULAS = {function.__name__: function for function in (accuracy, errors, error_rate, balanced_accuracy, mcc, kappa)}
_FORMULAS["hamming_loss"] = error_rate


def _influence(formula: Formula, sample: Sample) -> Array:
    """Rows in one cell of the confusion matrix are alike, so one of each is left out."""
    cell_of_row, cells, rows_in_cell = sample.unweighted("by cell", lambda: _by_cell(sample))
    if len(cells) > _MOST_CELLS:
        raise Undefined("there are too many cells to try each")
    weights = np.bincount(cell_of_row, sample.weights).astype(float)
    value = formula(cells.weighing(weights))
    slopes = np.zeros(len(cells))
    for cell in np.flatnonzero(weights).tolist():
        one_row = weights[cell] / rows_in_cell[cell]
        without = sample.weighted(("without", cell), partial(_lighter, cells, weights, cell, one_row))
        if not without.total:
            raise Undefined("one row has all the weight")
        slopes[cell] = (value - formula(without)) / one_row
    return np.asarray(slopes[cell_of_row] if sample.weights is None else slopes[cell_of_row] * sample.weights)


def _by_cell(sample: Sample) -> tuple[Array, Sample, Array]:
    """Each row's cell, one row of each cell, and the cells' sizes."""
    cell_of_row, distinct = pd.factorize(sample.truth * (len(sample.classes) + 1) + sample.output("labels"))
    examples = np.empty(len(distinct), int)
    examples[cell_of_row] = np.arange(len(sample))
    return cell_of_row, Sample(sample.data, sample.predictions.take(examples)), np.bincount(cell_of_row)


def _lighter(cells: Sample, weights: Array, cell: int, by: float) -> Sample:
    weights = weights.copy()
    weights[cell] -= by
    return cells.weighing(weights)


# These need no cells, and so serve any number of classes.
_DIRECT_INFLUENCES: dict[str, Influence] = {
    "accuracy": MeanOf(lambda sample: sample.truth == sample.output("labels")).influence,
    "error_rate": MeanOf(lambda sample: sample.truth != sample.output("labels")).influence,
}


class LabelMetrics(Measure):
    """Accuracy, precision, recall and all else that a confusion matrix gives."""

    names = (*_FORMULAS, *RATES, "tp", "fp", "tn", "fn")

    def scorers(self, question: Question) -> list[Scorer]:
        is_count = question.metric.additive
        if question.metric.per_class:
            scorers = per_class_scorers(question, per_class, most_possible if is_count else None)
        else:
            ceiling = partial(most_possible, measure=question.name, code=None) if is_count else None
            scorers = [plain_scorer(question, _FORMULAS[question.metric.name], ceiling)]
        direct = _DIRECT_INFLUENCES.get(question.metric.name)
        return [replace(scorer, influence=direct or partial(_influence, scorer.formula)) for scorer in scorers]
