"""Parquet, with each of its types as the NumPy type that means the same."""

import contextlib
import importlib
import io
import os
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from types import ModuleType
from typing import Any

import pandas as pd

from pytest_modelval.data.compression import ExpansionBudget
from pytest_modelval.data.header import FileSettings
from pytest_modelval.data.table import EXACT_INTEGERS, Table, from_frame
from pytest_modelval.spec.problems import GateError, import_extra
from pytest_modelval.usercode.threads import granted_threads

MAGIC = b"PAR1"
_BYTES_WORTH_A_THREAD = 1 << 22
_ahead: dict[str, Future[Any]] = {}


def is_parquet(file: str) -> bool:
    """Tell by its content, since Hive and Athena give their files no suffix."""
    with contextlib.suppress(OSError), open(file, "rb") as stream:  # reading it as text reports any trouble
        start = stream.read(len(MAGIC))
        stream.seek(-len(MAGIC), os.SEEK_END)
        return start == stream.read() == MAGIC
    return False


@contextlib.contextmanager
def reading_ahead(files: list[str]) -> Iterator[None]:
    """Within this, large Parquet files are read in the background, while a model's libraries are imported."""
    wanted = [file for file in files if is_parquet(file) and os.path.getsize(file) >= _BYTES_WORTH_A_THREAD]
    with ThreadPoolExecutor(1) as background:
        with contextlib.suppress(GateError):  # which reading it reports
            budget = ExpansionBudget()
            for file in wanted:
                reader = _reader(file)
                with contextlib.suppress(sys.modules["pyarrow"].ArrowException, OSError):
                    budget.spend(file, _estimate_size(reader, file))
                    _ahead[file] = background.submit(_columns, reader, file)
        try:
            yield
        finally:
            background.shutdown(cancel_futures=True)
            _ahead.clear()


def _reader(name: str) -> ModuleType:
    arrow = import_extra("pyarrow", "parquet", f"reading {name}")
    if threads := granted_threads():
        arrow.set_cpu_count(threads)
    return importlib.import_module("pyarrow.parquet")


def _estimate_size(reader: ModuleType, stored: str | io.BytesIO) -> int:
    """Return a lower bound on the bytes of the decoded columns, from the file's footer."""
    with reader.ParquetFile(stored) as parquet:
        is_primitive = sys.modules["pyarrow"].types.is_primitive
        row_bytes = sum(max(1, kind.bit_width // 8) if is_primitive(kind) else 4 for kind in parquet.schema_arrow.types)
        return int(parquet.metadata.num_rows * row_bytes)


def _columns(reader: ModuleType, stored: str | io.BytesIO) -> Any:
    with reader.ParquetFile(stored) as parquet:
        return parquet.read()


def read_parquet(stored: str | io.BytesIO, file: FileSettings, budget: ExpansionBudget) -> Table:
    """Read one Parquet file, from its path or its bytes."""
    reader = _reader(file.name)
    arrow = sys.modules["pyarrow"]
    try:
        budget.spend(file.name, _estimate_size(reader, stored))
        columns = (
            _ahead.pop(stored).result() if isinstance(stored, str) and stored in _ahead else _columns(reader, stored)
        )
        exact = {
            name: _exact_numbers(arrow, columns[name])
            for name in set(columns.column_names)
            if _may_round(arrow, columns, name)
        }
        for name, numbers in exact.items():  # spares pandas an object for each decimal
            columns = columns.set_column(columns.schema.get_field_index(name), name, arrow.nulls(len(numbers)))
        frame = columns.to_pandas(split_blocks=True, self_destruct=True, date_as_object=False)
        del columns
        arrow.default_memory_pool().release_unused()
    except (arrow.ArrowException, OSError) as error:
        raise GateError(f"cannot read {file.name} as Parquet: {error}") from None
    table = from_frame(frame, file.name)
    for name, numbers in exact.items():
        if name.strip() in table.frame.columns:
            table.frame[name.strip()] = numbers
    return table


def _may_round(arrow: Any, columns: Any, name: str) -> bool:
    """Decimals, and long integers that a missing value would turn into floats."""
    if columns.schema.get_field_index(name) < 0:  # a repeated name, which is refused later
        return False
    column = columns[name]
    is_long = arrow.types.is_integer(column.type) and column.type.bit_width == 64 and column.null_count
    return bool(arrow.types.is_decimal(column.type) or (is_long and _is_large(column)))


def _is_large(column: Any) -> bool:
    ends = importlib.import_module("pyarrow.compute").min_max(column).as_py()
    return any(end is not None and abs(end) >= EXACT_INTEGERS for end in ends.values())


def _exact_numbers(arrow: Any, column: Any) -> pd.Series:
    digits = column.cast(arrow.string())
    if getattr(column.type, "scale", 0):
        return digits.cast(arrow.float64()).to_pandas()  # by way of text, 25.10 becomes the same float as in a CSV
    try:
        whole = digits.cast(arrow.int64())
    except arrow.ArrowInvalid:
        return digits.to_pandas()  # too long for any number: an account, or a key
    if whole.null_count and _is_large(whole):
        return whole.to_pandas(types_mapper=lambda _: pd.Int64Dtype())
    return whole.to_pandas()
