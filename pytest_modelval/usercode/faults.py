"""Describes an exception from a user's or a library's code, with none of this package's frames."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_modelval.spec.problems import GateError, shown_path
from pytest_modelval.spec.secrets import masked
from pytest_modelval.usercode.deadline import SECONDS_TO_LOAD, within_timeout
from pytest_modelval.usercode.modules import PACKAGE_FOLDER, is_local

_MOST_FRAMES = 12
_LIBRARY_FRAMES = 2
_LONGEST_MESSAGE = 1500


class CodeFault(GateError):
    """Code that the gate called has raised."""


@contextmanager
def blaming(activity: str) -> Iterator[None]:
    """Within this, an exception becomes an error that names the activity."""
    try:
        yield
    except GateError:
        raise
    except (Exception, SystemExit) as error:
        raise fault(activity, error) from error


@contextmanager
def loading(activity: str) -> Iterator[None]:
    """Blame and time code that imports, builds or loads a model."""
    with within_timeout(activity, at_least=SECONDS_TO_LOAD), blaming(activity):
        yield


def fault(activity: str, error: BaseException) -> CodeFault:
    """Return the error that describes an exception."""
    sys.last_value = error  # for --pdb, when fits run inside pytest
    name = type(error).__name__
    message = f"sys.exit({error.code!r}) was called" if isinstance(error, SystemExit) else str(error).strip()
    first, _, rest = masked(message)[:_LONGEST_MESSAGE].partition("\n")
    headline = f"{activity} raised {name}" + (f": {first}" if first else "")
    return CodeFault(headline, rest, *_frames(error))


def _frames(error: BaseException) -> list[str]:
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((PACKAGE_FOLDER + os.sep, "<frozen"))
    ]
    # All of the user's frames, and only the innermost ones of libraries.
    shown = [
        frame
        for index, frame in enumerate(frames)
        if is_local(frame.filename) or index >= len(frames) - _LIBRARY_FRAMES
    ]
    lines = []
    for frame in shown[-_MOST_FRAMES:]:
        file = shown_path(frame.filename).rpartition("site-packages/")[2]
        lines += [f"  {file}:{frame.lineno} in {frame.name}", f"    {frame.line}" if frame.line else ""]
    return lines
