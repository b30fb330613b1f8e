"""XGBoost."""

import codecs
import contextlib
import json
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array, Code
from pytest_modelval.sources.libraries.base import (
    Answers,
    Categories,
    Converter,
    Endpoint,
    Library,
    in_turn,
    parse_error_distribution,
    scored_classes,
    text_as_categories,
    without_characters,
)
from pytest_modelval.sources.traits import package_of
from pytest_modelval.spec.problems import GateError, import_extra
from pytest_modelval.spec.tables import Params

_UNDO_ROUNDS = ("rate_drop", "one_drop", "early_stopping_rounds", "callbacks", "process_type")


class XGBoost(Library):
    """It takes only label codes, only warns of unknown parameters, and refuses some column names."""

    package = "xgboost"
    takes_label_codes = True

    def accepts(self, estimator: Any, parameter: str) -> bool:
        return "__" not in parameter

    def rounds_parameter(self, estimator: Any) -> str | None:
        if (
            type(estimator).__name__ not in ("XGBClassifier", "XGBRegressor", "XGBRanker")
            or package_of(estimator) != self.package
        ):
            return None
        settings = estimator.get_params()
        has_plain_rounds = settings["booster"] in (None, "gbtree") and not callable(settings["objective"])
        return "n_estimators" if has_plain_rounds and not any(map(settings.get, _UNDO_ROUNDS)) else None

    def after_rounds(self, fitted: Any, method: str, features: Any, counts: list[int]) -> list[Any]:
        return [getattr(fitted, method)(features, iteration_range=(0, count)) for count in counts]

    def get_error_distribution(self, fitted: Any) -> str:
        return parse_error_distribution(fitted.objective)

    def check_parameters(self, estimator: Any) -> None:
        """A silenced fit does not even warn, so fit two rows aloud."""
        if not getattr(estimator, "kwargs", None):
            return
        import xgboost

        settings = estimator.get_xgb_params() | {"verbosity": 1, "validate_parameters": True}
        for about_columns in ("monotone_constraints", "interaction_constraints", "eval_metric"):
            settings.pop(about_columns, None)
        if callable(settings.get("objective")):
            del settings["objective"]
        with (
            warnings.catch_warnings(record=True, action="always") as caught,
            xgboost.config_context(),
            contextlib.suppress(ValueError),  # the real fit reports any other fault
        ):
            xgboost.train(settings, xgboost.DMatrix(np.zeros((2, 1)), [0, 1]), 1)
        for warning in caught:
            _refuse_unused(str(warning.message))

    def learnt_attributes(self, estimator: Any) -> set[str]:
        return {"booster"} if self.has_seen_rows(estimator) else set()

    def has_seen_rows(self, estimator: Any) -> bool:
        return not hasattr(estimator, "fit") or bool(estimator.__sklearn_is_fitted__())

    def seed(self, estimator: Any, seed: int) -> None:
        if "seed" not in (getattr(estimator, "kwargs", None) or ()):
            super().seed(estimator, seed)

    @contextlib.contextmanager
    def checking_fit(self) -> Iterator[None]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
        for warning in caught:
            _refuse_unused(str(warning.message))
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)

    def weighs_positive_class(self, estimator: Any) -> bool:
        return getattr(estimator, "scale_pos_weight", None) not in (None, 1)

    def feature_converter(self, estimator: Any, features: Any) -> Converter | None:
        categories = text_as_categories(features) if getattr(estimator, "enable_categorical", False) else None
        return in_turn(categories, without_characters(features, "[]<"))

    def query_arguments(self, estimator: Any, queries: Array, stopping_queries: Array | None, given: Params) -> Params:
        """It weighs queries, and not rows."""
        arguments = super().query_arguments(estimator, queries, stopping_queries, given)
        if (weights := given.get("sample_weight")) is not None:
            arguments["sample_weight"] = weights[np.unique(queries, return_index=True)[1]]
        if stopping_queries is not None and (sets := given.get("sample_weight_eval_set")):
            arguments["sample_weight_eval_set"] = [sets[0][np.unique(stopping_queries, return_index=True)[1]]]
        return arguments

    def has_saved(self, path: str, head: bytes) -> bool:
        return re.match(rb'\s*\{.{0,200}?("learner"\s*:|\x07learner\{)', head, re.DOTALL) is not None

    def load(self, path: str, name: str) -> Any:
        xgboost = import_extra("xgboost", "xgboost", f"loading {name}")
        # From a buffer, since it would otherwise tell the format by the file's ending.
        return xgboost.Booster(model_file=bytearray(Path(path).read_bytes().removeprefix(codecs.BOM_UTF8)))

    def endpoint(self, fitted: Any) -> Endpoint | None:
        if hasattr(fitted, "fit"):
            return None
        name = "the XGBoost Booster"
        learner = json.loads(fitted.save_config())["learner"]
        objective = learner["objective"]["name"]
        is_linear = learner["gradient_booster"]["name"] == "gblinear"
        run = partial(_predict, fitted, is_linear, _rounds_in_use(fitted) or 0, objective == "multi:softmax")
        if objective not in _ANSWERS:
            return Endpoint(name, run, lambda values: {None: values})
        if objective == "binary:logistic" and int(learner["learner_model_param"]["num_target"]) > 1:
            return Endpoint(name, run, lambda chances: {"probabilities": chances}, task="multilabel")
        labels = list(map(Code, range(max(2, int(learner["learner_model_param"]["num_class"])))))
        return Endpoint(name, run, _ANSWERS[objective], labels, "classification")

    def remarks(self, fitted: Any) -> list[str]:
        best = None if hasattr(fitted, "fit") else fitted.attr("best_iteration")
        if best is None or int(best) + 1 == fitted.num_boosted_rounds():
            return []
        if _rounds_in_use(fitted):
            return [f"it predicts with its best {int(best) + 1:,} rounds, as XGBoost's scikit-learn classes do"]
        return [f"it predicts with all {fitted.num_boosted_rounds():,} rounds, as a Booster does, and not its best"]

    def input_count(self, fitted: Any) -> int | None:
        return super().input_count(fitted) if hasattr(fitted, "fit") else int(fitted.num_features())

    def input_names(self, fitted: Any) -> list[str] | None:
        return super().input_names(fitted) if hasattr(fitted, "fit") else fitted.feature_names

    def known_categories(self, fitted: Any, columns: list[str]) -> dict[str, Categories]:
        booster = fitted.get_booster() if hasattr(fitted, "get_booster") else fitted
        places = [place for place, kind in enumerate(booster.feature_types or ()) if kind == "c"]
        if not places or booster.feature_names is None:
            return {}
        import_extra("pyarrow", "parquet", "reading a saved XGBoost model's categories")
        # Releases before 3.1 kept only the codes.
        stored = booster.get_categories(export_to_arrow=True).to_arrow()
        values = {place: listed.to_pylist() for place, (_, listed) in enumerate(stored or []) if listed is not None}
        return {columns[place]: Categories(values.get(place), needs_category_type=True) for place in places}


