"""The interface that each library's file fills in."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.records.predictions import Array, label_text
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Params, Returned, TaskName
from pytest_modelval.usercode.objects import parameters_of, takes_any_keyword

QUERY_KEYWORDS = ("qid", "group_id", "group")  # by which a ranker's `fit` takes ids, or for `group` counts
_SQUARED_LOSSES = (
    "none", "squared_error", "friedman_mse", "squarederror", "regression", "regression_l2", "l2", "l2_root", "mse",
    "mean_squared_error", "root_mean_squared_error", "rmse",
)  # fmt: skip
Converter = Callable[[Any], Any]
# What one call has returned, by the word that `returns` has for each part. None: only `returns` can tell.
Answers = dict[Returned | None, Any]
# Takes a fitted model, which may be a pipeline that ends in the library's estimator, and features.
MethodOverride = Callable[[Any, Any], Any]
NORMAL = "normal"


@dataclass(frozen=True)
class Categories:
    """What a fitted model knows of one categorical column."""

    values: list[Any] | None  # None if the model does not tell
    needs_category_type: bool = False
    is_text: bool = False  # however many of its values look like numbers


@dataclass(frozen=True)
class Endpoint:
    """A fitted model without scikit-learn's methods, whose one call gives all of its outputs."""

    name: str
    run: Callable[[Any], Any]  # the library's own `predict`, on features as `saved_converter` leaves them
    answers: Callable[[Any], Answers]  # the parts of what that returns
    labels: list[Any] | None = None  # its classes, in the order of its columns
    task: TaskName | None = None
    # Replaces `answers` if the target has a column for each label or output.
    column_answers: Callable[[Any], Answers] | None = None


def scored_classes(scores: Array, word: Returned) -> Answers:
    """Return the answers of a model that scores the classes 0, 1, 2, or only the second of two."""
    if scores.ndim == 1 or scores.shape[1] == 1:
        second = scores.reshape(-1)
        scores = np.column_stack([1 - second if word == "probabilities" else -second, second])
    return {"labels": scores.argmax(axis=1), word: scores}


