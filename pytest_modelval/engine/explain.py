"""What a report shows to explain a score: where the model is wrong, and how."""

import contextlib
from functools import cached_property

import numpy as np

from pytest_modelval.engine.spread import influence_of
from pytest_modelval.engine.study import Study
from pytest_modelval.engine.weak_slices import suspect_slices
from pytest_modelval.measures import MEASURES
from pytest_modelval.measures.base import Scorer
from pytest_modelval.measures.parity import Pair
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array, Predictions
from pytest_modelval.records.summary import Curve, Diagnosis, Exhibit, LostSlice, WeakSlice
from pytest_modelval.spec.problems import GateError
from pytest_modelval.tasks.base import largest

_LOST_SLICES = 3


class Explanation:
    """Each row's first held-out prediction, and what can be told from those."""

    def __init__(self, study: Study, predictions: Predictions) -> None:
        rows = predictions.rows
        if not (rows[1:] > rows[:-1]).all():
            predictions = predictions.take(np.unique(rows, return_index=True)[1])
        self._study = study
        self._predictions = predictions
        self._sample = Sample(study.data, predictions)
        self._losses = study.task.row_losses(study.data, predictions)

    def diagnosis(self) -> Diagnosis:
        """Return where the model is wrong, in its task's own terms."""
        return self._study.task.diagnose(self._study.data, self._predictions)

    def curves(self) -> list[Curve]:
        """Return every curve that these predictions allow."""
        return [curve for measure in MEASURES for curve in measure.curves(self._sample)]

    def newly_wrong(self, reference: Explanation) -> str:
        """Describe the rows that are wrong here and were right, or much better, in the reference."""
        own = self._losses
        theirs = reference._losses
        rows = self._predictions.rows
        if own is None or theirs is None or not self._has_rows_of(reference):
            return ""
        worse = np.flatnonzero(own > theirs)
        if not len(worse):
            return ""
        places = self._study.data.table.origin.place(*rows[worse[largest((own - theirs)[worse])]])
        return self._study.task.describe_worsening(places, len(worse), int(np.count_nonzero(own < theirs)))

    def moved_by(self, perturbation: str, changed: Explanation) -> Exhibit | None:
        """Return the rows whose predictions a perturbation has moved most."""
        task = self._study.task
        if task.numbers_its_answers or not self._has_rows_of(changed):
            return None
        sample = Sample(self._study.data, self._predictions.beside(perturbation, changed._predictions))
        pair = Pair(perturbation, task.likelihood_output, is_perturbed=True)
        if pair.are_both_in(sample, pair.fine):
            return pair.widest_gaps(sample)
        return pair.disagreements(sample) if pair.are_both_in(sample, task.main_output) else None

    def weakest(self, scorer: Scorer, overall: float | None) -> WeakSlice | None:
        """Return the slice, of those with the most error, where a metric is worst, if it is worse than overall."""
        metric = scorer.metric
        if metric.additive or metric.better is None or metric.scope != "rows":
            return None
        sign = 1 if metric.better == "higher" else -1
        found = []
        for condition, sample in self._suspects:
            with contextlib.suppress(GateError):
                overall = scorer(self._sample) if overall is None else overall
                value = scorer(sample)
                if sign * value < sign * overall:
                    found.append(WeakSlice(condition, value, scorer.basis(sample) or len(sample)))
        return min(found, key=lambda weak: sign * weak.value, default=None)

    @cached_property
    def _suspects(self) -> list[tuple[str, Sample]]:
        if self._losses is None:
            return []
        found = suspect_slices(self._study, self._predictions, self._losses, skipped=self._study.job.sliced_columns)
        return [(suspect.condition, self._part(suspect.positions)) for suspect in found]

    def lost_slices(self, scorer: Scorer, reference: Explanation, their_scorer: Scorer) -> list[LostSlice]:
        """Return the few slices, each in another column, where a metric has lost most against a reference."""
        metric = scorer.metric
        if metric.additive or metric.better is None or metric.scope != "rows" or not self._has_rows_of(reference):
            return []
        harms = self._harms_beside(scorer, reference, their_scorer)
        if harms is None or not harms.any():
            return []
        found: dict[str, tuple[float, LostSlice]] = {}
        for column, condition, positions in suspect_slices(self._study, self._predictions, harms, skipped=()):
            with contextlib.suppress(GateError):
                overall = metric.worse * (scorer(self._sample) - their_scorer(reference._sample))
                old = their_scorer(reference._part(positions))
                part = self._part(positions)
                new = scorer(part)
                excess = metric.worse * (new - old) - max(overall, 0.0)
                found.setdefault(column, (excess, LostSlice(condition, old, new, scorer.basis(part) or len(part))))
        worst = sorted(found.values(), key=lambda entry: -entry[0])[:_LOST_SLICES]
        # Some slice of any column is a little worse than the whole, by chance.
        return [lost for excess, lost in worst if excess > max(worst[0][0], 0.0) / 4]

    def _harms_beside(self, scorer: Scorer, reference: Explanation, their_scorer: Scorer) -> Array | None:
        """How much each row adds to the loss against a reference: in the metric's own terms, where it can tell."""
        with contextlib.suppress(GateError):
            own = influence_of(scorer, self._sample)
            theirs = influence_of(their_scorer, reference._sample)
            if own is not None and theirs is not None:
                return np.asarray(scorer.metric.worse * (own - theirs))
        if self._losses is None or reference._losses is None:
            return None
        return np.asarray(self._losses.astype(float) - reference._losses)

    def _has_rows_of(self, other: Explanation) -> bool:
        return np.array_equal(self._predictions.rows, other._predictions.rows)

    def _part(self, positions: Array) -> Sample:
        return Sample(self._study.data, self._predictions.take(positions))
