"""One fit, scored on the rows that it was fitted on."""

from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Listed, Splits
from pytest_modelval.spec import schemes


class Resubstitution(Scheme):
    """One round with all rows on both sides."""

    facts = schemes.TRAINING

    def split(self, population: Population) -> Splits:
        return Listed.of_all_rows(len(population), "scored on its own training rows")
