"""Columns of predictions made elsewhere, from the data set itself or from a file joined on the id."""

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import as_text, typed
from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.files import read_files
from pytest_modelval.data.identities import identity
from pytest_modelval.data.lists import read_written_lists, split_lists
from pytest_modelval.data.table import Table
from pytest_modelval.data.target import finite_numbers
from pytest_modelval.records.job import DataFile, Job
from pytest_modelval.records.predictions import Array, Classes, label_text
from pytest_modelval.spec.problems import GateError, counted, listing
from pytest_modelval.spec.tables import Model, Read, as_names

ROUNDING = 0.005  # of one probability written with two decimals
PROBABILITY_TOLERANCE = 1e-6  # how far float32 arithmetic may put a probability outside [0, 1]


class GivenColumns:
    """Reads columns of predictions, which need values only in the rows that are scored."""

    def __init__(self, table: Table, data: Dataset) -> None:
        self.table = table
        self.data = data
        self.rows = _predicted_rows(data)
        self.notes: list[str] = []  # for the report

    def _find(self, name: str, key: str) -> str:
        column = self.table.find(name, f"`{key}`")
        if self.table is self.data.table and column in self.data.target_columns:
            raise GateError(f"`{key}` names the target itself, so it could not be wrong")
        self.table.require_everywhere(column, self.rows)
        return column

    def numbers(self, name: str, key: str) -> Array:
        """Return a column as numbers."""
        column = typed(self.table, self._find(name, key), self.data.options)
        return finite_numbers(self.table, column, "a prediction", self.rows)

    def read_probabilities(self, name: str) -> Array:
        """Return the column `name` as numbers within [0, 1]."""
        values = clip_probabilities(self.numbers(name, "probabilities"))
        problem = f"has a probability outside 0 to 1 in `{name}`"
        self.refuse((values < 0) | (values > 1), problem, "Other scores belong in `ranking`.")
        return values

    def lists(self, name: str) -> Array:
        """Return the cells of a column of lists, with an empty one in each row that is not scored."""
        column = self._find(name, "predicted")
        read_written_lists(self.table, column, self.data.options)
        cells = self.table.frame[column]
        self.refuse(cells.isna().to_numpy(), f"has no prediction in `{column}`", "An empty list is written [].")
        lists = np.empty(len(cells), object)
        lists.fill(())
        lists[self.rows] = cells.to_numpy(object)[self.rows]
        return lists

    def words(self, name: str) -> pd.Series:
        """Return a column as text."""
        name = self._find(name, "predicted")
        is_text = name in self.table.untyped or name in self.table.spelt
        column = as_text(self.table, name, self.data.options) if is_text else self.table.frame[name]
        if is_text and len(self.table.origin.sources) > 1:  # one file may write 1, and another 1.0
            settled = identity(self.table, name, self.data.options)
            column = settled if self._has_numbered_classes and not settled.iloc[self.rows].hasnans else column
        self.refuse(column.isna().to_numpy(), f"has no prediction in `{name}`")
        return column

    @property
    def _has_numbered_classes(self) -> bool:
        return self.data.classes is not None and self.data.classes.labels.dtype.kind != "U"

    def refuse(self, flawed: Array, problem: str, advice: str = "") -> None:
        rows = self.rows[flawed[self.rows]]
        if len(rows):
            raise GateError(f"{self.table.origin.place(rows[0])} {problem}", advice)


def clip_probabilities(values: Array) -> Array:
    """Return `values` with those that are outside [0, 1] by at most PROBABILITY_TOLERANCE moved to its ends."""
    if not values.size or (values.min() >= 0 and values.max() <= 1):
        return values
    clipped = np.clip(values, 0, 1)
    return np.where(np.abs(values - clipped) <= PROBABILITY_TOLERANCE * (1 + 1e-6), clipped, values)


def _predicted_rows(data: Dataset) -> Array:
    return data.scored_rows if data.predicted_rows is None else data.predicted_rows


