"""From a model's rounds and pooled rows to the `Reading` that answers each request."""

import math
import statistics
from functools import cache

import numpy as np
from msgspec import structs

from pytest_modelval.engine.batch import Batch, Scored, Unscored
from pytest_modelval.engine.bootstrap_632 import corrected_loss
from pytest_modelval.engine.experiment import Experiment
from pytest_modelval.engine.pool import Influences, Pool, Scorers
from pytest_modelval.engine.predictor import OutputRequest
from pytest_modelval.engine.spread import by_unit
from pytest_modelval.engine.study import Study
from pytest_modelval.measures.base import Scorer
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.job import WHOLE_FIT, Request, View
from pytest_modelval.records.predictions import Predictions
from pytest_modelval.records.summary import Exhibit, Reading, Score, part_name
from pytest_modelval.sources.base import Fit
from pytest_modelval.spec.problems import GateError, listing

# The pooled rows that any measure sets beside a model's own, or why there are none.
Counterparts = dict[View, Predictions | str]


def readings_of(
    experiment: Experiment, batch: Batch, counterparts: Counterparts
) -> tuple[dict[Request, Reading], Influences]:
    """Answer all of a model's requests, and give the influences behind those that are contrasted."""
    study = experiment.study
    scoring = experiment.scoring
    readings = {request: Reading(error=error) for request, error in scoring.errors.items()}
    if batch.failure:
        return readings | dict.fromkeys(scoring.each_round | scoring.pooled, Reading(error=batch.failure)), {}
    influences = _influences_over_rounds(experiment, batch)
    first_rounds = cache(lambda: Pool(study, Predictions.pooled(batch.explained)))
    for request, scorers in scoring.each_round.items():
        reading = _over_rounds(study, request, scorers, batch)
        if request.has_limits and scorers[0].metric.has_tail and reading.scores and not request.on_train:
            reading = structs.replace(reading, scores=[_with_tail(reading.scores[0], scorers[0], first_rounds())])
        readings[request] = (
            _corrected(study, request, reading, scorers, batch) if request in scoring.corrected else reading
        )
    for request in scoring.whole_fit:
        readings[request] = _of_whole_fit(experiment, request, batch)
    # Each counterpart's predictions go beside only the requests that name it.
    groups: dict[tuple[bool, View | None], Scorers] = {}
    for request, scorers in scoring.pooled.items():
        groups.setdefault((request.on_train, request.counterpart_of(experiment.name)), {})[request] = scorers
    pool_rows = cache(
        lambda on_train: Predictions.pooled(batch.trained_on) if on_train else _held_out(experiment, batch)
    )
    for (on_train, view), requests in groups.items():
        pooled = pool_rows(on_train)
        theirs = counterparts.get(view) if view else None
        if isinstance(theirs, str):
            readings |= dict.fromkeys(requests, Reading(error=theirs))
            continue
        if theirs:
            pooled = pooled.beside(next(iter(requests)).measure.counterpart or "", theirs)
        more_readings, more_influences = Pool(study, pooled).read(requests, study.needs.contrasted(experiment.name))
        readings |= more_readings
        influences |= more_influences
    return {request: _noted(experiment, request, batch, reading) for request, reading in readings.items()}, influences


def _noted(experiment: Experiment, request: Request, batch: Batch, reading: Reading) -> Reading:
    """Adds what a perturbation has left alone."""
    name = request.under or request.measure.perturbation
    if name is None or reading.error:
        return reading
    data = experiment.source.data
    change = data.change(name)
    notes = []
    if request.measure.perturbation:
        scored = np.unique(np.concatenate([part.rows for part in batch.held_out]))
        if (changed := np.count_nonzero(change.changed[scored])) < len(scored):
            notes.append(f"{name} changes {changed:,} of {len(scored):,} scored rows, and only those count")
    if change.columns.keys().isdisjoint(data.features.values()):
        notes.append(f"{name} changes {listing(change.columns)}, and so none of this model's features")
    return structs.replace(reading, notes=reading.notes + notes)


def _influences_over_rounds(experiment: Experiment, batch: Batch) -> Influences:
    """Each unit's influence on the mean of the rounds' scores."""
    influences: Influences = {}
    for (request, index), total in batch.influences.items():
        assert batch.times_scored is not None
        rows = np.flatnonzero(batch.times_scored)
        mean = None if total is None else total[rows] / len(batch.scores[request])
        of_units = None if mean is None else by_unit(experiment.study, rows, mean)
        if of_units is not None:
            influences[request, experiment.scoring.each_round[request][index].label, None] = of_units
    return influences


def _with_tail(score: Score, scorer: Scorer, rows: Pool) -> Score:
    """One round has too few rows to show a tail, so those of the first rounds are taken together."""
    try:
        together, tail = rows.tail(scorer)
    except GateError:
        return score
    if score.value is None:
        return score
    if scorer.metric.additive:
        return structs.replace(score, tail=tail * score.value / together if together else 0.0)
    # A mean of roots, as of each round's rmse, plays down a round that holds a large error.
    return structs.replace(score, tail=tail + max(0.0, scorer.metric.worse * (together - score.value)))


