"""Harrell's bootstrap: the score of one fit on all rows, less the optimism that each round shows."""

import math
from dataclasses import dataclass, field

from msgspec.structs import replace

from pytest_modelval.measures.base import Scorer
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.summary import Score
from pytest_modelval.spec.problems import GateError


@dataclass
class Optimism:
    """One scorer's figures, gathered over the rounds."""

    apparent: float | None = None
    gaps: list[float] = field(default_factory=list)
    problem: str = ""  # the first that any fit had

    def add_apparent(self, scorer: Scorer, all_rows: Sample) -> None:
        """Score the fit on all rows."""
        self.apparent = self._score(scorer, all_rows, "all rows")

    def add_round(self, scorer: Scorer, own_sample: Sample, all_rows: Sample) -> None:
        """Score one round's fit on the rows that it drew, and on all rows."""
        own = self._score(scorer, own_sample, "a round's own sample")
        self.gaps.append(own - self._score(scorer, all_rows, "all rows"))

    def absorb(self, other: Optimism) -> None:
        """Take in the figures of more rounds."""
        self.apparent = other.apparent if self.apparent is None else self.apparent
        self.gaps += other.gaps
        self.problem = self.problem or other.problem

    def corrected(self, out_of_bag: Score, scorer: Scorer, rows: int) -> Score:
        """Return the estimate, with the spread of the out-of-bag scores where those are like it."""
        if self.problem or self.apparent is None:
            return Score(error=self.problem, label=scorer.label)
        value = self.apparent - math.fsum(self.gaps) / len(self.gaps)
        if out_of_bag.error or scorer.metric.additive:
            return Score(value, label=scorer.label, rows=rows)
        return replace(out_of_bag, value=value)

    def _score(self, scorer: Scorer, sample: Sample, where: str) -> float:
        try:
            return scorer(sample)
        except GateError as error:
            state = f"undefined on {where}" if isinstance(error, Undefined) else "not judged"
            self.problem = self.problem or f"is {state}: {error}"
            return math.nan
