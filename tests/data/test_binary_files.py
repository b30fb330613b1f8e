"""Files in formats that no reader supports, and compressed files that expand past the limit."""

import bz2
import gzip
import lzma
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import labelled

from pytest_modelval.data import compression
from pytest_modelval.data.files import read_files
from pytest_modelval.records.job import DataFile
from pytest_modelval.spec import limits
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Read
from pytest_modelval.usercode.memory import get_memory_limit

ROWS = labelled(20)


def read(*paths, **options):
    return read_files([DataFile(str(path)) for path in paths], str(paths[0].parent), Read(**options), "y")


def write_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        ROWS.to_sql("rows", connection)


def write_arrow_stream(path):
    table = pa.Table.from_pandas(ROWS)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table)


def write_header(header):
    return lambda path: path.write_bytes(header + bytes(range(256)))


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize(
    ("name", "write", "description"),
    [
        ("a.feather", ROWS.to_feather, "an Arrow IPC"),
        ("a.csv", ROWS.to_feather, "an Arrow IPC"),
        ("a.arrow", write_arrow_stream, "an Arrow IPC"),
        ("a.dta", ROWS.to_stata, "a Stata file"),
        ("a.dta.gz", lambda path: ROWS.to_stata(path, version=118), "a Stata file"),
        ("a.npz", lambda path: np.savez_compressed(path, x=np.eye(3)), "a NumPy file"),
        ("a.npy", lambda path: np.save(path, np.eye(3)), "a NumPy file"),
        ("a.db", write_sqlite, "an SQLite database"),
        ("a.pkl", ROWS.to_pickle, "a Python pickle"),
        ("a.db", write_header(bytes(8) + b"DUCK@\0"), "a DuckDB database"),
        ("a.sav", write_header(b"$FL2@(#) "), "an SPSS file"),
        ("a.sas7bdat", write_header(bytes(12) + b"\xc2\xea\x81`"), "a SAS file"),
        ("a.xpt", write_header(b"HEADER RECORD*******LIBRARY"), "a SAS file"),
        ("a.csv", lambda path: path.write_bytes(gzip.compress(b"y\n1\n")), "compressed with gzip"),
        ("a.csv", lambda path: ROWS.to_excel(path.with_suffix(".xlsx")) or path.with_suffix(".xlsx").rename(path), "an Excel workbook"),
    ],
)  # fmt: skip
def test_unsupported_format_is_named(tmp_path, name, write, description, encoding):
    write(tmp_path / name)
    with pytest.raises(GateError, match=f"^{name} is {description}") as raised:
        read(tmp_path / name, encoding=encoding)
    assert "encoding" not in str(raised.value)


@pytest.mark.parametrize("name", ["a.dta", "a.sav"])
def test_text_file_is_read_whatever_its_suffix(tmp_path, name):
    ROWS.to_csv(tmp_path / name, index=False)
    assert len(read(tmp_path / name)[0]) == 20


CONTENT = b"x,y\n" + b"0,1\n" * 500_000


def write_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", CONTENT)


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(compression, "get_memory_limit", lambda: 3_000_000)
    monkeypatch.setattr(compression, "_CHUNK_BYTES", 100_000)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv.gz", lambda path: path.write_bytes(gzip.compress(CONTENT))),
        ("a.csv.bz2", lambda path: path.write_bytes(bz2.compress(CONTENT))),
        ("a.csv.xz", lambda path: path.write_bytes(lzma.compress(CONTENT))),
        ("a.zip", write_zip),
        ("a.xlsx", write_zip),
        ("a.parquet", lambda path: pd.DataFrame({"y": np.zeros(500_000)}).to_parquet(path)),
    ],
)
def test_file_that_expands_past_memory_is_refused(tmp_path, small_memory, name, write):
    write(tmp_path / name)
    with pytest.raises(
        GateError, match=rf"^{name} expands to at least .* limit of 0.001 GB\nThat is 1/3 of the 0.003 GB of memory"
    ):
        read(tmp_path / name)


def test_limit_on_data_counts_all_files_together(tmp_path, small_memory, monkeypatch):
    monkeypatch.setattr(limits, "DATA_BYTES", 500_000)
    for name in "ab":
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(CONTENT[:300_000]))
    assert len(read(tmp_path / "a.csv.gz")[0]) == 74_999
    with pytest.raises(GateError, match=r"(?s)^b.csv.gz and the files before it expand.*That is the limit on data"):
        read(tmp_path / "a.csv.gz", tmp_path / "b.csv.gz")


def test_size_far_past_the_limit_is_extrapolated_from_the_start(tmp_path, small_memory, monkeypatch):
    monkeypatch.setattr(compression, "_MIN_BYTES_FOR_EXTRAPOLATION", 100_000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CONTENT) * 5_000)
    with pytest.raises(GateError, match="expands to about"):
        read(tmp_path / "a.csv.gz")


def test_memory_limit_follows_the_process_limit(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda kind: (123_456, -1))
    assert get_memory_limit() == 123_456
