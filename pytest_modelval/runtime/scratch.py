"""Temporary folders for prepared data and workers' results."""

import os
import tempfile

from pytest_modelval.spec.problems import GateError


def new_folder(parent: str | None = None) -> str:
    """Make a temporary folder, and return its path."""
    try:
        if parent:
            os.makedirs(parent, mode=0o700, exist_ok=True)
        return tempfile.mkdtemp(prefix="modelval-", dir=parent)
    except OSError as error:
        raise GateError(
            f"cannot make a temporary folder: {error.strerror}", "Point TMPDIR at another folder."
        ) from None
