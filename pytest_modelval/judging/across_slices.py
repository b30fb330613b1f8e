"""Statistics that compare the highest slice with the lowest."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

from pytest_modelval.judging.margins import Margins, unpaired
from pytest_modelval.spec.problems import GateError


class Uncertain(NamedTuple):
    """A slice's score, with the distances to its limits."""

    value: float
    margins: Margins

    @property
    def lower_limit(self) -> float:
        return self.value - self.margins.below

    @property
    def upper_limit(self) -> float:
        return self.value + self.margins.above


class AcrossSlices(ABC):
    """One number from the scores of two slices."""

    perfect: float | None = None

    @abstractmethod
    def value(self, high: float, low: float) -> float:
        """Return the number."""

    @abstractmethod
    def std(self, high: float, low: float, high_std: float, low_std: float) -> float:
        """Return its standard error, from theirs."""

    @abstractmethod
    def limits(self, high: Uncertain, low: Uncertain) -> tuple[float, float]:
        """Return its lower and upper confidence limits."""

    def ceiling(self, of_slices: list[float]) -> float | None:
        """Return the most that it could be, given the most that each slice's count could."""
        return None

    def margins(self, slices: list[Uncertain]) -> Margins:
        """Return the distances to its limits, over all slices."""
        high = max(slices, key=lambda one: one.value)
        low = min((one for one in slices if one is not high), key=lambda one: one.value)
        value = self.value(high.value, low.value)
        observed = self.limits(high, low)
        # The true extremes may be other slices: small ones, whose limits reach further.
        top = max(slices, key=lambda one: one.upper_limit)
        bottom = min((one for one in slices if one is not top), key=lambda one: one.lower_limit)
        lowest, highest = self._widened(observed, self.limits(top, bottom))
        error = self.std(high.value, low.value, high.margins.standard_error, low.margins.standard_error)
        return Margins(value - lowest, highest - value, f"unpaired {high.margins.method}", error)

    @abstractmethod
    def _widened(self, observed: tuple[float, float], possible: tuple[float, float]) -> tuple[float, float]:
        """The observed limits, with the one on the unequal side moved out to what is possible."""


class Disparity(AcrossSlices):
    """The highest less the lowest."""

    def value(self, high: float, low: float) -> float:
        return high - low

    def std(self, high: float, low: float, high_std: float, low_std: float) -> float:
        return math.hypot(high_std, low_std)

    def limits(self, high: Uncertain, low: Uncertain) -> tuple[float, float]:
        margins = unpaired(high.margins, low.margins)
        assert margins
        return high.value - low.value - margins.below, high.value - low.value + margins.above

    def ceiling(self, of_slices: list[float]) -> float | None:
        return max(of_slices, default=None)

    def _widened(self, observed: tuple[float, float], possible: tuple[float, float]) -> tuple[float, float]:
        return observed[0], max(observed[1], possible[1])


class Ratio(AcrossSlices):
    """The lowest over the highest."""

    perfect = 1.0

    def value(self, high: float, low: float) -> float:
        if low < 0:
            raise GateError(f"is undefined: a slice scores {low:.3g}, which is below zero", "Use `disparity`.")
        if high == 0:
            raise GateError("is undefined: every slice scores 0")
        return low / high

    def std(self, high: float, low: float, high_std: float, low_std: float) -> float:
        return math.hypot(low_std, high_std * low / high) / high

    def limits(self, high: Uncertain, low: Uncertain) -> tuple[float, float]:
        """Both slices' margins in quadrature, on the log scale."""
        if high.value <= 0 or low.value <= 0:
            return 0.0, low.upper_limit / high.lower_limit if high.lower_limit > 0 else 1.0
        ratio = low.value / high.value
        down = math.hypot(_log_ratio(low.value, low.lower_limit), _log_ratio(high.upper_limit, high.value))
        up = math.hypot(_log_ratio(low.upper_limit, low.value), _log_ratio(high.value, high.lower_limit))
        return ratio * math.exp(-down), ratio * math.exp(min(up, -math.log(ratio)))

    def _widened(self, observed: tuple[float, float], possible: tuple[float, float]) -> tuple[float, float]:
        return min(observed[0], possible[0]), min(observed[1], 1.0)


def _log_ratio(larger: float, smaller: float) -> float:
    return math.log(larger / smaller) if smaller > 0 else math.inf


ACROSS: dict[str, AcrossSlices] = {"disparity": Disparity(), "ratio": Ratio()}
