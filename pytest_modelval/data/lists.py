"""Columns whose cells are lists of tags."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import as_text
from pytest_modelval.data.list_literals import parse_list_literal
from pytest_modelval.data.table import Table, folded, is_numeric
from pytest_modelval.records.predictions import Array, label_text
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Read

LISTS = (list, tuple, set, frozenset, np.ndarray)
_SEPARATORS = "|;,"
_MIN_SPACED_SHARE = 0.2  # of the classes: a few names that combine two others are no evidence of lists


class LooksLikeLists(GateError):
    """A target's classes are most likely several tags each."""

    def __init__(self, column: str, example: str, separator: str) -> None:
        self.separator = separator
        super().__init__(
            f"`{example}` in the target `{column}` looks like a list of labels, and would be scored as one class",
            f'In [dataset.read], set lists = {{ "{column}" = "{separator}" }}, '
            f'or text = ["{column}"] if each is one class.',
        )


@dataclass(frozen=True)
class Tags:
    """Every tag of a column, with its row."""

    rows: Array
    codes: Array
    names: list[str]
    are_numbers: bool  # by their type, and not only by their spelling


def holds_lists(cells: pd.Series) -> bool:
    """Tell whether a column's cells are lists, by the first that is present."""
    return cells.dtype == object and isinstance(_first_present(cells), LISTS)


def _first_present(cells: pd.Series) -> object:
    return next((cell for cell in cells.array if isinstance(cell, LISTS) or not pd.isna(cell)), None)


def are_lists_of_tags(cells: list[Any]) -> bool:
    """Tell lists of tags from the rows of a matrix of numbers."""
    if not all(isinstance(cell, LISTS) for cell in cells):
        return False
    lengths = set(map(len, cells))
    return len(lengths) > 1 or lengths == {0} or any(isinstance(item, str) for cell in cells for item in cell)


def split_lists(table: Table, column: str, separator: str, options: Read) -> None:
    """Turn a column of text into lists. A blank is an empty one."""
    if holds_lists(table.frame[column]):
        return
    codes, texts = pd.factorize(as_text(table, column, options))
    texts = list(map(label_text, texts.tolist()))
    lists = _parse_literals(texts, separator) or [
        tuple(filter(None, map(str.strip, text.split(separator)))) for text in texts
    ]
    _replace(table, column, codes, [*lists, ()])
    table.split_lists.add(column)


def read_written_lists(table: Table, column: str, options: Read) -> None:
    """Turn a column into lists if each of its cells is one as a program writes it, such as ['a', 'b']."""
    first = None if is_numeric(table.frame[column]) else _first_present(table.frame[column])
    if not isinstance(first, str) or not parse_list_literal(first.strip()):
        return
    if folded(column) in map(folded, options.text):
        return
    codes, texts = pd.factorize(as_text(table, column, options))
    if lists := _parse_literals(texts.tolist(), ",", needs_evidence=True):
        _replace(table, column, codes, [*lists, None])


def _parse_literals(texts: list[str], separator: str, needs_evidence: bool = False) -> list[tuple[object, ...]] | None:
    """Return the items of each text if all are list literals. With `needs_evidence`, not all may be like `(other)`."""
    literals = list(itertools.takewhile(bool, (parse_list_literal(text, separator) for text in texts)))
    if len(literals) < len(texts) or (needs_evidence and not any(one and one.is_unambiguous for one in literals)):
        return None
    return [literal.items for literal in literals if literal]


def _replace(table: Table, column: str, codes: Array, cells: Sequence[object]) -> None:
    table.frame[column] = pd.Series(cells, dtype=object).take(codes).reset_index(drop=True)
    table.untyped.discard(column)
    table.spelt.pop(column, None)


def tags_of(cells: Sequence[object] | Array) -> Tags:
    """Return the tags in some lists. `ValueError` gives the position of a cell that is no list of tags."""
    kinds = set(map(type, cells))
    if not all(issubclass(kind, LISTS) for kind in kinds):
        raise ValueError(next(at for at, cell in enumerate(cells) if not isinstance(cell, LISTS)))
    lists: list[Sequence[object]] = list(cells)  # type: ignore[arg-type]
    rows = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), int, len(lists)))
    if kinds == {np.ndarray}:  # as Parquet gives them, and slow to iterate over
        lists = list(map(np.ndarray.tolist, cells))  # type: ignore[arg-type]
    items = np.fromiter(itertools.chain.from_iterable(lists), object, len(rows))
    try:
        codes, distinct = pd.factorize(items)
    except TypeError:
        codes, distinct = -np.fromiter((isinstance(item, (*LISTS, dict)) for item in items), int), items[:0]
    if (codes < 0).any():
        raise ValueError(int(rows[codes.argmin()]))
    spellings = [unicodedata.normalize("NFC", label_text(tag).strip()) for tag in distinct.tolist()]
    merged, names = pd.factorize(np.array(spellings, object))
    return Tags(rows, merged[codes], names.tolist(), not any(isinstance(tag, str) for tag in distinct.tolist()))


def check_are_no_lists(column: str, classes: list[str], options: Read) -> None:
    """Refuse classes such as `bug|ui` beside `bug` and `ui`, unless the column is said to be text."""
    if folded(column) in map(folded, options.text):
        return
    for separator in _SEPARATORS:
        parts = {name: [part.strip() for part in name.split(separator)] for name in classes}
        if len({len(own) for own in parts.values()}) < 2:
            continue
        uses = Counter(part for own in parts.values() for part in set(own))
        for name, own in parts.items():
            if len(own) > 1 and all(uses[part] > 1 for part in own):
                raise LooksLikeLists(column, name, separator)
    standalone = set(classes)
    combined = [name for name in classes if " " in name and standalone.issuperset(name.split())]
    if combined:
        uses = Counter(word for name in classes for word in set(name.split()))
        spaced = [name for name in classes if " " in name and all(uses[word] > 1 for word in name.split())]
        if len(spaced) >= _MIN_SPACED_SHARE * len(classes):
            raise LooksLikeLists(column, combined[0], " ")
