"""MLflow."""

import os
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.sources.libraries.base import (
    Categories,
    Converter,
    Endpoint,
    Library,
    whole_numbers,
    with_columns,
    words_of,
)
from pytest_modelval.spec.problems import import_extra

# The flavours whose own models are understood here, and so can give probabilities as well as labels.
_UNWRAPPED = {"sklearn", "xgboost", "lightgbm", "catboost", "onnx"}


class MLflow(Library):
    """Its models wrap other libraries', and refuse columns whose types are not those of their signatures."""

    package = "mlflow"
    has_estimators = False

    def has_saved(self, path: str, head: bytes) -> bool:
        return os.path.isfile(os.path.join(path, "MLmodel"))

    def load(self, path: str, name: str) -> Any:
        return import_extra("mlflow.pyfunc", "mlflow", f"loading {name}").load_model(path)

    def unwrapped(self, fitted: Any) -> Any:
        return fitted.get_raw_model() if _is_loaded(fitted) and fitted.metadata.flavors.keys() & _UNWRAPPED else fitted

    def endpoint(self, fitted: Any) -> Endpoint | None:
        if not _is_loaded(fitted):
            return None
        return Endpoint("the MLflow model", fitted.predict, lambda answer: {None: answer})

    def remarks(self, fitted: Any) -> list[str]:
        run = fitted.metadata.run_id if _is_loaded(fitted) else None
        return [f"it was logged by the MLflow run {run}"] if run else []

    def has_seen_rows(self, estimator: Any) -> bool:
        return _tensor(estimator) is not None

    def input_names(self, fitted: Any) -> list[str] | None:
        return _get_column_names(fitted) or None

    def likely_names(self, fitted: Any) -> list[str]:
        return _get_column_names(fitted)

    def get_optional_names(self, fitted: Any) -> set[str]:
        return {spec.name for spec in _inputs(fitted) if not getattr(spec, "required", True)}

    def input_count(self, fitted: Any) -> int | None:
        return len(_get_column_specs(fitted)) or None

    def known_categories(self, fitted: Any, columns: list[str]) -> dict[str, Categories]:
        specs = _match_columns(fitted, columns)
        return {name: Categories(None, is_text=True) for name, spec in specs.items() if _get_type(spec) == "string"}

    def saved_converter(self, fitted: Any, features: Any) -> Converter | None:
        if (tensor := _tensor(fitted)) is not None:
            return partial(np.asarray, dtype=tensor.type)
        specs = _match_columns(fitted, list(features.columns)) if isinstance(features, pd.DataFrame) else {}
        if not specs:
            return None
        names = [index if spec.name is None else spec.name for index, spec in enumerate(specs.values())]

        def convert(rows: pd.DataFrame) -> pd.DataFrame:
            typed = {name: _cast(rows[name], _get_type(spec)) for name, spec in specs.items()}
            return with_columns(rows, typed)[list(specs)].set_axis(names, axis=1)

        return convert


def fetch(uri: str, folder: str) -> str:
    """Copy what a URI names into a folder, and return its path."""
    artifacts = import_extra("mlflow.artifacts", "mlflow", f"fetching {uri}")
    return os.path.normpath(str(artifacts.download_artifacts(artifact_uri=uri, dst_path=folder)))


def _is_loaded(model: Any) -> bool:
    """A user's PythonModel derives from MLflow's classes too, but has no metadata."""
    return hasattr(model, "metadata") and hasattr(model, "get_raw_model")


def _inputs(model: Any) -> list[Any]:
    schema = model.metadata.get_input_schema() if _is_loaded(model) else None
    return list(schema.inputs) if schema else []


def _tensor(model: Any) -> Any:
    """The description of its input, if that is one array."""
    inputs = _inputs(model)
    return inputs[0] if len(inputs) == 1 and hasattr(inputs[0], "shape") else None


def _get_column_specs(model: Any) -> list[Any]:
    return [spec for spec in _inputs(model) if not hasattr(spec, "shape")]


def _get_column_names(model: Any) -> list[str]:
    """Return the signature's column names, or none if its columns are unnamed or numbered."""
    names = [spec.name for spec in _get_column_specs(model)]
    return names if all(isinstance(name, str) for name in names) else []


def _match_columns(model: Any, columns: list[str]) -> dict[str, Any]:
    """Return the signature's entry for each of `columns` that has one: by name, or else by position."""
    specs = _get_column_specs(model)
    if _get_column_names(model):
        return {spec.name: spec for spec in specs if spec.name in columns}
    return dict(zip(columns, specs, strict=True)) if len(columns) == len(specs) else {}


def _get_type(spec: Any) -> str:
    return str(getattr(spec.type, "name", ""))


def _cast(column: pd.Series, kind: str) -> pd.Series:
    if kind == "string":
        return words_of(column, missing=None)
    if column.dtype.kind not in "biuf":
        return column
    if kind == "boolean" and column.astype(float).isin([0, 1]).all():
        return column.astype(bool)
    if kind in ("integer", "long"):
        numbers = column.to_numpy(na_value=np.nan) if column.hasnans else column.to_numpy()
        return pd.Series(
            whole_numbers(numbers, np.int32 if kind == "integer" else np.int64, str(column.name)), column.index
        )
    return column.astype({"double": np.float64, "float": np.float32}.get(kind, column.dtype))
