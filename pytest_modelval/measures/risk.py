"""Whether one class's probabilities can be taken at their word, and what acting on them gains."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer, single_class_scorers
from pytest_modelval.measures.influence import MeanOf
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.predictions import Array

_MOST_STEPS = 100
_SETTLED = 1e-10
_LONGEST_STEP = 2.0  # Newton's method overshoots from far away


class RiskMetrics(Measure):
    """The measures of clinical prediction models."""

    names = ("calibration_slope", "calibration_intercept", "net_benefit")

    def scorers(self, question: Question) -> list[Scorer]:
        name = question.name

        def formula_for(code: int) -> MeanOf | _Recalibration:
            if name.argument is None:
                return _Recalibration(code, fits_slope=name.metric == "calibration_slope")
            return MeanOf(partial(_benefits, code=code, threshold=name.argument))

        return single_class_scorers(question, "probabilities", formula_for)


def _benefits(sample: Sample, code: int, threshold: float) -> Array:
    acts = sample.output("probabilities")[:, code] >= threshold
    return np.asarray(acts * np.where(sample.has(code), 1.0, -threshold / (1 - threshold)))


@dataclass(frozen=True)
class _Recalibration:
    """An unpenalised logistic fit of the outcome on the logit. The measure is its last coefficient."""

    code: int
    fits_slope: bool

    def __call__(self, sample: Sample) -> float:
        return sample.weighted(self, lambda: self._fit(sample))[0]

    def influence(self, sample: Sample) -> Array:
        return sample.weighted(self, lambda: self._fit(sample))[1]

    def _fit(self, sample: Sample) -> tuple[float, Array]:
        happened = sample.has(self.code)
        logits = self._logits(sample, happened)
        weights = np.ones(len(sample)) if sample.weights is None else sample.weights
        design = np.column_stack([np.ones(len(sample)), *([logits] if self.fits_slope else [])])
        offset = 0.0 if self.fits_slope else logits
        coefficients = np.zeros(design.shape[1])
        for _ in range(_MOST_STEPS):
            fitted = np.exp(-np.logaddexp(0, -(design @ coefficients + offset)))
            curvature = design.T @ (design * (weights * fitted * (1 - fitted))[:, np.newaxis])
            pulls = (design * (weights * (happened - fitted))[:, np.newaxis]) @ np.linalg.pinv(curvature)
            step = pulls.sum(axis=0)
            size = float(np.abs(step).max())
            if size < _SETTLED * (1 + np.abs(coefficients).max()):
                return float(coefficients[-1]), pulls[:, -1]
            coefficients += step * min(1.0, max(_LONGEST_STEP, np.abs(coefficients).max()) / size)
        raise Undefined("its logistic fit does not settle")

    def _logits(self, sample: Sample, happened: Array) -> Array:
        chances = sample.output("probabilities")[:, self.code].astype(float)
        is_certain = (chances <= 0) | (chances >= 1)
        sample.refuse(is_certain, "the probability is exactly 0 or 1, which has no logit,", "Use `brier` or `ece`.")
        chances = np.where(is_certain, 0.5, chances)
        counted, outcomes = sample.counted(chances), sample.counted(happened)
        if outcomes.all() or not outcomes.any():
            raise sample.lacks("are other than" if outcomes.any() else "are", self.code)
        with_it, without = counted[outcomes], counted[~outcomes]
        if self.fits_slope and (with_it.min() >= without.max() or with_it.max() <= without.min()):
            are_constant = counted.min() == counted.max()
            raise Undefined("the probabilities " + ("are all alike" if are_constant else "part the classes perfectly"))
        return np.asarray(np.log(chances) - np.log1p(-chances))
