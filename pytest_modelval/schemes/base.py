"""The interface of a scheme, and the rows that it divides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes.splits import Split, Splits
from pytest_modelval.spec import schemes
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Splitting


@dataclass
class Population:
    """The rows to divide. Splits count positions within `rows`, which may repeat under an outer bootstrap."""

    data: Dataset
    rows: Array
    table: Splitting
    seed: int

    def __len__(self) -> int:
        return len(self.rows)

    def of(self, values: Array | None) -> Array | None:
        """Return these rows' values, from one for each row of the data set."""
        return None if values is None else values[self.rows]

    @cached_property
    def units(self) -> Array | None:
        """For each row, the set of rows that it must stay with: its group, its instant and its own copies."""
        ties = [codes[self.rows] for codes in (self.data.groups, self.data.instants) if codes is not None]
        if not ties and np.bincount(self.rows).max() > 1:
            ties = [self.rows]
        ties = [(np.cumsum(np.bincount(codes) > 0) - 1)[codes] for codes in ties]  # numbered without gaps
        if not ties:
            return None
        if len(ties) == 2:
            return _connected(*ties)
        is_one_row_each = self.data.groups is None and ties[0].max() + 1 == len(self)
        return None if is_one_row_each else ties[0]

    @property
    def unit_count(self) -> int:
        """How many units there are to divide."""
        return len(self) if self.units is None else int(self.units.max()) + 1

    @property
    def unit_name(self) -> str:
        """What messages call a unit."""
        if self.units is None:
            return "row"
        return "instant" if self.data.groups is None else "group"

    @property
    def shuffles(self) -> bool:
        """Whether rows are shuffled before they are divided."""
        if self.table.shuffle is None:
            return self.data.instants is None
        return self.table.shuffle

    def strata(self, by_default: bool = True) -> Array | None:
        """Return each row's class, if the splits are to keep the classes' shares."""
        if self.table.stratify and self.data.strata is None:
            raise GateError(f"`stratify` needs classes, but this is {self.data.task}", "Remove it.")
        is_wanted = by_default if self.table.stratify is None else self.table.stratify
        return self.of(self.data.strata) if is_wanted else None

    def describe(self, name: str, strata: Array | None) -> str:
        """Return a scheme's name as reports give it."""
        grouped = name if self.units is None else f"grouped {name}"
        return grouped if strata is None else f"stratified {grouped}"

    def splitter(self, plain_name: str, strata: Array | None) -> Any:
        """Return the grouped or stratified kind of one of scikit-learn's splitters."""
        from sklearn import model_selection

        name = plain_name if self.units is None else f"Group{plain_name}"
        return getattr(model_selection, name if strata is None else f"Stratified{name}")

    def check_apart(self, split: Split, sides: str) -> None:
        """Refuse a split that was made elsewhere if it parts a row, a group or an instant."""
        data = self.data
        train = self.rows[split[0]]
        test = self.rows[split[1]]
        if not (len(train) and len(test)):
            raise GateError(f"one of {sides} is empty")
        for noun, codes in (("row", np.arange(len(data))), ("group", data.groups), ("instant", data.instants)):
            if (
                codes is not None
                and (shared := (np.bincount(codes[train], minlength=codes.max() + 1) > 0)[codes[test]]).any()
            ):
                raise GateError(
                    f"{sides} share the {noun} at {data.table.origin.place(test[shared.argmax()])}",
                    f"No {noun} may be both trained on and scored.",
                )


class Scheme(ABC):
    """A way to divide rows between training and scoring."""

    facts: schemes.SchemeEntry

    @abstractmethod
    def split(self, population: Population) -> Splits:
        """Return the rounds. A `ValueError` means that the rows are too few."""


def _connected(groups: Array, instants: Array) -> Array:
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    offset = groups.max() + 1
    nodes = offset + instants.max() + 1
    links = coo_matrix((np.ones(len(groups), bool), (groups, instants + offset)), shape=(nodes, nodes))
    return np.asarray(connected_components(links, directed=False)[1][groups])
