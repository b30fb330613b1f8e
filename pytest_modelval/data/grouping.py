"""The slices that `by` divides the rows into."""

import itertools
from decimal import ROUND_FLOOR, Context

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.slices import equality
from pytest_modelval.data.table import is_numeric
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec import limits
from pytest_modelval.spec.assertion import Slicer, quoted_column, quoted_value
from pytest_modelval.spec.problems import GateError, listing

# Each row's slice, and the slices' names.
Grouping = tuple[Array, list[str]]


def grouping(data: Dataset, slicers: tuple[Slicer, ...]) -> Grouping:
    """Return the slices, one for each combination that occurs. Having no value counts as a value."""
    codes, names = _divided(data, slicers[0])
    for slicer in slicers[1:]:
        more_codes, more_names = _divided(data, slicer)
        codes, pairs = pd.factorize(codes * len(more_names) + more_codes, sort=True)
        if len(pairs) > limits.SLICES:
            raise GateError(
                f"{listing(slicers)} occur in over {limits.SLICES:,} combinations, which is the limit for `by`",
                "Cross fewer columns, or use `bins`.",
            )
        firsts, seconds = np.divmod(pairs, len(more_names))
        names = [f"{names[first]} and {more_names[second]}" for first, second in zip(firsts, seconds, strict=True)]
    return codes, names


def _divided(data: Dataset, slicer: Slicer) -> Grouping:
    if slicer.bins is None:
        column = data.identity(slicer.column, "`by`")
        codes, names = _by_value(column)
    else:
        column = data.column(slicer.column, "`bins`")
        codes, names = _by_bin(column, slicer.bins)
    return np.where(codes < 0, len(names), codes), [*names, f"{quoted_column(str(column.name))} is missing"]


def _by_value(column: pd.Series) -> Grouping:
    name = str(column.name)
    try:
        codes, values = pd.factorize(column, sort=True)
    except TypeError, ValueError, NotImplementedError:
        raise GateError(f"`{name}` holds lists or mixed values, so `by` cannot divide the rows by it") from None
    if len(values) > limits.SLICES:
        raise GateError(
            f"`{name}` has {len(values):,} values; the limit for `by` is {limits.SLICES:,}",
            "Use `bins`, or `where` with a range.",
        )
    names = [equality(name, value) for value in values.tolist()]
    if len(set(names)) < len(names):  # numbers that differ only past the digits that are usually shown
        names = [f"{quoted_column(name)} == {value!r}" for value in values.tolist()]
    return codes, names


def _by_bin(column: pd.Series, bins: int | tuple[float, ...]) -> Grouping:
    """Each bin starts at its edge, and ends below the next."""
    name = quoted_column(str(column.name))
    if not is_numeric(column):
        kind = "dates" if column.dtype.kind == "M" else "text"
        raise GateError(
            f"`bins` divides numbers, but `{column.name}` holds {kind}", f"Write `by {name}`, or use `where`."
        )
    # 0.1 in a float32 column is not the double 0.1.
    precision = np.dtype(f"f{column.dtype.itemsize}" if column.dtype.kind == "f" else float)
    values = column.to_numpy(dtype=precision, na_value=np.nan)
    is_missing = np.isnan(values)
    edges = _quantile_edges(values[~is_missing], bins) if isinstance(bins, int) else np.array(bins, precision)
    if not len(edges):
        raise GateError(f"`{column.name}` has fewer than two different values, so `bins` cannot divide the rows by it")
    written = [quoted_value(float(str(edge))) for edge in edges]
    if len(set(written)) < len(written):
        written = list(map(str, edges))
    between = (f"{low} <= {name} < {high}" for low, high in itertools.pairwise(written))
    names = [f"{name} < {written[0]}", *between, f"{name} >= {written[-1]}"]
    return np.where(is_missing, -1, edges.searchsorted(values, side="right")), names


def _quantile_edges(values: Array, count: int) -> Array:
    """No bin is empty. Equal values stay together, which may leave fewer bins."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return values[:0]
    quantiles = np.quantile(values, np.arange(1, count) / count, method="higher")
    starts = np.unique(np.maximum(distinct.searchsorted(quantiles), 1))
    return np.array([_roundest(distinct[start - 1], distinct[start]) for start in starts], values.dtype)


def _roundest(above: np.floating, at_most: np.floating) -> np.floating:
    """The number with the fewest digits that parts two neighbouring values."""
    for digits in range(1, 16) if np.isfinite(at_most) else ():
        edge = type(at_most)(float(Context(digits, ROUND_FLOOR).create_decimal(str(at_most))))
        if above < edge <= at_most:
            return edge
    return at_most
