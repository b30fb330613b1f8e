"""Scores a search's candidates on splits of one round's training rows."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_modelval.engine import bayes
from pytest_modelval.engine.predictor import OutputRequest, Predictor
from pytest_modelval.measures import scorers_for
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.orders import SearchPlan, Trial, TryCandidates
from pytest_modelval.records.predictions import Array, Predictions
from pytest_modelval.records.summary import Winner
from pytest_modelval.schemes import make_splits
from pytest_modelval.schemes.base import Population
from pytest_modelval.schemes.splits import Splits
from pytest_modelval.sources.base import Family
from pytest_modelval.sources.refitting import EarlierFit
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.spec import space
from pytest_modelval.spec.catalogue import with_custom
from pytest_modelval.spec.grammar import Parser
from pytest_modelval.spec.problems import GateError, import_extra
from pytest_modelval.spec.schemes import TRAINING
from pytest_modelval.spec.tables import Params, Splitting

_MOST_SPLITS_REMEMBERED = 10


@dataclass(frozen=True)
class _InnerSplit:
    train: Array
    test: Array
    shared: SharedSteps = field(default_factory=SharedSteps)


@dataclass(frozen=True)
class _InnerSplits:
    round: int
    rows: Array
    splits: Splits
    remembered: dict[int, _InnerSplit] = field(default_factory=dict)


class Tuner:
    """One model's search."""

    def __init__(self, predictor: Predictor) -> None:
        study = predictor.study
        source = predictor.source
        assert source.model.search
        self._predictor = predictor
        self._study = study
        self.search = source.model.search
        text = self.search.metric or study.task.default_search_metric
        self.measure = Parser(text, with_custom(study.job.metrics)).whole_subject()[1]
        self.scorer = scorers_for(study.question(self.measure, source))[0]
        self.is_about_rows = self.scorer.metric.scope == "rows"
        # An information criterion judges a fit on its own rows.
        needs_no_splits = self.scorer.metric.scope == "whole fit"
        self._table = Splitting.under(TRAINING) if needs_no_splits else self.search.validation
        self._is_pooled = self.is_about_rows and self._table.is_pooled
        self._request = OutputRequest.of([self.scorer], across_fits=self._is_pooled)
        self._inner: _InnerSplits | None = None

    def plan(self) -> SearchPlan:
        """Check what can be checked before any fit, and count the work."""
        if self.search.strategy == "bayes":
            import_extra("bayes_opt", "bayes", 'strategy = "bayes"')
        if self._is_pooled and not self.scorer.metric.pools:
            raise GateError(
                "clusters from different fits cannot be pooled", 'Give the search scheme = "training" or "kfold".'
            )
        self._check_candidates()
        splits = self._inner_for(0).splits.rounds
        shares_work = self._predictor.source.candidates_share_work
        return SearchPlan(space.candidate_count(self.search), 0 if self._is_pooled else splits, splits, shares_work)

    def try_candidates(self, order: TryCandidates) -> list[Trial]:
        """Score some candidates on one share of a round's inner splits."""
        inner = self._inner_for(order.round)
        candidates = order.candidates
        label = f"the search in {self._study.round_name(order.round)}"
        results: list[list[Any]] = [[] for _ in candidates]
        errors: dict[int, str] = {}
        source = self._predictor.source
        families = source.families(candidates)
        note = ""
        for number in np.array_split(np.arange(inner.splits.rounds), order.shares)[order.share].tolist():
            split = self._split(inner, number)
            for indices in families:
                sound = [index for index in indices if index not in errors]
                family = source.family(split.train, [candidates[index] for index in sound], split.shared)
                for index in indices:
                    with self._predictor.watching(label):
                        try:
                            if index in sound:
                                results[index].append(self._try(split, number, candidates[index], family))
                        except GateError as error:
                            errors[index] = str(error)
                note = note or family.note
        return [
            Trial(candidate, error=errors[index]) if index in errors else self._trial(candidate, results[index], note)
            for index, candidate in enumerate(candidates)
        ]

    def propose(self, history: list[Trial]) -> Params:
        """Return a Bayesian search's next candidate."""
        seen = [(trial.params, self._merit(trial)) for trial in history]
        return bayes.propose(self.search, self._study.job.validation.seed, seen)

    def winner(self, number: int, trials: list[Trial]) -> Winner:
        """Return the best candidate of a round, and the first of equals."""
        sound = [trial for trial in trials if trial.error is None]
        if not sound:
            raise GateError(
                f"all {len(trials):,} candidates failed in {self._study.round_name(number)}",
                f"With {space.describe(trials[0].params)}: {trials[0].error}",
            )
        best = max(sound, key=lambda trial: self._merit(trial) or 0.0)
        return Winner(number, best.params, float(np.mean(best.scores)), None, max(trial.note for trial in sound))

    def outer_score(self, sample: Sample) -> float | None:
        """Return the search's metric on held-out rows, where it has a value there."""
        with contextlib.suppress(GateError):
            return self.scorer(sample) if self.is_about_rows and sample.data.has_scored_labels else None
        return None

    def _check_candidates(self) -> None:
        """A misspelt name fails every candidate, and a fitted model must not take part at all."""
        errors: list[GateError] = []
        is_any_sound = False
        for candidate in space.candidates(self.search, self._study.job.validation.seed):
            may_bring_a_model = any(isinstance(value, dict | list) for value in candidate.values())
            try:
                if may_bring_a_model or not is_any_sound:
                    self._predictor.source.check_candidate(candidate)
                    is_any_sound = True
            except EarlierFit:
                raise
            except GateError as error:
                errors.append(error)
        if not is_any_sound:
            raise errors[0]

    def _inner_for(self, number: int) -> _InnerSplits:
        if self._inner is None or self._inner.round != number:
            study = self._study
            rows = study.rows_of(number)[0]
            if self._table.facts.is_chronological:
                rows = np.sort(rows)
            try:
                splits = make_splits(Population(study.data, rows, self._table, study.job.validation.seed))
            except GateError as error:
                raise GateError(f"inside {study.round_name(number)}, the search cannot split: {error}") from None
            self._inner = _InnerSplits(number, rows, splits)
        return self._inner

    def _split(self, inner: _InnerSplits, number: int) -> _InnerSplit:
        if number in inner.remembered:
            return inner.remembered[number]
        train, test = inner.splits[number]
        split = _InnerSplit(inner.rows[train], inner.rows[test])
        # Only a Bayesian search comes back to a split.
        if self.search.strategy == "bayes" and len(inner.remembered) < _MOST_SPLITS_REMEMBERED:
            inner.remembered[number] = split
        return split

    def _try(self, split: _InnerSplit, number: int, candidate: Params, family: Family) -> float | Predictions:
        """The candidate's score on one split or, if the splits are pooled, its predictions."""
        predictor = self._predictor
        with predictor.naming_faults("fitting"):
            fit = predictor.fit(split.train, candidate, family)
            sample = predictor.predicted_sample(fit, split.test, self._request, number)
            return sample.predictions.for_pooling(self._request.kept) if self._is_pooled else self.scorer(sample)

    def _trial(self, candidate: Params, results: list[Any], note: str) -> Trial:
        if not (self._is_pooled and results):
            return Trial(candidate, results, note=note)
        try:
            return Trial(candidate, [self.scorer(Sample(self._study.data, Predictions.pooled(results)))], note=note)
        except GateError as error:
            return Trial(candidate, error=str(error))

    def _merit(self, trial: Trial) -> float | None:
        if trial.error is not None:
            return None
        mean = float(np.mean(trial.scores))
        return mean if self.scorer.metric.better == "higher" else -mean


def failures_of(trials: list[Trial]) -> dict[str, str]:
    """Return the first line of each failed candidate's error, by its parameters as reports show them."""
    return {space.describe(trial.params): trial.error.partition("\n")[0] for trial in trials if trial.error}
