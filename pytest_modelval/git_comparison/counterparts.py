"""Decides which gate, case and model of a revision one of the working tree's is compared with."""

import contextlib
import json
import os
from collections.abc import Collection
from functools import cached_property

from pytest_modelval.git_comparison.gates import (
    EarlierGates,
    earlier_cases,
    earlier_models,
    model_tables,
    read_long_thresholds,
)
from pytest_modelval.spec.cases import documents_by_case
from pytest_modelval.spec.document import Document, read_document
from pytest_modelval.spec.gate import Spec, joined_id
from pytest_modelval.spec.places import nearest_folder_with, real_place
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import Accept


class Absent(Exception):
    """The gate, case or model is new: the revision lacks it, and has none that is left without a match."""


class Counterparts:
    """Matches the working tree's gates with those of a revision. Files are named as git names them."""

    def __init__(self, gates: EarlierGates) -> None:
        self._gates = gates
        self._revision = gates.revision

    def find_gate(self, spec: Spec) -> tuple[str, str | None, Document]:
        """Return the revision's file, case and document for `spec`. Raise `Absent` if it is new."""
        revision = self._revision
        file = revision.name_of(spec.file)
        if file is None or nearest_folder_with([".git"], real_place(spec.file)) != revision.root:
            raise GateError(f"this gate is not in the repository of {revision.name}", "Run it on its own.")
        if file in revision.entries and spec.case in (documents := self._read_documents(file)):
            return file, spec.case, documents[spec.case]
        named_file, named_case = self._get_named_gate(spec.document)
        # Once a move has been merged, `against.gate` names a file that the revision no longer has.
        if spec.against.gate and named_file not in revision.entries and file not in revision.entries:
            raise GateError(f"{revision.name} has no gate {spec.against.gate}, which `against.gate` names")
        earlier_file = named_file if named_file in revision.entries else self._gates.earlier_file(file)
        if earlier_file is None:
            choices = [self._format_path(spec, other) for other in self._unmatched_files]
            raise self._explain_absence("gate", "gate", choices)
        documents = self._read_documents(earlier_file)
        case = named_case if named_case and earlier_file == named_file else self._infer_case(spec, earlier_file)
        if case not in documents:
            raise GateError(f"{revision.name} has no case `{case}` in {earlier_file}, which `against.gate` names")
        return earlier_file, case, documents[case]

    def find_model(self, spec: Spec, model: str, earlier: Document) -> str:
        """Return the name in `earlier` of the model `model`. Raise `Absent` if it is new."""
        tables = {name: table for name, table in model_tables(earlier).items() if "revision" not in table}
        if model in tables:
            return model
        if spec.against.model in tables:
            return spec.against.model
        pairs = earlier_models(spec.document, earlier)
        gated = [name for name, table in tables.items() if table.get("gated", True)]
        if spec.against.model and not any(name in tables for name in spec.models):
            problem = f"{self._revision.name} has no model `{spec.against.model}`, which `against.model` names"
            raise GateError(problem, f"Its models are {listing(tables)}.")
        if pairs.get(model) in tables:
            return pairs[model]
        if len(gated) == 1:
            return gated[0]
        raise self._explain_absence("model", "model", [name for name in gated if name not in pairs.values()])

    def has_expired(self, spec: Spec, accept: Accept) -> bool:
        """Return whether a gate that `spec` may descend from had `accept`, in the revision or at the merge base."""
        file = self._revision.name_of(spec.file)
        if file is None:
            return True
        own_files = file, self._get_named_gate(spec.document)[0]
        for gates in filter(None, (self._gates, self._merge_base_gates)):
            for earlier_file in (one for one in gates.files if one in own_files or not gates.exists(one)):
                with contextlib.suppress(GateError):  # a malformed gate has accepted nothing
                    thresholds = map(read_long_thresholds, gates.documents(earlier_file).values())
                    if any(one.accept == accept for table in thresholds for one in table.values()):
                        return True
        return False

    @cached_property
    def _merge_base_gates(self) -> EarlierGates | None:
        merge_base = self._revision.merge_base
        return EarlierGates(merge_base) if merge_base else None

    @cached_property
    def _unmatched_files(self) -> list[str]:
        """The revision's gates that this change has removed, and that no new gate is compared with."""
        gates = self._gates
        matched: set[str | None] = set(gates.renamed.values())
        for file in gates.new_files:
            with contextlib.suppress(GateError):  # which is an error of that file's own
                documents = documents_by_case(read_document(self._revision.path_of(file))).values()
                matched |= {self._get_named_gate(document)[0] for document in documents}
        known = (self._merge_base_gates or gates).files  # any others were added to the revision's branch since
        return [file for file in gates.files if file in known and file not in matched and not gates.exists(file)]

    def _read_documents(self, file: str) -> dict[str | None, Document]:
        try:
            return self._gates.documents(file)
        except GateError as error:
            raise GateError(f"its {file} is malformed", str(error)) from None

    def _get_named_gate(self, document: Document) -> tuple[str | None, str]:
        """Return the file and the case that `against.gate` names in `document`."""
        table = document.content.get("against")
        text = table.get("gate") if isinstance(table, dict) else None
        if not isinstance(text, str):
            return None, ""
        path, _, case = text.replace("\\", "/").partition("::")
        return self._revision.name_of(os.path.join(document.folder_of(("against", "gate")), path)), case

    def _infer_case(self, spec: Spec, earlier_file: str) -> str | None:
        earlier = self._read_documents(earlier_file)
        if None in earlier:
            return None
        current = documents_by_case(read_document(spec.file))
        pairs = earlier_cases(current, earlier)
        if spec.case in pairs:
            return pairs[spec.case]
        matched = {*pairs.values(), *(self._get_named_gate(document)[1] for document in current.values())}
        path = self._format_path(spec, earlier_file)
        raise self._explain_absence("case", "gate", [joined_id(path, case) for case in earlier if case not in matched])

    def _format_path(self, spec: Spec, file: str) -> str:
        path = os.path.relpath(self._revision.path_of(file), real_place(os.path.dirname(spec.file)))
        return path.replace(os.sep, "/")

    def _explain_absence(self, noun: str, key: str, unmatched: Collection[str]) -> Exception:
        """Return the exception for a `noun` that the revision lacks. `unmatched` are the values for `against.key`."""
        problem = f"{self._revision.name} has no such {noun}"
        if not unmatched:
            return Absent(problem)
        line = f"{key} = {json.dumps(next(iter(unmatched)), ensure_ascii=False)}"
        return GateError(
            f"{problem}, and nothing is compared with its {listing(unmatched)}",
            f"Name the counterpart in [against], as in {line}.",
        )
