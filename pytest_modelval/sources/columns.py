"""Features between steps that each replace some columns: finished blocks first, untouched columns last."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.table import folded, is_sparse
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError, suggestion

_SPARSE_BELOW = 0.3  # as in ColumnTransformer


@dataclass(frozen=True)
class Blocks:
    """The columns that steps have made so far, and the rest."""

    done: tuple[Any, ...]  # frames, whose columns a later step may name, and matrices
    rest: pd.DataFrame

    @classmethod
    def of(cls, features: Any) -> Blocks:
        if isinstance(features, Blocks):
            return features
        if isinstance(features, pd.DataFrame):
            return cls((), features)
        raise GateError(
            "a step has `columns`, but what reaches it has no column names", "Put steps with `columns` first."
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rest), sum(block.shape[1] for block in (*self.done, self.rest))

    @property
    def are_aligned(self) -> bool:
        """Whether all blocks have as many rows."""
        return all(block.shape[0] == len(self.rest) for block in self.done)

    def copy(self) -> Blocks:
        return Blocks(tuple(block.copy() for block in self.done), self.rest.copy())

    def select(self, columns: str | list[str]) -> tuple[Any, Blocks]:
        """The named columns, and everything else."""
        frames = [block for block in (*self.done, self.rest) if isinstance(block, pd.DataFrame)]
        owners = {name: frame for frame in frames for name in frame.columns}
        names = [_spelling(name, owners) for name in ([columns] if isinstance(columns, str) else columns)]
        *done, rest = (
            block.drop(columns=names, errors="ignore") if isinstance(block, pd.DataFrame) else block
            for block in (*self.done, self.rest)
        )
        others = Blocks(tuple(block for block in done if block.shape[1]), rest)
        if isinstance(columns, str):
            return documents(owners[names[0]][names[0]]), others
        return pd.concat([owners[name][name] for name in names], axis=1), others

    def adding(self, *blocks: Any) -> Blocks:
        return Blocks((*self.done, *blocks), self.rest)


def rows_of(features: Any, rows: Array) -> Any:
    """Return some rows of features, whatever holds them."""
    if isinstance(features, Blocks):
        return Blocks(tuple(rows_of(block, rows) for block in features.done), rows_of(features.rest, rows))
    if isinstance(features, pd.DataFrame | pd.Series):
        # pandas copies on write, so a model cannot change the rows through a view.
        is_a_run = len(rows) > 1 and bool((np.diff(rows) == 1).all())
        taken = features.iloc[rows[0] : rows[-1] + 1] if is_a_run else features.take(rows)
        taken.index = pd.RangeIndex(len(rows))
        return taken
    return features[rows] if is_sparse(features) else features.take(rows, axis=0)


def _spelling(name: str, known: dict[str, Any]) -> str:
    match = name if name in known else next((other for other in known if folded(other) == folded(name)), None)
    if match is None:
        raise GateError(f"a step's `columns` names `{name}`, which is not among its features", suggestion(name, known))
    return match


def documents(column: pd.Series) -> pd.Series:
    """To a vectorizer, a blank cell is an empty document."""
    return column if column.dtype.kind in "biuf" or not column.hasnans else column.astype(object).fillna("")


def named(output: Any, transformer: Any, inputs: Any) -> Any:
    """A step's output as a frame where its columns have names, so that later steps can pick them."""
    if is_sparse(output):
        return output
    if isinstance(output, pd.DataFrame | pd.Series):
        return pd.DataFrame(output).reset_index(drop=True).rename(columns=str)
    output = np.asarray(output).reshape(len(output), -1)
    try:
        names = list(transformer.get_feature_names_out())
    except AttributeError, TypeError, ValueError:
        names = list(pd.DataFrame(inputs).columns) if isinstance(inputs, pd.DataFrame | pd.Series) else []
    return (
        pd.DataFrame(output, columns=list(map(str, names))).infer_objects() if len(names) == output.shape[1] else output
    )


def assembled(features: Any, may_be_sparse: bool) -> Any:
    """One frame or matrix, for a step that takes all columns."""
    if not isinstance(features, Blocks):
        return features
    blocks = [block for block in (*features.done, features.rest) if block.shape[1]]
    if all(isinstance(block, pd.DataFrame) for block in blocks):
        frame = pd.concat(blocks, axis=1)
        return frame if frame.columns.is_unique else frame.to_numpy()
    matrices: list[Any] = [block if is_sparse(block) else np.asarray(block, float) for block in blocks]
    if may_be_sparse and any(map(is_sparse, matrices)):
        from scipy import sparse

        return (
            matrices[0] if len(matrices) == 1 else sparse.hstack(list(map(sparse.csr_matrix, matrices)), format="csr")
        )
    return np.hstack([matrix.toarray() if is_sparse(matrix) else matrix for matrix in matrices])


def stays_sparse(features: Any) -> bool:
    """Decided on the training rows, since a model must be given one form throughout."""
    blocks = (*features.done, features.rest) if isinstance(features, Blocks) else ()
    filled = sum(block.nnz if is_sparse(block) else block.size for block in blocks)
    cells = sum(block.shape[0] * block.shape[1] for block in blocks)
    return bool(filled < _SPARSE_BELOW * cells)
