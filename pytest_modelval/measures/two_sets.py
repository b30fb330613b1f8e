"""What all checks of drift share: each scored row is compared with the training rows of its own round."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modelval.measures.base import Question, RowValues
from pytest_modelval.measures.sample import Sample, Unanswerable
from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes.splits import Splits
from pytest_modelval.spec.problems import GateError, counted

RISK = 0.01  # that rows with no drift fail a threshold
FEWEST_ROWS = 30
_SEED = 728_461_903
Rows = Array | slice


def _round_of_each_row(sample: Sample, training_rows: Array) -> Array:
    assert sample.round
    return np.full(len(sample), sample.round.number, np.int32)


ROUNDS = RowValues("rounds", _round_of_each_row)


def splits_that_differ(question: Question) -> Splits:
    """Return the rounds, or raise if their two sets of rows are alike by construction."""
    if question.splits:
        return question.splits
    scheme = question.scheme
    are_the_same = scheme.scores_training_rows or not scheme.has_separate_training_rows
    why = "has no separate training rows to compare with" if are_the_same else "cannot fail under random splits"
    raise GateError(
        f"{question.name} {why}",
        'Give `dataset.path` and a `dataset.test` file, or split by `time`, by `groups` or with scheme = "predefined".',
    )


@dataclass(frozen=True)
class TwoSets:
    """Those of a sample's rows that one round scored, and that round's training rows."""

    splits: Splits
    number: int
    positions: Rows  # in the sample
    scored: Array

    @cached_property
    def training(self) -> Array:
        return self.splits[self.number][0]

    @cached_property
    def quick_training(self) -> Rows:
        """The same, as a slice where they are one run, which takes no copy."""
        return as_run(self.training)

    @cached_property
    def quick_scored(self) -> Rows:
        """Likewise."""
        return as_run(self.scored)

    def check_sizes(self) -> None:
        """Raise if either set is too small to have a distribution."""
        check_sizes(len(self.training), len(self.scored))


def check_sizes(training: int, scored: int) -> None:
    """Raise if either number of rows is too small to have a distribution."""
    if min(training, scored) < FEWEST_ROWS:
        rows = counted(scored, "scored row") if scored < FEWEST_ROWS else counted(training, "training row")
        raise Unanswerable(f"it has {rows}, too few to show drift", f"It needs {FEWEST_ROWS}, and most bounds more.")


def dealer() -> np.random.Generator:
    """Return the generator that deals rows. Its seed is one that no synthetic data is likely to share."""
    return np.random.default_rng(_SEED)


def at_most(count: int, rows: Array) -> Array:
    """Return some rows, or a sample of them that is always the same."""
    return rows if len(rows) <= count else np.sort(dealer().choice(rows, count, replace=False))


def as_run(rows: Array) -> Rows:
    """Return some rows as a slice, if they follow one another."""
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows


def sets_in(sample: Sample, splits: Splits) -> list[TwoSets]:
    """Return a sample's rows, round by round."""

    def divided() -> list[TwoSets]:
        rows = sample.predictions.rows
        rounds = sample.output(ROUNDS.kind)
        if rounds.min() == rounds.max():
            return [TwoSets(splits, int(rounds[0]), slice(None), rows)]
        order = np.argsort(rounds, kind="stable")
        numbers, starts = np.unique(rounds[order], return_index=True)
        parts = zip(numbers.tolist(), np.split(order, starts[1:]), strict=True)
        return [TwoSets(splits, number, positions, rows[positions]) for number, positions in parts]

    return sample.unweighted(TwoSets, divided)


def mean_over(sets: list[TwoSets], value_of: Callable[[TwoSets], float]) -> float:
    """Return the mean of each round's value, by its rows. Counted together, one round's drift would undo another's."""
    return float(np.average(list(map(value_of, sets)), weights=[len(one.scored) for one in sets]))
