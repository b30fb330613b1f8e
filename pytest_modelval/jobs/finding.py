"""Finds the files that a path, a folder or a glob names."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from pytest_modelval.records.job import DataFile
from pytest_modelval.spec import limits
from pytest_modelval.spec.places import in_fixed_order
from pytest_modelval.spec.problems import GateError, shown_path

# These keep the files of earlier versions beside the current ones, and only their logs tell which is which.
_VERSIONED_TABLES = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def matching_files(pattern: str, folder: str) -> list[str]:
    """Return the files that `pattern` names, relative to `folder`, in a fixed order."""
    path = os.path.normpath(os.path.join(folder, pattern))
    if os.path.isfile(path):
        return [path]
    if os.path.isdir(path):
        pattern = os.path.join(glob.escape(path), "**")
    matches = glob.glob(pattern, root_dir=folder, recursive=True)
    files = {os.path.normpath(os.path.join(folder, match)) for match in matches if "__pycache__" not in match}
    return in_fixed_order(filter(os.path.isfile, files))


def data_files(pattern: str, folder: str) -> list[DataFile]:
    """Return the files of a data set, without what its writer left beside them."""
    root = typed_part(pattern, folder)
    _refuse_versioned_table(root, folder)
    files = []
    for path in matching_files(pattern, folder):
        found_parts = Path(path).relative_to(root).parts if Path(path).is_relative_to(root) else ()
        if not _is_by_product(found_parts):
            files.append(DataFile(path, _partition(found_parts[:-1])))
    size = sum(os.path.getsize(file.path) for file in files)
    if size > limits.DATA_BYTES:
        raise GateError(
            f"{pattern} holds {size / 1e9:,.0f} GB; the limit is {limits.DATA_BYTES / 1e9:g} GB", "Gate a sample of it."
        )
    return files


def typed_part(pattern: str, folder: str) -> str:
    """Return the path up to the first name with a wildcard. What a user has spelt out is never passed over."""
    path = os.path.normpath(os.path.join(folder, pattern))
    if os.path.exists(path):
        return path
    start = re.split(r"[*?[]", pattern)[0]
    return os.path.normpath(os.path.join(folder, os.path.dirname(start)))


def _refuse_versioned_table(root: str, folder: str) -> None:
    for log, kind in _VERSIONED_TABLES.items():
        if os.path.isdir(os.path.join(root, log)):
            raise GateError(
                f"{shown_path(root, folder)} is a {kind} table, whose files include rows that were since replaced",
                "Read it with a `loader`, or export it.",
            )


def _is_by_product(parts: tuple[str, ...]) -> bool:
    """Spark and Hive start the names of markers and unfinished work with `_`, and Parquet's readers skip those."""
    if not parts:
        return False
    *folders, name = parts
    if any(part.startswith("_") and "=" not in part for part in folders):
        return True
    return name.startswith("_") and ("." not in name or name.lower().endswith((".parquet", ".pq", ".crc")))


def _partition(folders: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    pairs = (folder.partition("=") for folder in folders)
    return tuple(
        (unquote(key), "" if value == _NO_VALUE else unquote(value)) for key, sign, value in pairs if key and sign
    )
