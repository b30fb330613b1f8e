"""Lets a timing run while no other worker does, in this process's workers or in another xdist worker's."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock

_SECONDS_BETWEEN_TRIES = 0.01


@contextmanager
def taking_turn(folder: str, alone: bool) -> Iterator[None]:
    """Within this, a worker is at work. If `alone`, it has waited for all others, and they wait for it."""
    entrance = FileLock(os.path.join(folder, "entrance.lock"))
    if alone:
        with entrance.acquire(poll_interval=_SECONDS_BETWEEN_TRIES):
            for file in glob.glob(os.path.join(glob.escape(folder), "*.busy")):
                with FileLock(file).acquire(poll_interval=_SECONDS_BETWEEN_TRIES):
                    pass
            yield
        return
    busy = FileLock(os.path.join(folder, f"{os.getpid()}.busy"))
    with entrance.acquire(poll_interval=_SECONDS_BETWEEN_TRIES):
        busy.acquire()
    try:
        yield
    finally:
        busy.release()
