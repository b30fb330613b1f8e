"""Reports the files that the user's code opens from Python. Files that are opened from C are not seen."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache, wraps
from importlib.util import source_from_cache
from types import FrameType
from typing import Any, Literal

from pytest_modelval.usercode.modules import PACKAGE_FOLDER, is_local, source_listeners

# "load" is a read by a data set's loader. "source" is a module, or a file with a saved model's weights.
Access = Literal["read", "load", "source", "write"]
Listener = Callable[[str, Access], None]

_WRITE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_TRUNC

_listeners: list[Listener] = []
_read_access: list[Access] = ["read"]


def add_listener(listener: Listener) -> None:
    """Call `listener` with the absolute path of each file that is opened from now on."""
    _install_audit_hook()
    _listeners.append(listener)


@contextlib.contextmanager
def tracing_files(listener: Listener) -> Iterator[None]:
    """Within this, call `listener` for each file that is opened, imported or found to exist."""
    add_listener(listener)
    source_listeners.append(lambda path: listener(path, "source"))
    originals = {name: getattr(os.path, name) for name in ("exists", "isfile")}
    vars(os.path).update({name: _wrap_existence_test(function) for name, function in originals.items()})
    try:
        yield
    finally:
        vars(os.path).update(originals)
        _listeners.remove(listener)
        source_listeners.pop()


@contextlib.contextmanager
def loading_data() -> Iterator[None]:
    """Within this, reads are reported as `load`."""
    _read_access.append("load")
    try:
        yield
    finally:
        _read_access.pop()


def _wrap_existence_test(function: Callable[..., bool]) -> Callable[..., bool]:
    """Code that falls back where a file is missing depends on it, even if C code then opens it."""

    @wraps(function)
    def test_existence(path: Any) -> bool:
        exists = function(path)
        if exists:
            _report_access(path, _read_access[-1])
        return exists

    return test_existence


@cache
def _install_audit_hook() -> None:
    def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            _report_access(arguments[0], "write" if arguments[2] & _WRITE_FLAGS else _read_access[-1])
        elif event == "sqlite3.connect":
            _report_access(os.fsdecode(arguments[0]).removeprefix("file:").partition("?")[0], _read_access[-1])

    sys.addaudithook(handle_event)


def _report_access(file: object, access: Access) -> None:
    if not _listeners or not isinstance(file, str | bytes | os.PathLike):
        return
    path = os.fsdecode(file)
    with contextlib.suppress(FileNotFoundError):  # the working directory was deleted
        path = os.path.abspath(path)
    is_bytecode_write = access == "write" and "__pycache__" in path
    if not is_local(path) or is_bytecode_write or not _is_caused_by_user(sys._getframe(1).f_back):
        return
    with contextlib.suppress(ValueError):
        path = source_from_cache(path) if path.endswith(".pyc") else path
    for listener in _listeners:
        listener(path, access)


def _is_caused_by_user(frame: FrameType | None) -> bool:
    """Return false for this package's own reads, and for those that a library makes while it is imported."""
    while frame:
        file = frame.f_code.co_filename
        if file.startswith(PACKAGE_FOLDER + os.sep):
            return False
        if is_local(file):
            return True
        if frame.f_code.co_name == "<module>" and os.path.isabs(file):
            return False
        frame = frame.f_back
    return False
