"""Loads a saved model, through the library that has saved it."""

import codecs
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pytest_modelval.records.files import files_within
from pytest_modelval.sources.foreign_files import what_it_seems
from pytest_modelval.sources.libraries import LIBRARIES
from pytest_modelval.sources.libraries.mlflow import fetch
from pytest_modelval.spec.paths import is_uri
from pytest_modelval.spec.problems import GateError, shown_path
from pytest_modelval.usercode.faults import CodeFault, loading
from pytest_modelval.usercode.modules import note_source
from pytest_modelval.usercode.scratch import job_folder

_HEAD_BYTES = 4096


@dataclass(frozen=True)
class Artifact:
    """A saved model that has been loaded."""

    model: Any
    size: int  # in bytes, as it is stored
    notes: list[str]


def load_artifact(place: str, folder: str, any_version: bool = False) -> Artifact:
    """Load the file, the folder or the URI at a place. `folder` is where messages name it from."""
    if not is_uri(place):
        return _load_path(place, shown_path(place, folder), any_version)
    with loading(f"fetching {place}"):
        path = fetch(place, tempfile.mkdtemp(dir=job_folder()))
    return _load_path(path, place, any_version)


def _load_path(path: str, name: str, any_version: bool) -> Artifact:
    notes: list[str] = []
    with loading(f"reading {name}"):
        head = _head_of(path)
        library = next((one for one in LIBRARIES if one.has_saved(path, head)), None)
        if library is None and (foreign := what_it_seems(path, head, name)):
            raise foreign
    try:
        with checking_version(name, notes, any_version), loading(f"loading {name}"):
            model = library.load(path, name) if library else _unpickled(path)
    except CodeFault as fault:
        advice = "Check that it is a saved model, and that its libraries are installed in the versions that saved it."
        raise GateError(str(fault), advice) from None
    companions = library.companions(model) if library else []
    for file in companions:
        note_source(file)
    return Artifact(model, sum(map(os.path.getsize, [*files_within(path), *companions])), notes)


def _head_of(path: str) -> bytes:
    if os.path.isdir(path):
        return b""
    with open(path, "rb") as stream:
        return stream.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)


def _unpickled(path: str) -> Any:
    import joblib

    return joblib.load(path)


@contextmanager
def checking_version(name: str, notes: list[str], any_version: bool = False) -> Iterator[None]:
    """Within this, unpickling a model of another minor version of scikit-learn is an error, and of a patch a note."""
    failure = None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield
        except CodeFault as fault:
            failure = fault
    kind = getattr(sys.modules.get("sklearn.exceptions"), "InconsistentVersionWarning", ())
    mismatch: Any = None
    for warning in caught:
        if isinstance(warning.message, kind):
            mismatch = warning.message
        else:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    if mismatch:
        saved = mismatch.original_sklearn_version
        running = mismatch.current_sklearn_version
        difference = f"{name} was saved with scikit-learn {saved}, but this is {running}"
        if failure or not (any_version or saved.split(".")[:2] == running.split(".")[:2]):
            advice = f"Its predictions could be wrong. Install scikit-learn=={saved}, or fit and save it again."
            raise GateError(difference, advice)
        notes.append(difference)
    if failure:
        raise failure
