"""Means over queries of how well each one's rows are ordered.

Rows that tie count as they would on average in a random order, so the order of the file never flatters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modelval.data.units import separate_queries
from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.numbers import number
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import Exhibit
from pytest_modelval.spec.assertion import MeasureName
from pytest_modelval.spec.problems import GateError, counted
from pytest_modelval.tasks.base import largest
from pytest_modelval.tasks.ranking import SCORES


def _by_query_and_value(queries: Array, values: Array) -> Array:
    """The positions in order of query and then of falling value. It is several times faster than `lexsort`."""
    falling = np.argsort(-values)
    return np.asarray(falling[np.sort(queries[falling] * len(values) + np.arange(len(values))) % len(values)])


class Lists:
    """A sample's rows, query after query, with each query's in the order of their scores."""

    def __init__(self, sample: Sample) -> None:
        queries = separate_queries(sample.data, sample.predictions.rows)
        self.order = _by_query_and_value(queries, sample.output(SCORES))
        self.relevance: Array = sample.truth[self.order]
        is_first = np.diff(queries[self.order], prepend=-1) != 0
        self.starts = np.flatnonzero(is_first)
        self.sizes = np.diff(self.starts, append=len(sample))
        self.ranks = np.arange(1, len(sample) + 1) - np.repeat(self.starts, self.sizes)
        scores = sample.output(SCORES)[self.order]
        self._tie_starts = np.flatnonzero(is_first | (scores != np.roll(scores, 1)))
        self._tie_sizes = np.diff(self._tie_starts, append=len(sample))
        self.is_relevant = (self.relevance > 0).astype(float)
        self.relevant = self.total(self.is_relevant)

    def total(self, values: Array) -> Array:
        """Return each query's sum of one value a row."""
        return np.asarray(np.add.reduceat(values, self.starts))

    def over_ties(self, values: Array) -> Array:
        """Return the mean of each row's tie."""
        if len(self._tie_starts) == len(values):
            return values
        return np.repeat(np.add.reduceat(values, self._tie_starts) / self._tie_sizes, self._tie_sizes)

    @cached_property
    def ties(self) -> tuple[Array, Array, Array, Array]:
        """For each row: its tie's size, its place in that from 0, and the relevant rows in it and before it."""
        earlier = np.cumsum(self.is_relevant) - self.is_relevant
        earlier -= np.repeat(earlier[self.starts], self.sizes)
        relevant = np.add.reduceat(self.is_relevant, self._tie_starts)
        of_ties = self._tie_sizes, self._tie_starts, relevant, earlier[self._tie_starts]
        sizes, starts, within, before = (np.repeat(values, self._tie_sizes) for values in of_ties)
        return sizes, np.arange(len(sizes)) - starts, within, before


def _ndcg(lists: Lists, k: float) -> Array:
    top = np.flatnonzero(lists.ranks <= k)
    discounts = 1 / np.log2(lists.ranks[top] + 1)
    queries = np.repeat(np.arange(len(lists.starts)), lists.sizes)
    gained = np.bincount(queries[top], lists.over_ties(lists.relevance)[top] * discounts)
    relevant = np.flatnonzero(lists.is_relevant)
    best_first = relevant[_by_query_and_value(queries[relevant], lists.relevance[relevant])]
    counts = lists.relevant.astype(int)
    ranks = np.arange(1, len(relevant) + 1) - np.repeat(np.cumsum(counts) - counts, counts)
    best = np.bincount(
        queries[best_first], lists.relevance[best_first] / np.log2(ranks + 1) * (ranks <= k), len(gained)
    )
    return np.asarray(gained / np.where(best > 0, best, 1))


def _found(lists: Lists, k: float) -> Array:
    return lists.total(lists.over_ties(lists.is_relevant) * (lists.ranks <= k))


def _reciprocal_rank(lists: Lists, _: float) -> Array:
    """With r relevant rows in a tie of m, the first is at place i in C(m - 1 - i, r - 1) of C(m, r) orders."""
    sizes, places, within, before = lists.ties
    at = np.flatnonzero((before == 0) & (within > 0) & (sizes - places >= within))
    m, i, r = sizes[at], places[at], within[at].astype(int)
    log_factorials = np.append(0, np.cumsum(np.log(np.arange(1, lists.sizes.max() + 1))))

    def log_choose(count: Array, chosen: Array) -> Array:
        return np.asarray(log_factorials[count] - log_factorials[chosen] - log_factorials[count - chosen])

    values = np.zeros(len(sizes))
    values[at] = np.exp(log_choose(m - 1 - i, r - 1) - log_choose(m, r)) / lists.ranks[at]
    return lists.total(values)


