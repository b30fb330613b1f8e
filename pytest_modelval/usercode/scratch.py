"""The folder in which a work item may leave files. It is removed with its job."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_folder: ContextVar[str | None] = ContextVar("scratch", default=None)


@contextmanager
def leaving_files_in(folder: str) -> Iterator[None]:
    """Within this, `job_folder` is the given one."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def job_folder() -> str | None:
    """Return the running item's folder, if an item is running."""
    return _folder.get()
