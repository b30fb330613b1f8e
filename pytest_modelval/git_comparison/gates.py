"""Finds what each of today's gates, cases and models was in a revision, following renames."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.spec.cases import documents_by_case
from pytest_modelval.spec.document import Document, from_disk, read_document
from pytest_modelval.spec.gate import SOLE_MODEL, SUFFIX
from pytest_modelval.spec.shapes import Findings, convert
from pytest_modelval.spec.tables import LongThreshold

_LEAST_LIKENESS = 0.5  # as git has it


class EarlierGates:
    """The gate files of a revision, beside those of the working tree. Files are named as git names them."""

    def __init__(self, revision: Revision) -> None:
        self.revision = revision
        self._documents: dict[str, dict[str | None, Document]] = {}

    @cached_property
    def files(self) -> list[str]:
        """The revision's own."""
        return [file for file in self.revision.entries if file.lower().endswith(SUFFIX)]

    @cached_property
    def new_files(self) -> list[str]:
        """Those that the working tree has, and the revision lacks."""
        revision = self.revision
        known = {*revision.tracked_today, *revision.list_untracked_files()} - revision.entries.keys()
        return sorted(file for file in known if file.lower().endswith(SUFFIX) and self.exists(file))

    @cached_property
    def renamed(self) -> dict[str, str]:
        """The earlier name of each file that has moved, whether or not git has been told."""
        revision = self.revision
        gone = {file: revision.read(revision.path_of(file)) for file in self.files if not self.exists(file)}
        new = {file: from_disk(revision.path_of(file)) for file in self.new_files} if gone else {}

        def likeness(now: str, then: str) -> float:
            same_name = now.rpartition("/")[2] == then.rpartition("/")[2]
            words = SequenceMatcher(None, new[now].split(), gone[then].split(), autojunk=False).ratio()
            # Copies of one gate for several folders differ only in their paths.
            return words + _LEAST_LIKENESS * same_name + SequenceMatcher(None, now, then).ratio() / 100

        return best_pairs(new, gone, likeness, _LEAST_LIKENESS)

    def earlier_file(self, file: str) -> str | None:
        """Return what one of today's files was called, or None if it is new."""
        return file if file in self.revision.entries else self.renamed.get(file)

    def documents(self, file: str) -> dict[str | None, Document]:
        """Return one of the revision's files by case, with paths as they would be in the working tree."""
        if file not in self._documents:
            self._documents[file] = documents_by_case(read_document(self.revision.path_of(file), self.revision.read))
        return self._documents[file]

    def exists(self, file: str) -> bool:
        """Whether the working tree has a file."""
        return os.path.isfile(self.revision.path_of(file))


def best_pairs(
    new: Collection[Any], old: Collection[Any], likeness: Callable[[Any, Any], float], least: float
) -> dict[Any, Any]:
    """Return, for each new thing, the old one that it is most like. No old one is used twice."""
    scored = [(likeness(now, then), now, then) for now in new for then in old]
    pairs: dict[Any, Any] = {}
    for score, now, then in sorted(scored, key=lambda entry: -entry[0]):
        if score >= least and now not in pairs and then not in pairs.values():
            pairs[now] = then
    return pairs


def earlier_cases(now: dict[str | None, Document], then: dict[str | None, Document]) -> dict[str | None, str | None]:
    """Return the earlier name of each case that had one. A renamed case has the same data, or is the only one left."""

    def likeness(name: str | None, old_name: str | None) -> float:
        today = now[name].content
        earlier = then[old_name].content
        return (today.get("dataset") == earlier.get("dataset")) + (today == earlier)

    return _followed(now, then, likeness)


def earlier_models(now: Document, then: Document) -> dict[str, str]:
    """Return the earlier name of each model that had one. A renamed model is unchanged, or the only one left."""
    today = model_tables(now)
    earlier = model_tables(then)

    def gated(tables: dict[str, dict[str, Any]], others: Collection[str]) -> list[str]:
        return [name for name, table in tables.items() if name in others or table.get("gated", True)]

    def likeness(name: str, old_name: str) -> float:
        return today[name] == earlier[old_name]

    # A model that is only a reference never stands for a gated one that has gone.
    return _followed(gated(today, earlier), gated(earlier, today), likeness)


def model_tables(document: Document) -> dict[str, dict[str, Any]]:
    """Return a document's models by name, as they are written."""
    named = document.content.get("models")
    tables = (
        {name: table for name, table in named.items() if isinstance(table, dict)} if isinstance(named, dict) else {}
    )
    revisions = {name: table | {"gated": False} for name, table in tables.items() if "revision" in table}
    if len(tables) == len(revisions) and isinstance(sole := document.content.get("model", {}), dict):
        tables[SOLE_MODEL] = sole
    return tables | revisions


def _followed(now: Collection[Any], then: Collection[Any], likeness: Callable[[Any, Any], float]) -> dict[Any, Any]:
    pairs = {name: name for name in now if name in then}
    for least in (1, 0):
        new = [name for name in now if name not in pairs]
        gone = [name for name in then if name not in pairs.values()]
        if least or len(new) == len(gone) == 1:
            pairs |= best_pairs(new, gone, likeness, least)
    return pairs


def read_long_thresholds(document: Document) -> dict[str, LongThreshold]:
    """Return the thresholds of `document` in their long form, or none if their table is malformed."""
    kind: Any = dict[str, str | float | LongThreshold]
    entries = convert(document.content.get("thresholds", {}), kind, ("thresholds",), Findings(document)) or {}
    return {name: one if isinstance(one, LongThreshold) else LongThreshold(one) for name, one in entries.items()}


def without_thresholds(document: Document) -> Document:
    """Return a document that names the same models. Its thresholds may use metrics that no hook declares any more."""
    return replace(document, content=document.content | {"thresholds": {"size": 1}})
