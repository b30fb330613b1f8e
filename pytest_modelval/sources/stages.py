"""Builds a [model] table, with any parameters laid over it, into a list of unfitted, seeded steps."""

import copy
import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pytest_modelval.sources import refitting, traits
from pytest_modelval.sources.artifact import load_artifact
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.spec.problems import GateError, listing, suggestion
from pytest_modelval.spec.tables import Model, Params, Step
from pytest_modelval.usercode.bundled_code import BundledCode
from pytest_modelval.usercode.faults import blaming
from pytest_modelval.usercode.objects import (
    argument,
    build,
    import_object,
    is_instance,
    parameters_of,
    takes_any_keyword,
)
from pytest_modelval.usercode.randomness import seed_globally


@dataclass(frozen=True)
class Stage:
    """One unfitted step."""

    name: str
    template: Any  # None for a step that a search has switched off
    columns: str | list[str] | None = None
    is_stateless: bool = False
    must_keep_its_fit: bool = False  # it came fitted, and copying cannot undo that
    is_automatic: bool = False  # it is `preprocess = "auto"`
    make: Callable[[], Any] | None = None  # a shortcut's way to what `fresh` gives
    pipeline: Any = None  # the user's Pipeline that it is a step of

    def fresh(self) -> Any:
        """Return a copy that is ready to be fitted."""
        if self.make:
            return self.make()
        estimator = unfitted_copy(self.template)
        for member in traits.held_objects(estimator):
            library_of(member).before_fit(member)
        return estimator

    @property
    def is_sampler(self) -> bool:
        """Whether it changes the training rows, and leaves others alone."""
        return hasattr(self.template, "fit_resample")

    @property
    def column_names(self) -> list[str]:
        """The columns that it replaces; none if it takes all."""
        return [self.columns] if isinstance(self.columns, str) else self.columns or []


def unfitted_copy(estimator: Any) -> Any:
    """Return a copy of an estimator without its fit. A pipeline's steps are each copied in their library's way."""
    if not traits.is_pipeline(estimator):
        return library_of(estimator).unfitted_copy(estimator)
    pipeline = copy.copy(estimator)
    pipeline.steps = [(name, unfitted_copy(step) if hasattr(step, "fit") else step) for name, step in estimator.steps]
    return pipeline


class Blueprint:
    """Makes the steps of one [model] table, for any candidate's parameters."""

    def __init__(self, model: Model, saved_params: Params, seed: int, folder: str, may_be_frozen: bool) -> None:
        self._model = model
        self._seed = seed
        self._folder = folder
        self._params = model.params | saved_params
        self._may_be_frozen = may_be_frozen
        self._built: dict[str, Any] = {}
        self._copied_with_a_fit: set[type] = set()
        self.bundled_code = BundledCode()
        self.base = self.stages({})

    def stages(self, candidate: Params) -> list[Stage]:
        """Return the steps with a candidate's parameters laid over their own."""
        params = self._params | candidate
        seed_globally(self._seed)
        with blaming("building the model"):
            stages = self._from_steps(self._model.steps, params) if self._model.steps else self._from_one(params)
            for stage in stages:
                _check_role(stage, is_last=stage is stages[-1])
                _seed(stage.template, self._seed)
                _check_parameters(stage.template)
            for name, value in self._model.fit_params.items():
                if not self._may_be_frozen:
                    refitting.check_nothing_frozen([argument(value)], f"`fit_params.{name}`")
        return [replace(stage, must_keep_its_fit=self._carries_a_fit(stage.template)) for stage in stages]

    def _carries_a_fit(self, template: Any) -> bool:
        return type(template) in self._copied_with_a_fit and not self._model.refit

    def _from_one(self, params: Params) -> list[Stage]:
        path = self._model.estimator or self._model.load
        if path is None:
            assert self._model.artifact
            if "" not in self._built:
                load = partial(load_artifact, self._model.artifact, self._folder, any_version=True)
                saved = self.bundled_code.load(load).model
                self._built[""] = library_of(saved).unwrapped(saved)
            estimator = self._configured(self._built[""], "the saved model", params)
        else:
            own_prefix = _default_name(import_object(path)) + "__"
            estimator = self._make(path, {name.removeprefix(own_prefix): value for name, value in params.items()})
        if traits.is_pipeline(estimator) and not self._transforms_fit_params(estimator):
            return [Stage(name, _unless_off(step), pipeline=estimator) for name, step in estimator.steps]
        return [Stage(_default_name(estimator), estimator)]

    def _transforms_fit_params(self, pipeline: Any) -> bool:
        """Return whether `pipeline.transform_input` names one of `fit_params`, which only its own `fit` honors."""
        return not self._model.fit_params.keys().isdisjoint(pipeline.transform_input or ())

    def _from_steps(self, steps: list[Step], params: Params) -> list[Stage]:
        names = self._step_names(steps)
        for name in params:
            if name.partition("__")[0] not in names:
                raise GateError(f"`{name}` names no step", f"Write step__parameter. The steps are {listing(names)}.")
        stages = []
        for name, step in zip(names, steps, strict=True):
            own = {key.removeprefix(f"{name}__"): value for key, value in params.items() if key.startswith(f"{name}__")}
            if name not in params:
                estimator = self._make(step.estimator, step.params | own)
            elif (estimator := _unless_off(argument(params[name], seed=self._seed))) is not None:
                estimator = self._configured(estimator, name, own)
            stages.append(Stage(name, estimator, step.columns, step.stateless))
        return stages

    def _step_names(self, steps: list[Step]) -> list[str]:
        """As make_pipeline names them."""
        defaults = [step.name or _default_name(self._make(step.estimator, step.params)) for step in steps]
        total = Counter(defaults)
        seen = Counter[str]()
        names = []
        for step, name in zip(steps, defaults, strict=True):
            seen[name] += 1
            if step.name and (total[name] > 1 or "__" in name):
                raise GateError(f"the step name `{name}` must be unique, and without `__`")
            names.append(f"{name}-{seen[name]}" if total[name] > 1 else name)
        return names

    def _make(self, path: str, params: Params) -> Any:
        """A factory gets the parameters that it names, and the estimator that it returns gets the rest."""
        source = import_object(path)
        accepted = parameters_of(source)
        takes_all = inspect.isclass(source) or takes_any_keyword(accepted)
        direct = {
            name: value
            for name, value in params.items()
            if "__" not in name and not is_instance(source) and (takes_all or name in accepted)
        }
        key = repr((path, direct))
        if key not in self._built:
            self._built[key] = self.bundled_code.load(partial(build, path, direct, self._seed))
        rest = {name: value for name, value in params.items() if name not in direct}
        return self._configured(self._built[key], path, rest, is_new=inspect.isclass(source))

    def _configured(self, original: Any, source: str, params: Params, is_new: bool = False) -> Any:
        if not hasattr(original, "fit") and not hasattr(original, "fit_resample"):
            raise GateError(f"{source} gave a {type(original).__name__}, which has no `fit` method")
        estimator = self._without_fit(original, source, is_new)
        # A replaced step must be in place before its own parameters are set.
        for name in sorted(params, key=lambda name: name.count("__")):
            known = traits.parameters(estimator)
            _check_name(estimator, known, name, source)
            estimator.set_params(**{name: argument(params[name], known.get(name), self._seed)})
        if any(isinstance(value, dict | list) for value in params.values()):  # which may have brought a fitted model
            estimator = self._without_fit(estimator, f"{source}, with its `params`,", is_new)
        return estimator

    def _without_fit(self, original: Any, source: str, is_new: bool) -> Any:
        estimator = unfitted_copy(original)
        # `clone` discards a fit; a plain copy does not. Nor does either discard what a constructor loads.
        is_plain_copy = not (is_new or hasattr(estimator, "get_params"))
        keeps_its_fit = is_plain_copy and bool(library_of(estimator).learnt_attributes(estimator))
        if not self._may_be_frozen:
            refitting.check_nothing_frozen(estimator, source, keeps_its_fit or estimator is original)
        if not self._model.refit:
            refitting.check_not_refitted(original, estimator, source)
        if keeps_its_fit:
            self._copied_with_a_fit.add(type(estimator))
        return estimator


