"""Confidence limits for the change in a `disparity` or `ratio`, when both models were scored on the same rows."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from pytest_modelval.judging.across_slices import Uncertain
from pytest_modelval.judging.margins import Margins


class PairedSlice(NamedTuple):
    """Two models' scores on one slice, and the margins of the first less the second."""

    first: Uncertain
    second: Uncertain
    difference: Margins

    def swap_models(self) -> PairedSlice:
        """Return the slice with the second model first."""
        return PairedSlice(self.second, self.first, _scale(self.difference, -1))


def compute_disparity_margins(slices: Sequence[PairedSlice]) -> Margins:
    """Return the margins of the first model's disparity less the second's."""
    below, error = _compute_lower_margin(slices)
    above, _ = _compute_lower_margin([one.swap_models() for one in slices])
    return Margins(below, above, slices[0].difference.method, error)


def compute_ratio_margins(slices: Sequence[PairedSlice]) -> Margins | None:
    """Return the margins of the first model's ratio less the second's, or None unless all scores are positive."""
    if any(min(one.first.value, one.second.value) <= 0 for one in slices):
        return None
    scores = [one.first.value for one in slices]
    ratio = min(scores) / max(scores)
    margins = compute_disparity_margins(list(map(_take_logarithm, slices)))  # a ratio is exp(-disparity) of these
    below, above = -math.expm1(-margins.above), math.expm1(min(margins.below, 700.0))
    return Margins(ratio * below, ratio * above, margins.method, ratio * margins.standard_error)


def _compute_lower_margin(slices: Sequence[PairedSlice]) -> tuple[float, float]:
    """Return the distance to the lower limit of the difference of the disparities, and the standard error there.

    The first model's disparity is larger only if it exceeds the second's gap between every two slices. That is an
    intersection-union test, so the limit is the lowest over those pairs.
    """
    indices = range(len(slices))
    order = sorted(indices, key=lambda index: slices[index].first.value)
    own_pair = order[-1], order[0]
    # A pair of other slices than these cannot have the lowest limit.
    tops = sorted(indices, key=lambda index: -slices[index].second.upper_limit)[:2]
    bottoms = sorted(indices, key=lambda index: slices[index].second.lower_limit)[:2]
    scores = [one.second.value for one in slices]
    candidates = {*own_pair, *tops, *bottoms, scores.index(max(scores)), scores.index(min(scores))}
    results = []
    for pair in itertools.permutations(sorted(candidates), 2):
        terms = [
            _compute_term(slices[index], _get_sign(index, own_pair), _get_sign(index, pair))
            for index in {*own_pair, *pair}
        ]
        shortfall = max(scores) - min(scores) - (scores[pair[0]] - scores[pair[1]])
        margin = math.hypot(*(term.below for term in terms)) - shortfall
        results.append((margin, math.hypot(*(term.standard_error for term in terms))))
    return max(results)


def _get_sign(index: int, pair: tuple[int, ...]) -> int:
    return (index == pair[0]) - (index == pair[1])


def _compute_term(one: PairedSlice, first_sign: int, second_sign: int) -> Margins:
    """Return the margins of `first_sign` × the first score - `second_sign` × the second."""
    if first_sign == second_sign:
        return _scale(one.difference, first_sign)
    first, second = _scale(one.first.margins, first_sign), _scale(one.second.margins, -second_sign)
    # The two scores may be perfectly correlated.
    error = first.standard_error + second.standard_error
    return Margins(first.below + second.below, first.above + second.above, first.method, error)


def _scale(margins: Margins, factor: float) -> Margins:
    below, above = (margins.below, margins.above) if factor > 0 else (margins.above, margins.below)
    size = abs(factor)
    return Margins(size * below, size * above, margins.method, size * margins.standard_error)


def _take_logarithm(one: PairedSlice) -> PairedSlice:
    """Return the slice on the log scale, by the delta method."""
    first, second = (
        Uncertain(math.log(value), _scale(margins, 1 / value)) for value, margins in (one.first, one.second)
    )
    # The logarithmic mean is the exact factor between a difference and the difference of the logarithms.
    change = one.first.value - one.second.value
    factor = math.log1p(change / one.second.value) / change if change else 1 / one.first.value
    return PairedSlice(first, second, _scale(one.difference, factor))
