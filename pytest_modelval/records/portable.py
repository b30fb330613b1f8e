"""A pickle format that does not depend on the versions of NumPy, pandas and SciPy.

Their objects are reduced to built-in types and raw bytes, so a process with other versions can read the stream.
"""

import pickle
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from pytest_modelval.records.predictions import Array


def write_portable(stream: BinaryIO, value: object) -> None:
    """Append `value` to `stream`."""
    _PortablePickler(stream, pickle.HIGHEST_PROTOCOL).dump(value)


def read_portable(path: str) -> Iterator[Any]:
    """Yield the values in the file at `path`, which this run has written."""
    with open(path, "rb") as stream:
        while stream.peek(1):
            yield pickle.load(stream)


class _PortablePickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            is_plain = value.dtype.kind in "biufcMmSU"
            content = bytearray(value.tobytes()) if is_plain else value.ravel().tolist()
            return _restore_array, (value.dtype.str if is_plain else None, value.shape, content)
        if isinstance(value, np.generic):
            return _restore_scalar, (np.asarray(value),)
        if isinstance(value, pd.Timestamp):
            return pd.Timestamp, (value.isoformat(),)
        if isinstance(value, pd.Series):
            return _reduce_series(value)
        if isinstance(value, pd.DataFrame):
            columns = [column for _, column in value.items()]
            return _restore_frame, (columns, len(value))
        if hasattr(value, "tocsr") and not isinstance(value, type):
            matrix = value.tocsr()
            return _restore_sparse, (type(matrix).__name__, (matrix.data, matrix.indices, matrix.indptr), matrix.shape)
        return NotImplemented


def _reduce_series(series: pd.Series) -> Any:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        arguments = series.cat.codes.to_numpy(), pd.Series(dtype.categories), dtype.ordered
        return _restore_categorical, (series.name, *arguments)
    if isinstance(dtype, np.dtype):
        return _restore_series, (series.name, series.to_numpy(), dtype.str)
    # `str` is no dtype before pandas 3, so each version infers its own.
    return _restore_series, (series.name, series.to_numpy(object), None if str(dtype) == "str" else str(dtype))


def _restore_array(dtype: str | None, shape: tuple[int, ...], content: Any) -> Array:
    values = np.frombuffer(content, dtype) if dtype else np.fromiter(content, object, len(content))
    return values.reshape(shape)


def _restore_scalar(values: Array) -> Any:
    return values[()]


def _restore_series(name: object, values: Array, dtype: str | None) -> pd.Series:
    try:
        return pd.Series(values, name=name, dtype=dtype, copy=False)
    except TypeError, ValueError, NotImplementedError:  # pandas cannot parse the name of a nested Arrow type
        return pd.Series(values, name=name)


def _restore_categorical(name: object, codes: Array, categories: pd.Series, is_ordered: bool) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(codes, categories, is_ordered), name=name)


def _restore_frame(columns: list[pd.Series], row_count: int) -> pd.DataFrame:
    return pd.concat(columns, axis=1) if columns else pd.DataFrame(index=range(row_count))


def _restore_sparse(class_name: str, arrays: tuple[Array, Array, Array], shape: tuple[int, ...]) -> Any:
    from scipy import sparse

    return getattr(sparse, class_name)(arrays, shape=shape)
