"""A gate that is given as a dict, in which frames, models and functions may be the objects themselves."""

import copy
import math
import os
import pkgutil
from collections.abc import Mapping
from typing import Any

from pytest_modelval.spec import limits
from pytest_modelval.spec.assertion import BASELINE
from pytest_modelval.spec.document import Document, with_inherited
from pytest_modelval.spec.gate import Spec, specs_of
from pytest_modelval.spec.positions import KeyPath
from pytest_modelval.spec.problems import GateError, Location, MalformedGate, Problem
from pytest_modelval.spec.tables import CustomMetric
from pytest_modelval.usercode.live import is_library_made, is_live

NAME = "gate"  # in place of a file's
_IMPORTED = ("estimator", "load", "function", "loader", "splitter", "object")
_ARGUMENTS = ("params", "fit_params", "space")
_TABLES_BY_NAME = ("models", "metrics", "perturbations", "thresholds")
_ROWS = (("dataset", "frame"), ("dataset", "test"))
_CELLS_WORTH_WORKERS = 50_000
_PLAIN = (str, bool, int, float)


class LiveGate:
    """Its tables as a file would have them, with a name in place of each live object."""

    def __init__(self, gate: Mapping[str, Any]) -> None:
        self.objects: dict[str, Any] = {}
        self._rows: list[str] = []  # the names of those that are data
        self._file = os.path.abspath(NAME)
        self._keys: dict[KeyPath, Location] = {}
        self._values: dict[KeyPath, Location] = {}
        self._content = self._plain(gate, ())

    def specs(self, shared_metrics: dict[str, CustomMetric]) -> list[Spec]:
        """Return one spec for each case, or raise every problem that the dict has."""
        document = with_inherited(Document(self._content, (self._file,), self._keys, self._values))
        specs = specs_of(document, shared_metrics)
        for spec in specs:
            _check_can_run(spec)
        return specs

    def is_worth_workers(self, specs: list[Spec]) -> bool:
        """Whether workers would be faster than the caller's process, and would certainly give the same results."""
        if not self.objects:
            return True
        cells = sum(_cells_in(self.objects[name]) for name in self._rows)
        if cells < _CELLS_WORTH_WORKERS or not any(
            model.source.trains for one in specs for model in one.models.values()
        ):
            return False
        return is_library_made([value for name, value in self.objects.items() if name not in self._rows])

    def _plain(self, value: Any, path: KeyPath) -> Any:
        if len(path) > limits.NESTING:
            raise GateError(f"tables and lists may nest at most {limits.NESTING} deep")
        key = path[-1] if path else None
        is_argument = any(part in _ARGUMENTS for part in _without_names(path)[:-1])
        if value is None:
            return {"none": True} if is_argument else None
        if type(value) in _PLAIN:
            return value
        if isinstance(value, os.PathLike) and not is_argument:
            return os.fspath(value)
        if path[-2:] in _ROWS and not is_argument:
            self._rows.append(name := self._held(value, str(key)))
            return name
        if isinstance(value, Mapping) and (type(value) is dict or not is_argument):
            return self._table(value, path, is_argument)
        if key in _IMPORTED and not is_argument:
            return self._held(copy.deepcopy(value) if key == "splitter" else value)  # which is given the seed
        # A parameter keeps its own type, except where a search lists its choices.
        is_kept = is_argument and "space" not in path[-3:-1] and type(value) is not list
        if isinstance(value, list | tuple | range) and not is_kept:
            return [self._plain(item, (*path, index)) for index, item in enumerate(value)]
        if hasattr(value, "tolist") and not (is_kept and getattr(value, "ndim", 0) > 0):
            return self._plain(value.tolist(), path)
        return {"object": self._held(value)} if is_argument else value

    def _table(self, table: Mapping[Any, Any], path: KeyPath, is_argument: bool) -> dict[Any, Any]:
        plain = {}
        for key, value in table.items():
            name = self._plain(key, ()) if is_argument else str(key)
            at = (*path, name)
            is_nested_object = is_argument and key in ("estimator", "object") and not isinstance(value, str | dict)
            item = self._held(value) if is_nested_object else self._plain(value, at)
            own_name = name if is_argument else self._own_name(table, at)
            if own_name != name and table.get(own_name) is not None:
                problem = f"`{name}` and `{own_name}` both name the same thing"
                raise MalformedGate([Problem(problem, Location(self._file, 0), "keep one")])
            self._locate((*path, own_name), at, item)
            plain[own_name] = item
        return plain

    def _own_name(self, table: Mapping[Any, Any], path: KeyPath) -> str | int:
        """The key that a file has for the same thing."""
        if path[-2:] == ("dataset", "frame"):
            return "loader"
        is_a_model = _without_names(path) in (("model", "estimator"), ("models", "estimator"))
        if is_a_model and not isinstance(table["estimator"], str | None) and not table.get("refit"):
            # By name, since only a caller with a live model has the libraries that it takes to tell.
            is_fitted = pkgutil.resolve_name("pytest_modelval.sources.refitting:is_fitted_model")
            return "load" if is_fitted(table["estimator"]) else "estimator"
        return path[-1]

    def _held(self, value: Any, label: str = "") -> str:
        label = label or getattr(value, "__name__", type(value).__name__).strip("<>")
        names = (f"<{label}>" if count == 1 else f"<{label} {count}>" for count in range(1, len(self.objects) + 2))
        name = next(name for name in names if self.objects.get(name, value) is value)
        self.objects[name] = value
        return name

    def _locate(self, path: KeyPath, written: KeyPath, value: Any) -> None:
        key = ".".join(map(str, written))
        shown = (
            value if isinstance(value, str) and is_live(value) else "{...}" if isinstance(value, dict) else repr(value)
        )
        text = f"{key} = {shown}"
        last = len(str(written[-1]))
        self._keys[path] = Location(self._file, 0, len(key) - last + 1, last, text)
        self._values[path] = Location(self._file, 0, len(key) + 4, len(shown), text)


def _without_names(path: KeyPath) -> KeyPath:
    """A path less the parts that the user chooses: the names of cases, models and the like."""
    path = path[2:] if path[:1] == ("cases",) else path
    return (path[0], *path[2:]) if path and path[0] in _TABLES_BY_NAME else path


def _cells_in(rows: Any) -> int:
    features = rows[0] if isinstance(rows, tuple) and rows else rows
    return math.prod(getattr(features, "shape", (0,)))


def _check_can_run(spec: Spec) -> None:
    for threshold in spec.thresholds:
        if threshold.assertion.reference == BASELINE and threshold.skip is None:
            advice = "compare with a second model that has gated = False, or move the gate into a file"
            raise MalformedGate([Problem("a dict has no baseline file and no git history", threshold.location, advice)])
    if is_live(spec.dataset.test or "") and spec.dataset.path:
        at = spec.document.key_at(("dataset", "test"))
        raise MalformedGate([Problem("a live `test` goes with `frame`, and not with `path`", at, "read both alike")])
