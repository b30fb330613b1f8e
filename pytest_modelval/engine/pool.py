"""Scores the pooled rows of all rounds, whole or by slice, with what their intervals need."""

from collections.abc import Collection, Iterator
from functools import cached_property, partial

import numpy as np
from msgspec.structs import replace

from pytest_modelval.data import slices
from pytest_modelval.data.grouping import grouping
from pytest_modelval.engine.blocks import fill_blocks
from pytest_modelval.engine.spread import by_unit, influence_of, spread_of
from pytest_modelval.engine.study import Study
from pytest_modelval.engine.tails import tail_of
from pytest_modelval.measures import measure_of
from pytest_modelval.measures.base import Scorer
from pytest_modelval.measures.sample import Sample, Unanswerable, Undefined
from pytest_modelval.records.job import Request
from pytest_modelval.records.predictions import Array, Predictions
from pytest_modelval.records.summary import Exhibit, Reading, Score, part_name
from pytest_modelval.spec.problems import GateError

Scorers = dict[Request, list[Scorer]]
# Each unit's influence on a score, by its request, its class and its slice.
Influences = dict[tuple[Request, str | None, str | None], Array]


class Pool:
    """Rows that are scored together, each perhaps predicted in several rounds."""

    def __init__(self, study: Study, predictions: Predictions, times: Array | None = None) -> None:
        """`times` is how often each row of the data set was predicted, if these are only some of the rows."""
        self._study = study
        self._predictions = predictions
        self._sample = Sample(study.data, predictions)
        self._times = np.bincount(predictions.rows, minlength=len(study.data)) if times is None else times
        times_each = self._times[predictions.rows]
        self._share_of_row = 1 / times_each if times_each.max() > 1 else None
        self._distinct = len(predictions.rows) if self._share_of_row is None else round(self._share_of_row.sum())
        self._influences: Influences = {}
        self._is_one_sample = study.splits.rounds == 1 and study.independent_units is None

    def read(self, requests: Scorers, contrasted: Collection[Request]) -> tuple[dict[Request, Reading], Influences]:
        """Answer each request, and give the influences behind those that are `contrasted` with another model's.

        Requests for the same rows are answered together, since they share counts and sorts.
        """
        influences: Influences = {}
        measures = {request: measure_of(scorers[0].metric) for request, scorers in requests.items()}
        doubts = {measure: measure.doubt_about_pooling(self._sample) for measure in set(measures.values())}
        parts: dict[Request, list[Reading]] = {request: [] for request in requests}
        by_rows: dict[tuple[object, ...], Scorers] = {}
        for request, scorers in requests.items():
            if doubt := doubts[measures[request]]:
                parts[request].append(Reading(error=doubt))
            else:
                by_rows.setdefault((request.by, request.where, request.measure.perturbation), {})[request] = scorers
        for alike in by_rows.values():
            for name, pool in self._slices(next(iter(alike))):
                readings = pool._score(alike, name) if pool else _without_rows(alike, name)
                for request, reading in readings.items():
                    parts[request].append(reading)
                if pool:
                    influences |= {key: one for key, one in pool._influences.items() if key[0] in contrasted}
                    pool._influences.clear()
        return {request: _joined(readings) for request, readings in parts.items()}, influences

    def tail(self, scorer: Scorer) -> tuple[float, float]:
        """Return the score of all these rows, and how much worse one unseen row could make it."""
        return self._value(scorer, self._sample), self._tail(scorer, self._influence(scorer))

    def _slices(self, request: Request) -> Iterator[tuple[str | None, Pool | None]]:
        perturbation = request.measure.perturbation
        if not (request.is_sliced or perturbation):
            yield None, self
            return
        data = self._study.data
        rows = self._predictions.rows
        matches = slices.matching(data, request.where)
        if perturbation:  # rows that it leaves alone would dilute what it does to the others
            matches &= data.change(perturbation).changed
        chosen = np.flatnonzero(matches[rows])
        conditions = list(map(str, request.where))
        if not request.by or not len(chosen):
            yield " and ".join(conditions) if request.is_sliced else None, self._part(chosen)
            return
        codes, names = grouping(data, request.by)
        chosen = chosen[np.argsort(codes[rows[chosen]], kind="stable")]
        bounds = np.searchsorted(codes[rows[chosen]], np.arange(len(names) + 1))
        # A value that no round happened to hold out is still a slice, and has not been judged.
        candidates = data.scored_rows
        for code in np.unique(codes[candidates][matches[candidates]]):
            yield (" and ".join([names[code], *conditions]), self._part(chosen[bounds[code] : bounds[code + 1]]))

    def _part(self, positions: Array) -> Pool | None:
        return Pool(self._study, self._predictions.take(positions), self._times) if len(positions) else None

    def _score(self, requests: Scorers, slice_name: str | None) -> dict[Request, Reading]:
        readings = {}
        lacking_blocks = []
        for request, scorers in requests.items():
            try:
                scores = [self._score_of(scorer, slice_name) for scorer in scorers]
            except GateError as error:
                readings[request] = Reading(error=str(error))
                continue
            readings[request] = Reading(
                scores, notes=sorted(self._sample.notes), exhibits=self._exhibits(scorers, scores)
            )
            is_uncertain = scorers[0].metric.has_interval and (request.slice_errors or not request.is_sliced)
            may_be_recorded = self._study.needs.data_fingerprint and request.has_limits
            for index, scorer in enumerate(scorers):
                if is_uncertain and not (scores[index].error or self._has_exact_limits(scores[index], request)):
                    score = scores[index] = self._with_spread(scores[index], scorer, request)
                    if may_be_recorded or score.spread is None:
                        lacking_blocks.append((score.blocks, partial(self._value, scorer)))
            self._sample.notes.clear()
        if lacking_blocks:
            fill_blocks(self._study, self._sample, lacking_blocks)
        return readings

    def _has_exact_limits(self, score: Score, request: Request) -> bool:
        """A share of independent rows from one fit needs only its count, unless it is compared with another."""
        return bool(score.trials) and self._is_one_sample and not request.has_limits

    def _exhibits(self, scorers: list[Scorer], scores: list[Score]) -> dict[str, Exhibit]:
        offered = ((score, scorer.exhibit) for scorer, score in zip(scorers, scores, strict=True) if not score.error)
        return {part_name(score): table for score, exhibit in offered if exhibit and (table := exhibit(self._sample))}

    def _with_spread(self, score: Score, scorer: Scorer, request: Request) -> Score:
        influence = self._influence(scorer)
        tail = self._tail(scorer, influence) if request.has_limits else 0.0
        of_units = None if influence is None else by_unit(self._study, self._predictions.rows, influence)
        if of_units is None:
            return replace(score, tail=tail)
        if request.has_limits:
            self._influences[request, score.label, score.slice] = of_units
        return replace(score, spread=spread_of(of_units, score.value or 0.0), tail=tail)

    def _influence(self, scorer: Scorer) -> Array | None:
        influence = influence_of(scorer, self._sample)
        if influence is None or not scorer.metric.additive:
            return influence
        return influence * (self._distinct / len(influence))

    def _tail(self, scorer: Scorer, influence: Array | None) -> float:
        return tail_of(scorer, self._sample, influence, self._first_positions) if scorer.metric.has_tail else 0.0

    @cached_property
    def _first_positions(self) -> Array:
        """One position for each distinct row."""
        rows = self._predictions.rows
        return np.arange(len(rows)) if self._share_of_row is None else np.unique(rows, return_index=True)[1]

    def _score_of(self, scorer: Scorer, slice_name: str | None) -> Score:
        sample = self._sample
        size = self._study.size_of(self._predictions.rows, self._distinct, scorer.metric)
        try:
            value = self._value(scorer, sample)
        except Undefined as error:
            state = "not judged" if isinstance(error, Unanswerable) else "undefined"
            return Score(error=f"is {state}: {error}", label=scorer.label, slice=slice_name, **size)
        return Score(
            value,
            label=scorer.label,
            slice=slice_name,
            **size,
            basis=scorer.basis(sample),
            trials=scorer.trials(sample, self._share_of_row),
            ceilings=[scorer.ceiling(sample) * self._distinct / len(sample)] if scorer.ceiling else [],
            chance=scorer.chance(sample) if scorer.chance else None,
        )

    def _value(self, scorer: Scorer, sample: Sample) -> float:
        if not scorer.metric.additive:
            return scorer(sample)
        # A total is given for the distinct rows, however often each was predicted.
        rows = len(sample) if sample.kept is None else int(np.count_nonzero(sample.kept))
        return scorer(sample) * self._distinct / rows


def _without_rows(requests: Scorers, slice_name: str | None) -> dict[Request, Reading]:
    return {
        request: Reading([Score(error="has no held-out rows", label=one.label, slice=slice_name) for one in scorers])
        for request, scorers in requests.items()
    }


def _joined(readings: list[Reading]) -> Reading:
    if failed := next((reading for reading in readings if reading.error), None):
        return failed
    scores = [score for reading in readings for score in reading.scores]
    notes = sorted({note for reading in readings for note in reading.notes})
    return Reading(scores, notes=notes, exhibits={name: one for own in readings for name, one in own.exhibits.items()})
