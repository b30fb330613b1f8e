"""How sure a model is of each row's cluster."""

from pytest_modelval.measures.base import Measure, Question, Scorer, plain_scorer


class CaseLikelihood(Measure):
    """The mean probability of each row's best cluster."""

    names = ("case_likelihood",)

    def scorers(self, question: Question) -> list[Scorer]:
        return [plain_scorer(question, lambda sample: sample.mean(sample.output("memberships")))]
