"""Tags as a matrix with a column for each label. In predictions, one more column counts tags that are no label."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pytest_modelval.data.lists import Tags, holds_lists, tags_of
from pytest_modelval.data.table import Table, is_numeric
from pytest_modelval.data.target import check_spellings
from pytest_modelval.records.predictions import Array, Classes, ColumnKey, RowError, label_text
from pytest_modelval.spec import limits
from pytest_modelval.spec.problems import GateError, listing

_MOST_STRAYS = np.iinfo(np.uint8).max
_FEWEST_TO_ALL_STRAY = 10
_MAX_REPEATING_SHARE = 0.05  # of the lists
_FLAGS = {"0": False, "1": True, "False": False, "True": True}


@dataclass(frozen=True)
class Labels(Classes):
    """The labels of a multilabel target, in the order of a model's columns."""

    noun: str = "label"
    are_positional: bool = False  # the target's lists are the rows of an indicator matrix


def true_matrix(table: Table, columns: pd.DataFrame, declared: list[object]) -> tuple[Array, Classes]:
    """Return the target as booleans, with its labels. `declared` are those that a model knows."""
    if columns.shape[1] > 1:
        by_label = [_flags(table, columns[name]) for name in columns]
        return np.ascontiguousarray(np.array(by_label).T), Labels(np.array(list(columns)))
    name = columns.columns[0]
    if not holds_lists(columns[name]):
        advice = "Name a column of 0/1 for each label, or give the text between labels in `dataset.read.lists`."
        raise GateError(f"the target `{name}` holds no lists of labels", advice)
    try:
        tags = read_tags(columns[name].to_numpy(object))
    except RowError as error:
        raise GateError(f"{table.origin.place(error.position)} has {error} in `{name}`") from None
    if (flags := _read_indicators(tags, len(columns))) is not None:
        return flags, _name_positions(flags.shape[1], declared, name)
    check_repeats(tags, len(columns), table, name)
    each_tag = replace(table, origin=table.origin.take(tags.rows))
    check_spellings(each_tag, tags.codes, list(tags.names), name, "Spell one label one way.")
    names = {*tags.names, *(label for label in declared if isinstance(label, str))}
    labels = _sort_labels(names, tags.are_numbers, is_untyped=name in table.split_lists)
    if not 2 <= len(labels) <= limits.CLASSES or len(labels) * len(table) > limits.KEPT_BYTES:
        raise GateError(
            f"the target `{name}` has {len(labels):,} labels in {len(table):,} rows",
            f"It needs 2 to {limits.CLASSES:,} labels, and at most {limits.KEPT_BYTES:,} rows times labels.",
        )
    matrix = np.zeros((len(columns), len(labels)), bool)
    matrix[tags.rows, _codes(tags, labels)] = True
    return matrix, labels


def _sort_labels(names: set[str], are_numbers: bool, is_untyped: bool) -> Labels:
    """Sort as MultiLabelBinarizer does: the numbers 2 and 10 in that order, but the text "10" before "2"."""
    as_text = sorted(names)
    values = pd.to_numeric(pd.Series(as_text, dtype=object), errors="coerce")
    if values.hasnans or not (are_numbers or is_untyped):
        return Labels(np.array(as_text, str))
    as_numbers = [as_text[index] for index in values.argsort(kind="stable")]
    return Labels(np.array(as_numbers, str), has_known_order=are_numbers or as_numbers == as_text)


def _read_indicators(tags: Tags, row_count: int) -> Array | None:
    """Return the lists as a boolean matrix, if they hold only 0 and 1 and all have one length of 2 or more."""
    width, remainder = divmod(len(tags.rows), row_count)
    if width < 2 or remainder or not _FLAGS.keys() >= set(tags.names) or (np.bincount(tags.rows) != width).any():
        return None
    return np.asarray(np.array([_FLAGS[name] for name in tags.names])[tags.codes].reshape(row_count, width))


