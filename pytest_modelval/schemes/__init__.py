"""Which rows each round trains on and scores: one file for each scheme."""

import warnings

import numpy as np

from pytest_modelval.data.repeated_ids import check_ids_are_apart
from pytest_modelval.schemes.all_rows import AllRows
from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.bootstrap import Bootstrap
from pytest_modelval.schemes.custom import Custom
from pytest_modelval.schemes.holdout import Holdout
from pytest_modelval.schemes.kfold import KFold
from pytest_modelval.schemes.loocv import LeaveOneOut
from pytest_modelval.schemes.oob import OutOfBag
from pytest_modelval.schemes.predefined import Predefined
from pytest_modelval.schemes.splits import Listed, Splits
from pytest_modelval.schemes.subsample import Subsample
from pytest_modelval.schemes.timeseries import TimeSeries
from pytest_modelval.schemes.training import Resubstitution
from pytest_modelval.spec.problems import GateError, counted

SPLITTERS: list[Scheme] = [
    Holdout(),
    KFold(),
    Subsample(),
    LeaveOneOut(),
    Bootstrap(),
    TimeSeries(),
    Predefined(),
    OutOfBag(),
    Resubstitution(),
    Custom(),
    AllRows(),
]


def make_splits(population: Population) -> Splits:
    """Divide rows as their table says or, if they are all rows and some came from a test file, by file."""
    data = population.data
    if data.has_test_file and len(population) == len(data) and population.rows[-1] == len(data) - 1:
        pair = np.arange(data.training_rows), data.scored_rows
        population.check_apart(pair, "the training and test files")
        return Listed(description="given test file", rounds=1, pairs=[pair])
    scheme = next(scheme for scheme in SPLITTERS if scheme.facts is population.table.facts)
    try:
        with warnings.catch_warnings():
            # A class with fewer rows than folds is reported by the metric that it leaves undefined.
            warnings.filterwarnings("ignore", "The least populated class")
            splits = scheme.split(population)
    except ValueError as error:
        problem = f"{counted(len(population), 'row')} cannot be split for {scheme.facts.name}"
        ending = ", or set stratify = false." if "class" in str(error) else "."
        raise GateError(problem, str(error), f"Check the sizes in [validation]{ending}") from None
    if data.id_codes is not None and not scheme.facts.scores_training_rows:
        for number in range(splits.rounds):
            check_ids_are_apart(data, *(population.rows[side] for side in splits[number]))
    return splits
