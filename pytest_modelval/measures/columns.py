"""Checks of one column at a time: its gaps, its unseen values and its drift."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.variables import Variable, variable_of
from pytest_modelval.measures.base import Formula, Measure, Question, Scorer
from pytest_modelval.measures.histograms import FLOOR, Bins, Histogram, bins_of
from pytest_modelval.measures.influence import MeanOf
from pytest_modelval.measures.sample import Sample, Unanswerable
from pytest_modelval.measures.two_sets import RISK, ROUNDS, TwoSets, as_run, mean_over, sets_in, splits_that_differ
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import Exhibit
from pytest_modelval.schemes.splits import Splits
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.threads import in_threads

_MOST_BELOW_THE_FLOOR = 0.05  # of the training rows
_NAME_THE_OTHERS = "Bound other columns by name, or leave this one out of the features."


class ColumnChecks(Measure):
    """None needs a model or a target."""

    names = ("missing", "unseen", "psi")

    def scorers(self, question: Question) -> list[Scorer]:
        name = question.name
        splits = splits_that_differ(question) if question.metric.compares_with_training else question.splits
        columns = features_of(question) if name.every_class else [_named_column(question)]
        scorers = []
        for column in columns:
            check = ColumnCheck(question.data, column, splits, columns, counts_markers=name.metric == "missing")
            scorer = getattr(check, f"scorer_of_{name.metric}")(partial(Scorer, question.metric, kinds=frozenset()))
            scorers.append(replace(scorer, row_values=splits and ROUNDS, label=column if name.every_class else None))
        return scorers


def features_of(question: Question) -> list[str]:
    """Return the columns that a check of every feature is about."""
    if not question.data.features:
        raise GateError(f"{question.name} needs features with names, and there are none")
    return list(dict.fromkeys(question.data.features.values()))


def _named_column(question: Question) -> str:
    data = question.data
    column = data.table.find(question.name.label or "", f"`{question.name}`")
    if column in data.target_columns and data.dropped_unlabelled and not question.metric.compares_with_training:
        advice = "Check it in a file of its own, with no [model]."
        raise GateError(f"{question.name} cannot fail, since rows with no target have been dropped", advice)
    return column


def comparable(data: Dataset, column: str, needs_repeats: bool = True) -> Variable:
    """Return a column whose values can be compared. One that `needs_repeats` may not hold ids or free text."""
    variable = _readable(data, column)
    if variable.problem:
        raise Unanswerable(variable.problem)
    if variable.content and needs_repeats:
        raise Unanswerable(f"`{column}` holds {variable.content}, with no distribution to compare", _NAME_THE_OTHERS)
    return variable


def _readable(data: Dataset, column: str, counts_markers: bool = False) -> Variable:
    """A column that cannot be read leaves the others to be judged."""
    try:
        return variable_of(data, column, counts_markers)
    except GateError as error:
        raise Unanswerable(str(error)) from None


@dataclass(frozen=True, eq=False)
class ColumnCheck:
    """One column. `splits` is None where they are random, and only its gaps can be counted."""

    data: Dataset
    column: str
    splits: Splits | None
    peers: list[str]  # all the columns of its threshold
    counts_markers: bool  # text such as NULL is a missing value, and not a category

    @property
    def _variable(self) -> Variable:
        return _readable(self.data, self.column, self.counts_markers)

    @property
    def _variable_key(self) -> tuple[str, bool]:
        """Checks of one column share their counts, unless markers were masked for some of them."""
        return self.column, self._variable is not _readable(self.data, self.column)

    @property
    def risk(self) -> float:
        """Each column is another chance of a false alarm."""
        return RISK / len(self.peers)

    def scorer_of_missing(self, make: partial[Scorer]) -> Scorer:
        """Return the scorer of the share of missing cells."""
        share = MeanOf(self._gaps)
        if self.splits is None:
            return make(share, influence=share.influence)
        chance = self._averaged(lambda histogram: histogram.missing_by_chance(self.risk))
        exhibit = partial(self._worst, value_of=lambda histogram: histogram.scored[-1] / histogram.scored.sum())
        return make(share, influence=share.influence, chance=chance, exhibit=exhibit)

    def scorer_of_unseen(self, make: partial[Scorer]) -> Scorer:
        """Return the scorer of the share of values that training lacks."""
        share = MeanOf(self._unseen)
        exhibit = partial(self._worst, value_of=lambda one: one.scored[one.bins.is_unseen].sum() / one.scored.sum())
        return make(share, influence=share.influence, exhibit=exhibit)

    def scorer_of_psi(self, make: partial[Scorer]) -> Scorer:
        """Return the scorer of the population stability index."""
        chance = self._averaged(lambda histogram: histogram.psi_by_chance(self.risk))
        return make(self._psi, chance=chance, exhibit=partial(self._worst, value_of=Histogram.psi))

    def _gaps(self, sample: Sample) -> Array:
        self._count_peers(sample)
        variable = self._variable
        rows = sample.unweighted(as_run, lambda: as_run(sample.predictions.rows))
        return variable.gaps_in(variable.values[rows])

    def _unseen(self, sample: Sample) -> Array:
        self._count_peers(sample)
        values = comparable(self.data, self.column, needs_repeats=False).values
        unseen = np.empty(len(sample), bool)
        for sets in self._sets(sample):
            unseen[sets.positions] = self._bins(sets).are_unseen(values[sets.quick_scored])
        return unseen

    def _psi(self, sample: Sample) -> float:
        self._count_peers(sample)
        comparable(self.data, self.column)
        for sets in self._sets(sample):
            sets.check_sizes()
            self._check_floor(self._bins(sets))
        return self._averaged(Histogram.psi)(sample)

    def _count_peers(self, sample: Sample) -> None:
        """The first column has all of them counted, so that they are sorted side by side."""
        if self.splits is None or self.column != self.peers[0]:
            return
        all_sets = self._sets(sample)
        table = self.data.table
        # Typing a column changes the table, which threads must not do.
        ready = [name for name in self.peers if name not in table.untyped and name not in table.absent]

        def count(column: str) -> None:
            with contextlib.suppress(GateError):
                for sets in all_sets:
                    replace(self, column=column)._histogram(sample, sets)

        in_threads(count, ready, len(sample) * len(ready))

    def _check_floor(self, bins: Bins) -> None:
        shares = bins.training / bins.training.sum()
        if shares[shares < FLOOR].sum() > _MOST_BELOW_THE_FLOOR:
            count = np.count_nonzero(shares)
            problem = f"`{self.column}` has {count:,} categories, and many are too rare for the index to see"
            raise Unanswerable(problem, "Bound its `unseen`, or group them.")

    def _sets(self, sample: Sample) -> list[TwoSets]:
        assert self.splits
        return sets_in(sample, self.splits)

    def _bins(self, sets: TwoSets) -> Bins:
        """Slices and other checks share a round's bins."""
        key = Bins, self._variable_key, sets.number
        if key not in self.data.remembered:
            variable = self._variable
            self.data.remembered[key] = bins_of(variable, variable.values[sets.quick_training])
        bins: Bins = self.data.remembered[key]
        return bins

    def _histogram(self, sample: Sample, sets: TwoSets) -> Histogram:
        def counted() -> Histogram:
            bins = self._bins(sets)
            return Histogram(self.column, bins, bins.count(self._variable.values[sets.quick_scored]))

        return sample.unweighted((Histogram, self._variable_key, sets.number), counted)

    def _averaged(self, value_of: Callable[[Histogram], float]) -> Formula:
        return lambda sample: mean_over(self._sets(sample), lambda sets: value_of(self._histogram(sample, sets)))

    def _worst(self, sample: Sample, value_of: Callable[[Histogram], float]) -> Exhibit | None:
        variable = self._variable
        if variable.problem or variable.content:
            return None
        return max((self._histogram(sample, sets) for sets in self._sets(sample)), key=value_of).exhibit()
