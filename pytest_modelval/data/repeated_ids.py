"""Refuses a split that puts rows with the same `dataset.id` on both of its sides."""

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import as_text
from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.table import is_numeric
from pytest_modelval.records.predictions import Array, label_text
from pytest_modelval.spec.problems import GateError


def encode_repeated_ids(data: Dataset, column: str) -> Array | None:
    """Return a code for each row that is shared by the rows of one id, or None if no id is repeated.

    Rows of the test file and rows without an id get codes of their own. Repeats within a group never straddle a split.
    An id may recur in another group, as a visit number does, unless the features are the same too.
    """
    if data.instants is not None or data.queries is not None:  # an id recurs at other times, or for other queries
        return None
    cells = data.table.frame[column].iloc[: data.training_rows]
    if (cells.str.strip() if isinstance(cells.dtype, pd.StringDtype) else cells).is_unique:
        return None
    ids = _get_ids(data, column).iloc[: data.training_rows]
    if not ids.dropna().duplicated().any():
        return None
    codes = pd.factorize(ids)[0]
    if data.groups is not None:
        keys = codes * len(data) + data.feature_keys[: data.training_rows]
        codes = np.where(codes < 0, -1, pd.factorize(keys)[0])
    codes = np.pad(codes, (0, len(data) - len(codes)), constant_values=-1)
    return np.where(codes < 0, len(data) + np.arange(len(data)), codes)


def check_ids_are_apart(data: Dataset, training_rows: Array, scored_rows: Array) -> None:
    """Raise if an id is in one of `training_rows` and in another row among `scored_rows`."""
    assert data.id_codes is not None and data.id_column
    trained = np.unique(training_rows)
    counts = np.bincount(data.id_codes[trained], minlength=data.id_codes.max() + 1)
    is_shared = counts[data.id_codes[scored_rows]] > np.isin(scored_rows, trained)
    if not is_shared.any():
        return
    row = scored_rows[is_shared.argmax()]
    rows = np.flatnonzero(data.id_codes == data.id_codes[row])
    name = data.id_column
    raise GateError(
        f"the {name} {label_text(_get_ids(data, name).iloc[row])} is repeated, and is both trained on and scored",
        f"It is at {data.table.origin.span(rows)}. Remove the duplicates, which a join may have made, or keep each "
        f'id on one side of the splits with groups = "{name}" in [dataset].',
    )


def _get_ids(data: Dataset, column: str) -> pd.Series:
    ids = data.table.spelt.get(column, data.table.frame[column])
    return ids if is_numeric(ids) else as_text(data.table, column, data.options)
