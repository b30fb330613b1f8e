"""The command's output."""

import sys
from typing import TextIO

from pytest_modelval.report.progress import ProgressLine
from pytest_modelval.report.text import for_terminal


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Print a line, in characters that the stream can encode."""
    stream = stream or sys.stdout
    print(for_terminal(text, stream.encoding), file=stream, flush=True)


def progress_line() -> ProgressLine:
    """Return a progress line for the command's own output."""
    return ProgressLine(lambda text: print(text, end="", file=sys.stderr, flush=True), sys.stderr.isatty())
