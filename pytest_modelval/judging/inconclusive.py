"""Detects a large change for the worse that is within `noise` only because the rows are few."""

from pytest_modelval.judging.subjects import Subject
from pytest_modelval.records.numbers import TOLERANCE

_SIGNIFICANCE = 0.1  # one-sided
_MIN_DISTANCE_RATIO = 2


def is_inconclusive(
    own: Subject, reference: Subject, paired: bool, excess: float, better: int, part_count: int
) -> bool:
    """Return whether `own` is at least twice as far from a perfect score as `reference`, and probably not by chance.

    `excess` is by how much `own` misses the bound without `noise`, and `better` is the sign of an improvement.
    The significance level is Bonferroni-corrected for the threshold's `part_count` parts.
    """
    perfect = 0.0 if own.statistic == "disparity" else own.perfect
    if perfect is None or excess <= 0:
        return False
    if abs(own.value - perfect) * (1 + TOLERANCE) < _MIN_DISTANCE_RATIO * abs(reference.value - perfect):
        return False
    margins = own.margins_against(reference, paired, 1 - _SIGNIFICANCE / part_count)
    return margins is not None and excess > margins.toward(better)
