"""Which code a gate file runs, found without importing any of it."""

import importlib.util
import os
from collections.abc import Iterator
from typing import Any

import msgspec

from pytest_modelval.spec.gate import Spec
from pytest_modelval.spec.grammar import Parser
from pytest_modelval.spec.tables import CustomMetric, Params
from pytest_modelval.usercode.live import is_live

# Libraries whose estimators read nothing but the rows that they are given.
_PICKLES = (".joblib", ".pkl", ".pickle", ".skops")
_MODEL_LIBRARIES = ("sklearn", "xgboost", "lightgbm", "imblearn")
_FUNCTION_MODULES = ("numpy", "scipy.special", "scipy.stats")


def searched_metrics(spec: Spec) -> list[str]:
    """Return the names of the metrics that choose a search's winner, where the file states them."""
    texts = [model.search.metric for model in spec.models.values() if model.search and model.search.metric]
    return [Parser(text, spec.metrics).whole_subject()[1].metric for text in texts]


def metrics_in_use(spec: Spec) -> list[str]:
    """Return the names of the metrics of all thresholds and searches."""
    return [threshold.assertion.measure.metric for threshold in spec.thresholds] + searched_metrics(spec)


def custom_metrics(spec: Spec) -> dict[str, CustomMetric]:
    """Return the user's own metrics that the file uses."""
    return {name: spec.custom_metrics[name] for name in sorted(metrics_in_use(spec)) if name in spec.custom_metrics}


def _texts(node: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(node, str):
        yield key, node
    elif isinstance(node, dict | list | tuple):
        for name, child in node.items() if isinstance(node, dict) else ((key, item) for item in node):
            yield from _texts(child, name)


def _settings(*tables: object) -> list[tuple[str, str]]:
    return [(key, text) for key, text in _texts(msgspec.to_builtins(tables)) if key != "params_from"]


def _module(path: str) -> str:
    return path.partition(":")[0] if ":" in path else path.rpartition(".")[0]


def _is_library(key: str, path: str, folders: list[str]) -> bool:
    module = _module(path)
    top = module.partition(".")[0]
    known = top in _MODEL_LIBRARIES and not module.startswith("sklearn.datasets")
    if not (known or (key == "object" and module in _FUNCTION_MODULES)):
        return False
    if any(
        os.path.exists(os.path.join(folder, name)) for folder in folders for name in (f"{top}.py", f"{top}/__init__.py")
    ):
        return False
    found = importlib.util.find_spec(top)
    return found is None or "-packages" in (found.origin or "")  # a checkout can change without a new version


def _imports(settings: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(key, text) for key, text in settings if key in ("estimator", "load", "function", "object", "splitter")]


def _folders(spec: Spec) -> list[str]:
    return list(dict.fromkeys(map(os.path.dirname, spec.document.files)))


def _name_own_code(settings: list[tuple[str, str]], folders: list[str]) -> bool:
    if not all(_is_library(key, path, folders) for key, path in _imports(settings)):
        return True
    # A library that is pointed at a file can read it, as the user's code can.
    return any(text == "filename" or ("." in text and os.path.isfile(text)) for _, text in settings)


def own_code_models(spec: Spec, saved_params: dict[str, Params]) -> tuple[str, ...]:
    """Return the names of the models whose predictions may depend on the user's code."""
    folders = _folders(spec)
    searches_by_own_metric = any(name in spec.custom_metrics for name in searched_metrics(spec))
    return tuple(
        name
        for name, model in spec.models.items()
        if model.artifact
        or model.source.needs_unseen_rows
        or (model.search and searches_by_own_metric)
        or _name_own_code(_settings(spec.validation, model, saved_params.get(name)), folders)
    )


def import_folders(spec: Spec, saved_params: dict[str, Params]) -> tuple[str, ...]:
    """Where the user's own modules are; empty if the gate runs none of the user's code."""
    metrics = custom_metrics(spec).values()
    has_own_code = spec.dataset.loader or metrics or _perturbing_code(spec) or own_code_models(spec, saved_params)
    if not has_own_code or _runs_only_what_is_loaded(spec):
        return ()
    files = [metric.function.rpartition(":")[0] for metric in metrics if os.path.isabs(metric.function)]
    return tuple(dict.fromkeys([*_folders(spec), *map(os.path.dirname, files)]))


def _perturbing_code(spec: Spec) -> list[dict[str, object]]:
    return [{"function": one.function, "params": one.params} for one in spec.perturbations.values() if one.function]


def _runs_only_what_is_loaded(spec: Spec) -> bool:
    """A live object must meet its modules as its caller has left them, and not imported afresh."""
    tables = [*spec.models.values(), *custom_metrics(spec).values(), *_perturbing_code(spec)]
    settings = _settings(spec.validation, tables)
    named = [*_imports(settings), *([("loader", spec.dataset.loader)] if spec.dataset.loader else [])]
    others = [(key, path) for key, path in named if not is_live(path)]
    reads_a_file = any(model.artifact for model in spec.models.values())
    return len(others) < len(named) and not (reads_a_file or _name_own_code(others, _folders(spec)))


def modules_to_preload(spec: Spec) -> list[str]:
    """Library modules that every worker will need."""
    modules = ["sklearn.datasets"] if spec.dataset.builtin else []
    if any(model.source.trains for model in spec.models.values()):
        modules += ["sklearn.model_selection", "pytest_modelval.sources.estimator"]
    # Several models go to several workers, and each would import what a pickle most likely holds.
    if len(spec.models) > 1 and any((model.artifact or "").endswith(_PICKLES) for model in spec.models.values()):
        modules.append("sklearn.pipeline")
    folders = _folders(spec)
    imports = _imports(_settings(spec.validation, list(spec.models.values())))
    return modules + [_module(path) for key, path in imports if _is_library(key, path, folders)]
