"""How machine-learning libraries differ: one file for each."""

from functools import cache
from typing import Any

from pytest_modelval.sources.libraries.base import Library
from pytest_modelval.sources.libraries.catboost import CatBoost
from pytest_modelval.sources.libraries.lightgbm import LightGBM
from pytest_modelval.sources.libraries.mlflow import MLflow
from pytest_modelval.sources.libraries.onnx import Onnx
from pytest_modelval.sources.libraries.pyod import PyOD
from pytest_modelval.sources.libraries.scikit_learn import ScikitLearn
from pytest_modelval.sources.libraries.skops import Skops
from pytest_modelval.sources.libraries.skorch import Skorch
from pytest_modelval.sources.libraries.statsmodels import Statsmodels
from pytest_modelval.sources.libraries.xgboost import XGBoost

# scikit-learn comes last, since the others' classes derive from its own.
LIBRARIES: list[Library] = [
    XGBoost(),
    LightGBM(),
    CatBoost(),
    Skorch(),
    PyOD(),
    Onnx(),
    MLflow(),
    Skops(),
    Statsmodels(),
    ScikitLearn(),
]


def library_of(estimator: Any) -> Library:
    """Return the library that an object's class, or one of its bases, comes from."""
    kind: type = type(estimator)
    return _library_of_class(kind)


@cache
def _library_of_class(kind: type) -> Library:
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    packages.add(getattr(kind, "stands_for", ""))  # a class of ours that wraps a library's
    return next((library for library in LIBRARIES if library.package in packages), Library())
