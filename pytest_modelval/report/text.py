"""Plain-text layout within 80 columns."""

import os
import re
import shlex
import textwrap
import unicodedata
from collections.abc import Sequence

WIDTH = 80

_ASCII = str.maketrans(
    {
        "±": "+/-",
        "●": "*",
        "┆": "|",
        "│": ":",
        "█": "#",
        "×": "x",
        "→": "->",
        "…": "~",
        "≥": ">=",
        "≤": "<=",
        "√": "sqrt ",
        "²": "^2",
    }
)
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_CI_COMMAND = re.compile(r"^(\s*):(?=:)|#(?=#\[)", re.MULTILINE)


def for_terminal(text: str, encoding: str | None) -> str:
    """Text that the terminal can encode, and that neither it nor a CI runner will take as a command."""
    text = _CI_COMMAND.sub(lambda match: match[0] + " ", _CONTROL.sub(" ", text))
    try:
        text.encode(encoding or "ascii")
    except UnicodeError, LookupError:
        return text.translate(_ASCII).encode(encoding or "ascii", "backslashreplace").decode(encoding or "ascii")
    return text


def width_of(text: str) -> int:
    """On any terminal: some symbols are longer in ASCII, and East Asian letters are twice as wide."""
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def shortened(text: str, width: int) -> str:
    """Return text cut to a width."""
    text = " ".join(text.split())
    if width_of(text) <= width:
        return text
    text = text[:width]
    while width_of(text) >= width:
        text = text[:-1]
    return text + "…"


def wrapped(text: str, indent: str = "  ", heading: str = "") -> list[str]:
    """Return text as lines that fit the terminal."""
    growth = len(text.translate(_ASCII)) - len(text)
    return textwrap.wrap(
        text,
        WIDTH - min(growth, 8),
        initial_indent=indent + heading,
        subsequent_indent=indent + " " * len(heading),
        break_on_hyphens=False,
    )


def columns(rows: Sequence[Sequence[str]], alignments: str, indent: str = "  ", flexible: int = 0) -> list[str]:
    """A table with `<` or `>` for each column. The `flexible` column is cut if the rows would not fit."""
    widths = [max(width_of(row[index]) for row in rows) for index in range(len(alignments))]
    growth = max(len((line := "".join(row)).translate(_ASCII)) - len(line) for row in rows)
    excess = len(indent) + sum(widths) + 2 * (len(widths) - 1) + growth - WIDTH
    widths[flexible] = min(widths[flexible], max(12, widths[flexible] - excess))
    lines = []
    for row in rows:
        cells = []
        for cell, width, alignment in zip(row, widths, alignments, strict=True):
            cell = shortened(cell, width) if width_of(cell) > width or "\n" in cell else cell
            padding = " " * (width - width_of(cell))
            cells.append(cell + padding if alignment == "<" else padding + cell)
        lines.append((indent + "  ".join(cells)).rstrip())
    return lines


def command_line(words: list[str], is_windows: bool = os.name == "nt") -> str:
    """Return a command as this system's shell takes it. Double quotes serve both cmd and PowerShell."""
    if not is_windows:
        return shlex.join(words)
    return " ".join(
        word if re.fullmatch(r"[\w.:/=-]+", word) else '"' + word.replace('"', '""') + '"' for word in words
    )
