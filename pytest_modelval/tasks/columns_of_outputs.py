"""Aligns what a model says about several labels or outputs with the target's own."""

import numpy as np
import pandas as pd

from pytest_modelval.data.given import GivenColumns
from pytest_modelval.data.table import is_sparse
from pytest_modelval.records.predictions import Array, Classes, label_text
from pytest_modelval.spec.problems import GateError, counted, listing, plural
from pytest_modelval.tasks.base import RawOutput


def matrix_of(raw: RawOutput, for_unknown: float | None = None) -> Array:
    """Return a column of numbers for each part. `for_unknown` fills those that a model's own list lacks."""
    parts = raw.parts
    assert parts
    values = raw.values.toarray() if is_sparse(raw.values) else raw.values
    names = None if raw.coded is None else raw.coded.tolist()
    if isinstance(values, pd.DataFrame) and list(values.columns) != list(range(values.shape[1])):
        names = list(values.columns)
    matrix = np.asarray(values)
    if matrix.shape != (raw.rows, len(names or parts)):
        raise GateError(
            f"{raw.caller} returned the shape {matrix.shape} for {raw.rows:,} rows and "
            f"{counted(len(names or parts), parts.noun)}",
            "" if for_unknown is None else "If it knows other labels than these rows have, list them in `classes`.",
        )
    matrix = raw.finite(raw.numbers(matrix))
    if names is None and not parts.has_known_order:
        raise GateError(
            f"the order of the columns from {raw.caller} is ambiguous: the labels sort differently as numbers",
            f"List them in the model's order in `classes`. They are {listing(parts.names)}.",
        )
    if names is None:
        return matrix
    codes = [parts.named(label_text(name), f"a column from {raw.caller}") for name in names]
    if len(set(codes)) < len(codes) or (for_unknown is None and len(codes) < len(parts)):
        raise GateError(
            f"{raw.caller} returned {listing(names)}, and not one column for each of {listing(parts.names)}"
        )
    aligned = np.full((raw.rows, len(parts)), for_unknown or 0, matrix.dtype)
    aligned[:, codes] = matrix
    return aligned


def given_columns(columns: GivenColumns, names: list[str], parts: Classes) -> list[Array]:
    """Return the columns that `predicted` names, which are in the order of the target's."""
    if len(names) != len(parts):
        raise GateError(
            f"`predicted` names {counted(len(names), 'column')}, but there are {len(parts):,} {plural(parts.noun)}",
            f"Name one for each, in this order: {listing(parts.names)}.",
        )
    return [columns.numbers(name, "predicted") for name in names]
