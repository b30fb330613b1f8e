"""How much nearer each row is to its own cluster than to the next."""

import numpy as np

from pytest_modelval.measures.base import Measure, Question, RowValues, Scorer
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError, counted


class Silhouette(Measure):
    """It is measured on the features as the last step sees them."""

    names = ("silhouette",)

    def scorers(self, question: Question) -> list[Scorer]:
        widths = RowValues("silhouettes", _silhouettes)
        return [Scorer(question.metric, _mean_silhouette, frozenset({"clusters", "embedding"}), widths)]


def _mean_silhouette(sample: Sample) -> float:
    return sample.mean(sample.output("silhouettes"))


def _silhouettes(sample: Sample, training_rows: Array) -> Array:
    from sklearn.metrics import silhouette_samples

    clusters = sample.output("clusters")
    count = len(np.unique(clusters))
    if not 1 < count < len(clusters):
        raise GateError(f"silhouette is undefined: {len(clusters):,} rows fall into {counted(count, 'cluster')}")
    metric = "precomputed" if sample.takes_distances else "euclidean"
    return np.asarray(silhouette_samples(sample.output("embedding"), clusters, metric=metric))
