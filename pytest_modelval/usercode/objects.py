"""From import paths and TOML values to Python objects."""

import gc
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from pytest_modelval.spec import secrets
from pytest_modelval.spec.problems import GateError, closest, listing, suggestion
from pytest_modelval.spec.tables import Params
from pytest_modelval.usercode.faults import loading
from pytest_modelval.usercode.live import is_live, live_object
from pytest_modelval.usercode.modules import FreshLoader
from pytest_modelval.usercode.randomness import seed_globally


def import_object(path: str) -> Any:
    """What `package.module.Name`, `package.module:name` or `/a/file.py:name` refers to."""
    if is_live(path):
        with loading(f"loading {path}"):
            return live_object(path)
    module_name, colon, attribute = path.rpartition(":")
    if not colon:
        module_name, _, attribute = path.rpartition(".")
    if not module_name or not attribute or module_name.startswith("."):
        raise GateError(f"`{path}` is not an import path", "Write it in full: sklearn.svm.SVC, or my_module:build.")
    with loading(f"importing {module_name}"):
        found: Any = _import_module(module_name)
        for name in attribute.split("."):
            try:
                found = getattr(found, name)
            except AttributeError:
                public = [other for other in dir(found) if not other.startswith("_")]
                raise GateError(f"`{module_name}` has no `{name}`", suggestion(name, public)) from None
    return found


def _import_module(name: str) -> ModuleType:
    if os.path.isabs(name):
        return _import_file(name)
    is_collecting = gc.isenabled()
    gc.disable()  # a library's import makes many objects and no garbage
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        advice = "Install it, or put it beside the gate file."
        raise GateError(f"there is no module `{error.name}`", advice) from None
    finally:
        if is_collecting:
            gc.enable()


def _import_file(file: str) -> ModuleType:
    """A module by its place, for a conftest.py, whose name is not unique."""
    name = "modelval_" + os.fsencode(file).hex()
    if name not in sys.modules:
        loader = FreshLoader(name, file)
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return the parameters that a function declares."""
    try:
        return dict(inspect.signature(function).parameters)
    except TypeError, ValueError:
        return {}


def takes_any_keyword(parameters: dict[str, inspect.Parameter]) -> bool:
    """Tell whether some parameters include `**keywords`."""
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())


def build(path: str, params: Params, seed: int | None = None) -> Any:
    """Call the class or factory at `path`. An instance is returned as it is, and takes no `params` here."""
    source = import_object(path)
    if is_instance(source):
        if params:
            raise GateError(f"`{path}` is an instance, so it cannot be given `params` here")
        return source
    parameters = parameters_of(source)
    arguments = arguments_for(path, source, params, seed)
    # A splitter that does not shuffle refuses a seed, so splitters get theirs once they are built.
    takes_a_seed = _default(parameters, "random_state") is None and not hasattr(source, "split")
    if seed is not None and takes_a_seed and not params.keys() & {"random_state", "random_seed", "seed"}:
        arguments["random_state"] = seed
    if seed is not None:
        seed_globally(seed)  # again, since only the first import of a module draws from the generators
    with loading(f"calling {path}"):
        return source(**arguments)


def arguments_for(path: str, source: Any, params: Params, seed: int | None = None) -> Params:
    """Return `params` as the keyword arguments of the class or function at `path`, if it takes them all."""
    parameters = parameters_of(source)
    _check_names(path, source, params, parameters)
    return {name: argument(value, _default(parameters, name), seed) for name, value in params.items()}


def is_instance(source: Any) -> bool:
    """Tell whether an imported object is a model already, and not a class or a factory."""
    return not inspect.isclass(source) and (hasattr(source, "fit") or not callable(source))


def argument(value: Any, like: Any = None, seed: int | None = None) -> Any:
    """A TOML value as Python wants it. An array becomes a tuple if the value that it replaces is one."""
    if isinstance(value, list):
        items = [argument(item, None, seed) for item in value]
        is_named_step = len(items) in (2, 3) and isinstance(items[0], str) and _is_step(items[1])
        return tuple(items) if isinstance(like, tuple) or is_named_step else items
    if not isinstance(value, dict):
        return value
    if value == {"none": True}:
        return None
    if (name := secrets.variable_in(value)) is not None:
        return _variable(name)
    if value.keys() == {"object"}:
        return import_object(str(value["object"]))
    if "estimator" in value:
        params = value.get("params", {})
        if value.keys() - {"estimator", "params"} or not isinstance(params, dict):
            raise GateError(f"a nested object takes `estimator` and a table of `params`, not {listing(value)}")
        return build(str(value["estimator"]), params, seed)
    return {key: argument(item, None, seed) for key, item in value.items()}


def _variable(name: str) -> str:
    text = secrets.value_of(name)
    if not text:  # which is what a fork's pull request gets for a secret
        raise GateError(
            f"the environment variable {name} is {'not set' if text is None else 'empty'}, and `params` needs it"
        )
    return text


def _is_step(value: Any) -> bool:
    return hasattr(value, "fit") or (isinstance(value, str) and value in ("passthrough", "drop"))


def _default(parameters: dict[str, inspect.Parameter], name: str) -> Any:
    return parameters[name].default if name in parameters else inspect.Parameter.empty


def _check_names(path: str, source: Any, params: Params, parameters: dict[str, inspect.Parameter]) -> None:
    known = set(parameters)
    open_ended = takes_any_keyword(parameters)
    if open_ended and inspect.isclass(source):
        known.update(name for base in source.__mro__ for name in parameters_of(base))
    for name in params.keys() - known if parameters else ():
        # Boosting libraries take any keyword and ignore a misspelt one.
        if not open_ended or closest(name, known, cutoff=0.9):
            raise GateError(f"{path} has no parameter `{name}`", suggestion(name, sorted(known)))
