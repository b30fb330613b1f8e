"""The log in which a revision's processes report to the process that judges. Their code cannot catch an entry."""

import contextlib
from typing import Literal

import msgspec

from pytest_modelval.spec.problems import GateError

LOG_VARIABLE = "MODELVAL_REVISION_EVENTS"

# "read" has a path outside the sandbox, and "package" the name of a package that was installed for the revision.
EventType = Literal["error", "read", "package"]

_log_paths: list[str] = []
_logged: set[tuple[EventType, str]] = set()


def set_log_path(path: str) -> None:
    """Write this process's later events to `path`."""
    _log_paths.append(path)


def log_event(event_type: EventType, text: str) -> None:
    """Append an event to the log, unless this process already has."""
    if (event_type, text) not in _logged:
        _logged.add((event_type, text))
        with open(_log_paths[-1], "ab") as stream:
            stream.write(msgspec.json.encode([event_type, text.encode(errors="replace").decode()]) + b"\n")


def log_error(problem: str, *advice: str) -> GateError:
    """Log an error that prevents the comparison, and return it to be raised."""
    error = GateError(problem, *advice)
    log_event("error", str(error))
    return error


def read_events(paths: list[str], event_type: EventType) -> list[str]:
    """Return the distinct texts of the events of `event_type` in the logs at `paths`."""
    texts = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as stream:
            events = (msgspec.json.decode(line) for line in stream if line.endswith(b"\n"))
            texts += [text for logged_type, text in events if logged_type == event_type]
    return list(dict.fromkeys(texts))
