"""The values behind `{ env = "NAME" }`, which may be secrets and so are shown only by their names."""

import copy
import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from pytest_modelval.spec import limits

_NEVER_CHANCE = 8  # a shorter value is hidden only where it stands alone
_SHORTEST_PART = 4
_FRAGMENT_LENGTH = 12  # so many consecutive characters of a value are masked wherever they occur
_ASSIGNED = re.compile(r"(?i)(?:pass(?:word|wd)?|pwd|secret|token|key)\s*=\s*([^\s;&]+)")
_TOKEN = re.compile(r"[A-Za-z0-9]{6,}")

_values: dict[str, str] = {}


def variable_in(value: Any) -> str | None:
    """Return the name of the variable that a parameter's value stands for, if it stands for one."""
    return str(value["env"]) if isinstance(value, dict) and value.keys() == {"env"} else None


def variables_in(node: Any) -> set[str]:
    """Return the names of all variables within some plain tables and arrays."""
    if (name := variable_in(node)) is not None:
        return {name}
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list | tuple) else ()
    return {name for child in children for name in variables_in(child)}


@contextmanager
def keeping(values: Mapping[str, str]) -> Iterator[None]:
    """Within this, these variables can be read, and are hidden in messages."""
    before = dict(_values)
    _values.update(values)
    try:
        yield
    finally:
        _values.clear()
        _values.update(before)


def value_of(name: str) -> str | None:
    """Return a variable's text, or None if it is not set."""
    return _values.get(name)


def masked(text: str, shortest: int = 1) -> str:
    """Return `text` with `$NAME` for each value or part of one that has at least `shortest` characters."""
    if not _values:
        return text
    pattern, names, fragments = _index_values(tuple(_values.items()), shortest)
    spans = [(*match.span(), names[match[0]]) for match in pattern.finditer(text)] if names else []
    starts = range(len(text) - _FRAGMENT_LENGTH + 1) if fragments else ()
    # A repr, a log or a message may have cut a value short anywhere.
    spans += [
        (at, at + _FRAGMENT_LENGTH, name) for at in starts if (name := fragments.get(text[at : at + _FRAGMENT_LENGTH]))
    ]
    pieces = []
    position = 0
    for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= position:
            pieces += [text[position:start], f"${name}"]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def mask_object(value: Any, depth: int = 0) -> Any:
    """Return a copy of `value` whose strings are masked at any depth, so that its repr contains no secret."""
    if not _values or depth > limits.NESTING or isinstance(value, type):
        return value
    if isinstance(value, str):
        return masked(value)
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(mask_object(item, depth + 1) for item in value)
    if type(value) is dict:
        return {mask_object(key, depth + 1): mask_object(item, depth + 1) for key, item in value.items()}
    if not ((hasattr(value, "get_params") or is_dataclass(value)) and hasattr(value, "__dict__")):
        return value
    duplicate = copy.copy(value)
    if duplicate is not value:
        vars(duplicate).update({name: mask_object(item, depth + 1) for name, item in vars(value).items()})
    return duplicate


@lru_cache(maxsize=8)
def _index_values(
    values: tuple[tuple[str, str], ...], shortest: int
) -> tuple[re.Pattern[str], dict[str, str], dict[str, str]]:
    """Return a pattern for the forms of `values`, the variable behind each form, and that behind each fragment."""
    names = {form: name for name, value in values for form in _list_forms(value) if len(form) >= shortest}
    patterns = (
        re.escape(form) if len(form) >= _NEVER_CHANCE else rf"(?<![\w.$]){re.escape(form)}(?!\w|\.\d)"
        for form in sorted(names, key=len, reverse=True)
    )
    paths = {name for name, value in values if os.path.exists(value)}  # other paths share their directories
    fragments = {
        form[start : start + _FRAGMENT_LENGTH]: name
        for form, name in names.items()
        if name not in paths
        for start in range(len(form) - _FRAGMENT_LENGTH + 1)
    }
    return re.compile("|".join(patterns)), names, fragments


def _list_forms(value: str) -> set[str]:
    """Return a value and its parts, each as it is and as clients quote, escape or encode it."""
    parts = {value, value.strip(), *(part for part in _split_value(value) if len(part) >= _SHORTEST_PART)}
    encoders: list[Callable[[str], str]] = [
        str,
        lambda text: repr(text)[1:-1],
        lambda text: json.dumps(text)[1:-1],
        lambda text: quote(text, safe="", errors="replace"),
    ]
    return {encode(part) for part in parts for encode in encoders}


def _split_value(value: str) -> Iterator[str]:
    """Yield the lines of a value, the components of a URL, and the fields of JSON or of a connection string."""
    yield from map(str.strip, value.splitlines())
    yield from (match[1].strip("'\"{}") for match in _ASSIGNED.finditer(value))
    if not os.path.exists(value):
        yield from (token for token in _TOKEN.findall(value) if not (token.isalpha() and token[1:].islower()))
    with suppress(ValueError, RecursionError):
        for field in _list_json_strings(json.loads(value)):
            yield from [field, *_split_value(field)] if field != value else ()
    with suppress(ValueError):
        url = urlsplit(value)
        if url.scheme and url.netloc:
            parts = list(filter(None, [url.netloc, url.hostname, url.username, url.password, url.path, url.query]))
            yield from (decode(part) for part in parts for decode in (str, unquote))
            yield from (text for _, text in parse_qsl(url.query))
            if url.password:  # as in an Authorization header
                yield b64encode(unquote(f"{url.username}:{url.password}").encode(errors="replace")).decode()


def _list_json_strings(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _list_json_strings(child)
