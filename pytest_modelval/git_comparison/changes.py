"""What a change has done to the gates themselves. A looser gate passes, so no verdict would show it."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_modelval.git_comparison.gates import EarlierGates, earlier_cases, earlier_models, model_tables
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.thresholds import shown, threshold_changes
from pytest_modelval.records.verdict import GateChange
from pytest_modelval.spec.cases import documents_by_case
from pytest_modelval.spec.document import Document, read_document
from pytest_modelval.spec.gate import joined_id
from pytest_modelval.spec.places import lies_in, real_place
from pytest_modelval.spec.positions import KeyPath
from pytest_modelval.spec.problems import GateError, shown_path

_BASELINE = ".modelval.baseline.json"
# The tables that decide what is judged, less the keys that belong to the model.
_SHARED_TABLES = ("marks", "dataset", "validation", "metrics", "perturbations", "against")
_OF_THE_MODEL = {("dataset", "features"), ("dataset", "ignore")}


def gate_changes(revision: Revision, places: Sequence[str], start: str) -> list[GateChange]:
    """Return the changes to the gates within some files and folders, weakening ones first, named from `start`."""
    changes = list(_Survey(revision, places, start).changes())
    return sorted(changes, key=lambda change: not change.weakens)


class _Survey:
    def __init__(self, revision: Revision, places: Sequence[str], start: str) -> None:
        self._revision = revision
        self._gates = EarlierGates(revision)
        self._places = list(map(real_place, places))
        self._start = real_place(start)
        self._changed = revision.changed_files | set(revision.list_untracked_files())

    def changes(self) -> Iterator[GateChange]:
        gates = self._gates
        new_names = {then: now for now, then in gates.renamed.items()}
        for then in gates.files:
            now = new_names.get(then, then)
            if not (self._is_within(then) or self._is_within(now)):
                continue
            if not gates.exists(now):
                yield GateChange(self._name(then), "deleted", True)
                continue
            if now != then:
                yield GateChange(self._name(now), f"renamed from {self._name(then)}", not self._is_within(now))
            yield from self._of_file(now, then)
        for file in gates.new_files:
            if file not in gates.renamed and self._is_within(file):
                yield GateChange(self._name(file), "added", False)
        for file in sorted(self._changed):
            if file.endswith(_BASELINE) and self._is_within(file):
                yield GateChange(self._name(file), "recorded" if gates.exists(file) else "deleted", False)

    def _is_within(self, file: str) -> bool:
        return any(lies_in(self._revision.path_of(file), place) for place in self._places)

    def _name(self, file: str) -> str:
        return shown_path(self._revision.path_of(file), self._start)

    def _of_file(self, file: str, earlier_file: str) -> Iterator[GateChange]:
        name = self._name(file)
        with contextlib.suppress(GateError):  # today's is malformed, which is an error of its own
            document = read_document(self._revision.path_of(file))
            now = documents_by_case(document)
            # Anything that it leads to may have changed, though it has not.
            if len(document.files) == 1 and file not in self._changed and not self._revision.is_link(file):
                return
            try:
                then = self._gates.documents(earlier_file)
            except GateError:
                yield GateChange(name, f"cannot be compared, since it is malformed in {self._revision.name}", True)
                return
            cases = earlier_cases(now, then)
            for case in (case for case in then if case not in cases.values()):
                yield GateChange(joined_id(name, case), "removed" if case else "replaced by cases", True)
            for case, today in now.items():
                gate = joined_id(name, case)
                yield from (
                    _of_case(gate, today, then[cases[case]]) if case in cases else [GateChange(gate, "added", False)]
                )


def _of_case(gate: str, now: Document, then: Document) -> Iterator[GateChange]:
    for name, text, weakens in threshold_changes(now, then):
        yield GateChange(gate, text, weakens, now.key_at(("thresholds", name or "")))
    new_names = {old: new for new, old in earlier_models(now, then).items()}
    today = model_tables(now)
    for name, table in model_tables(then).items():
        new_name = new_names.get(name)
        at = now.key_at(("models", new_name or name))
        if not table.get("gated", True):
            if name in today and today[name] != table and not today[name].get("gated", True):
                yield GateChange(gate, f"the reference `{name}` changed", True, at)
        elif new_name is None:
            yield GateChange(gate, f"the model `{name}` removed", True, at)
        elif not today[new_name].get("gated", True):
            yield GateChange(gate, f"the model `{name}` is no longer gated", True, at)
    keys_now, keys_then = (dict(_shared_keys(document)) for document in (now, then))
    for path in keys_then | keys_now:
        if keys_now.get(path) != keys_then.get(path):
            text = f"{'.'.join(map(str, path))}: {shown(keys_then.get(path))} → {shown(keys_now.get(path))}"
            yield GateChange(gate, text, True, now.key_at(path))


def _shared_keys(document: Document) -> Iterator[tuple[KeyPath, Any]]:
    def leaves(path: KeyPath, value: Any) -> Iterator[tuple[KeyPath, Any]]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from leaves((*path, key), inner)
        elif path not in _OF_THE_MODEL:
            yield path, value

    for name in _SHARED_TABLES:
        yield from leaves((name,), document.content.get(name, {}))
