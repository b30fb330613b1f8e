"""Rolling-origin validation."""

from dataclasses import dataclass

import numpy as np

from pytest_modelval.data.dataset import digest
from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Split, Splits, without_groups_of
from pytest_modelval.spec import schemes
from pytest_modelval.spec.problems import counted


@dataclass(kw_only=True)
class Rolling(Splits):
    """Trains on the past. Rows are in time order, and all sizes count instants."""

    starts: Array  # the first row of each instant, and one past the last row
    test_size: int
    gap: int
    window: int | None
    groups: Array | None

    def __getitem__(self, number: int) -> Split:
        first_test = len(self.starts) - 1 - (self.rounds - number) * self.test_size
        end = first_test - self.gap
        first = max(0, end - self.window) if self.window else 0
        train = np.arange(self.starts[first], self.starts[end])
        test = np.arange(self.starts[first_test], self.starts[first_test + self.test_size])
        return without_groups_of(test, train, self.groups), test

    @property
    def one_pass(self) -> int:
        return self.rounds

    def fingerprint(self) -> str:
        return digest(self.rounds, self.starts, self.test_size, self.gap, self.window, self.groups)


class TimeSeries(Scheme):
    """Each fold of instants is scored by a fit on earlier ones."""

    facts = schemes.TIMESERIES

    def split(self, population: Population) -> Splits:
        table = population.table
        instants = population.of(population.data.instants)
        order = population.rows if instants is None else instants
        starts = np.append(np.flatnonzero(np.diff(order, prepend=-1)), len(order))
        folds = table.stated_rounds
        gap = table.gap or 0
        count = len(starts) - 1
        test_size = int(table.test_size or count // (folds + 1))
        if test_size < 1 or count - gap - folds * test_size < 1:
            raise ValueError(
                f"{count:,} instants are too few for {folds} folds of {max(test_size, 1)} after a gap of {gap}"
            )
        return Rolling(
            description=f"time series, {counted(folds, 'fold')}",
            rounds=folds,
            starts=starts,
            test_size=test_size,
            gap=gap,
            window=table.window,
            groups=population.of(population.data.groups),
        )
