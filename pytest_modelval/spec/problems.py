"""Errors that a user can act on, and how they point into a gate file."""

import importlib
import os
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from types import ModuleType

from msgspec import Struct

from pytest_modelval.spec.places import relative
from pytest_modelval.spec.secrets import masked

_WIDEST_EXCERPT = 72
_SHORTEST_SECRET = 4  # a shorter one would be found among our own words and counts


class GateError(Exception):
    """Something could not be judged. The first line stands alone; the others say what to do."""

    def __init__(self, problem: str, *advice: str) -> None:
        super().__init__(masked("\n".join(filter(None, [problem, *advice])), _SHORTEST_SECRET))


class Location(Struct, frozen=True):
    """A span within one line. `line` and `column` count from 1, and in a dict the line is 0."""

    file: str
    line: int = 1
    column: int = 1
    width: int = 1
    text: str = ""


class Problem(Struct, frozen=True):
    """One thing that is wrong with a gate file."""

    message: str
    location: Location
    help: str = ""

    def __str__(self) -> str:
        at = self.location
        start = max(0, at.column - 30) if at.column > _WIDEST_EXCERPT - 10 else 0
        excerpt = at.text.replace("\t", " ")[start : start + _WIDEST_EXCERPT]
        indent = at.column - 1 - start
        underline = " " * indent + "^" * max(1, min(at.width, len(excerpt) - indent))
        gutter = " " * len(str(at.line))
        lines = [f"error: {self.message}", f"{gutter}--> {shown_path(at.file)}:{at.line}:{at.column}"]
        if not at.line:
            lines[1:] = [f"  {excerpt}", f"  {underline}"] if at.text else []
        elif at.text:
            lines += [f"{gutter} |", f"{at.line} | {excerpt}", f"{gutter} | {underline}"]
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n".join(lines)


class MalformedGate(GateError):
    """Every problem found in a gate file."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = sorted(set(problems), key=_reading_order)
        super().__init__("\n\n".join(map(str, self.problems)))


def _reading_order(problem: Problem) -> tuple[str, int, int, str]:
    return problem.location.file, problem.location.line, problem.location.column, problem.message


def shown_path(path: str, start: str = os.curdir) -> str:
    """The shorter of the path's absolute and relative spellings."""
    if not os.path.isabs(path) and ":/" in path:  # a URI
        return path
    return min(relative(path, start), path.replace(os.sep, "/"), key=len)


def listing(items: Iterable[object], most: int = 8, separator: str = ", ") -> str:
    """Return the first few items as text."""
    names = [str(item) for item in items]
    return separator.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def plural(noun: str) -> str:
    """Return the plural of one of the nouns that messages count."""
    if noun.endswith("series"):
        return noun
    return f"{noun[:-1]}ies" if noun.endswith("ry") else noun + ("es" if noun.endswith(("s", "ch")) else "s")


def counted(count: int, noun: str) -> str:
    """Return a number with its noun, as in "3 rows"."""
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known word that is most like a word, if any is."""
    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold()[:100], by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return advice on what a mistyped word may have meant."""
    names = list(known)
    match = closest(word, names)
    if match is not None:
        return f"did you mean `{match}`?"
    return f"choose from {listing(names, 14)}" if names else ""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or raise an error that names the extra to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise GateError(
            f"{purpose} needs the `{extra}` extra", f"pip install 'pytest-modelval[{extra}]' ({error})"
        ) from None
