"""Matches the working tree's rows with a revision's: by key, or else by content or position."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.git_comparison.row_hashes import (
    HashPair,
    combine_hashes,
    hash_columns,
    hash_numbers,
    hash_opaque_features,
)
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import RowChanges
from pytest_modelval.spec.problems import GateError, counted
from pytest_modelval.spec.tables import DatasetTable

UNMATCHED = -1
_TARGET_TOLERANCE = 1e-6  # relative, for a number that was stored as float32
_MAX_MOVED_WEIGHT = 0.05  # weights that balance classes move a little with every new row
_ID_ADVICE = 'Name the column that identifies a row, as in id = "customer_id" in [dataset].'


@dataclass(frozen=True)
class RowMatch:
    """The pairs of rows that both sides have."""

    base_rows: Array  # for each row of the working tree, the revision's row or `UNMATCHED`
    changes: RowChanges
    changed_columns: frozenset[str] = frozenset()  # as the working tree names them
    base_identities: Array | None = None  # equal for the revision's rows that are copies of one


def match_rows(
    current: Dataset,
    current_table: DatasetTable,
    base: Dataset,
    base_table: DatasetTable,
    excluded: set[str],
    uses_features: bool = True,
) -> RowMatch:
    """Return the match, or raise if the sides cannot be compared.

    `excluded` are columns of predictions. `uses_features` is false if the revision's predictions are given.
    """
    counts = len(current), len(base)
    skipped = {*excluded, *current.target_columns, *base.target_columns}
    names = {name: base.table.lookup(name) for name in current.table.frame.columns if name not in skipped}
    columns = {
        name: hash_columns(current, name, base, other)
        for name, other in names.items()
        if other and other not in skipped
    }
    if current.opaque_features is not None and base.opaque_features is not None:
        columns[""] = hash_opaque_features(current, base)
    targets = _get_comparable_targets(current, base)
    features = combine_hashes(columns.values(), *counts)
    target_hashes = (
        (hash_numbers(first), hash_numbers(second)) for first, second in zip(targets[0].T, targets[1].T, strict=True)
    )
    content = combine_hashes([features, *target_hashes], *counts)
    keys = _hash_keys(current, current_table, base, base_table, columns)
    if keys is None:
        has_features = set(base.features.values()) <= set(names.values()) and (
            base.opaque_features is None or "" in columns
        )
        is_content_complete = uses_features and has_features
        base_rows = _match_without_keys(content, features, targets, is_content_complete)
    else:
        base_rows = _match_by_keys(keys, combine_hashes([keys, content], *counts), current)
    shared = np.flatnonzero(base_rows != UNMATCHED)
    differences = {name: hashes[0][shared] != hashes[1][base_rows[shared]] for name, hashes in columns.items()}
    changed_count = int(np.count_nonzero(features[0][shared] != features[1][base_rows[shared]]))
    changes = RowChanges(len(current) - len(shared), len(base) - len(shared), changed_count)
    if 2 * len(shared) < len(base):
        raise GateError(
            f"under half of its rows remain: {len(shared):,} of {len(base):,}, among {len(current):,} now",
            "Change the rows in smaller steps." if keys else _ID_ADVICE,
        )
    is_relabelled = ~_are_close(targets[0][shared], targets[1][base_rows[shared]])
    if is_relabelled.any():
        first = current.table.origin.place(shared[is_relabelled.argmax()])
        count = np.count_nonzero(is_relabelled)
        raise GateError(
            f"the target differs in {count:,} of {len(shared):,} shared rows, first at {first}",
            "Scores on different targets cannot be compared.",
        )
    _check_weights(current, shared, base, base_rows[shared])
    changed_columns = frozenset(name for name, differs in differences.items() if differs.any())
    return RowMatch(base_rows, changes, changed_columns, (keys or content)[1])


def _check_weights(current: Dataset, current_rows: Array, base: Dataset, base_rows: Array) -> None:
    """Raise if the shared rows are weighted so differently that the metric has another meaning."""
    weights = (
        np.ones(len(rows)) if data.weights is None else data.weights[rows]
        for data, rows in ((current, current_rows), (base, base_rows))
    )
    first, second = (values / (values.sum() or 1.0) for values in weights)
    moved_share = np.abs(first - second).sum() / 2
    if moved_share > _MAX_MOVED_WEIGHT:
        raise GateError(
            f"the weights differ: {moved_share:.0%} of their total has moved to other rows",
            "Each model would be the better one under its own weights, so their scores cannot be compared.",
        )


def _get_comparable_targets(current: Dataset, base: Dataset) -> tuple[Array, Array]:
    """Return both targets as matrices of floats, in which one label has one code or one column."""
    if current.target is None or base.target is None or not (current.has_scored_labels and base.has_scored_labels):
        return np.zeros((len(current), 0)), np.zeros((len(base), 0))
    first, second = (target.reshape(len(target), -1).astype(float) for target in (current.target, base.target))
    if current.classes and base.classes and current.target_parts is None:
        codes = map(current.classes.find, base.classes.labels.tolist())
        second = np.array([-1 - index if code is None else code for index, code in enumerate(codes)], float)[
            base.target
        ][:, None]
    elif current.classes and base.classes:
        labels = sorted({*current.classes.names, *base.classes.names})
        first, second = (
            select_label_columns(target, classes.names, labels)
            for target, classes in ((first, current.classes), (second, base.classes))
        )
    if first.shape[1] != second.shape[1]:
        raise GateError(f"it has {counted(second.shape[1], 'target')}, and the working tree has {first.shape[1]}")
    return first, second


def select_label_columns(matrix: Array, labels: list[str], selected: list[str]) -> Array:
    """Return the columns of `matrix` for the labels in `selected`, with zeros for those that are not in `labels`."""
    padded = np.column_stack([matrix, np.zeros(len(matrix), matrix.dtype)])
    return np.asarray(padded[:, pd.Index(labels).get_indexer(selected)])


def _are_close(first: Array, second: Array) -> Array:
    return np.asarray(np.isclose(first, second, _TARGET_TOLERANCE, 0).all(axis=1))


def _hash_keys(
    current: Dataset, current_table: DatasetTable, base: Dataset, base_table: DatasetTable, columns: dict[str, HashPair]
) -> HashPair | None:
    """Return the hash of each row's key, or None if the rows have none."""

    def find_hashes(name: str | None, base_name: str | None = None) -> HashPair | None:
        column = current.table.lookup(name or base_name or "")
        if column is None or column in columns:
            return columns.get(column or "\0")
        renamed = base_name and base.table.lookup(base_name)
        return hash_columns(current, column, base, renamed) if renamed else None

    counts = len(current), len(base)
    ids = find_hashes(current_table.id, base_table.id)
    others = [
        hashes for name in (*current_table.time_columns, *current_table.unit_columns) if (hashes := find_hashes(name))
    ]
    if ids is None:
        keys = combine_hashes(others, *counts)
        return keys if others and _are_unique(keys) else None
    # An id may be unique only within its file or its group.
    is_test = tuple((np.arange(len(data)) >= data.training_rows).astype(np.uint64) for data in (current, base))
    qualifiers = [(is_test[0], is_test[1]), *filter(None, [find_hashes(current_table.groups)])]
    candidates = (combine_hashes([ids, *others, *qualifiers[:count]], *counts) for count in range(len(qualifiers) + 1))
    return next(filter(_are_unique, candidates), combine_hashes([ids, *others], *counts))


