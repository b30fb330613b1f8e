"""Names the format of a data file that no reader supports."""

import io
import re
import zipfile

from pytest_modelval.spec.problems import GateError

_HEAD_BYTES = 512
_CONVERT = "Convert it to Parquet or CSV, or read it with a `loader`."
_RECOMPRESS = "Decompress it, or compress it with gzip, bzip2, xz or zip."

# The format, the pattern of its first bytes, the suffixes by which binary content is recognized, and the advice.
_FORMATS: list[tuple[str, bytes | None, str, str]] = [
    (
        "an Arrow IPC (Feather) file",
        rb"ARROW1\x00|FEA1\x00|\xff{4}..\x00\x00",
        ".arrow .arrows .feather .ipc",
        _CONVERT,
    ),
    ("a Stata file", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00", ".dta", _CONVERT),
    ("an SPSS file", rb"\$FL[23]@|.{0,240}SPSS PORT FILE", ".sav .zsav .por", _CONVERT),
    ("a SAS file", rb"\x00{12}\xc2\xea\x81|HEADER RECORD\*{7}", ".sas7bdat .xpt", _CONVERT),
    ("a NumPy file", rb"\x93NUMPY", ".npy .npz", _CONVERT),
    ("a DuckDB database", rb".{8}DUCK.\x00", ".duckdb .ddb", _CONVERT),
    ("an SQLite database", rb"SQLite format 3\x00", ".sqlite .sqlite3", _CONVERT),
    ("a Microsoft Access database", rb"\x00\x01\x00\x00Standard (Jet|ACE)", ".mdb .accdb", _CONVERT),
    ("a MATLAB file", rb"MATLAB \d\.\d MAT-file", ".mat", _CONVERT),
    ("an HDF5 file", rb"\x89HDF", ".h5 .hdf .hdf5", _CONVERT),
    ("a NetCDF file", rb"CDF[\x01\x02\x05]", ".nc", _CONVERT),
    ("an Avro file", rb"Obj\x01", ".avro", _CONVERT),
    ("an ORC file", rb"ORC[\x00-\x08\x11]", ".orc", _CONVERT),
    ("an R data file", rb"RD[XB][23]\n|[XB]\n\x00\x00\x00[\x02\x03]", ".rds .rda .rdata .fst", _CONVERT),
    ("a Python pickle", rb"\x80[\x02-\x05]", ".pkl .pickle .joblib", _CONVERT),
    ("a PyTorch file", None, ".pt .pth", _CONVERT),
    ("a TFRecord file", None, ".tfrecord .tfrecords", _CONVERT),
    ("a dBase file", None, ".dbf", _CONVERT),
    ("a binary Excel workbook", None, ".xlsb", "Save it as .xlsx."),
    ("an Excel 97 workbook", rb"\xd0\xcf\x11\xe0", "", "Give it the suffix .xls."),
    ("a PDF document", rb"%PDF-", "", "Export the table as CSV."),
    ("a tar archive", rb".{257}ustar", "", "Unpack it, and name the files or their directory."),
    ("compressed with Zstandard", rb"\x28\xb5\x2f\xfd", "", _RECOMPRESS),
    ("compressed with LZ4", rb"\x04\x22\x4d\x18", "", _RECOMPRESS),
    ("a 7-Zip archive", rb"7z\xbc\xaf", "", _RECOMPRESS),
    ("a RAR archive", rb"Rar!\x1a", "", _RECOMPRESS),
    ("compressed with gzip", rb"\x1f\x8b", "", "Add .gz to its name."),
    ("compressed with bzip2", rb"BZh\d1AY&SY", "", "Add .bz2 to its name."),
    ("compressed with xz", rb"\xfd7zXZ", "", "Add .xz to its name."),
    ("a zip archive", rb"PK\x03\x04", "", "Give it the suffix .zip."),
]


def check_format_is_supported(content: bytes, suffix: str, name: str) -> None:
    """Raise if `content`, which is about to be read as text, is in a known binary format."""
    head = content[:_HEAD_BYTES]
    if head.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(content)):
        members = zipfile.ZipFile(io.BytesIO(content)).namelist()
        if "xl/workbook.xml" in members:
            raise GateError(f"{name} is an Excel workbook", "Give it the suffix .xlsx.")
        suffix = ".npz" if all(member.endswith(".npy") for member in members) else suffix
    is_binary = b"\0" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff"))
    by_content = [entry for entry in _FORMATS if entry[1] and re.match(entry[1], head, re.DOTALL)]
    by_suffix = [entry for entry in _FORMATS if is_binary and suffix in entry[2].split()]
    # A container such as zip is named only if nothing is known of what it contains.
    matches = sorted([*by_content, *by_suffix], key=lambda entry: not entry[2])
    if matches:
        description, _, _, advice = matches[0]
        raise GateError(f"{name} is {description}, which cannot be read as it is", advice)