def _name_positions(width: int, declared: list[object], column: str) -> Labels:
    """Return the labels of an indicator matrix: the models' `classes`, or else the positions."""
    names = [label_text(label) for label in declared if not isinstance(label, ColumnKey) and label not in range(width)]
    stated = list(dict.fromkeys(names))
    if stated and (len(stated) != width or names != stated * (len(names) // width)):
        raise GateError(
            f"`classes` lists {listing(names)}, but the lists in `{column}` have {width:,} entries",
            "Name each position once, and in the same order for every model.",
        )
    return Labels(np.array(stated or range(width)).astype(str), are_positional=True)


def check_repeats(tags: Tags, list_count: int, table: Table, column: str) -> None:
    """Raise if so many lists repeat an item that they are sequences, such as token tags, and not sets."""
    keys = tags.rows * len(tags.names) + tags.codes
    repeats = np.flatnonzero(pd.Index(keys).duplicated())
    repeating_count = len(np.unique(tags.rows[repeats]))
    if repeating_count > _MAX_REPEATING_SHARE * list_count:
        raise GateError(
            f"{repeating_count:,} of {list_count:,} lists in `{column}` repeat an item, "
            f"first `{tags.names[tags.codes[repeats[0]]]}` at {table.origin.place(tags.rows[repeats[0]])}",
            "Labels are scored as a set, which would ignore the order and the counts. For token tags, give each token "
            f'a row and name its sentence in `dataset.groups`. If each list is one class, set text = ["{column}"] in '
            "[dataset.read]. Otherwise remove the duplicates.",
        )


def read_predicted_indicators(tags: Tags, row_count: int, labels: Classes) -> Array | None:
    """Return predicted lists as a matrix if they are the rows of an indicator matrix, and None if they are tags."""
    flags = _read_indicators(tags, row_count)
    is_positional = isinstance(labels, Labels) and labels.are_positional
    if flags is None or (flags.shape[1] == 2 and not is_positional and (flags.sum(axis=1) == 1).all()):
        return None  # [0, 1] in every row may also be the tags 0 and 1
    if flags.shape[1] != len(labels):
        raise GateError(
            f"the predicted lists of 0/1 have {flags.shape[1]:,} entries, but there are {len(labels):,} labels"
        )
    return flags


def _flags(table: Table, column: pd.Series) -> Array:
    values = column.to_numpy() if is_numeric(column) else column.to_numpy(object)
    flags = np.asarray(values == 1)
    if (is_other := ~flags & (values != 0)).any():
        row = int(is_other.argmax())
        raise GateError(
            f"{table.origin.place(row)} has `{values[row]}` in `{column.name}`, but a label is 0 or 1, or a boolean",
            "For several numbers, use a regressor or regression metrics.",
        )
    return flags


def read_tags(cells: Array) -> Tags:
    """Return the tags in some lists, or raise for the first cell that is none."""
    try:
        return tags_of(cells)
    except ValueError as error:
        raise RowError(f"`{str(cells[error.args[0]])[:40]}`, which is no list of labels,", error.args[0]) from None


def _codes(tags: Tags, labels: Classes) -> Array:
    found = map(labels.find, tags.names)
    return np.asarray(np.array([len(labels) if code is None else code for code in found], int)[tags.codes])


def predicted_matrix(tags: Tags, rows: int, labels: Classes) -> Array:
    """Return predicted tags as a matrix. One that is no label is a false positive, unless it is a misspelling."""
    codes = _codes(tags, labels)
    is_stray = codes == len(labels)
    folded = {name.casefold(): name for name in labels.names}
    for code in np.unique(tags.codes[is_stray]).tolist():
        if meant := folded.get(tags.names[code].casefold()):
            first = int(tags.rows[np.argmax(tags.codes == code)])
            raise RowError(f"`{tags.names[code]}`, which differs from the label `{meant}` only in case,", first)
    if len(codes) >= _FEWEST_TO_ALL_STRAY and is_stray.all():
        problem = f"the predicted tags are {listing(tags.names, 3)}, but the labels are {listing(labels.names, 5)}"
        raise GateError(problem, "Spell them as the target does.")
    matrix = np.zeros((rows, len(labels) + 1), np.uint8)
    matrix[tags.rows, codes] = 1
    distinct_strays = np.unique(np.column_stack([tags.rows[is_stray], tags.codes[is_stray]]), axis=0)
    matrix[:, -1] = np.minimum(np.bincount(distinct_strays[:, 0], minlength=rows), _MOST_STRAYS)
    return matrix


def with_no_strays(flags: Array) -> Array:
    """Return a matrix with a column for each label as predictions hold it."""
    matrix = np.zeros((len(flags), flags.shape[1] + 1), np.uint8)
    matrix[:, :-1] = flags
    return matrix
