"""Makes the command find the modules that pytest finds through its `pythonpath` setting."""

import configparser
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli

from pytest_modelval.spec.places import CONFIGURATION_FILES
from pytest_modelval.spec.problems import GateError, shown_path


@contextmanager
def following_pytest(gate_folder: str) -> Iterator[None]:
    """Within this, `sys.path` starts with the `pythonpath` that pytest would use for a gate in that folder."""
    before = sys.path[:]
    sys.path[:0] = _pythonpath(Path(gate_folder))
    try:
        yield
    finally:
        sys.path[:] = before


def _pythonpath(start: Path) -> list[str]:
    files = (folder / name for folder in (start, *start.parents) for name in CONFIGURATION_FILES)
    for file in filter(os.path.isfile, files):
        try:
            settings = _settings(file)
        except (OSError, ValueError, configparser.Error) as error:
            raise GateError(f"cannot read pytest's settings in {shown_path(str(file))}: {error}") from None
        if settings is not None:
            entries = settings.get("pythonpath", [])
            listed = shlex.split(entries) if isinstance(entries, str) else entries
            return [os.path.normpath(file.parent / str(entry)) for entry in listed]
    return []


def _settings(file: Path) -> dict[str, Any] | None:
    """None if pytest would pass over this file."""
    if file.suffix == ".py":
        return None
    text = file.read_text("utf-8-sig")
    if file.name == "pyproject.toml":
        table: dict[str, Any] | None = tomli.loads(text).get("tool", {}).get("pytest")
        return table and table.get("ini_options", table)
    if file.suffix == ".toml":
        return dict(tomli.loads(text).get("pytest", {}))
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    section = "tool:pytest" if file.suffix == ".cfg" else "pytest"
    if parser.has_section(section):
        return dict(parser[section])
    return {} if file.name.endswith("pytest.ini") else None
