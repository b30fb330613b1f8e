"""How well a classifier tells the scored rows from the training rows, using all features together."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.variables import Variable
from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.columns import comparable, features_of
from pytest_modelval.measures.histograms import Histogram, histogram_of
from pytest_modelval.measures.sample import Sample, Unanswerable
from pytest_modelval.measures.two_sets import (
    RISK,
    ROUNDS,
    TwoSets,
    at_most,
    dealer,
    mean_over,
    sets_in,
    splits_that_differ,
)
from pytest_modelval.records.numbers import number
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import Exhibit
from pytest_modelval.schemes.splits import Splits

_FOLDS = 3
_MOST_ROWS = 5_000  # of each set
_MOST_ROWS_PERMUTED = 1_000
_MOST_COLUMNS_PERMUTED = 60
_COLUMNS_NAMED = 5
_PRIOR_ROWS = 5  # which draw a rare category's share towards that of all rows
_FOR_SHARED_FITS = 1.3  # the folds' classifiers share rows, so their scores vary more than a fixed one's


class DriftAuc(Measure):
    """It needs no model and no target. Its seeds are fixed, so it depends on the rows alone."""

    names = ("drift_auc",)

    def scorers(self, question: Question) -> list[Scorer]:
        telling = _Telling(question.data, features_of(question), splits_that_differ(question))
        return [Scorer(question.metric, telling.auc, frozenset(), ROUNDS, exhibit=telling.used, chance=telling.chance)]


@dataclass(frozen=True)
class _Outcome:
    auc: float
    chance: float
    uses: dict[str, float]  # by column, the AUC that is lost when it is shuffled
    histograms: dict[str, Histogram]


@dataclass(frozen=True, eq=False)
class _Telling:
    data: Dataset
    columns: list[str]
    splits: Splits

    def auc(self, sample: Sample) -> float:
        return mean_over(sets_in(sample, self.splits), lambda sets: self._outcome(sample, sets).auc)

    def chance(self, sample: Sample) -> float:
        return mean_over(sets_in(sample, self.splits), lambda sets: self._outcome(sample, sets).chance)

    def used(self, sample: Sample) -> Exhibit | None:
        worst = max((self._outcome(sample, sets) for sets in sets_in(sample, self.splits)), key=lambda one: one.auc)
        ranked = sorted(worst.uses, key=lambda column: (-worst.uses[column], -worst.histograms[column].psi()))
        first, *others = ranked[:_COLUMNS_NAMED]
        named = [first, *(column for column in others if worst.uses[column] > max(worst.uses[first], 0) / 20)]
        rows = [[column, f"{worst.uses[column]:z.3f}", number(worst.histograms[column].psi())] for column in named]
        return Exhibit(["used most", "AUC that it adds", "psi"], rows, detail=worst.histograms[first].exhibit())

    def _outcome(self, sample: Sample, sets: TwoSets) -> _Outcome:
        return sample.unweighted((self, sets.number), lambda: self._tell_apart(sample, sets))

    def _tell_apart(self, sample: Sample, sets: TwoSets) -> _Outcome:
        variables = [comparable(self.data, column) for column in self.columns]
        sets.check_sizes()
        training, scored = (at_most(_MOST_ROWS, np.unique(rows)) for rows in (sets.training, sets.scored))
        if max(len(sets.training), len(sets.scored)) > _MOST_ROWS:
            sample.notes.add(f"from a sample of at most {_MOST_ROWS:,} rows of each set")
        rows = np.concatenate([training, scored])
        is_scored = np.arange(len(rows)) >= len(training)
        features = np.column_stack([_as_feature(variable, rows) for variable in variables])
        histograms = {variable.name: histogram_of(variable, training, scored) for variable in variables}
        groups = None if self.data.groups is None else self.data.groups[rows]
        sizes = [len(training), len(scored)] if groups is None else _group_counts(groups, is_scored)

        are_categories = np.array([variable.categories is not None for variable in variables])
        scores = []
        for fitted_on, held_out in _folds(is_scored, groups):
            encoded = _encoded(features, are_categories, is_scored, fitted_on)
            model = _classifier(min(len(training), len(scored))).fit(encoded[fitted_on], is_scored[fitted_on])
            scores.append(_auc(model, encoded[held_out], is_scored[held_out]))

        suspects = np.argsort([-histograms[column].psi() for column in self.columns], kind="stable")
        tried = at_most(_MOST_ROWS_PERMUTED // 2, held_out[is_scored[held_out]])
        tried = np.concatenate([tried, at_most(_MOST_ROWS_PERMUTED // 2, held_out[~is_scored[held_out]])])
        losses = _losses(model, encoded[tried], is_scored[tried], suspects[:_MOST_COLUMNS_PERMUTED])
        uses = {self.columns[place]: loss for place, loss in losses.items()}
        return _Outcome(float(np.mean(scores)), _by_chance(*sizes), uses, histograms)


def _as_feature(variable: Variable, rows: Array) -> Array:
    """Each value's rank, with gaps last, which is all that a tree needs and is always finite."""
    return np.asarray(np.unique(variable.values[rows], return_inverse=True)[1], float)


