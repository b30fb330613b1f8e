"""Reads which untracked files DVC builds or stores, and which of them differ between two revisions."""

import os
import posixpath
from pathlib import Path
from typing import Any

from pytest_modelval.git_comparison.relocation import Checkout
from pytest_modelval.spec.problems import GateError, shown_path


def is_dvc_record(name: str) -> bool:
    """Return whether the file that git calls `name` lists outputs of DVC."""
    return name.endswith(".dvc") or posixpath.basename(name) == "dvc.lock"


def find_changed_outputs(checkout: Checkout) -> dict[str, str]:
    """Return the outputs whose stage or pointer differs in the working tree, each with the file that records it."""
    changed: dict[str, str] = {}
    for record in filter(is_dvc_record, checkout.changed_files):
        base, current = (read_outputs(root, record) for root in (checkout.directory, checkout.root))
        # A file that has only just been added to DVC has no earlier version to differ from.
        changed |= {
            name: record
            for name, stage in current.items()
            if base.get(name, None if "cmd" in stage else stage) != stage
        }
    return changed


def read_outputs(root: str, record: str) -> dict[str, dict[str, Any]]:
    """Return each output that the file `record` lists, as git would name it, with its stage."""
    content = _read_yaml(os.path.join(root, record))
    directory = posixpath.dirname(record)
    is_pointer = record.endswith(".dvc")
    definitions = {} if is_pointer else _read_yaml(os.path.join(root, directory, "dvc.yaml")).get("stages") or {}
    outputs = {}
    try:
        for name, stage in ({"": content} if is_pointer else content.get("stages") or {}).items():
            definition = definitions.get(name.partition("@")[0], stage)
            working_directory = definition.get("do", definition).get("wdir", ".")
            for output in stage.get("outs") or []:
                outputs[posixpath.normpath(posixpath.join(directory, working_directory, output["path"]))] = stage
    except (AttributeError, KeyError, TypeError) as error:
        raise GateError(f"{record} is not in DVC's format: {error!r}") from None
    return outputs


def _read_yaml(path: str) -> dict[str, Any]:
    import yaml

    try:
        content = yaml.safe_load(Path(path).read_bytes()) if os.path.isfile(path) else None
    except (OSError, yaml.YAMLError) as error:
        raise GateError(f"{shown_path(path)} cannot be read", str(error)) from None
    return content if isinstance(content, dict) else {}