class Library:
    """One library's ways. The defaults are scikit-learn's conventions, which most estimators follow."""

    package = ""
    has_estimators = True  # and not only models that were fitted elsewhere
    task: TaskName | None = None  # of all its estimators, whatever their methods suggest
    takes_label_codes = False  # its classifiers know only the labels 0 to k - 1
    stops_on_label_codes = False  # and so, at least, must the rows for early stopping

    def parameter_names(self, estimator: Any) -> set[str]:
        """Return the names that `set_params` is known to take."""
        return set(estimator.get_params(deep=True)) if hasattr(estimator, "get_params") else set()

    def accepts(self, estimator: Any, parameter: str) -> bool:
        """Tell whether a parameter may be set. `check_parameters` sees it afterwards."""
        return parameter in self.parameter_names(estimator)

    def check_parameters(self, estimator: Any) -> None:
        """Raise for a parameter that the library would ignore in silence."""

    def unfitted_copy(self, estimator: Any) -> Any:
        """Return a copy with the same parameters and, where that can be done, no fit."""
        from sklearn.base import clone

        return clone(estimator) if hasattr(estimator, "get_params") else copy.deepcopy(estimator)

    def learnt_attributes(self, estimator: Any) -> set[str]:
        """Return the names of the attributes that look as if `fit` had set them."""
        state = getattr(estimator, "__dict__", {})
        return {name for name, value in state.items() if name[-1] == "_" != name[0] and value is not None}

    def has_seen_rows(self, estimator: Any) -> bool:
        """Tell whether it has certainly been fitted on a table."""
        return hasattr(estimator, "n_features_in_")

    def seed(self, estimator: Any, seed: int) -> None:
        """Set its seed, unless the user has."""
        if getattr(estimator, "__dict__", {}).get("random_state", 0) is not None:
            return
        if hasattr(estimator, "split") and not getattr(estimator, "shuffle", True):
            return  # a splitter that does not shuffle refuses a seed
        estimator.random_state = seed

    def before_fit(self, estimator: Any) -> None:
        """Keep a fit to this worker's threads, and out of the user's folders."""

    def checking_fit(self) -> AbstractContextManager[None]:
        """Turn what the library only warns of, though it leaves a wrong number, into an error."""
        return nullcontext()

    def weighs_positive_class(self, estimator: Any) -> bool:
        """Tell whether a parameter treats the label code 1 differently from 0."""
        return False

    def adapts_fit_inputs(self, estimator: Any) -> bool:
        """Return whether `estimator.fit` may need other features, labels or arguments than a Pipeline passes on."""
        return bool(self.package)

    def feature_converter(self, estimator: Any, features: Any) -> Converter | None:
        """Return the function that brings rows like `features` into a form that it takes, if they are not."""
        return None

    def target_for(self, estimator: Any, features: Any, target: Array) -> Array:
        """Return the target in the type and shape that it takes."""
        return target

    def stopping_arguments(self, estimator: Any, features: Any, target: Array | None, weights: Array | None) -> Params:
        """Return the arguments that give `fit` the rows for early stopping."""
        accepted = parameters_of(estimator.fit)
        if "X_val" in accepted:
            return {"X_val": features, "y_val": target, "sample_weight_val": weights}
        if "eval_X" in accepted:
            arguments: Params = {"eval_X": features, "eval_y": target}
        elif "eval_set" in accepted or takes_any_keyword(accepted):
            arguments = {"eval_set": [(features, target)]}
        else:
            raise GateError("`early_stopping` needs an `eval_set`, which this model's `fit` does not take")
        for name in ("sample_weight_eval_set", "eval_sample_weight"):
            if weights is not None and name in accepted:
                arguments[name] = [weights]
        if "verbose" in accepted:
            arguments["verbose"] = False
        return arguments

    def query_arguments(self, estimator: Any, queries: Array, stopping_queries: Array | None, given: Params) -> Params:
        """Return the arguments of a ranker's `fit`, given its others and each row's query, which are in order."""
        accepted = parameters_of(estimator.fit)
        keyword = next(keyword for keyword in QUERY_KEYWORDS if keyword in accepted)

        def written(own: Array) -> Array:
            return np.unique(own, return_counts=True)[1] if keyword == "group" else own

        stopping = {} if stopping_queries is None else {f"eval_{keyword}": [written(stopping_queries)]}
        if not stopping.keys() <= accepted.keys():
            raise GateError("`early_stopping` cannot give this ranker the queries of the rows that it sets aside")
        return given | {keyword: written(queries)} | stopping

    def conventional(self, fitted: Any, method: str, answer: Any) -> Any:
        """Return a method's answer with the meaning that scikit-learn gives it, or raise if it has no such form."""
        return answer

    def get_method_overrides(self, fitted: Any) -> dict[str, MethodOverride | None]:
        """Return replacements for the methods that lack scikit-learn's meaning. None marks a method as unusable."""
        return {}

    def get_training_outputs(self, fitted: Any) -> dict[str, Any]:
        """Return, by method, the outputs for the training rows, where calling the method on them would be wrong."""
        return {}

    def get_error_distribution(self, fitted: Any) -> str:
        """Return the distribution that a regressor's loss assumes: "normal", "poisson", "gamma", or the loss's name."""
        return NORMAL

    def rounds_parameter(self, estimator: Any) -> str | None:
        """Return the parameter that counts its boosting rounds, if no round changes those before it."""
        return None

    def after_rounds(self, fitted: Any, method: str, features: Any, counts: list[int]) -> list[Any]:
        """Return what a method would give had boosting stopped after each of some rising numbers of rounds."""
        raise NotImplementedError

    def count_parameters(self, fitted: Any, features: Any) -> float | None:
        """Return its number of free parameters, if that can be derived."""
        return None

    def has_saved(self, path: str, head: bytes) -> bool:
        """Tell whether a file that starts with these bytes, or a folder, is in this library's own format."""
        return False

    def load(self, path: str, name: str) -> Any:
        """Return the model at a path that it `has_saved`. `name` is what messages call that."""
        raise NotImplementedError

    def companions(self, fitted: Any) -> list[str]:
        """Return the files that `load` has read beside the one that it was given."""
        return []

    def unwrapped(self, fitted: Any) -> Any:
        """Return the model that is to be asked for predictions."""
        return fitted

    def endpoint(self, fitted: Any) -> Endpoint | None:
        """Return how to call a fitted model that lacks scikit-learn's methods."""
        return None

    def remarks(self, fitted: Any) -> list[str]:
        """Return what a report should say about a model that was fitted elsewhere."""
        return []

    def input_count(self, fitted: Any) -> int | None:
        """Return the number of columns that it was fitted on, if it tells."""
        return getattr(fitted, "n_features_in_", None)

    def likely_names(self, fitted: Any) -> list[str]:
        """Return names for its columns that hold only if the data has them, where `input_names` gives none."""
        return []

    def input_names(self, fitted: Any) -> list[str] | None:
        """Return the columns that it was fitted on, or None if they had no names."""
        names = getattr(fitted, "feature_names_in_", None)
        if names is None or list(names)[:1] == ["Column_0"]:  # which a wrapped LightGBM makes up for an array
            return None
        return list(map(str, names))

    def get_optional_names(self, fitted: Any) -> set[str]:
        """Return the input columns that `fitted` can predict without."""
        return set()

    def recorded_name(self, column: str) -> str:
        """Return a column's name as `input_names` would give it."""
        return column

    def known_categories(self, fitted: Any, columns: list[str]) -> dict[str, Categories]:
        """Return those of its input columns that it takes as categories."""
        return {}

    def saved_converter(self, fitted: Any, features: Any) -> Converter | None:
        """As `feature_converter`, for a model that was fitted elsewhere."""
        return None


