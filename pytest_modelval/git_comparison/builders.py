"""Finds the tracked code that builds an untracked file, which then needs `against.setup`."""

import posixpath
import re
from pathlib import Path

from pytest_modelval.git_comparison.dvc import is_dvc_record, read_outputs
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.relocation import Checkout

_WRITE_CALL = re.compile(
    r"""\b(to_(csv|parquet|pickle|feather|json|excel|hdf)|write\w*|sink_\w+|save\w*|dump)\(|["']w[bt]?["']"""
)


def find_build_command(revision: Revision, name: str) -> list[str] | None:
    """Return a command that is known to build the file that git would call `name`."""
    for record in filter(is_dvc_record, revision.entries):
        if any(f"{name}/".startswith(f"{output}/") for output in read_outputs(revision.root, record)):
            return ["dvc", "pull"]
    for file, line in revision.search_files(posixpath.basename(name), "*.py", "Makefile"):
        if file == "Makefile" and line.startswith(f"{name}:"):
            return ["make", name]
        if file != "Makefile" and is_written_by(name, line):
            return ["python", file]
    return None


def list_changed_write_calls(checkout: Checkout) -> list[tuple[str, str]]:
    """Return the file and the text of each line that writes a file, in the revision's version of a changed script."""
    scripts = (name for name in checkout.changed_files if name.endswith(".py"))
    paths = {name: path for name in scripts if (path := Path(checkout.directory, name)).is_file()}
    lines = ((name, line) for name, path in paths.items() for line in path.read_text("utf-8", "replace").splitlines())
    return [(name, line) for name, line in lines if _WRITE_CALL.search(line)]


def is_written_by(name: str, line: str) -> bool:
    """Return whether `line` writes a file with the base name of `name`, which must be an argument of the call."""
    call = _WRITE_CALL.search(line)
    start = 0 if not call or call[0][0] in "\"'" else call.end()
    return bool(call and re.search(rf"""["'/]{re.escape(posixpath.basename(name))}["']""", line[start:]))
