"""Notes which environment variables a user's code reads, so that the cache can depend on them."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any

from pytest_modelval.usercode.modules import is_local

EVERY_VARIABLE = "="  # no variable has this name

THE_NETWORK = "=network"  # whose answers may change at any time
_STARTS_A_PROGRAM = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn")
_SET_BY_WORKERS = ("LOKY_MAX_CPU_COUNT",)

# All that this process has read, since a module may keep a value from one gate to the next.
names_read: set[str] = set()


def digest_of(name: str, environment: Mapping[str, str]) -> str:
    """Return a digest of a variable's value, which may be a secret, or of its absence."""
    if name == THE_NETWORK:
        return os.urandom(16).hex()
    value = sorted(environment.items()) if name == EVERY_VARIABLE else environment.get(name)
    return hashlib.sha256(ascii((name, value)).encode()).hexdigest()


class _NotingEnviron(type(os.environ)):  # type: ignore[misc]
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str | bytes) and key not in _SET_BY_WORKERS:
            names_read.add(os.fsdecode(key))
        return super().__getitem__(key)

    def __iter__(self) -> Any:
        names_read.add(EVERY_VARIABLE)  # a variable that is added later would be seen too
        return super().__iter__()


@contextmanager
def noting_variables() -> Iterator[None]:
    """Within this, each variable that is read through `os` joins `names_read`."""
    _watch_for_programs()
    # The objects themselves change class, since `from os import environ` has kept them.
    views: list[Any] = [os.environ, *([os.environb] if os.supports_bytes_environ else [])]
    plain = type(os.environ)
    for view in views:
        view.__class__ = _NotingEnviron
    try:
        yield
    finally:
        for view in views:
            view.__class__ = plain


@cache
def _watch_for_programs() -> None:
    """A program that the user's code starts can read any variable."""
    standard_library = sysconfig.get_path("stdlib")

    def hook(event: str, _: object) -> None:
        if event not in _STARTS_A_PROGRAM:
            return
        frame: FrameType | None = sys._getframe(1)
        while (
            frame
            and frame.f_code.co_filename.startswith(standard_library)
            and "-packages" not in frame.f_code.co_filename
        ):
            frame = frame.f_back
        if frame and is_local(frame.f_code.co_filename):
            names_read.add(EVERY_VARIABLE)

    sys.addaudithook(hook)
