"""Metrics that Python code declares for every gate file."""

import inspect
import os
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from pytest_modelval.spec.catalogue import look_up
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import CustomMetric

_FORM = 'Declare metrics as {"name": {"function": ..., "better": "higher", "needs": "labels"}}.'


def declared_metrics(declarations: Iterable[object]) -> dict[str, CustomMetric]:
    """The first declaration of a name wins."""
    metrics: dict[str, CustomMetric] = {}
    for declaration in declarations:
        if not isinstance(declaration, Mapping) or not all(
            isinstance(entry, Mapping) for entry in declaration.values()
        ):
            raise GateError("a declaration of metrics is not a dict of dicts", _FORM)
        for name, entry in declaration.items():
            if look_up(str(name)):
                raise GateError(f"the declared metric `{name}` is built in", "Give it another name.")
            try:
                metrics.setdefault(
                    name, msgspec.convert({**entry, "function": _path_of(name, entry.get("function"))}, CustomMetric)
                )
            except msgspec.ValidationError as error:
                raise GateError(f"the declared metric `{name}` is not valid: {error}", _FORM) from None
            if problem := metrics[name].range_problem:
                raise GateError(f"the declared metric `{name}` is not valid: {problem}")
    return metrics


def _path_of(name: str, function: Any) -> Any:
    """Workers import a function afresh, so it travels as its place."""
    if not callable(function):
        return function
    qualified = getattr(function, "__qualname__", "<")
    module = getattr(function, "__module__", "")
    if "<" in qualified or module == "__main__":
        raise GateError(
            f"the function of the metric `{name}` cannot be imported by workers",
            "Define it at the top level of a module.",
        )
    file = os.path.abspath(getattr(inspect.unwrap(function), "__globals__", {}).get("__file__", ""))
    in_package = os.path.exists(os.path.join(os.path.dirname(file), "__init__.py"))
    return f"{file if os.path.basename(file) == 'conftest.py' and not in_package else module}:{qualified}"
