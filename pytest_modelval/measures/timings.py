"""How long a model takes to fit and to predict. These are never stored."""

from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.sample import Sample
from pytest_modelval.spec.problems import GateError


class Timings(Measure):
    """Each is taken on the model itself, with no shortcut."""

    names = ("fit_time", "score_time")

    def scorers(self, question: Question) -> list[Scorer]:
        name = question.metric.name
        source = question.model.source
        formula, is_possible = (_fit_time, source.trains) if name == "fit_time" else (_score_time, source.runs_a_model)
        if not is_possible:
            raise GateError(f"{name} needs a model that is fitted here")
        return [Scorer(question.metric, formula, frozenset())]


def _fit_time(sample: Sample) -> float:
    assert sample.fit
    return sample.fit.seconds


def _score_time(sample: Sample) -> float:
    assert sample.fit
    model = sample.fit.model
    return model.seconds_to_predict(model.features_of(sample.predictions.rows))
