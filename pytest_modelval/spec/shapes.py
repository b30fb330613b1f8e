"""Checks TOML values against the tables' types, and reports every mismatch, not only the first."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from pytest_modelval.spec.document import Document
from pytest_modelval.spec.positions import KeyPath
from pytest_modelval.spec.problems import Problem, closest, suggestion
from pytest_modelval.spec.tables import DatasetTable, GateTable, Model, Read, Validation

_UNUSABLE = object()
_HOMES = {"": GateTable, "dataset": DatasetTable, "dataset.read": Read, "model": Model, "validation": Validation}


@dataclass
class Findings:
    """The problems found so far in one document."""

    document: Document
    problems: list[Problem] = field(default_factory=list)
    misshapen: list[KeyPath] = field(default_factory=list)

    def at_key(self, path: KeyPath, message: str, advice: str = "") -> None:
        """Note a problem with a key."""
        self.problems.append(Problem(message, self.document.key_at(path), advice))

    def at_value(self, path: KeyPath, message: str, advice: str = "") -> None:
        """Note a problem with a key's value."""
        self.problems.append(Problem(message, self.document.value_at(path), advice))

    def intact(self, *path: str | int) -> bool:
        """Whether nothing was discarded here. If something was, more complaints would only echo that."""
        return not any(other[: len(path)] == path[: len(other)] for other in self.misshapen)


def convert[T](value: Any, kind: type[T], path: KeyPath, findings: Findings) -> T | None:
    """The value as `kind`, less the keys that were reported as wrong."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        usable = _prune(value, kind, path, findings)
    try:
        return None if usable is _UNUSABLE else msgspec.convert(usable, kind)
    except msgspec.ValidationError:
        return None


def _prune(value: Any, kind: Any, path: KeyPath, findings: Findings) -> Any:
    from msgspec import inspect  # slow to import, and only a malformed file needs it

    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        pass
    else:
        return value
    options = _options(inspect.type_info(kind))
    for option in options:
        if isinstance(option, inspect.StructType) and isinstance(value, dict):
            return _prune_table(value, option.cls, path, findings)
        if isinstance(option, inspect.DictType) and isinstance(value, dict) and value:
            items = {key: _prune(item, _inner(kind), (*path, key), findings) for key, item in value.items()}
            return {key: item for key, item in items.items() if item is not _UNUSABLE} or _UNUSABLE
        of_tables = isinstance(option, inspect.ListType) and isinstance(option.item_type, inspect.StructType)
        if of_tables and isinstance(value, list) and value:
            for index, item in enumerate(value):
                _prune(item, _inner(kind), (*path, index), findings)
            return _UNUSABLE
    name = next(part for part in reversed(path) if isinstance(part, str))
    subject = f"`{name}`" if name == path[-1] else f"each of `{name}`"
    words = [choice for option in options for choice in getattr(option, "values", ())]
    match = closest(str(value), words)
    findings.at_value(path, f"{subject} must be {describe(kind)}", f'did you mean "{match}"?' if match else "")
    findings.misshapen.append(path)
    return _UNUSABLE


def _prune_table(value: dict[str, Any], table: Any, path: KeyPath, findings: Findings) -> Any:
    fields = {entry.encode_name: entry for entry in msgspec.structs.fields(table)}
    usable = {}
    for key, item in value.items():
        if key in fields:
            usable[key] = _prune(item, fields[key].type, (*path, key), findings)
            continue
        findings.at_key((*path, key), f"unknown key `{key}`", _advice_for_unknown(key, list(fields), path))
        findings.misshapen.append((*path, closest(key, fields) or key))
    usable = {key: item for key, item in usable.items() if item is not _UNUSABLE}
    lacking = [key for key, entry in fields.items() if entry.required and key not in usable]
    for key in lacking:
        if findings.intact(*path, key):
            findings.at_key(path, f"`{key}` is missing from this table")
            findings.misshapen.append((*path, key))
    return _UNUSABLE if lacking else usable


def _advice_for_unknown(key: str, known: list[str], path: KeyPath) -> str:
    for name, table in _HOMES.items():
        if key in table.__struct_fields__ and not closest(key, known, cutoff=0.8):
            return f"it belongs in [{name}]" if name else "it belongs at the top level, above the first table"
    if path[:1] in (("model",), ("models",)) and not closest(key, known):
        return "an estimator's own parameters go in `params`"
    return suggestion(key, known)


def _inner(kind: Any) -> Any:
    """The item type of the list or dict within `kind`."""
    if getattr(kind, "__origin__", None) in (list, dict):
        return kind.__args__[-1]
    return _inner(kind.__origin__ if hasattr(kind, "__metadata__") else kind.__args__[0])


def _options(info: Any) -> list[Any]:
    from msgspec import inspect

    if isinstance(info, inspect.Metadata):
        return _options(info.type)
    if isinstance(info, inspect.UnionType):
        return [option for member in info.types for option in _options(member)]
    return [] if isinstance(info, inspect.NoneType) else [info]


def describe(kind: Any) -> str:
    """A type in a user's words."""
    from msgspec import inspect

    return " or ".join(_describe(option) for option in _options(inspect.type_info(kind)))


def _describe(info: Any) -> str:
    name = type(info).__name__
    if name == "LiteralType":
        return ("one of " if len(info.values) > 1 else "") + ", ".join(f'"{word}"' for word in sorted(info.values))
    if name in ("IntType", "FloatType"):
        ends = [("at least", info.ge), ("above", info.gt), ("at most", info.le), ("below", info.lt)]
        span = " and ".join(f"{word} {end:,.15g}" for word, end in ends if end is not None)
        return ("a whole number" if name == "IntType" else "a number") + (f" ({span})" if span else "")
    if name == "StrType":
        return "one character" if info.max_length == 1 else "text"
    if name == "ListType":
        items = " or ".join(_describe(option).removeprefix("a ") for option in _options(info.item_type))
        size = "one or more items of " if info.min_length else ""
        if info.max_length:
            fewest, most = info.min_length, info.max_length
            size = (
                f"{most} items of "
                if fewest == most
                else f"{fewest} {'or' if most == fewest + 1 else 'to'} {most:,} items of "
            )
        return f"a list of {size}{items}".replace("of table", "of tables").replace("items of tables", "tables")
    if name == "BoolType":
        return "true or false"
    return "a table that is not empty" if getattr(info, "min_length", None) else "a table"