def _average_precision(lists: Lists, _: float) -> Array:
    """McSherry and Najork's expectation."""
    sizes, places, within, before = lists.ties
    if_relevant = before + 1 + places * (within - 1) / np.maximum(sizes - 1, 1)
    return np.asarray(lists.total(within / sizes * if_relevant / lists.ranks) / np.maximum(lists.relevant, 1))


_OF_EACH_QUERY: dict[str, Callable[[Lists, float], Array]] = {
    "ndcg": _ndcg,
    "mrr": _reciprocal_rank,
    "precision_at": lambda lists, k: _found(lists, k) / k,
    "recall_at": lambda lists, k: _found(lists, k) / np.maximum(lists.relevant, 1),
    "average_precision": _average_precision,
}


class QueryMetrics(Measure):
    """A query with nothing relevant is left out, and counted."""

    names = tuple(name for name in _OF_EACH_QUERY if name != "average_precision")

    def takes_over(self, question: Question) -> bool:
        return question.data.queries is not None and question.metric.name in _OF_EACH_QUERY

    def scorers(self, question: Question) -> list[Scorer]:
        name = question.name
        queries = question.data.queries
        assert queries is not None
        if name.average or name.names_a_part:
            raise GateError(f"{name} is about classes, but this is ranking")
        longest = int(np.bincount(queries).max())
        if longest == 1 or (name.metric.endswith("_at") and (name.argument or 0) >= longest):
            problem = f"{name} is the same in any order, since no query has more than {counted(longest, 'row')}"
            raise GateError(problem, "Lower k." if longest > 1 else "Check `dataset.query`.")
        mean = _OverQueries(name)
        return [Scorer(question.metric, mean, frozenset({SCORES}), influence=mean.influence, exhibit=mean.worst)]


@dataclass(frozen=True)
class _OverQueries:
    name: MeasureName

    def __call__(self, sample: Sample) -> float:
        lists, values, weights = self._scored(sample)
        if not weights.any():
            raise Undefined(f"none of {counted(len(weights), 'query')} has a relevant row")
        if not lists.relevant.all():
            sample.notes.add(_left_out(sample))
        return float(np.average(values, weights=weights))

    def influence(self, sample: Sample) -> Array:
        """A query's influence is put on its top row. Intervals add up each query's rows."""
        lists, values, weights = self._scored(sample)
        influence = np.zeros(len(sample))
        influence[lists.order[lists.starts]] = (values - self(sample)) * weights / weights.sum()
        return influence

    def worst(self, sample: Sample) -> Exhibit | None:
        lists, values, weights = self._scored(sample)
        judged = np.flatnonzero((weights > 0) & (values < 1 - 1e-9))
        may_be_relevant = lists.over_ties(lists.is_relevant) > 0
        rows = []
        for query in judged[largest(-values[judged])]:
            start, size = lists.starts[query], lists.sizes[query]
            name = sample.data.unit_name(sample.predictions.rows[lists.order[start]])
            first = np.argmax(may_be_relevant[start : start + size]) + 1
            rows.append(
                [name, f"{size:,}", f"{lists.relevant[query]:,.0f}", f"{first:,}", number(float(values[query]))]
            )
        return Exhibit(["worst queries", "rows", "relevant", "first at", str(self.name)], rows) if rows else None

    def _scored(self, sample: Sample) -> tuple[Lists, Array, Array]:
        lists = sample.unweighted(Lists, lambda: Lists(sample))
        values = sample.unweighted(self, lambda: _OF_EACH_QUERY[self.name.metric](lists, self.name.argument or 0.0))
        weights = 1.0 if sample.weights is None else sample.weights[lists.order[lists.starts]]
        return lists, values, (lists.relevant > 0) * weights


def _left_out(sample: Sample) -> str:
    """Of the whole data set, so that every round and slice has the same note."""
    data = sample.data
    if _left_out not in data.remembered:
        assert data.queries is not None
        queries = data.queries[data.scored_rows]
        present = np.count_nonzero(np.bincount(queries))
        empty = present - np.count_nonzero(np.bincount(queries, data.known_target[data.scored_rows]))
        data.remembered[_left_out] = f"queries with nothing relevant are left out: {empty:,} of {present:,}"
    return str(data.remembered[_left_out])
