"""How much each row moves a score: the score, less what it would be without that row.

Standard errors, paired comparisons and the allowance for heavy tails all come from these numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.predictions import Array

Influence = Callable[[Sample], Array]


def influence_on_mean(sample: Sample, values: Array) -> Array:
    """Return each row's influence on the weighted mean of one value a row."""
    weights = 1.0 if sample.weights is None else sample.weights
    others = sample.total - weights
    if np.min(others) <= 0:
        raise Undefined("one row has all the weight")
    return np.asarray((values - sample.mean(values)) * (weights / others))


@dataclass(frozen=True)
class RatioOf:
    """A metric that is one weighted sum over another."""

    above: Callable[[Sample], Array]
    below: Callable[[Sample], Array]
    when_empty: str  # why it is undefined, if the lower sum is not positive

    def __call__(self, sample: Sample) -> float:
        return sample.mean(self.above(sample)) / self._mean_below(sample)

    def influence(self, sample: Sample) -> Array:
        """Return each row's influence, to first order."""
        excess = self.above(sample) - self(sample) * self.below(sample)
        return influence_on_mean(sample, excess / self._mean_below(sample))

    def _mean_below(self, sample: Sample) -> float:
        mean = sample.mean(self.below(sample))
        if mean <= 0:
            raise Undefined(f"on {len(sample):,} rows, {self.when_empty}")
        return mean


@dataclass(frozen=True)
class MeanOf:
    """A metric that is the weighted mean of one value a row, or the root of that mean."""

    values: Callable[[Sample], Array]
    is_root: bool = False

    def __call__(self, sample: Sample) -> float:
        mean = sample.mean(self.values(sample))
        return float(np.sqrt(mean)) if self.is_root else mean

    def influence(self, sample: Sample) -> Array:
        """Return each row's influence. For a root it is to first order, so that no large error is played down."""
        on_mean = influence_on_mean(sample, self.values(sample))
        return on_mean / (2 * self(sample) or 1.0) if self.is_root else on_mean
