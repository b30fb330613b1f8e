"""Where a gate file belongs, and where its own files are, whatever folder or arguments a run starts from."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

# The files by which pytest finds its root.
CONFIGURATION_FILES = (
    "pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py",
)  # fmt: skip


def nearest_folder_with(names: Collection[str], start: str) -> str | None:
    """Return the first folder, from `start` upwards, that holds one of the names."""
    for folder in (Path(start), *Path(start).parents):
        if any(os.path.exists(folder / name) for name in names):
            return str(folder)
    return None


def lies_in(path: str, folder: str) -> bool:
    """Tell whether an absolute path is a folder or lies below it, by their spelling alone."""
    return os.path.join(os.path.normcase(path), "").startswith(os.path.join(os.path.normcase(folder), ""))


def real_place(path: str) -> str:
    """Return a path with the links in its folders followed. A file that is itself a link keeps its own name."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.realpath(path) if os.path.isdir(path) else os.path.join(os.path.realpath(folder), name)


def sibling(gate_file: str, case: str | None, ending: str) -> str:
    """Return the path of a file that belongs to a gate or to one of its cases, such as its baseline."""
    stem = re.sub(r"(\.modelval)?(\.toml)?$", "", gate_file, count=1, flags=re.IGNORECASE)
    return ".".join(filter(None, [stem, case, "modelval", ending]))


def baseline_path(gate_file: str, case: str | None, baseline_folder: str | None) -> str:
    """Return the place of a gate's baseline: beside it, or in a folder that mirrors the project."""
    path = sibling(gate_file, case, "baseline.json")
    if baseline_folder is None:
        return path
    parts = relative(path, _mirrored_folder(gate_file, baseline_folder)).split("/")
    if os.path.splitdrive(parts[0])[0]:  # on another drive than the project
        parts[0] = parts[0].removesuffix(":")
    return os.path.join(baseline_folder, *("_" if part == os.pardir else part for part in parts))


def _mirrored_folder(gate_file: str, baseline_folder: str) -> str:
    """Never pytest's root, which moves with the arguments of each run."""
    parent = os.path.dirname(baseline_folder)
    if project := nearest_folder_with([*CONFIGURATION_FILES, ".git"], parent):
        return project
    if repository := nearest_folder_with([".git"], gate_file):
        return repository
    if Path(gate_file).is_relative_to(parent):
        return parent
    return nearest_folder_with(CONFIGURATION_FILES, gate_file) or parent


def in_fixed_order(paths: Iterable[str]) -> list[str]:
    """Return paths in one order on every system. A backslash sorts after digits and capitals, and a slash before."""
    return sorted(paths, key=lambda path: path.replace(os.sep, "/"))


def relative(path: str, start: str = os.curdir) -> str:
    """Return a path from a folder, with slashes. One on another drive stays absolute."""
    with contextlib.suppress(ValueError):
        path = os.path.relpath(path, start)
    return path.replace(os.sep, "/")
