"""Whether predictions add up to what happened."""

from pytest_modelval.measures.base import Measure, Question, Scorer, single_class_scorers
from pytest_modelval.measures.influence import RatioOf
from pytest_modelval.spec.problems import GateError


class Balance(Measure):
    """It takes a regression's values, or one class's probabilities."""

    names = ("observed_to_expected",)

    def scorers(self, question: Question) -> list[Scorer]:
        kind = question.task.likelihood_output
        name = question.name
        if kind == "probabilities":
            return single_class_scorers(question, kind, _of_class)
        if kind != "values":
            raise GateError(f"{name} needs values or probabilities, but this is {question.task.name}")
        if name.average or name.names_a_part:
            raise GateError(f"{name} is about classes, but this is {question.task.name}")
        ratio = RatioOf(lambda sample: sample.truth, lambda sample: sample.output(kind), "the values sum to 0 or less")
        return [Scorer(question.metric, ratio, frozenset({kind}), influence=ratio.influence)]


def _of_class(code: int) -> RatioOf:
    return RatioOf(
        lambda sample: sample.has(code),
        lambda sample: sample.output("probabilities")[:, code],
        "the probability is always 0",
    )
