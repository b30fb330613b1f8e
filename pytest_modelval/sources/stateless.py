"""Runs the steps that learn nothing once, on all rows."""

from dataclasses import replace
from functools import partial
from typing import Any

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.sources.columns import Blocks
from pytest_modelval.sources.inputs import Inputs
from pytest_modelval.sources.prefix import Prefix, TrainingRows, copy_of
from pytest_modelval.sources.recipe import Recipe
from pytest_modelval.sources.stages import Stage
from pytest_modelval.sources.stateless_check import as_features, check_is_stateless
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.deadline import SECONDS_TO_LOAD, within_timeout
from pytest_modelval.usercode.faults import blaming
from pytest_modelval.usercode.randomness import seed_globally
from pytest_modelval.usercode.threads import using_threads


class StatelessSteps:
    """One model's stateless steps, for each of the settings that a search gives them."""

    def __init__(self, outputs: dict[str, Any], seed: int) -> None:
        """`outputs` gains all rows' features, by setting. What it has when the job is prepared reaches every worker."""
        self._outputs = outputs
        self._seed = seed
        self._inputs: dict[str, Inputs] = {}

    def done(self, recipe: Recipe, key: str) -> Recipe:
        """Return a recipe that starts where its stateless steps end. `key` is all that shapes those."""
        names = [stage.name for stage in recipe.stages if stage.is_stateless]
        for parameter in recipe.model.fit_params:
            if parameter.partition("__")[0] in names:
                raise GateError(f"`fit_params.{parameter}` is for a stateless step, which learns nothing")
        if key not in self._outputs:
            self._outputs[key] = self._run(recipe, recipe.data, is_checked=True)
        if key not in self._inputs:
            self._inputs[key] = Inputs(self._outputs[key], recipe.data, partial(self._run, recipe))
        stages = [replace(stage, template=None) if stage.is_stateless else stage for stage in recipe.stages]
        return replace(recipe, stages=stages, inputs=self._inputs[key], is_library_only=False)

    def _run(self, recipe: Recipe, data: Dataset, is_checked: bool = False) -> Any:
        features = recipe.inputs.features if is_checked else recipe.inputs.form(data)
        for index, stage in enumerate(recipe.stages):
            if not stage.is_stateless or stage.template is None:
                continue
            fit = partial(_fitted, stage, any(later.columns for later in recipe.stages[index + 1 :]))
            activity = f"the stateless step {stage.name}"
            seed_globally(self._seed)
            with using_threads(recipe.model.threads), within_timeout(activity, SECONDS_TO_LOAD), blaming(activity):
                fitted = fit(copy_of(features))
                output = as_features(fitted.rows.features)
                if output.shape[0] != len(data) or (isinstance(output, Blocks) and not output.are_aligned):
                    raise GateError(f"{activity} did not return one row for each of {len(data):,}")
                if is_checked:
                    check_is_stateless(stage.name, fit, fitted, features, output)
            features = output
        return features


def _fitted(stage: Stage, keeps_names: bool, features: Any) -> Prefix:
    start = Prefix(TrainingRows(features, None, None, None), lambda given: given)
    return start.then(stage, lambda _: {}, keeps_names)
