"""Hashes the cells of two data sets so that equal values get equal hashes, whatever their types or spellings."""

import contextlib
import os
from collections.abc import Iterable

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import as_text, typed
from pytest_modelval.data.dataset import Dataset, digest, hash_opaque_rows
from pytest_modelval.data.table import exceeds_floats, is_numeric
from pytest_modelval.records.predictions import Array, label_text
from pytest_modelval.spec.problems import GateError

# One hash for each row of the working tree, and one for each row of the revision.
HashPair = tuple[Array, Array]

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def compute_rows_digest(data: Dataset) -> str:
    """Return a digest that two data sets share only if their rows and their order are the same."""
    parts: list[object] = [data.task, data.training_rows, data.target, data.target_columns, data.has_scored_labels]
    parts.append(data.weights)
    parts += [classes and classes.names for classes in (data.classes, data.target_parts)]
    parts.append(None if data.opaque_features is None else hash_opaque_rows(data.opaque_features).tolist())
    for name, column in data.table.frame.items():
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        try:
            parts += [
                name,
                str(column.dtype),
                column.to_numpy() if is_plain else pd.util.hash_pandas_object(column, index=False).to_numpy(),
            ]
        except TypeError:  # cells that are lists, which only `hash_columns` compares
            return os.urandom(16).hex()
    return digest(*parts)


def hash_columns(current: Dataset, current_name: str, base: Dataset, base_name: str) -> HashPair:
    """Return the hashes of one column of each data set."""
    sides = (current, current_name), (base, base_name)
    columns = [_read_column(*side) for side in sides]
    if all(map(is_numeric, columns)) and not any(map(exceeds_floats, columns)):
        # A file of float32 holds the same values as the text that it was converted from.
        dtype = (
            np.float32 if any(column.dtype.kind == "f" and column.dtype.itemsize < 8 for column in columns) else float
        )
        with np.errstate(over="ignore"):
            return hash_numbers(columns[0].to_numpy(dtype, na_value=np.nan)), hash_numbers(
                columns[1].to_numpy(dtype, na_value=np.nan)
            )
    if any(column.dtype.kind == "M" for column in columns):
        with contextlib.suppress(TypeError, ValueError):
            first, second = (
                pd.to_datetime(column, utc=True, format="ISO8601").dt.as_unit("us").array.asi8 for column in columns
            )
            return pd.util.hash_array(first), pd.util.hash_array(second)
    first, second = (
        _hash_text(data.table.spelt.get(name, column) if is_numeric(column) else column)
        for (data, name), column in zip(sides, columns, strict=True)
    )
    return first, second


def hash_numbers(values: Array) -> Array:
    """Return a hash of each of `values`, with one for every NaN and one for both zeros."""
    return np.asarray(pd.util.hash_array(np.where(np.isnan(values), np.nan, values + 0.0).astype(float)))


def hash_opaque_features(current: Dataset, base: Dataset) -> HashPair:
    """Return the hashes of features that are no table."""
    first, second = (pd.util.hash_array(hash_opaque_rows(data.opaque_features)) for data in (current, base))
    return first, second


def combine_hashes(pairs: Iterable[HashPair], current_count: int, base_count: int) -> HashPair:
    """Return one hash for each row, from those of several columns."""
    current, base = np.zeros(current_count, np.uint64), np.zeros(base_count, np.uint64)
    for current_column, base_column in pairs:
        current = current * _MULTIPLIER + current_column
        base = base * _MULTIPLIER + base_column
    return current, base


def _read_column(data: Dataset, name: str) -> pd.Series:
    try:
        column = typed(data.table, name, data.options)
    except GateError:  # words among numbers
        return as_text(data.table, name, data.options)
    return pd.Series(np.asarray(column)) if isinstance(column.dtype, pd.CategoricalDtype) else column


def _hash_text(column: pd.Series) -> Array:
    try:
        codes, values = pd.factorize(column)
    except TypeError, NotImplementedError:  # cells that are lists or arrays
        codes, values = pd.factorize(column.astype(object).map(lambda cell: str(np.asarray(cell, object).tolist())))
    texts = np.array([*(label_text(value).strip() for value in values.tolist()), ""], object)
    return np.asarray(pd.util.hash_array(texts, categorize=False)[codes])
