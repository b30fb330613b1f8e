"""How many rows are scored."""

from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.sample import Sample


class Size(Measure):
    """It needs no prediction, and takes no account of weights."""

    names = ("size",)

    def scorers(self, question: Question) -> list[Scorer]:
        return [Scorer(question.metric, _size, frozenset())]


def _size(sample: Sample) -> float:
    return float(len(sample) if sample.kept is None else sample.kept.sum())
