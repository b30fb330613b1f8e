"""One fit of a bagged ensemble, which predicts each row from the members that did not see it."""

from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Listed, Splits
from pytest_modelval.spec import schemes


class OutOfBag(Scheme):
    """One round with all rows on both sides."""

    facts = schemes.OOB

    def split(self, population: Population) -> Splits:
        return Listed.of_all_rows(len(population), "the ensemble's out-of-bag predictions")
