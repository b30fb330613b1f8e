"""The working tree's splits, applied to a revision's rows or restricted to the rows that both sides have."""

from dataclasses import dataclass

import numpy as np

from pytest_modelval.data.dataset import digest
from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes.splits import Split, Splits


@dataclass(kw_only=True)
class RestrictedSplits(Splits):
    """Splits that score only some rows. A round that would score none is left out."""

    inner: Splits
    is_scored: Array
    round_numbers: Array  # in `inner`

    @classmethod
    def create(cls, inner: Splits, is_scored: Array) -> RestrictedSplits:
        """Return `inner`, scoring only the rows of the mask `is_scored`."""
        numbers = np.arange(inner.rounds)
        if not is_scored.all():
            numbers = numbers[[is_scored[inner[number][1]].any() for number in range(inner.rounds)]]
        return cls(
            description=inner.description, rounds=len(numbers), inner=inner, is_scored=is_scored, round_numbers=numbers
        )

    def __getitem__(self, number: int) -> Split:
        training_rows, scored_rows = self.inner[int(self.round_numbers[number])]
        return training_rows, scored_rows[self.is_scored[scored_rows]]

    @property
    def one_pass(self) -> int | None:
        return self.inner.one_pass and (int(np.searchsorted(self.round_numbers, self.inner.one_pass)) or None)

    def fingerprint(self) -> str:
        return digest(self.inner.fingerprint(), self.is_scored)


@dataclass(frozen=True)
class Timeline:
    """The order in time of a revision's rows, and how the working tree's splits use it."""

    instants: Array
    is_forward: bool  # each round trains on the past
    gap: int = 0
    window: int | None = None

    def allows_training(self, rows: Array, scored_rows: Array) -> Array:
        """Return a mask of those of `rows` that are outside the period of `scored_rows`."""
        instants = self.instants[rows]
        if not self.is_forward:
            return ~np.isin(instants, self.instants[scored_rows])
        end = self.instants[scored_rows].min() - self.gap
        return np.asarray((instants < end) & (instants >= (end - self.window if self.window else 0)))


@dataclass(kw_only=True)
class MappedSplits(Splits):
    """A revision's rounds. Each trains on the shared training rows, and on those of its own that leak nothing."""

    inner: RestrictedSplits
    base_rows: Array  # for each row of the working tree, the revision's row, or a negative number
    own_rows: Array  # the training rows that only the revision has
    units: list[Array]  # for the revision's rows: codes that never straddle a split
    timeline: Timeline | None
    scores_training_rows: bool  # so that the model answers for exactly the rows that it was fitted on

    def __getitem__(self, number: int) -> Split:
        training_rows, scored_rows = (self.base_rows[rows] for rows in self.inner[number])
        own_rows = self.own_rows
        if not self.scores_training_rows:
            for codes in self.units:
                own_rows = own_rows[~np.isin(codes[own_rows], codes[scored_rows])]
            own_rows = own_rows[self.timeline.allows_training(own_rows, scored_rows)] if self.timeline else own_rows
        training_rows = np.concatenate([training_rows[training_rows >= 0], own_rows])
        if self.timeline:
            training_rows = training_rows[np.argsort(self.timeline.instants[training_rows], kind="stable")]
        return training_rows, training_rows if self.scores_training_rows else scored_rows

    @property
    def one_pass(self) -> int | None:
        return self.inner.one_pass

    def fingerprint(self) -> str:
        timeline = self.timeline and digest(*vars(self.timeline).values())
        return digest(self.inner.fingerprint(), self.base_rows, self.own_rows, *self.units, timeline)
