"""Queries and series: sets of rows that a task counts as one."""

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import DatasetTable, as_names


def sorted_codes(data: Dataset, name: str, source: str) -> Array:
    """Each row's rank among a column's values, none of which may be missing."""
    codes = np.asarray(pd.factorize(data.identity(name, source), sort=True)[0])
    if codes.min() < 0:
        raise GateError(
            f"{data.table.origin.place(int(codes.argmin()))} has no value in `{name}`, which {source} names"
        )
    return codes


def read_units(data: Dataset, spec: DatasetTable) -> None:
    """Number each row's query or series. A query never straddles a split, so it is a group too."""
    source = "`dataset.query`" if spec.query else "`dataset.series`"
    data.unit_columns = [data.table.find(name, source) for name in spec.unit_columns]
    codes = np.zeros(len(data), int)
    for name in data.unit_columns:
        data.table.require_everywhere(name)
        own = sorted_codes(data, name, source)
        codes = pd.factorize(codes * (own.max() + 1) + own, sort=True)[0] if codes.any() else own
    if as_names(spec.series):
        data.series = codes
    if spec.query:
        data.queries = codes
        for key, values in (("groups", data.groups), ("weights", data.weights)):
            if values is not None:
                check_queries_are_whole(data, values, f"`dataset.{key}`")
        data.groups = codes if data.groups is None else data.groups


def separate_queries(data: Dataset, rows: Array) -> Array:
    """Return each of some rows' query. A query that was drawn or scored twice counts as two."""
    assert data.queries is not None
    queries: Array = data.queries[rows]
    if not len(rows) or np.bincount(rows).max() == 1:
        return queries
    copies = pd.Series(rows).groupby(rows).cumcount().to_numpy()
    return np.asarray(queries * (copies.max() + 1) + copies)


def check_queries_are_whole(data: Dataset, values: Array, source: str) -> None:
    """Raise unless all rows of each query have the same one of some values."""
    assert data.queries is not None
    of_query = np.zeros(data.queries.max() + 1, values.dtype)
    of_query[data.queries] = values
    differs = of_query[data.queries] != values
    if differs.any():
        row = int(differs.argmax())
        raise GateError(
            f"{source} differs within the query {data.unit_name(row)}, as at {data.table.origin.place(row)}",
            "A query is judged whole, so use a column that is the same in all of its rows.",
        )


def unsampled_units(data: Dataset, units: Array, rows: int, seed: int) -> Array:
    """Return a mask of the rows of all but some whole units, which together have at most so many training rows."""
    sizes = np.bincount(units[: data.training_rows], minlength=units.max() + 1)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    kept = max(1, int(np.searchsorted(np.cumsum(sizes[order]), rows, "right")))
    return np.isin(units, order[kept:])
