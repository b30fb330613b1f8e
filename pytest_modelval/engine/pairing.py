"""Compares two models' scores row by row."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from pytest_modelval.engine.experiment import Experiment
from pytest_modelval.engine.explain import Explanation
from pytest_modelval.engine.pool import Influences
from pytest_modelval.engine.spread import contrast_of
from pytest_modelval.records.job import Pairing, Request
from pytest_modelval.records.predictions import Predictions
from pytest_modelval.records.summary import Contrast, Evidence, LostSlice, Reading


@dataclass(frozen=True)
class MeasuredModel:
    """One model's results, with as much of its rows as a comparison needs."""

    experiment: Experiment
    readings: dict[Request, Reading]
    influences: Influences
    explanation: Explanation | None
    evidence: Evidence
    held_out: Predictions | None = None  # only for the requests in `ScoringPlan.compared_on_labels`
    round_sizes: Sequence[tuple[int, int]] = ()  # the training and scored rows of each round in `held_out`


def compare(own: MeasuredModel, reference: MeasuredModel, pairing: Pairing) -> None:
    """Add to a model's results how sure its difference from a reference is, and where that lies."""
    name = pairing.reference
    (_, request), (_, their_request) = pairing.sides
    reading = own.readings[request]
    own.readings[request] = replace(
        reading,
        contrasts=reading.contrasts | {name: compute_contrasts(own, reference, request, their_request)},
        lost=reading.lost | {name: _lost_slices(own, reference, request, their_request)},
    )
    if own.explanation and reference.explanation and name not in own.evidence.newly_wrong:
        own.evidence.newly_wrong[name] = own.explanation.newly_wrong(reference.explanation)


def _lost_slices(
    own: MeasuredModel, reference: MeasuredModel, request: Request, their_request: Request
) -> list[LostSlice]:
    ours = own.experiment.scoring.scorers_of(request)
    theirs = reference.experiment.scoring.scorers_of(their_request)
    if request.is_sliced or not (own.explanation and reference.explanation and len(ours) == len(theirs) == 1):
        return []  # a threshold's own slices or classes already say where
    return own.explanation.lost_slices(ours[0], reference.explanation, theirs[0])


def compute_contrasts(
    own: MeasuredModel, reference: MeasuredModel, request: Request, their_request: Request
) -> list[Contrast]:
    """Return the uncertainty of the difference for each score for which both models have influences."""
    contrasts = []
    for score in own.readings[request].scores:
        ours = own.influences.get((request, score.label, score.slice))
        theirs = reference.influences.get((their_request, score.label, score.slice))
        if ours is not None and theirs is not None:
            contrasts.append(contrast_of(score, own.experiment.scoring.scorers_of(request)[0].metric, ours, theirs))
    return contrasts
