"""One set of parameters, built into steps, with all that is known of them before any fit."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.records.predictions import Array
from pytest_modelval.sources.inputs import Inputs
from pytest_modelval.sources.libraries.base import Library
from pytest_modelval.sources.native_pipeline import NativePipeline
from pytest_modelval.sources.route import Route
from pytest_modelval.sources.stages import Stage
from pytest_modelval.spec.schemes import SchemeEntry
from pytest_modelval.spec.tables import Model
from pytest_modelval.tasks.base import Task


@dataclass(frozen=True)
class LeftOut:
    """Each row's outputs from a fit on all the others, worked out without those fits."""

    outputs: dict[str, Array]
    is_doubtful: Array  # the rows for which only a real fit can tell
    difficulty: Array  # real fits confirm the row where this is highest
    tolerance: float


class Submodels(Protocol):
    """How one fit stands for all that have a smaller value of one parameter of the last step."""

    @property
    def parameter(self) -> str: ...

    def answers(self, fitted: Any, target: Array, method: str, features: Any, sizes: list[int]) -> dict[int, Any]:
        """Return what a method would give at each of some sizes, in rising order. Any that is in doubt is left out."""


def _call(estimator: Any, method: str, features: Any) -> Any:
    return getattr(estimator, method)(features)


def _never_implied(output: str, known: dict[str, Any]) -> None:
    return None


@dataclass(frozen=True)
class Calling:
    """How a model's methods are called. The defaults are the plain way, which shortcuts replace."""

    context: Callable[[], AbstractContextManager[Any]] = nullcontext  # of each fit and each prediction
    call: Callable[[Any, str, Any], Any] = _call
    implied_by: Callable[[str, dict[str, Any]], Any] = _never_implied  # an output, from those already known
    runs_own_code: bool = True  # which may draw from the global generators, or change its arguments


@dataclass(frozen=True)
class Recipe:
    """Everything that fitting one candidate needs. A shortcut turns it into a faster one with the same results."""

    data: Dataset
    task: Task
    model: Model
    scheme: SchemeEntry
    stages: list[Stage]
    inputs: Inputs
    is_library_only: bool  # it runs no code of the user's, and reads no column's name
    code_order: Array | None  # the labels, if the last step takes their positions instead
    routes: list[Route]
    libraries: set[Library]  # of the last step and its members
    converts: list[Any]  # the members of the last step whose libraries may want the earlier steps' output changed
    calling: Calling = field(default_factory=Calling)
    native_pipeline: NativePipeline | None = None  # None if the steps are fitted one at a time
    shares_steps: bool = False  # between the candidates of a search
    submodels: Submodels | None = None
    solve_left_out: Callable[[], LeftOut | None] | None = None
    solver_note: str = ""
    notes: tuple[str, ...] = ()  # for the report

    @property
    def templates(self) -> list[Any]:
        """The unfitted steps that are switched on."""
        return [stage.template for stage in self.stages if stage.template is not None]