def _are_unique(hashes: HashPair) -> bool:
    return all(pd.Index(side).is_unique for side in hashes)


def _pair_equal_hashes(current: Array, base: Array) -> Array:
    """Return for each of `current` the position of an equal one in `base`. Repeats are paired in their order."""
    sides = []
    for hashes in (current, base):
        index = pd.Index(hashes)
        sides.append(
            index
            if index.is_unique
            else pd.Index(hashes + pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64))
        )
    return np.asarray(sides[1].get_indexer(sides[0]))


def _list_unmatched(base_rows: Array, base_count: int) -> tuple[Array, Array]:
    is_matched = np.zeros(base_count, bool)
    is_matched[base_rows[base_rows != UNMATCHED]] = True
    return np.flatnonzero(base_rows == UNMATCHED), np.flatnonzero(~is_matched)


def _match_remainder(base_rows: Array, hashes: HashPair) -> Array:
    """Return `base_rows` with the unmatched rows paired wherever their `hashes` are equal."""
    current_left, base_left = _list_unmatched(base_rows, len(hashes[1]))
    positions = _pair_equal_hashes(hashes[0][current_left], hashes[1][base_left])
    extended = base_rows.copy()
    extended[current_left[positions != UNMATCHED]] = base_left[positions[positions != UNMATCHED]]
    return extended


def _match_by_keys(keys: HashPair, keys_and_content: HashPair, current: Dataset) -> Array:
    base_rows = _pair_equal_hashes(*keys_and_content)
    current_left, base_left = _list_unmatched(base_rows, len(keys[1]))
    # Where a key is repeated, changed rows can be paired only in their order, and so only if none was added or removed.
    counts = pd.concat(
        [pd.Series(keys[0][current_left]).value_counts(), pd.Series(keys[1][base_left]).value_counts()],
        axis=1,
        join="inner",
    )
    is_ambiguous = (counts.min(axis=1) > 1) & (counts.iloc[:, 0] != counts.iloc[:, 1])
    if is_ambiguous.any():
        rows = np.flatnonzero(keys[0] == is_ambiguous.idxmax())
        raise GateError(
            f"its rows cannot be matched, since the changed rows at {current.table.origin.span(rows)} have one id",
            "Set `id` in [dataset] to a column that is unique.",
        )
    return _match_remainder(base_rows, keys)


def _match_without_keys(
    content: HashPair, features: HashPair, targets: tuple[Array, Array], is_content_complete: bool
) -> Array:
    """`is_content_complete`: whether rows that are equal in the shared columns get the same prediction."""
    base_count = len(content[1])
    base_rows = _pair_equal_hashes(*content)
    is_unambiguous = is_content_complete or _are_unique(content)
    if is_unambiguous and not all(map(len, _list_unmatched(base_rows, base_count))):
        return base_rows
    if targets[0].shape == targets[1].shape and _are_close(*targets).all():
        return np.arange(base_count)
    relabelled = _match_remainder(base_rows, features)
    current_left, base_left = _list_unmatched(relabelled, base_count)
    if is_unambiguous and not (len(current_left) and len(base_left)):
        return relabelled
    raise GateError(
        f"its {base_count:,} rows cannot be matched with the working tree's {len(base_rows):,} by content or position",
        _ID_ADVICE,
    )
