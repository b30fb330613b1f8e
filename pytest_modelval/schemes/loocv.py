"""Leave-one-out cross-validation."""

import numpy as np

from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Folds, Splits
from pytest_modelval.spec import schemes


class LeaveOneOut(Scheme):
    """Each row, group or instant is scored by a fit on all the others."""

    facts = schemes.LOOCV

    def split(self, population: Population) -> Splits:
        if population.units is None:
            return Folds.numbered(np.arange(len(population)), "leave-one-out")
        return Folds.numbered(population.units, f"leave one {population.unit_name} out")