def text_as_categories(features: Any) -> Converter | None:
    """Return a converter that gives text columns the `category` type, with the categories of `features`."""
    if not isinstance(features, pd.DataFrame):
        return None
    text = features.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz", "category"])
    kinds = {name: text[name].astype("category").dtype for name in text}

    def convert(rows: pd.DataFrame) -> pd.DataFrame:
        known = {name: rows[name].where(rows[name].isin(kind.categories)).astype(kind) for name, kind in kinds.items()}
        return with_columns(rows, known)

    return convert if kinds else None


def without_characters(features: Any, forbidden: str) -> Converter | None:
    """Return a converter that renames the columns whose names a library refuses."""
    names = getattr(features, "columns", ())
    odd = {name: f"column_{place}" for place, name in enumerate(names) if set(str(name)) & set(forbidden)}
    return (lambda rows: rows.rename(columns=odd)) if odd else None


def in_turn(first: Converter | None, second: Converter | None) -> Converter | None:
    """Return one converter that does what two do."""
    if first is None or second is None:
        return first or second
    return lambda rows: second(first(rows))


def words_of(column: pd.Series, missing: str | None = "") -> pd.Series:
    """Return a column as text, with whole numbers written without a point."""
    codes, values = pd.factorize(column)
    words = pd.Series([*map(label_text, values.tolist()), missing], dtype=object)
    return words.take(codes).set_axis(column.index)


def whole_numbers(values: Array, kind: Any, column: str) -> Array:
    """Return numbers in an integer type, if that changes none of them."""
    with np.errstate(invalid="ignore"):
        converted = values.astype(kind)
    if not np.array_equal(converted, values):
        odd = values[converted != values][0]
        raise GateError(
            f"the model takes whole numbers in `{column}`, which holds {odd}", "Fill or round it as in training."
        )
    return converted


def with_columns(frame: pd.DataFrame, columns: dict[Any, pd.Series]) -> pd.DataFrame:
    """Return a frame with some columns replaced, whatever their names."""
    frame = frame.copy(deep=False)
    for name, column in columns.items():
        frame[name] = column
    return frame


def parse_error_distribution(loss: object) -> str:
    """Return the distribution behind a library's name for a regression loss, or that name if there is none."""
    name = str(getattr(loss, "__name__", loss))
    kind = name.casefold().removeprefix("reg:").removeprefix("count:").partition(":")[0]
    return NORMAL if kind in _SQUARED_LOSSES else kind if kind in ("poisson", "gamma") else name
