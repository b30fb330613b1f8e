"""k-fold cross-validation, perhaps repeated."""

from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Folds, Splits
from pytest_modelval.spec import limits, schemes
from pytest_modelval.spec.problems import GateError, counted


class KFold(Scheme):
    """Each fold is scored by a fit on the others."""

    facts = schemes.KFOLD

    def split(self, population: Population) -> Splits:
        table = population.table
        strata = population.strata()
        repeats = table.repeats or 1
        folds = table.stated_rounds // repeats
        if folds > population.unit_count:
            have = counted(population.unit_count, population.unit_name)
            raise GateError(f"{folds:,} folds need more than {have}", "Lower `folds` in [validation].")
        shuffles = table.shuffle is not False and (population.shuffles or repeats > 1)
        # One generator for all repeats, as in RepeatedKFold.
        generator = np.random.RandomState(population.seed) if shuffles else None
        splitter = population.splitter("KFold", strata)(folds, shuffle=shuffles, random_state=generator)
        description = population.describe(f"{folds}-fold", strata)
        if repeats > 1:
            description += f" × {repeats}"
        if not shuffles:
            description += ", in order"
        fold_of = _assign_folds(population, splitter, strata, repeats)
        return Folds(description=description, rounds=folds * repeats, fold_of=fold_of)


def _assign_folds(population: Population, splitter: Any, strata: Array | None, repeats: int) -> Array:
    kind = np.min_scalar_type(splitter.n_splits)
    if repeats * len(population) * kind.itemsize > limits.KEPT_BYTES:
        raise GateError(f"{repeats:,} repeats on {len(population):,} rows are past the limit", "Lower `repeats`.")
    fold_of = np.empty((repeats, len(population)), kind)
    for repeat in range(repeats):
        for fold, (_, test) in enumerate(splitter.split(population.rows, strata, population.units)):
            if not len(test):
                raise ValueError("one fold would be empty, since its class shares cannot be kept")
            fold_of[repeat, test] = fold
    return fold_of
