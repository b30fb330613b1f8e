"""Applies a perturbation, once, to all the rows that any round scores."""

import numpy as np
import pandas as pd

from pytest_modelval.data.change import ChangedColumns
from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.edits import Editor
from pytest_modelval.data.leaks import row_keys
from pytest_modelval.data.table import is_numeric
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import Perturbation
from pytest_modelval.usercode.faults import blaming, loading
from pytest_modelval.usercode.objects import arguments_for, import_object
from pytest_modelval.usercode.randomness import seed_globally


def change_of(name: str, table: Perturbation, data: Dataset, rows: Array, seed: int) -> ChangedColumns:
    """Return what a perturbation makes of the scored `rows`, or raise if it cannot change them."""
    if data.opaque_features is not None:
        raise GateError(f"the perturbation {name} needs named columns, and the loader returned none")
    scored = _ScoredRows(name, data, rows)
    after = {}
    with blaming(f"the perturbation {name}"):
        for key, written, value in table.edits:
            column = scored.changeable(written, key)
            after[column] = scored.edited(column, key, value, seed)
        if table.function:
            seed_globally(seed)
            after = scored.through_function(table, after)
        differences = {column: _differs(scored.cells(column), cells) for column, cells in after.items()}
    idle = [written for key, written, _ in table.edits if not differences[scored.changeable(written, key)].any()]
    if idle or not any(differs.any() for differs in differences.values()):
        where = f" in `{idle[0]}`" if idle else ""
        raise GateError(f"the perturbation {name} changes no scored row{where}, so it would test nothing")

    changed = np.zeros(len(data), bool)
    changed[rows] = np.logical_or.reduce(list(differences.values()))
    positions = np.arange(len(data)) % len(rows)  # other rows are never read, but must have the columns' new types
    positions[rows] = np.arange(len(rows))
    kept = (column for column, differs in differences.items() if differs.any())
    return ChangedColumns({column: after[column].take(positions).reset_index(drop=True) for column in kept}, changed)


class _ScoredRows:
    def __init__(self, name: str, data: Dataset, rows: Array) -> None:
        self._name = name
        self._data = data
        self._rows = rows
        choices = (data.features, *data.own_features.values())
        self._fixed = data.bookkeeping - {column for features in choices for column in features.values()}

    def cells(self, column: str) -> pd.Series:
        return self._data.column(column, "").take(self._rows).reset_index(drop=True)

    def changeable(self, written: str, key: str) -> str:
        column = self._data.table.find(written, f"`perturbations.{self._name}.{key}`")
        if column in self._fixed:
            what = "the target" if column in self._data.target_columns else "no input of any model"
            raise GateError(f"the perturbation {self._name} changes `{column}`, which is {what}")
        return column

    def edited(self, column: str, key: str, value: object, seed: int) -> pd.Series:
        data = self._data
        editor = Editor(data.column(column, ""), self.cells(column), data.table.was_text(column), seed)
        try:
            return getattr(editor, key)(value)
        except GateError as error:
            raise GateError(f"the perturbation {self._name} cannot {key} `{column}`: {error}") from None

    def through_function(self, table: Perturbation, edited: dict[str, pd.Series]) -> dict[str, pd.Series]:
        path = table.function or ""
        function = import_object(path)
        if not callable(function):
            raise GateError(f"{path} is a {type(function).__name__}, which cannot be called")
        with loading(f"reading the `params` of {path}"):
            arguments = arguments_for(path, function, table.params)
        given = pd.DataFrame({column: self.cells(column) for column in self._columns_for_a_function()} | edited)
        with loading(f"the perturbation {path}"):
            returned = function(given.copy(), **arguments)
        return dict(_checked(returned, given, path).items())

    def _columns_for_a_function(self) -> list[str]:
        table = self._data.table
        sources = set(np.unique(table.origin.source_of[self._rows]).tolist())
        lacking = {column for column, without in table.absent.items() if sources.intersection(without)}
        return [column for column in table.frame.columns if column not in self._fixed | lacking]


def _checked(returned: object, given: pd.DataFrame, path: str) -> pd.DataFrame:
    """The frame that a function has returned, with its rows in their first order."""
    if not isinstance(returned, pd.DataFrame):
        raise GateError(f"{path} returned a {type(returned).__name__}", "A perturbation returns the whole DataFrame.")
    if len(returned) != len(given):
        raise GateError(f"{path} returned {len(returned):,} rows for {len(given):,}", "Keep every row, changed or not.")
    if sorted(map(str, returned.columns)) != sorted(given.columns):
        odd = sorted(map(str, set(returned.columns) ^ set(given.columns))) or ["a repeated name"]
        raise GateError(
            f"{path} returned other columns than it was given: {listing(odd)}", "ChangedColumns only their values."
        )
    if not (returned.index.is_unique and returned.index.isin(given.index).all()):
        raise GateError(f"{path} returned rows with another index, so they cannot be matched", "Keep the frame's own.")
    return returned.sort_index().reset_index(drop=True)


def _differs(before: pd.Series, after: pd.Series) -> Array:
    if is_numeric(before) and is_numeric(after):
        old, new = (cells.to_numpy(float, na_value=np.nan) for cells in (before, after))
        return np.asarray((old != new) & ~(np.isnan(old) & np.isnan(new)))
    keys = row_keys(pd.concat([before.astype(object), after.astype(object)]).to_frame())
    return np.asarray(keys[: len(before)] != keys[len(before) :])
