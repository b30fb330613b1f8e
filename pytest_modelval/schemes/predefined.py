"""Folds that a column assigns."""

import numpy as np

from pytest_modelval.data.units import sorted_codes
from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Folds, Splits
from pytest_modelval.spec import schemes


class Predefined(Scheme):
    """As in PredefinedSplit, rows in fold -1 are only ever trained on."""

    facts = schemes.PREDEFINED

    def split(self, population: Population) -> Splits:
        data = population.data
        column = population.table.column or ""
        codes = sorted_codes(data, column, "`validation.column`")[population.rows]
        values = data.identity(column, "`validation.column`").to_numpy()[population.rows]
        is_scored = values != (-1 if values.dtype.kind in "biuf" else "-1")
        fold_of = np.full(len(codes), -1)
        fold_of[is_scored] = np.unique(codes[is_scored], return_inverse=True)[1]
        splits = Folds.numbered(fold_of, f"folds from `{column}`")
        if population.units is not None:
            for number in range(splits.rounds):
                population.check_apart(splits[number], f"the folds in `{column}`")
        return splits
