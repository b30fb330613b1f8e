"""How one step is given weights and groups."""

from dataclasses import dataclass, field

from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Params

WEIGHTS = "sample_weight"
GROUPS = "groups"


@dataclass(frozen=True)
class Route:
    """The keywords under which one step's `fit` takes weights and groups."""

    weights: list[str] = field(default_factory=list)
    takes_groups: bool = False
    needs_routing: bool = False  # scikit-learn's metadata routing must be on while it is fitted

    def arguments(self, weights: Array | None, groups: Array | None) -> Params:
        arguments: Params = dict.fromkeys(self.weights, weights)
        if self.takes_groups and groups is None:
            raise GateError("a step splits by group, but an earlier sampler makes rows that have none")
        return arguments | ({GROUPS: groups} if self.takes_groups else {})
