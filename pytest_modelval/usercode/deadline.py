"""Holds each call of a user's code to `validation.timeout`."""

import faulthandler
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from pytest_modelval.spec.problems import GateError

ADVICE = "Raise `timeout` in [validation], or make it faster."
# A large library takes longer to import than many a fit is allowed.
SECONDS_TO_LOAD = 30.0


@dataclass
class _Call:
    activity: str
    deadline: float | None


@dataclass
class TimeLimit:
    """The limit that one worker enforces while it runs one task."""

    seconds: float | None
    may_exit: bool  # whether an overrun may take this process down with it
    note: Callable[[str], None]  # leaves word of what is running, in case the process dies
    _running: list[_Call] = field(default_factory=list)  # innermost last
    _is_armed: bool = False
    _has_alarm: bool = False

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Within this, the limit holds for whatever asks for it."""
        token = _current.set(self)
        self._has_alarm = self.seconds is not None and not self.may_exit and _alarm_is_free()
        handler = signal.signal(signal.SIGALRM, self._interrupt) if self._has_alarm else None
        try:
            yield
        finally:
            if self._has_alarm:
                signal.signal(signal.SIGALRM, handler)
            _current.reset(token)

    @contextmanager
    def on(self, activity: str, at_least: float, unless_set: float | None) -> Iterator[None]:
        started = time.monotonic()
        by_default = unless_set if self.may_exit else None  # a debugger may be holding this process
        seconds = by_default if self.seconds is None else max(self.seconds, at_least)
        call = _Call(activity, None if seconds is None else started + seconds)
        self._running.append(call)
        self._watch_innermost()
        try:
            yield
        finally:
            self._running.pop()
            # Each call has a limit of its own, so its time does not count for the one around it.
            for outer in self._running:
                if outer.deadline is not None:
                    outer.deadline += time.monotonic() - started
            self._watch_innermost()
        if call.deadline is not None and time.monotonic() > call.deadline:
            raise _overrun(activity)

    def _watch_innermost(self) -> None:
        call = self._running[-1] if self._running else _Call("", None)
        if call.activity or self.seconds is not None:
            self.note(call.activity)
        left = None if call.deadline is None else max(call.deadline - time.monotonic(), 1e-3)
        if self._has_alarm:
            signal.setitimer(signal.ITIMER_REAL, left or 0)
        elif self.may_exit and left:
            # A watchdog outside the interpreter, so that it also ends code that is stuck in C.
            faulthandler.dump_traceback_later(left, exit=True, file=2)
        elif self.may_exit and self._is_armed:
            faulthandler.cancel_dump_traceback_later()
        self._is_armed = left is not None

    def _interrupt(self, *_: object) -> None:
        if self._running:
            raise _overrun(self._running[-1].activity)


def _alarm_is_free() -> bool:
    """Only the main thread hears it, and pytest-timeout may have set it."""
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and hasattr(signal, "setitimer") and not signal.getitimer(signal.ITIMER_REAL)[0]


def _overrun(activity: str) -> GateError:
    return GateError(f"{activity} ran past its timeout", ADVICE)


_current: ContextVar[TimeLimit | None] = ContextVar("time limit", default=None)


@contextmanager
def within_timeout(activity: str, at_least: float = 0.0, unless_set: float | None = None) -> Iterator[None]:
    """Run some of the user's code under the current task's time limit or, if it has none, `unless_set` seconds."""
    limit = _current.get()
    if limit is None:
        yield
        return
    with limit.on(activity, at_least, unless_set):
        yield