def given_labels(reader: GivenColumns, answers: pd.Series, classes: Classes) -> Array:
    """Return the class code of each predicted label."""
    positions, distinct = pd.factorize(answers, use_na_sentinel=False)
    codes = classes.codes_of(np.asarray(distinct, object))
    folded = {name.casefold(): name for name in classes.names}
    for index in np.flatnonzero(codes == len(classes)):
        word = label_text(distinct[index])
        if word.casefold() in folded:
            reader.refuse(
                positions == index, f"predicts `{word}`, which differs from `{folded[word.casefold()]}` only in case"
            )
    first_spelling: dict[int, str] = {}
    for position, (code, word) in enumerate(zip(codes.tolist(), map(str, distinct), strict=True)):
        other = first_spelling.setdefault(code, word)
        if code < len(classes) and other.casefold() != word.casefold():
            reader.refuse(
                positions == position,
                f"predicts `{word}`, and other rows `{other}`, which may or may not be one class",
                "Spell it one way or, if they are two, "
                f'set text = ["{reader.data.target_columns[0]}"] in [dataset.read].',
            )
    are_scores = np.asarray(distinct).dtype.kind == "f" and (codes == len(classes)).sum() > 20
    if are_scores or (classes.are_complete and (codes == len(classes)).all()):
        raise GateError(
            f"`{answers.name}` holds {listing(distinct, 3)}, but the classes are {listing(classes.names, 5)}",
            "Spell labels as the target does. Scores belong in `probabilities` or `ranking`.",
        )
    return np.asarray(codes[positions])


def given_probabilities(reader: GivenColumns, columns: dict[str, str], classes: Classes) -> Array:
    """Return the checked probabilities, with a column for each class."""
    matrix = np.zeros((len(reader.table), len(classes)))
    named = []
    for label, name in columns.items():
        named.append(classes.named(label, "`probabilities`"))
        matrix[:, named[-1]] = reader.read_probabilities(name)
    unnamed = [code for code in range(len(classes)) if code not in named]
    if unnamed and len(classes) > 2:
        raise GateError(f"`probabilities` has no column for {listing(classes.names[code] for code in unnamed)}")
    if unnamed:
        matrix[:, unnamed[0]] = 1 - matrix[:, named[0]]
    reader.refuse(
        np.abs(matrix.sum(axis=1) - 1) > ROUNDING * len(classes) + 1e-9, "has probabilities that do not sum to 1"
    )
    return matrix


def joined(job: Job, model: Model, data: Dataset, predicts_labels: bool) -> Table:
    """Return the predictions file, with its rows in the data set's order."""
    key = job.dataset.id or ""
    options = data.options
    # Options about the layout of the data file say nothing about this one.
    layout = Read(encoding=options.encoding, quoting=options.quoting)
    listed = {name: options.lists[name] for name in as_names(model.predicted) if name in options.lists}
    labels = as_names(model.predicted) if predicts_labels else list(listed)
    (table,) = read_files([DataFile(model.predictions or "")], job.folder, layout, key, (key, *labels))
    for name, separator in listed.items():
        split_lists(table, table.find(name, "`predicted`"), separator, layout)
    scored = _predicted_rows(data)
    own = _ids(data.table.take(scored), key, options)
    theirs = _ids(table, key, options)
    positions = theirs.get_indexer(own)
    if (positions < 0).any():
        lacking = own[positions < 0]
        raise GateError(
            f"{table.name} has no prediction for {counted(len(lacking), 'row')}: {key} {listing(lacking, 5)}"
        )
    extra = theirs.difference(own).difference(
        as_text(data.table, data.table.find(key, "`dataset.id`"), options).dropna()
    )
    extra = extra if data.left_out_ids is None else extra[~extra.isin(data.left_out_ids)]
    if len(extra):
        raise GateError(
            f"{table.name} predicts {counted(len(extra), 'row')} that the data set lacks: {key} {listing(extra, 5)}"
        )
    order = np.zeros(len(data), int)
    order[scored] = positions
    return table.take(order)


def _ids(table: Table, key: str, options: Read) -> pd.Index:
    ids = pd.Index(as_text(table, table.find(key, "`dataset.id`"), options))
    if ids.hasnans:
        raise GateError(f"{table.origin.place(int(ids.isna().argmax()))} has no `{key}`")
    if not ids.is_unique:
        row = int(ids.duplicated().argmax())
        raise GateError(f"{table.origin.place(row)} repeats the {key} {ids[row]}", "Predictions are joined one to one.")
    return ids