def _group_counts(groups: Array, is_scored: Array) -> list[int]:
    counts = [len(np.unique(groups[side])) for side in (~is_scored, is_scored)]
    if min(counts) < _FOLDS:
        raise Unanswerable(f"each set of rows needs {_FOLDS} groups, and one has {min(counts)}", "Use `psi[*]`.")
    return counts


def _folds(is_scored: Array, groups: Array | None) -> list[tuple[Array, Array]]:
    """A group stays whole, or the classifier would only have to remember which set it is in."""
    units = np.arange(len(is_scored)) if groups is None else groups
    generator = dealer()
    fold_of = np.empty(len(units), int)
    for side in (~is_scored, is_scored):
        ranks = np.unique(units[side], return_inverse=True)[1]
        fold_of[side] = generator.permutation(ranks.max() + 1)[ranks] % _FOLDS
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(_FOLDS)]


def _encoded(features: Array, are_categories: Array, is_scored: Array, fitted_on: Array) -> Array:
    """Each category becomes its share of scored rows, so that any number of them will do.

    A row that is fitted on takes the share from the other half of those rows, or it would give its own set away.
    """
    encoded = features.copy()
    halves = np.array_split(dealer().permutation(fitted_on), 2)
    overall = is_scored[fitted_on].mean()
    for place in np.flatnonzero(are_categories):
        codes = features[:, place].astype(int)
        for known, rows in ((fitted_on, slice(None)), halves, halves[::-1]):
            hits, counts = (np.bincount(codes[known], own, codes.max() + 1) for own in (is_scored[known], None))
            encoded[rows, place] = ((hits + _PRIOR_ROWS * overall) / (counts + _PRIOR_ROWS))[codes[rows]]
    return encoded


def _classifier(smaller_set: int) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(
        max_iter=40,
        learning_rate=0.15,
        max_leaf_nodes=8,
        max_bins=63,
        min_samples_leaf=min(20, smaller_set // 6),
        l2_regularization=1.0,
        early_stopping=False,
        random_state=0,
    )


def _auc(model: Any, features: Array, is_scored: Array) -> float:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(is_scored, model.decision_function(features)))


def _losses(model: Any, features: Array, is_scored: Array, places: Array) -> dict[int, float]:
    whole = _auc(model, features, is_scored)
    order = dealer().permutation(len(features))
    losses = {}
    for place in places.tolist():
        kept = features[:, place].copy()
        features[:, place] = kept[order]
        losses[place] = whole - _auc(model, features, is_scored)
        features[:, place] = kept
    return losses


def _by_chance(training: int, scored: int) -> float:
    """From the deviation of Mann and Whitney's statistic."""
    deviation = math.sqrt((training + scored + 1) / (12 * training * scored))
    return min(1.0, 0.5 + NormalDist().inv_cdf(1 - RISK) * _FOR_SHARED_FITS * deviation)
