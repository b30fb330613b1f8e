"""Metrics of predicted values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pytest_modelval.measures.base import Formula, Measure, Question, Scorer, plain_scorer
from pytest_modelval.measures.influence import Influence, MeanOf, RatioOf, influence_on_mean
from pytest_modelval.measures.plotting import curve_of, thinned
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import Curve

_PLOTTED_RESIDUALS = 500
_LARGEST_RESIDUALS = 25


def residuals(sample: Sample) -> Array:
    """Return each row's error."""
    return sample.unweighted("residuals", lambda: sample.truth - sample.output("values"))


def _absolute(sample: Sample) -> Array:
    return sample.unweighted("absolute", lambda: np.abs(residuals(sample)))


def _squares(sample: Sample) -> Array:
    return sample.unweighted("squares", lambda: residuals(sample) ** 2)


def _relative(sample: Sample) -> Array:
    sample.refuse(sample.truth == 0, "the target is 0", "Use mae instead.")
    return np.asarray(_absolute(sample) / np.where(sample.truth == 0, 1, np.abs(sample.truth)))


def _symmetric(sample: Sample) -> Array:
    sizes = np.abs(sample.truth) + np.abs(sample.output("values"))
    return np.asarray(2 * _absolute(sample) / np.where(sizes == 0, 1, sizes))


def _pinball_losses(sample: Sample, quantile: float) -> Array:
    errors = residuals(sample)
    return np.asarray(np.maximum(quantile * errors, (quantile - 1) * errors))


def rss(sample: Sample) -> float:
    """Return the sum of squared errors."""
    return sample.sum(_squares(sample))


def _influence_on_rss(sample: Sample) -> Array:
    return _squares(sample) if sample.weights is None else np.asarray(_squares(sample) * sample.weights)


def _squared_deviations(sample: Sample, values: Array) -> Array:
    return np.asarray((values - sample.mean(values)) ** 2)


def _centred_squares(sample: Sample) -> Array:
    return _squared_deviations(sample, residuals(sample))


def _target_variance(sample: Sample) -> float:
    counted = sample.counted(sample.truth)
    if counted.min() == counted.max():
        raise Undefined(
            f"the target is the same in all {len(counted):,} rows" if len(counted) > 1 else "there is 1 row"
        )
    return sample.mean(_squared_deviations(sample, sample.truth))


@dataclass(frozen=True)
class _ShareExplained:
    """One minus a mean loss over the target's variance."""

    losses: Callable[[Sample], Array]

    def __call__(self, sample: Sample) -> float:
        return 1 - sample.mean(self.losses(sample)) / _target_variance(sample)

    def influence(self, sample: Sample) -> Array:
        expected = (1 - self(sample)) * _squared_deviations(sample, sample.truth)
        return influence_on_mean(sample, expected - self.losses(sample)) / _target_variance(sample)


def median_ae(sample: Sample) -> float:
    """Return the median absolute error."""
    if sample.weights is None:
        return float(np.median(_absolute(sample)))
    return _error_at(sample, 0.5)


def _error_at(sample: Sample, quantile: float) -> float:
    errors = _absolute(sample)
    if sample.weights is None:
        return float(np.quantile(errors, quantile))
    order = sample.unweighted("by error", lambda: np.argsort(errors))
    reached = np.cumsum(sample.weights[order])
    # Where the weight divides exactly between two rows, the quantile lies midway.
    wanted = reached[-1] * quantile
    fuzz = reached[-1] * 1e-14
    return float(errors[order[np.searchsorted(reached, [wanted - fuzz, wanted + fuzz])]].mean())


def _influence_on_median(sample: Sample) -> Array:
    """Leaving one row out only shows the gap to the next, so the slope is taken over two standard errors each way."""
    reach = min(0.45, len(sample) ** -0.5)
    slope = (_error_at(sample, 0.5 + reach) - _error_at(sample, 0.5 - reach)) / (2 * reach)
    return influence_on_mean(sample, np.sign(_absolute(sample) - median_ae(sample)) * (slope / 2))


def max_error(sample: Sample) -> float:
    """Return the largest absolute error."""
    return float(sample.counted(_absolute(sample)).max())


_SMOOTH: dict[str, MeanOf | RatioOf | _ShareExplained] = {
    "mse": MeanOf(_squares),
    "rmse": MeanOf(_squares, is_root=True),
    "mae": MeanOf(_absolute),
    "mape": MeanOf(_relative),
    "smape": MeanOf(_symmetric),
    "wape": RatioOf(_absolute, lambda sample: np.abs(sample.truth), "the target is always 0"),
    "bias": MeanOf(lambda sample: -residuals(sample)),
    "r2": _ShareExplained(_squares),
    "explained_variance": _ShareExplained(_centred_squares),
}
_FORMULAS: dict[str, tuple[Formula, Influence | None]] = {
    **{name: (formula, formula.influence) for name, formula in _SMOOTH.items()},
    "rss": (rss, _influence_on_rss),
    "median_ae": (median_ae, _influence_on_median),
    "max_error": (max_error, None),
}


class ValueMetrics(Measure):
    """Errors of predicted numbers."""

    names = (*_FORMULAS, "pinball")

    def scorers(self, question: Question) -> list[Scorer]:
        pinball = MeanOf(partial(_pinball_losses, quantile=question.name.argument or 0.0))
        formula, influence = _FORMULAS.get(question.metric.name, (pinball, pinball.influence))
        scorer = plain_scorer(question, formula, influence=influence)
        return [replace(scorer, pull=_SMOOTH["mae"].influence) if formula is median_ae else scorer]

    def curves(self, sample: Sample) -> list[Curve]:
        if "values" not in sample.predictions.outputs or sample.truth.ndim == 2:
            return []
        values = sample.output("values")
        errors = values - sample.truth
        extremes = [*np.argsort(-np.abs(errors))[:_LARGEST_RESIDUALS], values.argmin(), values.argmax()]
        shown = np.union1d(thinned(len(sample), _PLOTTED_RESIDUALS), extremes)
        remark = f"{len(shown):,} of {len(sample):,} rows, with the {_LARGEST_RESIDUALS} largest errors"
        return [curve_of("residuals", "", values[shown], errors[shown], remark * (len(shown) < len(sample)))]
