"""The target column as class codes or as numbers."""

import unicodedata
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from pytest_modelval.data.table import Table
from pytest_modelval.records.predictions import Array, Classes, Code, label_text
from pytest_modelval.spec import limits
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import TaskName

_MOST_FRACTIONAL_CLASSES = 20
_EVIDENT_POSITIVES = (["0", "1"], ["-1", "1"], ["False", "True"])


class Target(NamedTuple):
    """A class's code or a number for each row, or a matrix with a column for each of its `parts`."""

    values: Array
    classes: Classes | None = None
    parts: Classes | None = None  # labels, of which a row has any, or outputs


class TargetReader(Protocol):
    """What loading needs from a task."""

    name: TaskName
    needs_target: bool
    target_names_things: bool  # so its spelling matters
    stratifies: bool
    fits_on_target: bool

    def read_targets(self, table: Table, columns: pd.DataFrame, positive: object, declared: list[object]) -> Target:
        """Return the target's columns, which have no missing value, in the form that measures take."""

    def classes_without_target(self, positive: object, declared: list[object]) -> Classes | None:
        """Return the classes that predictions are aligned with, when only the models tell any."""


def read_classes(table: Table, column: pd.Series, positive: object, declared: list[object]) -> tuple[Array, Classes]:
    """Return a column of labels as codes, with their classes and the positive one."""
    codes, classes = encode_labels(table, column, declared)
    if positive is not None:
        return codes, Classes(classes.labels, classes.named(positive, "`dataset.positive`"))
    return codes, Classes(classes.labels, 1 if classes.names in _EVIDENT_POSITIVES else None)


def classes_of_models(positive: object, declared: list[object]) -> Classes:
    """Return the classes that some models know. Numbers stand for words, if any model has words."""
    words = [label for label in declared if isinstance(label, str)]
    known = list(dict.fromkeys(words or declared))
    if len(known) < 2:
        named = label_text(known[0] if known else 1 if positive is None else positive)
        known = [0, 1] if named in ("0", "1") else [named, f"not {named}"]
    classes = Classes(np.unique(np.array(known)), are_complete=False)
    if positive is not None:
        return replace(classes, positive=classes.named(positive, "`dataset.positive`"))
    return replace(classes, positive=1) if classes.names in _EVIDENT_POSITIVES else classes


class TwoSpellings(GateError):
    """Two values of a column are most likely one."""

    def __init__(self, problem: str, advice: str, rarer: str, commoner: str) -> None:
        super().__init__(problem, advice)
        self.rarer = rarer
        self.commoner = commoner


def finite_numbers(table: Table, column: pd.Series, role: str, rows: Array | slice = slice(None)) -> Array:
    """The column as floats, all of which are finite within `rows`."""
    values: Array = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    flawed = np.arange(len(values))[rows][~np.isfinite(values[rows])]
    if len(flawed):
        cell = column.iloc[flawed[0]]
        found = "nothing" if pd.isna(cell) else f"`{cell}`"
        raise GateError(f"{table.origin.place(flawed[0])} has {found} in `{column.name}`, but {role} must be a number")
    return values


def encode_labels(table: Table, column: pd.Series, declared: list[object]) -> tuple[Array, Classes]:
    """`declared` are the classes that a model knows, which these rows may lack."""
    codes, distinct = pd.factorize(column)
    labels = _plain(distinct.tolist(), column)
    fractional = labels.dtype.kind == "f"
    if len(labels) > (_MOST_FRACTIONAL_CLASSES if fractional else limits.CLASSES):
        raise GateError(
            f"the target `{column.name}` has {len(labels):,} different values, too many to be classes",
            "Use a regressor and regression metrics, or check `dataset.target`.",
        )
    advice = f"Spell one class one way. The labels are {listing(f'`{label}`' for label in labels)}."
    check_spellings(table, codes, labels.tolist(), str(column.name), advice)
    ordered = np.unique(np.concatenate([labels, _absent_classes(labels, declared)]))
    return np.searchsorted(ordered, labels)[codes], Classes(ordered)


def _absent_classes(labels: Array, declared: list[object]) -> Array:
    found = Classes(labels)
    if not set(found.names) <= {str(label) for label in declared if isinstance(label, Code)}:
        declared = [label for label in declared if not isinstance(label, Code)]
    absent = [label_text(label) for label in declared if not _is_known(found, label)]
    if len(labels) == 1 and labels.dtype.kind in "bi" and labels[0] in (0, 1) and len(absent) < 2:
        return np.array([1 - labels[0]], labels.dtype)
    if len(absent) == len(declared):
        return labels[:0]  # nothing in common with the data, which is reported where they are used
    if labels.dtype.kind == "U":
        return np.array(absent, str)
    return np.array([int(text) for text in absent if text.removeprefix("-").isdecimal()], labels.dtype)


def _is_known(classes: Classes, label: object) -> bool:
    return classes.find(label) is not None or label_text(label).casefold() in map(str.casefold, classes.names)


def _plain(distinct: list[object], column: pd.Series) -> Array:
    labels = np.array(distinct)
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise GateError(f"the target `{column.name}` holds an infinite value")
    if labels.dtype.kind == "f" and (labels == np.round(labels)).all() and np.abs(labels).max() < 2**53:
        return labels.astype(np.int64)
    return labels if labels.dtype.kind in "biufU" and labels.ndim == 1 else np.array(list(map(str, distinct)))


def check_spellings(table: Table, codes: Array, words: list[object], name: str, advice: str) -> None:
    """Refuses two values that are most likely one, typed in two ways."""
    first_spelling: dict[str, int] = {}
    for code, word in enumerate(words):
        if not isinstance(word, str):
            continue
        other = first_spelling.setdefault(unicodedata.normalize("NFKC", word).casefold().removesuffix("."), code)
        if other != code:
            rarer, commoner = sorted((code, other), key=lambda either: int((codes == either).sum()))
            difference = "case" if word.casefold() == str(words[other]).casefold() else "how they are typed"
            raise TwoSpellings(
                f"{table.origin.place(int(np.argmax(codes == rarer)))}: `{words[rarer]}` and "
                f"`{words[commoner]}` in `{name}` differ only in {difference}",
                advice,
                str(words[rarer]),
                str(words[commoner]),
            )


def check_test_labels(table: Table, codes: Array, classes: Classes, training_rows: int) -> None:
    """Refuse a test file with a class that no training row has."""
    trained = np.bincount(codes[:training_rows], minlength=len(classes)) > 0
    unseen = np.flatnonzero(~trained[codes])
    if len(unseen):
        labels = [f"`{classes.names[code]}`" for code in np.unique(codes[unseen])]
        raise GateError(
            f"the test file has labels that training lacks: {listing(labels, 4)}",
            f"The first is at {table.origin.place(unseen[0])}. The training labels are "
            f"{listing(classes.names[code] for code in np.flatnonzero(trained))}.",
        )