def _rounds_in_use(booster: Any) -> int | None:
    """A model that a scikit-learn class has saved stops at its best round."""
    best = booster.attr("best_iteration")
    return int(best) + 1 if best is not None and booster.attr("scikit_learn") else None


def _predict(booster: Any, is_linear: bool, rounds: int, as_margins: bool, features: Any) -> Any:
    if is_linear:  # which cannot predict in place
        import xgboost

        return booster.predict(xgboost.DMatrix(features), output_margin=as_margins)
    return booster.inplace_predict(features, (0, rounds), "margin" if as_margins else "value")


def _from_margins(margins: Array) -> Answers:
    from scipy.special import softmax

    return scored_classes(softmax(margins, axis=1), "probabilities")


# What a booster predicts under each objective for classes.
_ANSWERS: dict[str, Callable[[Array], Answers]] = {
    "binary:logistic": partial(scored_classes, word="probabilities"),
    "binary:logitraw": partial(scored_classes, word="ranking"),
    "binary:hinge": lambda labels: {"labels": labels},
    "multi:softprob": partial(scored_classes, word="probabilities"),
    "multi:softmax": _from_margins,
}


def _refuse_unused(warning: str) -> None:
    if unused := re.search(r"Parameters: { (.*) } are not used", warning):
        raise GateError(f"XGBoost does not use the parameters {unused[1]}")
