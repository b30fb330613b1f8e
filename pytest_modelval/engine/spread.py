"""From each row's influence on a score to its standard error."""

import math

import numpy as np

from pytest_modelval.engine.study import Study
from pytest_modelval.engine.tails import unseen_harm
from pytest_modelval.measures.base import Scorer
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.numbers import TOLERANCE
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import Contrast, Score, Spread
from pytest_modelval.spec.catalogue import Metric

_FEWEST_GROUPS = 40  # with fewer, one group's influence is no longer the sum of its rows'
FEWEST_OWN_UNITS = 5  # queries or series
_STRETCHES = 5
_EVIDENT = 2.5  # an F ratio that chance reaches about one time in twenty
_FOR_FEW_STRETCHES = 3  # which mostly miss the large shocks, and so understate their variance


def influence_of(scorer: Scorer, sample: Sample) -> Array | None:
    """Return each row's influence on a score, around a mean of zero, if that can be worked out."""
    if scorer.influence is None or len(sample) < 2:
        return None
    try:
        influence = scorer.influence(sample)
    except Undefined:
        return None
    return np.asarray(influence - influence.mean()) if np.isfinite(influence).all() else None


def by_unit(study: Study, rows: Array, influence: Array) -> Array | None:
    """Return the influence of each row or group, in their order, or None if they are not independent enough.

    Series have a column for each stretch of time.
    """
    units = study.independent_units
    if study.job.validation.facts.is_chronological and not study.unit:
        return None
    if units is None and (rows[1:] > rows[:-1]).all():
        return influence
    ranks = ranks_of(rows if units is None else units[rows], len(study.data))
    count = int(ranks.max()) + 1
    if not study.unit:
        return np.bincount(ranks, influence) if count >= (2 if units is None else _FEWEST_GROUPS) else None
    if count < FEWEST_OWN_UNITS:
        return None
    # Leaving out one of few moves a mean further than its rows' sum suggests.
    influence = influence * (count / (count - 1))
    if study.data.series is None or study.data.instants is None:
        return np.bincount(ranks, influence)
    stretches = stretches_of(ranks_of(study.data.instants[rows], len(study.data)))
    width = int(stretches.max()) + 1
    return np.bincount(ranks * width + stretches, influence, count * width).reshape(count, width)


def stretches_of(ranks: Array) -> Array:
    """Return the contiguous block of each of some instants, given their ranks."""
    count = int(ranks.max()) + 1
    return np.asarray(ranks * min(_STRETCHES, count) // count)


def ranks_of(units: Array, rows_in_all: int) -> Array:
    """Return each of some rows' or groups' numbers as its rank among those that occur."""
    if len(units) * 16 < rows_in_all:
        return np.asarray(np.unique(units, return_inverse=True)[1])
    return np.asarray((np.cumsum(np.bincount(units) > 0) - 1)[units])


def spread_of(influence: Array, value: float) -> Spread:
    """Return the jackknife's standard error."""
    totals = _totals(influence)
    count = len(totals)
    variance = float(totals @ totals) * (count - 1) / count
    if shared := _variance_of_shocks(influence):
        # Satterthwaite's count, since a few stretches tell little of how large shocks are.
        count = 1 + round((variance + shared) ** 2 / (variance**2 / (count - 1) + shared**2 / (influence.shape[1] - 1)))
    error = math.sqrt(variance + shared)
    return Spread(error if error > TOLERANCE * abs(value) else 0.0, min(count, len(totals)))


def _totals(influence: Array) -> Array:
    return influence if influence.ndim == 1 else np.asarray(influence.sum(axis=1))


def _variance_of_shocks(influence: Array) -> float:
    """What all series share in a stretch of time, by a two-way analysis of variance."""
    if influence.ndim == 1 or influence.shape[1] < 2:
        return 0.0
    series, stretches = map(int, influence.shape)
    within = influence - influence.mean(axis=1, keepdims=True)
    shocks = within.mean(axis=0)
    by_chance = float(((within - shocks) ** 2).sum()) / (series - 1)
    seen = series * float(shocks @ shocks)
    excess = seen - by_chance if seen > _EVIDENT * by_chance else 0.0
    return _FOR_FEW_STRETCHES * excess * (series - 1) ** 2 / series * stretches / (stretches - 1)


def contrast_of(score: Score, metric: Metric, own: Array, theirs: Array) -> Contrast:
    """Return how sure a difference is, from the same units' influence on both scores."""
    difference = own - theirs
    spread = spread_of(difference, score.value or 0.0)
    if not spread.standard_error:
        return Contrast(score.label, score.slice, spread)
    difference = _totals(difference)
    shares = (difference / spread.standard_error) ** 2
    moved_by = float(shares.sum() ** 2 / (shares @ shares)) if shares.any() else 0.0
    spread = Spread(spread.standard_error, spread.units, moved_by=moved_by)
    tail = unseen_harm(metric.worse * difference, score.rows) if metric.has_tail else 0.0
    return Contrast(score.label, score.slice, spread, tail)
