"""CatBoost."""

import contextlib
import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.records.predictions import Array
from pytest_modelval.sources.libraries.base import (
    Answers,
    Categories,
    Converter,
    Endpoint,
    Library,
    parse_error_distribution,
    with_columns,
    words_of,
)
from pytest_modelval.spec.problems import GateError, import_extra
from pytest_modelval.usercode.objects import parameters_of


class CatBoost(Library):
    """It lists only the parameters that were set, cannot always be cloned, and takes categories as text."""

    package = "catboost"

    def parameter_names(self, estimator: Any) -> set[str]:
        return set(estimator.get_params()).union(*map(parameters_of, type(estimator).__mro__))

    def unfitted_copy(self, estimator: Any) -> Any:
        if not estimator.is_fitted():
            return copy.deepcopy(estimator)
        return type(estimator)(**copy.deepcopy(estimator.get_params()))

    def learnt_attributes(self, estimator: Any) -> set[str]:
        return {"trees"} if self.has_seen_rows(estimator) else set()

    def has_seen_rows(self, estimator: Any) -> bool:
        return bool(estimator.is_fitted())

    def seed(self, estimator: Any, seed: int) -> None:
        if hasattr(estimator, "get_params") and not estimator.get_params().keys() & {"random_seed", "random_state"}:
            estimator.set_params(random_seed=seed)

    def before_fit(self, estimator: Any) -> None:
        import joblib

        given = estimator.get_params()
        if given.get("thread_count", -1) == -1:
            estimator.set_params(thread_count=joblib.cpu_count())  # in a worker, that worker's share
        if not given.keys() & {"allow_writing_files", "train_dir"}:
            estimator.set_params(allow_writing_files=False)

    def feature_converter(self, estimator: Any, features: Any) -> Converter | None:
        if not isinstance(features, pd.DataFrame):
            return None
        given = estimator.get_params()
        listed = [*given.get("cat_features", ()), *given.get("text_features", ())]
        names = [name for place, name in enumerate(features.columns) if name in listed or place in listed]
        return _make_category_converter(features, names)

    def conventional(self, fitted: Any, method: str, answer: Any) -> Any:
        has_variance = np.shape(answer)[1:] == (2,) and _get_loss(fitted) == "RMSEWithUncertainty"
        return answer[:, 0] if has_variance else answer

    def get_error_distribution(self, fitted: Any) -> str:
        return parse_error_distribution(_get_loss(fitted))

    def has_saved(self, path: str, head: bytes) -> bool:
        return head.startswith(b"CBM1") or (head.lstrip().startswith(b"{") and b'"features_info"' in head)

    def load(self, path: str, name: str) -> Any:
        catboost = import_extra("catboost", "catboost", f"loading {name}")
        with open(path, "rb") as stream:
            form = "cbm" if stream.read(4) == b"CBM1" else "json"
        model = catboost.CatBoost().load_model(path, form)
        # Only the classes that are made for one task undo the loss's link function.
        kind = catboost.CatBoostClassifier if len(model.classes_) else catboost.CatBoostRegressor
        with contextlib.suppress(catboost.CatBoostError):  # a ranker's
            return kind().load_model(path, form)
        return model

    def endpoint(self, fitted: Any) -> Endpoint | None:
        if hasattr(fitted, "predict_proba") or not len(fitted.classes_ if fitted.classes_ is not None else ()):
            return None
        run = partial(fitted.predict, prediction_type="Probability")
        labels = fitted.classes_

        def answers(chances: Array) -> Answers:
            return {"labels": labels[chances.argmax(axis=1)], "probabilities": chances}

        return Endpoint("CatBoost", run, answers, labels.tolist(), "classification")

    def input_count(self, fitted: Any) -> int | None:
        return len(fitted.feature_names_ or ()) or None

    def input_names(self, fitted: Any) -> list[str] | None:
        names = list(fitted.feature_names_ or ())
        return None if names == [str(place) for place in range(len(names))] else names

    def known_categories(self, fitted: Any, columns: list[str]) -> dict[str, Categories]:
        return {columns[place]: Categories(None) for place in fitted.get_cat_feature_indices()}  # it keeps hashes

    def saved_converter(self, fitted: Any, features: Any) -> Converter | None:
        if not isinstance(features, pd.DataFrame):
            return None
        names = [features.columns[place] for place in fitted.get_cat_feature_indices()]
        for name in names:
            if features[name].hasnans:
                raise GateError(
                    f"`{name}` has missing values, which CatBoost takes in no category",
                    "Fill them in as they were for training, or save the step that does so with the model.",
                )
        return _make_category_converter(features, names)


def _get_loss(fitted: Any) -> str:
    return str(fitted.get_all_params().get("loss_function"))


def _make_category_converter(features: pd.DataFrame, names: list[Any]) -> Converter | None:
    """CatBoost refuses floats and missing values in a category, and hashes a boolean as 0 or 1, not as a word."""
    invalid = [name for name in names if features[name].dtype.kind not in "iub" or features[name].hasnans]

    def convert_column(column: pd.Series) -> pd.Series:
        is_boolean = column.dtype.kind == "b" or pd.api.types.infer_dtype(column.dropna().unique()) == "boolean"
        return words_of(column.astype(float) if is_boolean else column)

    return (
        (lambda rows: with_columns(rows, {name: convert_column(rows[name]) for name in invalid})) if invalid else None
    )
