"""Repeated random hold-outs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Listed, Split, Splits
from pytest_modelval.spec import schemes
from pytest_modelval.spec.problems import GateError

DEFAULT_TEST_SIZE = 0.2


@dataclass(kw_only=True)
class Shuffled(Splits):
    """A seeded scikit-learn splitter, whose rounds come only in order."""

    splitter: Any
    arguments: tuple[Array, Array | None, Array | None]
    _remaining: Iterator[Split] | None = field(default=None, repr=False)
    _next: int = 0

    def __getitem__(self, number: int) -> Split:
        if self._remaining is None or number < self._next:
            self._remaining = self.splitter.split(*self.arguments)
            self._next = 0
        for _ in range(number - self._next):
            next(self._remaining)
        self._next = number + 1
        return next(self._remaining)

    def without_library_objects(self) -> Splits:
        dtype = np.min_scalar_type(-len(self.arguments[0]))
        pairs = [(train.astype(dtype), test.astype(dtype)) for train, test in self.splitter.split(*self.arguments)]
        return Listed(description=self.description, rounds=self.rounds, pairs=pairs)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_remaining": None}


class Subsample(Scheme):
    """Each round holds out a random share of the rows or groups."""

    facts = schemes.SUBSAMPLE

    def split(self, population: Population) -> Splits:
        return random_holdouts(population, population.table.stated_rounds)


def random_holdouts(population: Population, rounds: int) -> Splits:
    """Return the splits of scikit-learn's ShuffleSplit, or of its grouped or stratified kind."""
    units = population.units
    if units is not None and population.table.stratify:
        raise GateError("whole groups cannot be held out in a stratified share", 'Remove `stratify`, or use "kfold".')
    strata = population.strata() if units is None else None
    test_size = population.table.test_size or DEFAULT_TEST_SIZE
    splitter = population.splitter("ShuffleSplit", strata)(rounds, test_size=test_size, random_state=population.seed)
    description = population.describe("hold-out" if rounds == 1 else f"subsampling × {rounds:,}", strata)
    arguments = (population.rows, strata, units)
    splits = Shuffled(description=description, rounds=rounds, splitter=splitter, arguments=arguments)
    first = splits[0]  # which also shows whether the rows suffice
    return Listed(description=description, rounds=1, pairs=[first]) if rounds == 1 else splits