def _check_name(estimator: Any, known: Params, name: str, source: str) -> None:
    """Ask the innermost estimator that a `step__name` leads to."""
    owner = estimator
    own_name = name
    parts = name.split("__")
    for cut in range(1, len(parts)):
        inner = known.get("__".join(parts[:cut]))
        if hasattr(inner, "set_params") and hasattr(inner, "fit"):
            owner = inner
            own_name = "__".join(parts[cut:])
    library = library_of(owner)
    if name not in known and not library.accepts(owner, own_name):
        prefix = name.removesuffix(own_name)
        names = [*known, *(prefix + other for other in sorted(library.parameter_names(owner)))]
        raise GateError(f"{source} has no parameter `{name}`", suggestion(name, names))


def _check_parameters(estimator: Any) -> None:
    for member in traits.held_objects(estimator):
        library_of(member).check_parameters(member)
        spaces = getattr(member, "param_grid", None) or getattr(member, "param_distributions", None) or []
        for space in [spaces] if isinstance(spaces, dict) else spaces:  # of the user's own search
            first = {name: values[0] if isinstance(values, list | tuple) else 1 for name, values in space.items()}
            _check_parameters(unfitted_copy(member.estimator).set_params(**copy.deepcopy(first)))


def _default_name(source: Any) -> str:
    return (source.__name__ if inspect.isclass(source) else type(source).__name__).lower()


def _unless_off(step: Any) -> Any:
    return None if isinstance(step, str) and step == "passthrough" else step


def _check_role(stage: Stage, is_last: bool) -> None:
    methods = (
        ("predict", "predict_proba", "decision_function", "fit_predict") if is_last else ("transform", "fit_resample")
    )
    if (is_last or stage.template is not None) and not any(hasattr(stage.template, method) for method in methods):
        if is_last and hasattr(type(stage.template), "predict"):
            return  # a meta-estimator may show its methods only once it is fitted
        raise GateError(f"the {'last ' * is_last}step, {stage.name}, has no `{methods[0]}` method")
    if stage.is_sampler and stage.is_stateless:
        raise GateError(f"the sampler {stage.name} changes the training rows, so it is not stateless")
    if stage.is_sampler and stage.columns:
        raise GateError(f"the sampler {stage.name} works on whole rows, so it takes no `columns`")


def _seed(estimator: Any, seed: int) -> None:
    parameters = traits.parameters(estimator)
    # get_params shows neither a splitter's seed, nor that of a class without it.
    for member in (estimator, *parameters.values(), *traits.held_objects(estimator)):
        if not inspect.isclass(member):
            library_of(member).seed(member, seed)
    unset = [name for name, value in traits.parameters(estimator).items() if value is None]
    for name in unset:
        owner = parameters.get(name.rpartition("__")[0], estimator)
        if name.rpartition("__")[2] == "random_state" and "random_state" not in getattr(owner, "__dict__", {}):
            estimator.set_params(**{name: seed})
