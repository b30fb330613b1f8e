"""The bootstrap, scored out of bag."""

from dataclasses import dataclass

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Split, Splits
from pytest_modelval.spec import schemes
from pytest_modelval.spec.problems import GateError


@dataclass(kw_only=True)
class Bags(Splits):
    """Each round draws from a generator of its own, so any round can be made alone."""

    seed: int
    unit_of: Array | None  # each row's group, if groups are drawn whole
    strata: list[Array]  # the units of each class, or all units

    def __getitem__(self, number: int) -> Split:
        generator = np.random.default_rng([self.seed, number])
        units = sum(map(len, self.strata))
        while True:
            drawn = np.concatenate(
                [stratum[generator.integers(len(stratum), size=len(stratum))] for stratum in self.strata]
            )
            copies = np.bincount(drawn, minlength=units)
            if not copies.all():
                break
        if self.unit_of is None:
            return drawn, np.flatnonzero(copies == 0)
        copies = copies[self.unit_of]
        return generator.permutation(np.repeat(np.arange(len(copies)), copies)), np.flatnonzero(copies == 0)


class Bootstrap(Scheme):
    """Each round trains on a draw with replacement, and scores the rows that were not drawn."""

    facts = schemes.BOOTSTRAP

    def split(self, population: Population) -> Splits:
        table = population.table
        labels = population.strata(by_default=False)
        if labels is None:
            strata = [np.arange(population.unit_count)]
        elif population.units is None:
            strata = [np.flatnonzero(labels == code) for code in np.unique(labels)]
        else:
            raise GateError("whole groups cannot be drawn by class", "Remove `stratify`.")
        if max(map(len, strata)) < 2:
            raise ValueError(f"no {population.unit_name} could ever be left out of the bag")
        name = f"bootstrap × {table.stated_rounds:,}"
        return Bags(
            description=population.describe(f"{table.estimate} {name}" if table.is_corrected else name, labels),
            rounds=table.stated_rounds,
            seed=population.seed,
            unit_of=population.units,
            strata=strata,
        )
