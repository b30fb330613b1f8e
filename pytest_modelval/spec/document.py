"""A gate file merged with the files that it extends, remembering where each key came from."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import tomli

from pytest_modelval.spec import limits, paths
from pytest_modelval.spec.positions import KeyPath, Positions
from pytest_modelval.spec.problems import GateError, Location, MalformedGate, Problem


@dataclass(frozen=True)
class Document:
    """The merged tables, and the place of each key and value."""

    content: dict[str, Any]
    files: tuple[str, ...]  # the gate file first
    keys: dict[KeyPath, Location]
    values: dict[KeyPath, Location]

    def key_at(self, path: KeyPath) -> Location:
        """Where the key is, or else the nearest table that should hold it."""
        while path and path not in self.keys:
            path = path[:-1]
        return self.keys.get(path, Location(self.files[0]))

    def value_at(self, path: KeyPath) -> Location:
        """Return where a key's value is written."""
        return self.values.get(path) or self.key_at(path)

    def folder_of(self, path: KeyPath) -> str:
        """Return the folder of the file that declares a key."""
        return os.path.dirname(self.key_at(path).file)

    def under_case(self, name: str) -> Document:
        """Return the document with one case's table merged over it, and no cases."""
        shared = {key: value for key, value in self.content.items() if key != "cases"}

        def lifted(places: dict[KeyPath, Location]) -> dict[KeyPath, Location]:
            return places | {path[2:]: at for path, at in places.items() if path[:2] == ("cases", name)}

        content = _merge(shared, self.content["cases"][name])
        return Document(content, self.files, lifted(self.keys), lifted(self.values))


Reader = Callable[[str], bytes]


def from_disk(file: str) -> bytes:
    """Return a gate file's bytes, or just more than it may have."""
    with open(file, "rb") as stream:
        return stream.read(limits.FILE_BYTES + 1)


def read_document(
    file: str, read: Reader = from_disk, children: tuple[str, ...] = (), named_at: Location | None = None
) -> Document:
    """Read a gate file and those that it extends."""
    text = _read_text(file, read, named_at or Location(file))
    content = _parse(file, text)
    positions = Positions(file, text)
    own = Document(content, (file,), positions.keys, positions.values)
    return with_inherited(own, read, children)


def with_inherited(own: Document, read: Reader = from_disk, children: tuple[str, ...] = ()) -> Document:
    """Return one file's tables merged over those of the files that it extends."""
    (file,) = own.files
    content = own.content
    extends = content.get("extends")
    if not isinstance(extends, str):
        return own
    at = own.value_at(("extends",))
    if flaw := paths.flaw(extends):
        _refuse(flaw, at)
    try:
        parent_file = os.path.normpath(os.path.join(os.path.dirname(file), paths.expand(extends)))
    except GateError as error:
        _refuse(str(error).partition("\n")[0], at)
    chain = (*children, os.path.realpath(file))
    if os.path.realpath(parent_file) in chain:
        _refuse("these files extend each other in a circle", at)
    if len(chain) > limits.EXTENDS:
        _refuse(f"a chain of `extends` may have at most {limits.EXTENDS} links", at)
    parent = read_document(parent_file, read, chain, at)
    return Document(
        _merge(parent.content, content), (file, *parent.files), parent.keys | own.keys, parent.values | own.values
    )


def _read_text(file: str, read: Reader, named_at: Location) -> str:
    try:
        raw = read(file)
    except OSError as error:
        _refuse(f"cannot read {os.path.basename(file)}: {error.strerror}", named_at)
    if len(raw) > limits.FILE_BYTES:
        _refuse(f"a gate file may hold at most {limits.FILE_BYTES:,} bytes", Location(file))
    try:
        return raw.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        _refuse("this file's encoding is not UTF-8", Location(file, line), "save it as UTF-8, as TOML requires")


def _parse(file: str, text: str) -> dict[str, Any]:
    too_deep = f"tables and arrays may nest at most {limits.NESTING} deep"
    try:
        content = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1]
        at = Location(file, error.lineno, error.colno, 1, line)
        _refuse(f"this is not valid TOML: {error.msg}", at, _syntax_help(line))
    except RecursionError:
        _refuse(too_deep, Location(file))
    except ValueError:
        _refuse("a number in this file has too many digits", Location(file))
    level: list[Any] = [content]
    for _ in range(limits.NESTING + 1):
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
    if level:
        _refuse(too_deep, Location(file))
    return content


def _syntax_help(line: str) -> str:
    key, _, value = (part.strip() for part in line.partition("="))
    if any(quote in line for quote in "“”"):
        return 'use straight quotes: "text"'
    if key.endswith(("<", ">")) or value.startswith(("<", ">")):
        return 'an assertion is text: accuracy = ">= 0.9"'
    if key.endswith(("]", ")")) and not key.startswith("["):
        return f'quote the key: "{key}"'
    if value in ("True", "False", "None"):
        return "TOML writes true and false; None is { none = true }"
    return "write paths with `/`, or in single quotes" if "\\" in line else ""


def _merge(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    merged = dict(parent)
    for key, value in child.items():
        both_tables = isinstance(value, dict) and isinstance(parent.get(key), dict)
        merged[key] = _merge(parent[key], value) if both_tables else value
    return merged


def _refuse(message: str, at: Location, advice: str = "") -> NoReturn:
    raise MalformedGate([Problem(message, at, advice)]) from None
