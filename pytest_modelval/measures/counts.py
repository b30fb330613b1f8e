"""True and false positives and negatives, for each class or each label."""

from typing import NamedTuple

import numpy as np

from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array

_MOST_CLASSES_FOR_A_TABLE = 64
HIT, FALSE, MISS = range(3)


class Counts(NamedTuple):
    """For each class against the rest. Labels have one more entry, for predicted tags that are no label."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array
    astray: Array  # negatives whose prediction is no class: wrong, and so no true negatives


class Marks(NamedTuple):
    """Each label that a row has or is given. They are few, beside those that it neither has nor is given."""

    rows: Array
    labels: Array
    kinds: Array  # HIT, FALSE or MISS


def counts(sample: Sample) -> Counts:
    """Return each class's true and false positives and negatives."""
    return sample.weighted("counts", lambda: (_count_labels if sample.truth.ndim == 2 else _count)(sample))


def _count(sample: Sample) -> Counts:
    truth = sample.truth
    predicted = sample.output("labels")
    weights = sample.weights
    k = len(sample.classes)
    if k <= _MOST_CLASSES_FOR_A_TABLE:
        cells = sample.unweighted("cells", lambda: truth * (k + 1) + predicted)
        table = np.bincount(cells, weights, k * (k + 1)).reshape(k, k + 1)
        tp = table.diagonal()
        support = table.sum(axis=1)
        selected = table.sum(axis=0)[:k]
        strays = table[:, k]
    else:
        tp = np.bincount(np.where(truth == predicted, truth, k), weights, k + 1)[:k]
        strays = np.bincount(np.where(predicted == k, truth, k), weights, k + 1)[:k]
        support = sample.support()
        selected = np.bincount(predicted, weights, k + 1)[:k]
    fp = selected - tp
    astray = strays.sum() - strays
    tn = support.sum() - support - fp - astray
    if weights is not None:
        tn[tn < 1e-12 * support.sum()] = 0  # what subtraction leaves of an empty count
    return Counts(tp, fp, support - tp, tn, astray)


def marks(sample: Sample) -> Marks:
    """Return the marks of rows that have any number of labels."""

    def found() -> Marks:
        said = sample.output("labels")
        width = sample.truth.shape[1]
        rows, labels = np.divmod(np.flatnonzero(sample.truth | said[:, :width].view(bool)), width)
        kinds = np.where(sample.truth[rows, labels], np.where(said[rows, labels], HIT, MISS), FALSE)
        strays = np.repeat(np.arange(len(said)), said[:, width])
        return Marks(
            np.append(rows, strays),
            np.append(labels, np.full(len(strays), width)),
            np.append(kinds, np.full(len(strays), FALSE)),
        )

    return sample.unweighted(Marks, found)


def _count_labels(sample: Sample) -> Counts:
    rows, labels, kinds = marks(sample)
    width = sample.truth.shape[1] + 1
    weights = None if sample.weights is None else sample.weights[rows]
    tp, fp, fn = np.bincount(kinds * width + labels, weights, 3 * width).reshape(3, width)
    tn = np.append((sample.total - tp - fp - fn)[:-1], 0)
    return Counts(tp, fp, fn, np.where(tn < 1e-12 * sample.total, 0, tn), np.zeros(width))


def counts_of_rows(sample: Sample) -> Counts:
    """Return the same counts for each row, over its labels and without weights."""

    def found() -> Counts:
        rows, labels, kinds = marks(sample)
        width = sample.truth.shape[1]
        tp, fp, fn = np.bincount(kinds * len(sample) + rows, minlength=3 * len(sample)).reshape(3, -1)
        return Counts(
            tp, fp, fn, width - np.bincount(rows[labels < width], minlength=len(sample)), np.zeros(len(sample))
        )

    return sample.unweighted("counts of rows", found)
