"""Collects a gate file: one item for each threshold of each gated model of each case."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_modelval.plugin.item import ThresholdItem
from pytest_modelval.plugin.reporter import terminal_encoding
from pytest_modelval.plugin.runner import Runner
from pytest_modelval.report.text import for_terminal
from pytest_modelval.spec.declared import declared_metrics
from pytest_modelval.spec.gate import Spec, read_specs
from pytest_modelval.spec.positions import KeyPath
from pytest_modelval.spec.problems import GateError, Location, MalformedGate, Problem

Node = pytest.Item | pytest.Collector


class GateFile(pytest.File):
    """A gate file, as the parent of its thresholds."""

    @classmethod
    def at(cls, path: Path, parent: pytest.Collector) -> GateFile:
        """Make the collector for a file, with a node id that no other file has."""
        root = parent.config.rootpath
        if path.is_relative_to(root):
            return cls.from_parent(parent, path=path)
        # Outside its root, pytest names a file from the argument that led to it, so `a/g` and `b/g` are both `g`.
        name = os.path.relpath(path, root) if path.drive == root.drive else str(path)
        return cls.from_parent(parent, path=path, nodeid=name.replace(os.sep, "/"))

    def collect(self) -> list[Node]:
        try:
            specs = read_specs(self.path, declared_metrics(self.ihook.pytest_modelval_metrics()))
            _check_marks(specs)
            for spec in specs:
                Runner.of(self.config).claim_baseline(spec)
        except GateError as error:
            raise self.CollectError(for_terminal(str(error), terminal_encoding())) from None
        if specs[0].case is None:
            return _children(self, specs[0], None)
        return [Group.from_parent(self, name=spec.case, spec=spec, model=None) for spec in specs]


class Group(pytest.Collector):
    """One of a file's cases or named models, as the parent of its thresholds."""

    def __init__(self, *, spec: Spec, model: str | None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._spec = spec
        self._model = model

    def collect(self) -> list[Node]:
        return _children(self, self._spec, self._model)


def _children(parent: pytest.Collector, spec: Spec, model: str | None) -> list[Node]:
    if spec.has_named_models and model is None:
        gated = [name for name, table in spec.models.items() if table.gated]
        return [Group.from_parent(parent, name=name, spec=spec, model=name) for name in gated]
    file = parent.getparent(GateFile)
    assert file
    # Without an explicit id, pytest 9.2's --lf drops items that have `[` in their names.
    return [
        ThresholdItem.from_parent(
            parent,
            name=check.threshold.name,
            nodeid=f"{parent.nodeid}::{check.threshold.name}",
            spec=spec,
            check=check,
            file=file.nodeid,
            runner=Runner.of(file.config),
        )
        for check in spec.checks
        if model in (None, check.model)
    ]


def _check_marks(specs: list[Spec]) -> None:
    named: dict[str, Location] = {}
    for spec in specs:
        tables: list[tuple[KeyPath, Sequence[str]]] = [((), spec.marks)]
        tables += [(("thresholds", threshold.name), threshold.marks) for threshold in spec.thresholds]
        for at, marks in tables:
            named |= {name: spec.document.value_at((*at, "marks", index)) for index, name in enumerate(marks)}
    problems = []
    for name, place in named.items():
        try:
            getattr(pytest.mark, name)
        except pytest.fail.Exception, pytest.PytestWarning, AttributeError:
            advice = "register it under `markers` in your pytest configuration"
            problems.append(Problem(f"unknown mark `{name}`", place, advice))
    if problems:
        raise MalformedGate(problems)
