"""Refuses data that would give the answer away. Each check screens a sample before it reads whole columns."""

import numpy as np
import pandas as pd

from pytest_modelval.data.header import NAMELESS
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError

_SAMPLE = 500
_FEWEST_ROWS = 10  # with fewer, any of these patterns can be chance
_FEWEST_FOR_ORDER = 50
_UNEXPLAINED = 1e-7  # the share of variance that rounding a rescaled copy may leave


COPIES = "copies the target"
NUMBERS_ROWS = "numbers the rows"


class Leak(GateError):
    """A feature gives the answer away."""

    def __init__(self, column: str, problem: str) -> None:
        self.column = column
        self.problem = problem
        super().__init__(
            f"the feature `{column}` {problem}",
            "The model would score well for the wrong reason. Take it out of the features or, if it is a true input, "
            f'add trusted = ["{column}"] to [dataset].',
        )


def check_features(features: pd.DataFrame, target: Array | None, is_continuous: bool, are_chosen: bool = False) -> None:
    """Raise `Leak` for a copy of the target or, unless the features `are_chosen` one by one, for a row number."""
    if len(features) < _FEWEST_ROWS or not features.shape[1]:
        return
    stride = len(features) // _SAMPLE + 1
    sample = features.iloc[::stride]
    if target is not None and target.ndim == 2:
        for part in target.T:
            check_features(features, part if is_continuous else part.astype(int), is_continuous, are_chosen)
        return
    for name, problem in _suspects(sample, None if target is None else target[::stride], is_continuous):
        column = features[name]
        if problem == NUMBERS_ROWS:
            confirmed = not are_chosen and _numbers_rows(column)
        else:
            assert target is not None
            confirmed = _rescales(column, target) if is_continuous else _recodes(column, target)
        if confirmed:
            raise Leak(name, problem)


def _suspects(sample: pd.DataFrame, target: Array | None, is_continuous: bool) -> list[tuple[str, str]]:
    numeric = sample.select_dtypes(["number", "bool"])
    values = numeric.to_numpy(dtype=float, na_value=np.nan)
    steps = np.diff(np.sort(values, axis=0), axis=0)
    distinct = 1 + (steps > 0).sum(axis=0)
    whole = (values == np.round(values)).all(axis=0)
    counting = (whole & (distinct == len(values))) | np.array(
        [name.startswith(NAMELESS) for name in numeric.columns], bool
    )
    suspects = [(name, NUMBERS_ROWS) for name in numeric.columns[counting]]
    if target is None:
        return suspects
    if is_continuous:
        # In the target's order, a copy only rises or only falls.
        ordered = np.diff(values[np.argsort(target)], axis=0)
        turns = np.minimum((ordered > 0).sum(axis=0), (ordered < 0).sum(axis=0))
        copies = list(numeric.columns[(turns <= len(values) / 20) & (distinct > 1)])
    else:
        copies = list(numeric.columns[distinct <= len(np.unique(target))])
        copies += list(sample.columns.difference(numeric.columns, sort=False))
        copies = [name for name in copies if _follows_classes(sample[name], target)]
    return [(name, COPIES) for name in copies] + suspects


def _codes(column: pd.Series) -> Array:
    try:
        return np.asarray(pd.factorize(column)[0])
    except TypeError:  # cells that are lists or arrays
        return np.arange(len(column))


def _follows_classes(column: pd.Series, target: Array) -> bool:
    """Whether all rows of a class that have a value have the same one."""
    codes = _codes(column)
    codes, target = codes[codes >= 0], target[codes >= 0]
    value_of = np.zeros(target.max(initial=0) + 1, codes.dtype)
    value_of[target] = codes
    return bool((value_of[target] == codes).all())


def _recodes(column: pd.Series, target: Array) -> bool:
    classes = int(np.count_nonzero(np.bincount(target)))
    if not 2 <= classes <= len(target) / 3:
        return False
    codes = _codes(column)
    present = codes >= 0
    blank_is_a_class = (
        codes.max() + 2 == classes and _follows_classes(pd.Series(codes + 1), target) and not present.all()
    )
    return bool(
        blank_is_a_class or (codes.max() + 1 == classes and present.mean() >= 0.5 and _follows_classes(column, target))
    )


def _rescales(column: pd.Series, target: Array) -> bool:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    present = np.isfinite(values)
    values = values[present]
    target = target[present]
    if present.mean() < 0.5 or not np.ptp(values) or not np.ptp(target):
        return False
    if 1 - np.corrcoef(values, target)[0, 1] ** 2 < _UNEXPLAINED:
        return True
    # A logarithm or a rank of the target has its order. So do two trends, so rows that come sorted do not count.
    order = np.argsort(target)
    rises = np.sign(np.diff(target[order]))
    moves = np.sign(np.diff(values[order]))
    steps = np.diff(target)
    if rises.sum() < _FEWEST_FOR_ORDER or (steps >= 0).all() or (steps <= 0).all():
        return False
    one_way = (moves >= 0).all() or (moves <= 0).all()
    return bool(one_way and not moves[rises == 0].any() and np.abs(moves).sum() > 0.9 * rises.sum())


def _numbers_rows(column: pd.Series) -> bool:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if not (values == np.round(values)).all():
        return False
    steps = np.diff(values)
    if str(column.name) == f"{NAMELESS}0" or (steps[0] != 0 and (steps == steps[0]).all()):
        return True
    span = np.ptp(values) + 1
    if (steps > 0).all() or (steps < 0).all():  # an index after some rows were filtered out
        return bool(len(values) >= _FEWEST_FOR_ORDER and span <= 10 * len(values))
    return bool(span == len(values) and len(np.unique(values)) == len(values))  # or after they were shuffled


def row_keys(frame: pd.DataFrame) -> Array:
    """Equal rows get equal small integers."""
    try:
        hashes = pd.util.hash_pandas_object(frame, index=False)
    except TypeError:  # cells that are lists or arrays
        hashes = pd.util.hash_pandas_object(frame.map(lambda cell: str(np.asarray(cell).tolist())), index=False)
    return np.asarray(pd.factorize(hashes)[0])
