"""Metrics that compare clusters with classes, from their weighted contingency table."""

from collections.abc import Callable

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer, plain_scorer
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError


def _table(sample: Sample) -> tuple[Array, Array, Array]:
    """The weight of each occupied cell, of each class and of each cluster."""

    def compute() -> tuple[Array, Array, Array]:
        clusters = sample.output("clusters")
        cells = sample.unweighted(
            "cells", lambda: np.unique(clusters * len(sample.classes) + sample.truth, return_inverse=True)[1]
        )
        joint, classes, sizes = (np.bincount(codes, sample.weights) for codes in (cells, sample.truth, clusters))
        if np.count_nonzero(classes) < 2:
            raise sample.lacks("are other than", int(classes.argmax()))
        return joint[joint > 0], classes[classes > 0], sizes[sizes > 0]

    return sample.weighted("contingency", compute)


def _pairs(sample: Sample) -> tuple[float, float, float, float]:
    """Pairs of different rows: together in both, in one class, in one cluster, and all."""
    with_itself = len(sample) if sample.weights is None else sample.sum(sample.weights)
    both, classes, clusters = (float(part.astype(float) @ part) - with_itself for part in _table(sample))
    return both, classes, clusters, float(sample.total) ** 2 - with_itself


def rand(sample: Sample) -> float:
    """Return the share of pairs of rows on which clusters and classes agree."""
    both, classes, clusters, pairs = _pairs(sample)
    return (pairs + 2 * both - classes - clusters) / pairs


def ari(sample: Sample) -> float:
    """Return the Rand index, adjusted for chance."""
    both, classes, clusters, pairs = _pairs(sample)
    chance = classes * clusters / pairs
    if (classes + clusters) / 2 - chance < 1e-12 * pairs:
        raise Undefined(f"no two of {len(sample):,} rows share a class or a cluster")
    return (both - chance) / ((classes + clusters) / 2 - chance)


def _entropies(sample: Sample) -> list[float]:
    return [float(-(part / sample.total) @ np.log(part / sample.total)) for part in _table(sample)]


def mutual_info(sample: Sample) -> float:
    """Return the mutual information of clusters and classes."""
    joint, classes, clusters = _entropies(sample)
    return max(0.0, classes + clusters - joint)


def nmi(sample: Sample) -> float:
    """Return the mutual information, normalised by the mean of the two entropies."""
    _, classes, clusters = _entropies(sample)
    return mutual_info(sample) / ((classes + clusters) / 2)


def ami(sample: Sample) -> float:
    """Return the mutual information, adjusted for chance."""
    from sklearn.metrics import adjusted_mutual_info_score

    if sample.data.weights is not None:
        raise GateError("ami's model of chance is not defined for weighted rows", "Use nmi or ari.")
    _table(sample)
    return float(adjusted_mutual_info_score(sample.counted(sample.truth), sample.counted(sample.output("clusters"))))


_FORMULAS: dict[str, Callable[[Sample], float]] = {
    function.__name__: function for function in (rand, ari, mutual_info, nmi, ami)
}


class AgreementWithLabels(Measure):
    """How well clusters match the target's classes."""

    names = tuple(_FORMULAS)

    def scorers(self, question: Question) -> list[Scorer]:
        name = question.metric.name
        if question.data.target is None:
            raise GateError(f"{name} compares clusters with labels", "Set `target` in [dataset], or use silhouette.")
        return [plain_scorer(question, _FORMULAS[name])]
