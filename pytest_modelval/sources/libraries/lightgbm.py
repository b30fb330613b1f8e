"""LightGBM."""

import re
from functools import cache, partial
from pathlib import Path
from typing import Any

from pytest_modelval.records.predictions import Code
from pytest_modelval.sources.libraries.base import (
    Categories,
    Converter,
    Endpoint,
    Library,
    MethodOverride,
    in_turn,
    parse_error_distribution,
    scored_classes,
    text_as_categories,
    without_characters,
)
from pytest_modelval.sources.traits import package_of
from pytest_modelval.spec.problems import GateError, import_extra, suggestion
from pytest_modelval.spec.tables import Returned
from pytest_modelval.usercode.objects import parameters_of

# What a booster predicts under each objective for classes. One against the rest gives chances that do not sum to 1.
_SCORES: dict[str, Returned] = {"binary": "probabilities", "multiclass": "probabilities", "multiclassova": "ranking"}
# The other names of `n_estimators`, which overrule it, and those of early stopping.
_OTHER_LENGTHS = re.compile(r"num_(iteration|tree|round|boost_round)|n_iter|nrounds|max_iter|early_stopping")


class LightGBM(Library):
    """It ignores unknown parameters, rewrites or refuses some column names, and encodes the `category` type."""

    package = "lightgbm"
    stops_on_label_codes = True  # it encodes `y`, but not `eval_y`

    def accepts(self, estimator: Any, parameter: str) -> bool:
        return "__" not in parameter

    def check_parameters(self, estimator: Any) -> None:
        if not hasattr(estimator, "get_params"):
            return
        known = _parameters_and_aliases().union(*map(parameters_of, type(estimator).__mro__))
        for name in sorted(estimator.get_params(deep=False).keys() - known):
            raise GateError(f"LightGBM has no parameter `{name}`", suggestion(name, sorted(known)))

    def rounds_parameter(self, estimator: Any) -> str | None:
        if package_of(estimator) != self.package or not hasattr(estimator, "get_params"):
            return None
        settings = estimator.get_params()
        kinds = {settings.get(name, "gbdt") for name in ("boosting_type", "boosting", "boost")}
        is_overruled = any(_OTHER_LENGTHS.match(name) for name in settings)
        is_plain = kinds <= {"gbdt", "gbrt", "goss"} and not (is_overruled or callable(settings["objective"]))
        return "n_estimators" if is_plain else None

    def after_rounds(self, fitted: Any, method: str, features: Any, counts: list[int]) -> list[Any]:
        return [getattr(fitted, method)(features, num_iteration=count) for count in counts]

    def get_method_overrides(self, fitted: Any) -> dict[str, MethodOverride | None]:
        """Under a custom objective, a classifier's `predict` and `predict_proba` both return raw scores."""
        if not (hasattr(fitted, "classes_") and callable(fitted.objective_)):
            return {}

        def predict_labels(model: Any, features: Any) -> Any:
            return fitted.classes_[scored_classes(_predict_raw_scores(model, features), "ranking")["labels"]]

        return {"predict": predict_labels, "decision_function": _predict_raw_scores, "predict_proba": None}

    def get_error_distribution(self, fitted: Any) -> str:
        return parse_error_distribution(fitted.objective_)

    def learnt_attributes(self, estimator: Any) -> set[str]:
        return {"booster"} if self.has_seen_rows(estimator) else set()

    def has_seen_rows(self, estimator: Any) -> bool:
        return not hasattr(estimator, "fit") or bool(estimator.__sklearn_is_fitted__())

    def seed(self, estimator: Any, seed: int) -> None:
        if not getattr(estimator, "__dict__", {}).keys() & {"seed", "random_seed"}:
            super().seed(estimator, seed)

    def feature_converter(self, estimator: Any, features: Any) -> Converter | None:
        return in_turn(text_as_categories(features), without_characters(features, '[]{}":,'))

    def has_saved(self, path: str, head: bytes) -> bool:
        return re.match(rb"tree\s+version=", head) is not None

    def load(self, path: str, name: str) -> Any:
        lightgbm = import_extra("lightgbm", "lightgbm", f"loading {name}")
        # Its own reader counts bytes, and ends the process on a file whose lines git has changed or that is cut short.
        text = Path(path).read_text("utf-8-sig")
        if "\nend of trees" not in text:
            raise GateError(f"{name} is cut short", "Save or fetch it again.")
        return lightgbm.Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text))

    def endpoint(self, fitted: Any) -> Endpoint | None:
        if hasattr(fitted, "fit"):
            return None
        name = "the LightGBM Booster"
        objective = re.search(r"(?m)^objective=(\w+)", fitted.model_to_string(num_iteration=1))
        word = _SCORES.get(objective[1] if objective else "")
        if word is None:
            return Endpoint(name, fitted.predict, lambda values: {None: values})
        labels = list(map(Code, range(max(2, fitted.num_model_per_iteration()))))
        return Endpoint(name, fitted.predict, partial(scored_classes, word=word), labels, "classification")

    def input_count(self, fitted: Any) -> int | None:
        return int(_booster(fitted).num_feature())

    def input_names(self, fitted: Any) -> list[str] | None:
        names = _booster(fitted).feature_name()
        return None if names[:1] == ["Column_0"] else list(names)  # which it makes up for an array

    def recorded_name(self, column: str) -> str:
        return column.replace(" ", "_")

    def known_categories(self, fitted: Any, columns: list[str]) -> dict[str, Categories]:
        """It lists the categories of each `category` column in order, but not which columns those were."""
        booster = _booster(fitted)
        listed = booster.pandas_categorical or []
        if not listed:
            return {}
        setting = re.search(r"\[categorical_feature: ([\d,]*)\]", booster.model_to_string(num_iteration=1))
        places = sorted(map(int, re.findall(r"\d+", setting[1]))) if setting else []
        if len(places) != len(listed):  # some are ordered, and so are used as numbers
            return {}
        return {columns[place]: Categories(values, True) for place, values in zip(places, listed, strict=True)}

    def saved_converter(self, fitted: Any, features: Any) -> Converter | None:
        listed = _booster(fitted).pandas_categorical or []
        convert = text_as_categories(features) if listed else None
        converted = convert(features) if convert else features
        if listed and converted.select_dtypes("category").shape[1] != len(listed):
            raise GateError(
                f"the saved model was fitted on {len(listed)} categorical columns, and does not tell which",
                "Give them the `category` type, in a Parquet file or a loader.",
            )
        return convert


def _predict_raw_scores(model: Any, features: Any) -> Any:
    return model.predict(features, raw_score=True)


def _booster(fitted: Any) -> Any:
    return getattr(fitted, "booster_", fitted)


@cache
def _parameters_and_aliases() -> set[str]:
    # It has no public list, and says nothing of an unknown name under verbose = -1.
    from lightgbm.basic import _ConfigAliases

    return {alias for aliases in _ConfigAliases._get_all_param_aliases().values() for alias in aliases}
