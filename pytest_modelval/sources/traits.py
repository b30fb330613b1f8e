"""Questions about an estimator object, asked through public attributes only."""

import functools
import inspect
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

_MOST_ITEMS = 200  # of one container, which may be a vocabulary
_NAME_AWARE = ("ColumnTransformer", "FunctionTransformer", "FunctionSampler", "SMOTENC")


def package_of(value: Any) -> str:
    """Return the top-level package that defines a value's class."""
    return str(getattr(value, "__module__", None) or type(value).__module__).partition(".")[0]


def is_exactly(estimator: Any, *names: str) -> bool:
    """Whether it is one of scikit-learn's own classes, and no subclass."""
    return package_of(estimator) == "sklearn" and type(estimator).__name__ in names


def parameters(estimator: Any) -> dict[str, Any]:
    """Return an estimator's own parameters."""
    return dict(estimator.get_params(deep=True)) if hasattr(estimator, "get_params") else {}


def family(estimator: Any) -> Iterator[Any]:
    """The estimator, and every estimator within its parameters."""
    yield estimator
    yield from (value for value in parameters(estimator).values() if hasattr(value, "fit"))


def tags(estimator: Any) -> Any:
    """Return an estimator's scikit-learn tags, if it has any."""
    try:
        return estimator.__sklearn_tags__()
    except AttributeError, TypeError:
        return None


def is_pipeline(estimator: Any) -> bool:
    """Tell whether it is scikit-learn's or imbalanced-learn's own Pipeline."""
    return type(estimator).__name__ == "Pipeline" and package_of(estimator) in ("sklearn", "imblearn")


def last_step(estimator: Any) -> Any:
    """Return the step of a pipeline that predicts, or any other estimator itself."""
    return estimator.steps[-1][1] if is_pipeline(estimator) else estimator


def is_search(estimator: Any) -> bool:
    """Tell whether it is GridSearchCV or one of its kin."""
    return all(hasattr(estimator, name) for name in ("estimator", "cv", "refit"))


def wrapped_by(estimator: Any) -> list[Any]:
    """Return the estimators to which a search, a calibrator or a committee hands its features as they are."""
    if package_of(estimator) not in ("sklearn", "imblearn") and not is_search(estimator):
        return []
    if hasattr(estimator, "estimators_samples_") or "n_estimators" in getattr(estimator, "__dict__", {}):
        return []  # bagging and boosting give their members plain arrays
    if hasattr(estimator, "calibrated_classifiers_"):
        return [member.estimator for member in estimator.calibrated_classifiers_]
    for name in ("best_estimator_", "regressor_", "estimator_", "estimators_", "regressor", "estimator"):
        if (inner := getattr(estimator, "__dict__", {}).get(name)) is not None:
            return list(inner) if isinstance(inner, list) else [inner]
    named = (
        getattr(estimator, "__dict__", {}).get("estimators")
        or getattr(estimator, "__dict__", {}).get("transformer_list")
        or []
    )
    return [member for _, member in named if hasattr(member, "fit")]


def receivers(estimator: Any) -> list[Any]:
    """Return the estimators that are the first to look at the features given to this one."""
    steps = [step for _, step in getattr(estimator, "steps", ()) if hasattr(step, "fit")]
    inner = steps[:1] or wrapped_by(estimator)
    return [receiver for member in inner for receiver in receivers(member)] or [estimator]


def find_predictors(estimator: Any) -> list[Any]:
    """Return the innermost estimators whose predictions `estimator` returns or combines."""
    if hasattr(estimator, "steps"):
        return find_predictors(estimator.steps[-1][1])
    final = getattr(estimator, "final_estimator_", None)
    members = [final] if final is not None else wrapped_by(estimator) or getattr(estimator, "estimators_", [])[:1]
    members = [member for member in members if hasattr(member, "predict")]
    return [predictor for member in members for predictor in find_predictors(member)] or [estimator]


def reads_documents(estimator: Any) -> bool:
    """Tell whether it takes one dimension of text, as vectorizers do."""
    inputs = getattr(tags(receivers(estimator)[0]), "input_tags", None)
    return bool(inputs and inputs.string and not inputs.two_d_array)


def is_pairwise(estimator: Any) -> bool:
    """Tell whether its features are a kernel or distances, with a column for each training row."""
    return bool(getattr(getattr(tags(receivers(estimator)[0]), "input_tags", None), "pairwise", False))


def accepts_sparse(estimator: Any) -> bool:
    """Tell whether an estimator takes a sparse matrix."""
    return bool(getattr(getattr(tags(estimator), "input_tags", None), "sparse", False))


def ignores_names(estimator: Any, columns: set[str]) -> bool:
    """Whether it gives the same result for a plain array as for a frame."""
    members = [*family(estimator), *held_objects(estimator)]  # a FrozenEstimator's parameters omit its members
    if any(hasattr(member, "feature_names_in_") for member in members):
        return False
    if any(package_of(member) not in ("sklearn", "imblearn", "xgboost") for member in members):
        return False
    if any(type(member).__name__ in _NAME_AWARE for member in members):
        return False
    for value in parameters(estimator).values():
        if callable(value) and package_of(value) not in ("sklearn", "numpy", "builtins"):
            return False
        if isinstance(value, list | tuple | dict) and any(name in repr(value) for name in map(repr, columns)):
            return False
    return True


def leaves_arguments_alone(estimator: Any) -> bool:
    """Whether it is made of library classes that neither draw random numbers to predict nor work in place."""
    for member in held_objects(estimator):
        settings = getattr(member, "__dict__", {})
        is_library = package_of(member) in ("sklearn", "xgboost", "lightgbm", "catboost")
        calls_out = any(
            inspect.isroutine(value) and package_of(value) not in ("sklearn", "numpy") for value in settings.values()
        )
        if (
            not is_library
            or calls_out
            or settings.get("copy") is False
            or is_exactly(member, "DummyClassifier", "FunctionTransformer")
        ):
            return False
    return True


def held_objects(root: Any) -> Iterator[Any]:
    """Yield every estimator that can be reached from a value: through attributes, containers and bound methods."""
    waiting = [root]
    seen = {}
    while waiting:
        value = waiting.pop()
        if id(value) in seen or inspect.isclass(value) or inspect.ismodule(value):
            continue
        seen[id(value)] = value
        children: Iterable[Any] = ()
        if isinstance(value, dict | list | tuple):
            children = itertools.islice(value.values() if isinstance(value, dict) else value, _MOST_ITEMS)
        elif inspect.ismethod(value):
            children = [value.__self__]
        elif isinstance(value, functools.partial):
            children = [value.func, value.args, value.keywords]
        elif hasattr(type(value), "fit") or hasattr(type(value), "predict"):
            yield value
            children = getattr(value, "__dict__", {}).values()
        waiting += reversed(list(children))
