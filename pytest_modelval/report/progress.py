"""Shows a long run moving: one rewritten line on a terminal, an occasional plain one elsewhere."""

import time
from collections.abc import Callable

from pytest_modelval.report.text import WIDTH
from pytest_modelval.runtime.queue import Progress

QUIET_SECONDS = {True: 1.0, False: 10.0}  # on a terminal, and not
EVERY_SECONDS = {True: 0.2, False: 30.0}


class ProgressLine:
    """Is called with a run's progress, and with None once it has ended."""

    def __init__(self, write: Callable[[str], None], is_terminal: bool) -> None:
        self._write = write
        self._is_terminal = is_terminal
        self._due: float | None = None
        self._is_showing = False

    def __call__(self, progress: Progress | None) -> None:
        """None means that the wait is over."""
        now = time.monotonic()
        if progress is None:
            if self._is_showing and self._is_terminal:
                self._write("\r\x1b[K\x1b8")
            self._due = None
            self._is_showing = False
        elif self._due is None:
            self._due = now + QUIET_SECONDS[self._is_terminal]
        elif now >= self._due:
            self._due = now + EVERY_SECONDS[self._is_terminal]
            text = _describe(progress, now - progress.since)
            if self._is_terminal:
                # The line below the cursor is borrowed, and the cursor's place is kept to return to.
                self._write(("" if self._is_showing else "\x1bD\x1b[A\x1b7\n") + f"\r{text[-WIDTH + 1 :]}\x1b[K")
            else:
                self._write(f"{text}\n" if self._is_showing else f"\n{text}\n")
            self._is_showing = True


def _describe(progress: Progress, seconds: float) -> str:
    if not progress.started_fits:
        return f"{progress.title}: loading, {seconds:.0f} s"
    noun = " or ".join(word for word, count in (("fit", progress.fits), ("batch", progress.batches)) if count) or "fit"
    total = progress.fits + progress.batches
    return f"{progress.title}: {noun} {min(progress.started_fits, total):,} of {total:,}, {seconds:.0f} s"