def _held_out(experiment: Experiment, batch: Batch) -> Predictions:
    study = experiment.study
    pooled = Predictions.pooled(batch.held_out)
    model = experiment.source.fit_for_pooling() if study.splits.rounds > 1 else None
    if model is None:
        return pooled
    request = experiment.scoring.pooled_request(on_train=False)
    only_kinds = OutputRequest(request.kinds, kept=request.kept)
    fit = Fit(model, study.rows_of(WHOLE_FIT)[0], seconds=0.0)
    sample = experiment.predictor.predicted_sample(fit, pooled.rows, only_kinds, WHOLE_FIT)
    return pooled.adding(**sample.predictions.for_pooling(request.kept).outputs)


def _over_rounds(study: Study, request: Request, scorers: list[Scorer], batch: Batch) -> Reading:
    """The mean of the rounds' scores. One round without a score leaves no mean."""
    scores = []
    exhibits: dict[str, Exhibit] = {}
    for index, scorer in enumerate(scorers):
        results = [one_round[index] for one_round in batch.scores[request]]
        unscored = {number: result for number, result in enumerate(results) if isinstance(result, Unscored)}
        if not unscored:
            scored = [result for result in results if isinstance(result, Scored)]
            scores.append(_mean(study, scored, request, scorer, batch))
            exhibits |= _worst_exhibit(study, scored, scorer, part_name(scores[-1]))
            continue
        number, first = next(iter(unscored.items()))
        if not first.is_undefined:
            return Reading(error=first.reason)
        problem = (
            f"is undefined in {len(unscored):,} of {len(results):,} rounds\n"
            f"In {study.round_name(number)}, {first.reason.removesuffix('.')}.\n"
            'Set aggregate = "pooled" in [validation] to score all held-out rows together, or use fewer folds.'
        )
        if first.stands_alone:
            where = f"in {study.round_name(number)}, " if len(results) > 1 else ""
            problem = f"is not judged: {where}{first.reason}"
        scores.append(Score(error=problem, label=scorer.label))
    return Reading(scores, notes=sorted(batch.score_notes.get(request, ())), exhibits=exhibits)


def _worst_exhibit(study: Study, results: list[Scored], scorer: Scorer, part: str) -> dict[str, Exhibit]:
    number = max(range(len(results)), key=lambda at: scorer.metric.worse * results[at].value)
    exhibit = results[number].exhibit
    if exhibit is None or len(results) == 1:
        return {part: exhibit} if exhibit else {}
    first, *others = exhibit.headings
    return {part: structs.replace(exhibit, headings=[f"{first}, in {study.round_name(number)}", *others])}


def _mean(study: Study, results: list[Scored], request: Request, scorer: Scorer, batch: Batch) -> Score:
    assert batch.times_scored is not None
    distinct = int(np.count_nonzero(batch.times_scored))
    total = sum(trained if request.on_train else scored for trained, scored in batch.sizes)
    values = [result.value for result in results]
    trials = [result.trials for result in results if result.trials is not None]
    chances = [result.chance for result in results if result.chance is not None]
    return Score(
        math.fsum(values) / len(values),
        label=scorer.label,
        **study.size_of(np.flatnonzero(batch.times_scored), distinct, scorer.metric),
        basis=_basis(study, results, scorer, batch),
        rounds=values if len(values) > 1 else [],
        trials=sum(trials) * min(1.0, distinct / total) if trials else None,
        ceilings=[result.ceiling for result in results if result.ceiling is not None],
        chance=(max if request.each_round else statistics.fmean)(chances) if chances else None,
    )


def _basis(study: Study, results: list[Scored], scorer: Scorer, batch: Batch) -> int | None:
    assert batch.times_scored is not None
    rows = np.flatnonzero(batch.times_scored)
    if not scorer.has_basis_in_predictions:
        return scorer.basis(Sample(study.data, Predictions(rows, {})))
    counts = [result.basis for result in results if result.basis is not None]
    # A row that several rounds have scored counts by the share of them that selected it.
    return round(sum(counts) * len(rows) / int(batch.times_scored.sum())) if counts else None


def _corrected(study: Study, request: Request, out_of_bag: Reading, scorers: list[Scorer], batch: Batch) -> Reading:
    scores = out_of_bag.scores
    if out_of_bag.error or (study.job.validation.is_632 and scores[0].error):
        return out_of_bag
    if study.job.validation.is_632:
        loss = corrected_loss(study, batch)
        scores = [structs.replace(scores[0], value=loss if scorers[0].metric.better == "lower" else 1 - loss)]
    else:
        pairs = enumerate(zip(scores, scorers, strict=True))
        scores = [batch.optimism[request, index].corrected(*pair, len(study.data)) for index, pair in pairs]
    notes = ["the rounds and their spread are those of the out-of-bag scores"] * any(one.rounds for one in scores)
    return Reading(scores, notes=out_of_bag.notes + notes)


def _of_whole_fit(experiment: Experiment, request: Request, batch: Batch) -> Reading:
    result = batch.scores[request][0][0]
    if isinstance(result, Unscored):
        return Reading(error=result.reason)
    origin = ["from one fit on all rows"] if experiment.source.model.source.trains else []
    notes = origin + sorted(batch.score_notes.get(request, ()))
    return Reading([Score(result.value, rows=experiment.study.data.training_rows)], notes=notes)
