"""An estimator or a pipeline, fitted afresh in each round."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pytest_modelval.data.dataset import Dataset, digest
from pytest_modelval.records.job import Job
from pytest_modelval.records.predictions import Array, Outputs
from pytest_modelval.sources.base import Attachment, Family, Source
from pytest_modelval.sources.building import RecipeBuilder
from pytest_modelval.sources.families import SizedFamily, family_key
from pytest_modelval.sources.fitted import FittedEstimator
from pytest_modelval.sources.left_out import confirmed
from pytest_modelval.sources.recipe import Recipe
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.sources.stages import Blueprint
from pytest_modelval.sources.stateless import StatelessSteps
from pytest_modelval.sources.training import Training
from pytest_modelval.spec import sources
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Model, Params
from pytest_modelval.tasks.base import Task
from pytest_modelval.usercode.randomness import seed_globally


class Estimator(Source):
    """The one source that trains, and so the one that can be searched."""

    facts = sources.ESTIMATOR

    def __init__(self, job: Job, model: Model, saved_params: Params) -> None:
        super().__init__(job, model, saved_params)
        is_scored_on_unseen_rows = job.dataset.test is not None or job.dataset.held_out
        self._blueprint = Blueprint(model, saved_params, job.model_seed, job.folder, is_scored_on_unseen_rows)

    @property
    def description(self) -> str:
        names = [type(estimator).__name__ for estimator in self.estimators]
        return " + ".join(["auto", *names] if self.model.preprocess else names)

    @property
    def estimators(self) -> list[Any]:
        return [stage.template for stage in self._blueprint.base if stage.template is not None]

    def load(self, data: Dataset, task: Task) -> dict[str, Any]:
        return {}  # for what its stateless steps will make

    def attach(self, attachment: Attachment) -> None:
        super().attach(attachment)
        scheme = self.job.validation.facts
        model = self.model
        if scheme.scores_out_of_bag and model.search:
            problem = "a search would choose parameters with the out-of-bag rows"
            raise GateError(problem, 'Use scheme = "bootstrap" or "kfold".')
        if model.params_from and not model.search and not scheme.is_one_split:
            self.notes.append(f"if {model.params_from} was tuned on these rows, the scores flatter it")
        self._builder = RecipeBuilder(self.data, self.task, model, scheme)
        self._speed_up = attachment.speed_up
        self._stateless = StatelessSteps({} if attachment.loaded is None else attachment.loaded, self.job.model_seed)
        self._recipes: dict[str, Recipe] = {}
        self._family_keys: dict[str, str | None] = {}
        self._confirmed: dict[str | None, dict[str, bool]] = {}  # by family
        self.notes += self.recipe({}).notes

    def recipe(self, candidate: Params) -> Recipe:
        """Return the steps for a candidate's parameters, building them the first time."""
        key = repr(candidate)
        if key not in self._recipes:
            stages = self._blueprint.stages(candidate) if candidate else self._blueprint.base
            recipe = self._builder.build(stages)
            recipe = replace(recipe, calling=replace(recipe.calling, context=self._blueprint.bundled_code.activate))
            self._recipes[key] = self._speed_up(self._after_stateless_steps(recipe, candidate))
        return self._recipes[key]

    def _after_stateless_steps(self, recipe: Recipe, candidate: Params) -> Recipe:
        names = {stage.name for stage in recipe.stages if stage.is_stateless}
        if not names or self.job.measures_the_model:  # a timing or a size takes in every step
            return recipe
        shaping = {name: value for name, value in candidate.items() if name.partition("__")[0] in names}
        return self._stateless.done(recipe, repr(shaping))

    def fit(self, rows: Array, candidate: Params, shared: SharedSteps | None = None) -> FittedEstimator:
        recipe = self.recipe(candidate)
        seed_globally(self.job.model_seed)
        training = Training(recipe, rows, self.job.validation.seed)
        if shared and recipe.shares_steps:
            return training.run(shared, self.stage_keys(candidate))
        return training.run()

    def families(self, candidates: list[Params]) -> list[list[int]]:
        found: dict[str | int, list[int]] = {}
        # Candidates that share their early steps run side by side, so that those are fitted once.
        for index in sorted(range(len(candidates)), key=lambda at: self.stage_keys(candidates[at])):
            found.setdefault(self._family_key(candidates[index]) or index, []).append(index)
        return list(found.values())

    def family(self, rows: Array, members: list[Params], shared: SharedSteps) -> Family:
        if len(members) < 2:
            return super().family(rows, members, shared)
        verdicts = self._confirmed.setdefault(self._family_key(members[0]), {})
        return SizedFamily(partial(self.fit, rows, shared=shared), self.recipe, members, verdicts)

    def _family_key(self, candidate: Params) -> str | None:
        if repr(candidate) not in self._family_keys:
            keys = self.stage_keys(candidate)
            self._family_keys[repr(candidate)] = family_key(self.recipe(candidate), keys) if keys else None
        return self._family_keys[repr(candidate)]

    def check_candidate(self, candidate: Params) -> None:
        self.recipe(candidate)

    @property
    def candidates_share_work(self) -> bool:
        recipe = self.recipe({})
        return len(recipe.stages) > 1 or recipe.submodels is not None

    def stage_keys(self, candidate: Params) -> list[str]:
        """Return what shapes the features as they are given, and then after each step but the last."""
        try:
            recipe = self.recipe(candidate)
        except GateError:
            return []  # reported when it is fitted
        # A candidate's own steps count, since a factory's parameter may add or remove some.
        names = [stage.name for stage in recipe.stages]
        first_changed = {parameter: self._first_stage_changed_by(parameter, names) for parameter in candidate}
        keys = [str(id(recipe.inputs.features))]
        for index, stage in enumerate(recipe.stages[:-1]):
            shaping = {name: value for name, value in candidate.items() if first_changed[name] <= index}
            settings = stage.template if stage.is_automatic else None  # which depend on the next step
            keys.append(repr((stage.name, shaping, settings, recipe.routes[index])))
        return keys

    def _first_stage_changed_by(self, parameter: str, names: list[str]) -> int:
        step, reaches_in, _ = parameter.partition("__")
        if step in names and (reaches_in or self.model.steps):
            return names.index(step)
        # A factory's own parameter may change any step, whatever it is called.
        return 1 if self.model.preprocess else 0

    @property
    def may_predict_left_out(self) -> bool:
        return self.recipe({}).solve_left_out is not None

    def predict_left_out(self) -> Outputs | None:
        recipe = self.recipe({})
        solved = recipe.solve_left_out() if recipe.solve_left_out else None
        if solved is None:
            return None
        rows = np.arange(self.data.training_rows)

        def refit_without(row: int) -> Outputs:
            model = self.fit(np.delete(rows, row), {})
            return model.predict(model.features_of(rows[[row]]), solved.outputs)

        outputs = confirmed(solved, refit_without)
        return outputs and replace(outputs, notes=(recipe.solver_note,))

    def fingerprint(self) -> str:
        inputs = self.recipe({}).inputs
        data = self.data
        kinds = data.table.frame.dtypes[list(data.features.values())].tolist()
        return digest(inputs.fingerprint(), list(data.features), list(map(str, kinds)), data.came_as_array)

    def advice(self, complaint: str) -> str:
        if self.data.target_parts and "1d array" in complaint:
            wrapper = "MultiOutputRegressor" if self.data.classes is None else "MultiOutputClassifier"
            return f"It predicts one target. Wrap it in sklearn.multioutput.{wrapper}."
        return self.recipe({}).inputs.advice(complaint)
