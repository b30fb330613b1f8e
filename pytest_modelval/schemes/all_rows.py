"""No validation: where nothing is fitted, every row is scored once."""

from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Listed, Splits
from pytest_modelval.spec import schemes


class AllRows(Scheme):
    """One round with all rows on both sides."""

    facts = schemes.ALL_ROWS

    def split(self, population: Population) -> Splits:
        return Listed.of_all_rows(len(population), "all rows scored once")
