"""Objects that a Python caller has put into a gate. In its tables each is a name in angle brackets."""

import os
import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from types import FunctionType
from typing import Any

from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.modules import is_local

# The objects themselves in the caller's process, and in a worker the folder that holds their pickles.
_held: ContextVar[Mapping[str, Any] | str | None] = ContextVar("live objects", default=None)


def is_live(path: str) -> bool:
    """Tell whether what stands in place of an import path is the name of a live object."""
    return path.startswith("<") and path.endswith(">")


@contextmanager
def holding(objects: Mapping[str, Any] | str) -> Iterator[None]:
    """Within this, some objects can be had by name. They are given as they are, or as a folder from `save`."""
    token = _held.set(objects)
    try:
        yield
    finally:
        _held.reset(token)


def live_object(name: str) -> Any:
    """Return the object of a name."""
    held = _held.get()
    if held is None:
        raise GateError(f"`{name}` is not an import path", "Write it in full: sklearn.svm.SVC, or my_module:build.")
    return _loaded(_file_of(held, name)) if isinstance(held, str) else held[name]


def save(objects: Mapping[str, Any], folder: str) -> None:
    """Leave objects where workers can load them."""
    import cloudpickle

    for name, value in objects.items():
        try:
            with open(_file_of(folder, name), "wb") as stream:
                cloudpickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, TypeError, OSError) as error:
            raise GateError(f"{name} cannot be handed to workers: {error}", "Pass jobs=0.") from None


def is_library_made(value: Any) -> bool:
    """Tell whether another process would rebuild a value exactly: none of the caller's own code has a part in it."""
    try:
        with open(os.devnull, "wb") as nowhere:
            _LibraryPickler(nowhere, pickle.HIGHEST_PROTOCOL).dump(value)
    except pickle.PicklingError, TypeError, AttributeError:
        return False
    return True


class _LibraryPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            file = getattr(sys.modules.get(value.__module__), "__file__", None) or ""
            if value.__module__ == "__main__" or is_local(file):
                raise pickle.PicklingError(value)
        return NotImplemented


def _file_of(folder: str, name: str) -> str:
    return os.path.join(folder, name.encode(errors="replace").hex())


@lru_cache(maxsize=32)
def _loaded(file: str) -> Any:
    with open(file, "rb") as stream:
        return pickle.load(stream)
