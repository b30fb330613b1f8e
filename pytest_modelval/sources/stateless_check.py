"""Verifies that a step marked `stateless` learns nothing, so that running it once on all rows leaks nothing."""

import contextlib
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np
import pandas as pd

from pytest_modelval.data.table import is_sparse
from pytest_modelval.records.predictions import Array
from pytest_modelval.sources.columns import Blocks, rows_of
from pytest_modelval.sources.prefix import Prefix, copy_of
from pytest_modelval.spec.problems import GateError

_SAMPLE_SIZE = 8  # rows that the second copy is fitted on, and as many others that both copies transform
_MAX_EXTREME_ROWS = 12  # from the input, and as many from the output
# As fractions of an output column's range:
_FIT_TOLERANCE = 1e-3  # between two fits, on one batch
_BATCH_TOLERANCE = 0.1  # between two batches, which quantization rounds differently


def as_features(output: Any) -> Any:
    """Return a step's output in a form whose rows can be indexed."""
    if is_sparse(output):
        return output.tocsr()
    if isinstance(output, Blocks):
        return Blocks(tuple(map(as_features, output.done)), output.rest)
    return output if isinstance(output, pd.DataFrame | pd.Series) else np.asarray(output)


def check_is_stateless(name: str, fit: Callable[[Any], Prefix], fitted: Prefix, features: Any, output: Any) -> None:
    """Raise unless the step `name` gives `output` for `features` whichever rows `fit` is called on.

    `fitted` is the result of `fit(features)`, and `output` what it returned.
    """
    evenly_spaced = np.unique(np.linspace(0, output.shape[0] - 1, 2 * _SAMPLE_SIZE).astype(int))
    tables = [features.rest if isinstance(features, Blocks) else features]
    tables.append(output.done[-1] if isinstance(output, Blocks) else output)
    batch = np.unique(np.concatenate([evenly_spaced[1::2], *map(_find_extreme_rows, tables)]))
    # This comes before the second fit, which would overwrite any state that both copies share.
    expected = as_features(fitted.transform(rows_of(features, batch)))
    try:
        other = fit(rows_of(features, evenly_spaced[::2]))
        is_same = _are_close(expected, as_features(other.transform(rows_of(features, batch))), _FIT_TOLERANCE)
        if is_same and not _have_same_state(fitted.steps[-1], other.steps[-1]):  # it may affect only rare rows
            is_same = _are_close(output, as_features(other.transform(copy_of(features))), _FIT_TOLERANCE)
    except ValueError:  # as for too few rows, or a category that they lack
        is_same = False
    if not is_same:
        raise GateError(
            f"the step {name} is not stateless: its output depends on the rows that it was fitted on",
            "Fitted on all rows, it would leak the scored ones. Remove `stateless`, or any randomness from the step.",
        )
    if not _are_close(rows_of(output, batch), expected, _BATCH_TOLERANCE):
        raise GateError(
            f"the step {name} is not stateless: a row's output depends on the other rows in its batch",
            "Run on all rows, it would leak the scored ones. Remove `stateless`.",
        )


def _find_extreme_rows(table: Any) -> Array:
    """An imputer's state shows only on a missing value, and that of a clip or a count only at an extreme."""
    if is_sparse(table) or table.ndim > 2:
        return np.empty(0, int)
    frame = pd.DataFrame(table).reset_index(drop=True)
    is_missing = frame.isna()
    numbers = frame.loc[:, ~is_missing.all()].select_dtypes("number")
    rows = [*is_missing.loc[:, is_missing.any()].idxmax(), *numbers.idxmax(), *numbers.idxmin()]
    return np.array(list(dict.fromkeys(rows))[:_MAX_EXTREME_ROWS], int)


def _have_same_state(first: Any, second: Any) -> bool:
    """Return whether two fitted steps have equal attributes. False also means that they cannot be compared."""
    with contextlib.suppress(Exception):
        ours, theirs = vars(first), vars(second)
        are_equal = (
            ours[name] is theirs[name] or joblib.hash(ours[name]) == joblib.hash(theirs[name]) for name in ours
        )
        return ours.keys() == theirs.keys() and all(are_equal)
    return False


def _are_close(first: Any, second: Any, tolerance: float) -> bool:
    if first.shape != second.shape:
        return False
    if isinstance(first, Blocks):
        return all(_are_close(*blocks, tolerance) for blocks in zip(first.done, second.done, strict=True))
    if is_sparse(first):
        return bool(abs(first - second).max() <= tolerance**2 * abs(first).max())
    with contextlib.suppress(TypeError, ValueError):  # it returns text
        ours, theirs = np.asarray(first, float), np.asarray(second, float)
        finite = np.nan_to_num(ours, posinf=0, neginf=0)
        # The second term is for a column that is nearly constant.
        scale = np.ptp(finite, axis=0) + tolerance * np.median(np.abs(finite))
        return bool(np.isclose(ours, theirs, rtol=0, atol=tolerance * scale, equal_nan=True).all())
    return bool(np.array_equal(np.asarray(first).astype(str), np.asarray(second).astype(str)))
