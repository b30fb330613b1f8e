"""Sequences of splits that give any round by its number and keep no table of indices."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pytest_modelval.data.dataset import digest
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError

Split = tuple[Array, Array]


@dataclass(kw_only=True)
class Splits(ABC):
    """The rounds of one scheme on one data set."""

    description: str
    rounds: int

    @abstractmethod
    def __getitem__(self, number: int) -> Split:
        """The training rows and the scored rows."""

    @property
    def one_pass(self) -> int | None:
        """How many of the first rounds score no row twice and cover all that any round does, if some do."""
        return None

    def scored_rows(self, rows_in_all: int) -> Array:
        """Return the rows that any round scores."""
        is_scored = np.zeros(rows_in_all, bool)
        for number in range(self.one_pass or self.rounds):
            is_scored[self[number][1]] = True
            if is_scored.all():
                break
        return np.flatnonzero(is_scored)

    def fingerprint(self) -> str:
        """Return a digest that is the same for two runs only if they split alike."""
        return digest(self.rounds, *self[0])

    def without_library_objects(self) -> Splits:
        """Return the same splits in a form that holds only arrays and built-in types."""
        return self


@dataclass(kw_only=True)
class Listed(Splits):
    """Splits that are held in full."""

    pairs: list[Split]

    @classmethod
    def of_all_rows(cls, count: int, description: str) -> Listed:
        """Return one round that trains on every row and scores every row."""
        rows = np.arange(count)
        return cls(description=description, rounds=1, pairs=[(rows, rows)])

    def __getitem__(self, number: int) -> Split:
        return self.pairs[number]

    def fingerprint(self) -> str:
        return digest(*(digest(*pair) for pair in self.pairs))


@dataclass(kw_only=True)
class Folds(Splits):
    """Splits in which each repeat holds every row out once."""

    fold_of: Array  # for each repeat, each row's fold

    @classmethod
    def numbered(cls, fold_of: Array, description: str) -> Folds:
        """Return one round for each fold number from 0."""
        if fold_of.min() == fold_of.max():
            raise ValueError("there is one fold, which leaves nothing to train on")
        return cls(description=description, rounds=int(fold_of.max()) + 1, fold_of=fold_of[np.newaxis])

    def __getitem__(self, number: int) -> Split:
        repeat, fold = divmod(number, self.one_pass)
        held_out = self.fold_of[repeat] == fold
        return np.flatnonzero(~held_out), np.flatnonzero(held_out)

    @property
    def one_pass(self) -> int:
        return self.rounds // len(self.fold_of)

    def fingerprint(self) -> str:
        return digest(self.fold_of)


def without_groups_of(test: Array, train: Array, groups: Array | None) -> Array:
    """Return the training rows whose groups are not among the scored rows."""
    if groups is None:
        return train
    train = train[~np.isin(groups[train], groups[test])]
    if not len(train):
        raise GateError(
            "every group in the training rows also occurs in the later, scored rows",
            "No group may straddle a split. To forecast known groups, remove `dataset.groups`.",
        )
    return train
