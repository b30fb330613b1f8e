"""How far a score could be from the truth. docs/statistics.md gives the methods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_modelval.judging.margins import Margins, Narrowing, StandardError, linear, scale_for
from pytest_modelval.records.numbers import TOLERANCE
from pytest_modelval.records.summary import Design, Score, Spread
from pytest_modelval.spec.catalogue import Metric

# The least that keeps false alarms under 2% for models whose fits change much with their rows.
_FOR_UNSTABLE_FITS = 1.25


@dataclass(frozen=True)
class Estimate:
    """A score with the design that produced it."""

    score: Score
    design: Design

    @property
    def value(self) -> float:
        assert self.score.value is not None
        return self.score.value

    def std(self) -> float | None:
        """The deviation over rounds or, where there is one score, its standard error."""
        score = self.score
        if score.rounds:
            return _deviation(score.rounds)
        if score.trials and not self.design.grouped:
            return math.sqrt(max(0.0, self.value * (1 - self.value)) / score.trials)
        spread = self._spread
        return spread.standard_error if spread else None

    @property
    def _spread(self) -> Spread | None:
        return self.score.spread or spread_of_blocks(self.score.blocks, self.value)

    def margins(self, metric: Metric, level: float) -> Margins | None:
        """None if the scores do not vary and the metric has no exact method."""
        exact = self._exact(level)
        scattered = self._scattered(metric, level)
        if exact is None:
            return scattered
        is_plain_count = not (self.score.rounds or self.design.grouped or self.design.rounds > 1)
        return exact if is_plain_count or self._leaves_rows_out_singly else exact.widened(scattered)

    @property
    def _leaves_rows_out_singly(self) -> bool:
        return self.design.facts.leaves_rows_out_singly and not self.design.grouped

    @property
    def trials(self) -> float | None:
        # Rows that are left out one at a time share nearly one model, so their errors move together.
        return self.score.trials and self.score.trials / (2 if self._leaves_rows_out_singly else 1)

    def _exact(self, level: float) -> Margins | None:
        if not (trials := self.trials):
            return None
        share = min(max(self.value, 0.0), 1.0)
        low, high = exact_limits(share, trials, level)
        error = math.sqrt(share * (1 - share) / trials)
        return Margins(share - low, high - share, "exact (Clopper-Pearson)", error, Narrowing.BINOMIAL)

    def _scattered(self, metric: Metric, level: float) -> Margins | None:
        score = self.score
        error = self.error_of_rounds(score.rounds) if score.rounds else self.error_of_rows(self._spread)
        if error is None:
            return None
        scale = linear if score.rounds else scale_for(metric, self.value)
        return error.margins(level, self.value, scale, metric.worse * score.tail)

    def error_of_rounds(self, values: Sequence[float]) -> StandardError | None:
        """Return the standard error of the mean of values that are laid out as this score's rounds are."""
        design = self.design
        count = len(values)
        if count < 2 or not (deviation := _deviation(values, abs(self.value))):
            return None
        # Nadeau and Bengio. Rounds beyond one pass over the data add no information about it.
        factor = 1 / min(count, design.rows / design.test_rows) + design.test_to_train
        return StandardError(deviation * math.sqrt(factor), count - 1, "corrected t")

    def error_of_rows(self, spread: Spread | None, is_difference: bool = False) -> StandardError | None:
        """Return a jackknife's standard error, with an allowance for what rows alone do not show."""
        if spread is None or not spread.standard_error:
            return None
        design = self.design
        # Rows come from overlapping fits, and few groups understate their own spread.
        factor, method = 1.0, "jackknife"
        if (
            (design.grouped and not design.unit)
            or design.facts.leaves_rows_out_singly
            or (design.rounds > 1 and not is_difference)
        ):
            factor, method = math.sqrt(2), "jackknife × √2"
        elif design.rounds > 1:
            factor, method = _FOR_UNSTABLE_FITS, f"jackknife × {_FOR_UNSTABLE_FITS}"
        return StandardError(spread.standard_error * factor, _degrees_of_freedom(spread), method)


def _degrees_of_freedom(spread: Spread) -> float:
    """Satterthwaite's: a spread that a few units account for is itself less sure."""
    kurtosis = spread.units / spread.moved_by if spread.moved_by else 0.0
    return min(spread.units - 1, 2 * spread.units / (max(kurtosis, 3.0) - 1))


def exact_limits(share: float, trials: float, level: float) -> tuple[float, float]:
    """Return Clopper and Pearson's one-sided limits for a proportion."""
    from scipy.special import betaincinv

    hits = share * trials
    misses = (1 - share) * trials
    low = float(betaincinv(hits, misses + 1, 1 - level)) if hits > 1e-9 else 0.0
    high = float(betaincinv(hits + 1, misses, level)) if misses > 1e-9 else 1.0
    return low, high


def spread_of_blocks(blocks: Sequence[float], size: float) -> Spread | None:
    """Return the jackknife's standard error, from a score without each block. `size` tells rounding from spread."""
    count = len(blocks)
    return Spread(_deviation(blocks, abs(size)) * (count - 1) / math.sqrt(count), count) if count > 1 else None


def rows_needed(estimate: Estimate, margins: Margins, room: float, direction: int, level: float) -> int:
    """How many rows that score as these do would bring the limit within `room` of the estimate."""
    rows = estimate.score.rows
    if not (estimate.score.trials and margins.narrowing is Narrowing.BINOMIAL):
        ratio = margins.toward(direction) / room
        return math.ceil(rows * (ratio if margins.narrowing is Narrowing.IN_PROPORTION else ratio**2))

    def suffices(count: int) -> bool:
        assert estimate.score.trials
        score = Score(estimate.value, trials=estimate.score.trials * count / rows)
        larger = Estimate(score, estimate.design)._exact(level)
        return larger is not None and larger.toward(direction) <= room

    few = rows
    enough = rows * 2
    while not suffices(enough) and enough < 1e12:
        few = enough
        enough = enough * 2
    while enough - few > 1:
        middle = (few + enough) // 2
        few, enough = (few, middle) if suffices(middle) else (middle, enough)
    return enough


def _deviation(values: Sequence[float], size: float = 0.0) -> float:
    mean = math.fsum(values) / len(values)
    deviation = math.hypot(*(value - mean for value in values)) / math.sqrt(len(values) - 1)
    return deviation if deviation > TOLERANCE * max(size, abs(mean)) else 0.0
