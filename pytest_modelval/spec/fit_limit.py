"""The limit on the number of fits, which applies to all the cases of a file together."""

from collections.abc import Iterable

from pytest_modelval.spec import limits, space
from pytest_modelval.spec.catalogue import METRICS, Metric
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Model


def check_fit_count(fit_count: int, is_lower_bound: bool = False) -> None:
    """Raise if `fit_count` exceeds the limit."""
    if fit_count > limits.FITS:
        count = f"{fit_count:,} fits or more" if is_lower_bound else f"{fit_count:,} fits"
        raise GateError(
            f"this file would need {count}; the limit is {limits.FITS:,}",
            'Use fewer rounds or cases, or search with strategy = "random" and fewer `trials`.',
        )


def count_min_fits(model: Model, round_count: int, metrics: Iterable[Metric]) -> int:
    """Return a lower bound on the fits that scoring `model` by `metrics` takes, from the gate file alone."""
    if not model.source.trains:
        return 0
    fits_per_round = 1
    if search := model.search:
        metric = METRICS.get((search.metric or "").strip())
        needs_splits = metric is None or metric.scope != "whole fit"
        fits_per_round += space.candidate_count(search) * (search.validation.stated_rounds if needs_splits else 1)
    return fits_per_round * (round_count if any(metric.scope != "whole fit" for metric in metrics) else 1)
