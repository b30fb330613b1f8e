"""Paths as gate files write them: relative, with `${VAR}` and `${VAR:-default}`."""

import os
import re

from pytest_modelval.spec.problems import GateError

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def expand(path: str) -> str:
    """Return a path with its variables replaced."""

    def value(match: re.Match[str]) -> str:
        found = os.environ.get(match[1]) or match[2]
        if found is None:
            raise GateError(
                f"the environment variable {match[1]} is not set, and the path {path} needs it",
                f"Set it, or give a default: ${{{match[1]}:-some/folder}}",
            )
        return found

    return os.path.expanduser(_VARIABLE.sub(value, path))


def list_variable_names(text: str) -> list[str]:
    """Return the names of the variables that `expand` would replace in `text`."""
    return [match[1] for match in _VARIABLE.finditer(text)]


def is_uri(path: str) -> bool:
    """Tell whether a path is a URI, such as `models:/churn/3`. A drive's letter is no scheme."""
    return re.match(r"[a-z][a-z0-9+.-]+:/", path) is not None


def flaw(path: str) -> str | None:
    """What is wrong with how a path is written, if anything."""
    if re.search(r"[\x00-\x1f]", path):
        return "this path holds a control character: in double quotes, a backslash starts an escape; use `/`"
    if "${" in _VARIABLE.sub("", path):
        return "a variable is written `${NAME}` or `${NAME:-default}`"
    return None if path.strip() else "this path is empty"
