"""One split, at random or of the last rows."""

import math

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Listed, Splits, without_groups_of
from pytest_modelval.schemes.subsample import DEFAULT_TEST_SIZE, random_holdouts
from pytest_modelval.spec import schemes


class Holdout(Scheme):
    """One share of the rows is scored by a fit on the rest."""

    facts = schemes.HOLDOUT

    def split(self, population: Population) -> Splits:
        if population.shuffles:
            return random_holdouts(population, rounds=1)
        rank = _rank_in_order(population)
        count = int(rank.max()) + 1
        size = population.table.test_size or DEFAULT_TEST_SIZE
        kept = count - (size if isinstance(size, int) else math.ceil(size * count))
        if kept < 1:
            raise ValueError(f"test_size = {size} leaves nothing to train on")
        test = np.flatnonzero(rank >= kept)
        train = without_groups_of(test, np.flatnonzero(rank < kept), population.of(population.data.groups))
        return Listed(description="hold-out of the last rows", rounds=1, pairs=[(train, test)])


def _rank_in_order(population: Population) -> Array:
    """Each row's instant or, without time, its unit, numbered by their first rows."""
    instants = population.of(population.data.instants)
    if instants is not None:
        return np.asarray(np.unique(instants, return_inverse=True)[1])
    units = population.rows if population.units is None else population.units
    _, first_rows, codes = np.unique(units, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first_rows))[codes])
