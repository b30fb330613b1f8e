"""The distances from an estimate to its confidence limits, and how a standard error gives them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from pytest_modelval.spec.catalogue import Metric

_FOUR_IN_FIVE = 0.8416  # the normal quantile at 0.8
_SHARE_WORTH_NAMING = 0.1


class Narrowing(Enum):
    """How a margin shrinks as rows are added."""

    SQUARE_ROOT = auto()
    BINOMIAL = auto()  # as the exact interval of a proportion does
    IN_PROPORTION = auto()


@dataclass(frozen=True)
class Margins:
    """The distances from an estimate to its one-sided confidence limits."""

    below: float
    above: float
    method: str  # for reports
    standard_error: float
    narrowing: Narrowing = Narrowing.SQUARE_ROOT

    def toward(self, direction: int) -> float:
        """Return the margin above for a positive direction, and else the one below."""
        return self.above if direction > 0 else self.below

    def widened(self, other: Margins | None) -> Margins:
        """Return the larger of two margins on each side."""
        if other is None:
            return self
        wider = self if self.below + self.above >= other.below + other.above else other
        return replace(
            wider,
            below=max(self.below, other.below),
            above=max(self.above, other.above),
            standard_error=max(self.standard_error, other.standard_error),
        )

    def caught_drop(self, direction: int) -> float:
        """The true drop that would exceed the margin four times in five, as a multiple of that margin."""
        margin = self.toward(direction)
        return 1 + _FOUR_IN_FIVE * self.standard_error / margin if margin else 1.0


def unpaired(own: Margins | None, reference: Margins | None) -> Margins | None:
    """Return the margins of the difference of two independent estimates."""
    if own is None or reference is None:
        return None
    return Margins(
        math.hypot(own.below, reference.above),
        math.hypot(own.above, reference.below),
        f"unpaired {own.method}",
        math.hypot(own.standard_error, reference.standard_error),
    )


# From a value and a signed distance, the limit that lies that far away on a scale where errors are nearer to symmetric.
Scale = Callable[[float, float], float]


def linear(value: float, distance: float) -> float:
    """The scale of the metric itself."""
    return value + distance


def _logarithmic(value: float, distance: float) -> float:
    return value * math.exp(min(distance / value, 700.0))


def _logit(value: float, distance: float) -> float:
    odds_against = (1 - value) / value * math.exp(min(-distance / (value * (1 - value)), 700.0))
    return 1 / (1 + odds_against)


def scale_for(metric: Metric, value: float) -> Scale:
    """Return the log scale for a loss, and the logit scale for a score between 0 and 1."""
    if metric.better == "lower" and metric.low == 0 < value:
        return _logarithmic
    return _logit if (metric.low, metric.high) == (0, 1) and 0 < value < 1 else linear


class StandardError(NamedTuple):
    """A standard error, with what its t quantile needs."""

    size: float
    degrees_of_freedom: float
    method: str

    def margins(self, level: float, value: float = 0.0, scale: Scale = linear, tail: float = 0.0) -> Margins:
        """Return the margins around a value. `tail` is how far one unseen row could move it, with its sign."""
        from scipy.special import stdtrit

        quantile = float(stdtrit(self.degrees_of_freedom, level))
        below = value - scale(value, -quantile * self.size)
        above = scale(value, quantile * self.size) - value
        if not tail:
            return Margins(below, above, self.method, self.size)
        # That row would move the estimate, and add as much to its uncertainty.
        distance = math.copysign(quantile * math.hypot(self.size, tail), tail)
        reach = abs(scale(value + tail, distance) - value)
        is_felt = reach > (1 + _SHARE_WORTH_NAMING) * (above if tail > 0 else below)
        method = f"{self.method}, allowing for a larger error than any seen" if is_felt else self.method
        return Margins(below, reach, method, self.size) if tail > 0 else Margins(reach, above, method, self.size)
