"""The results of some rounds, in a form that adds up."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pytest_modelval.engine.optimism import Optimism
from pytest_modelval.engine.spread import influence_of
from pytest_modelval.measures.base import Scorer
from pytest_modelval.measures.sample import Sample, Unanswerable, Undefined
from pytest_modelval.records.job import Request
from pytest_modelval.records.predictions import Array, Predictions
from pytest_modelval.records.summary import Exhibit, Winner
from pytest_modelval.records.work import ModelWarning, tallied
from pytest_modelval.spec.problems import GateError


class Scored(NamedTuple):
    """One scorer's value in one round."""

    value: float
    trials: float | None = None
    ceiling: float | None = None
    chance: float | None = None
    exhibit: Exhibit | None = None
    basis: int | None = None


@dataclass(frozen=True)
class Unscored:
    """Why a scorer has no value in a round."""

    reason: str
    is_undefined: bool  # on these rows, as opposed to on any
    stands_alone: bool = False  # no other way to aggregate would help


# One for each of a request's scorers.
RoundScores = list[Scored | Unscored]


@dataclass
class Batch:
    """Gathers rounds as they are measured, and then other batches."""

    scores: dict[Request, list[RoundScores]] = field(default_factory=dict)  # by round
    score_notes: dict[Request, set[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[ModelWarning] = field(default_factory=list)  # that measuring raised
    sizes: list[tuple[int, int]] = field(default_factory=list)  # training and scored rows
    held_out: list[Predictions] = field(default_factory=list)
    trained_on: list[Predictions] = field(default_factory=list)
    explained: list[Predictions] = field(default_factory=list)
    winners: list[Winner] = field(default_factory=list)
    failed_candidates: dict[str, str] = field(default_factory=dict)
    # By row, over these rounds; kept only if some request is scored round by round.
    times_scored: Array | None = None
    losses: Array | None = None
    apparent: Predictions | None = None  # of the fit on all rows, for .632
    optimism: defaultdict[tuple[Request, int], Optimism] = field(default_factory=lambda: defaultdict(Optimism))
    # Each row's influence, summed over these rounds, by request and scorer. None once a round has had none.
    influences: dict[tuple[Request, int], Array | None] = field(default_factory=dict)
    under: dict[str, Batch] = field(default_factory=dict)  # the same rounds, by perturbation
    failure: str | None = None  # of one of those: why some round has no predictions

    def add_scores(self, request: Request, scorers: list[Scorer], sample: Sample) -> None:
        """Score one round for one request."""
        self.scores.setdefault(request, []).append([_scored(scorer, sample) for scorer in scorers])
        if sample.notes:
            self.score_notes.setdefault(request, set()).update(sample.notes)
            sample.notes.clear()

    def add_influences(self, request: Request, scorers: list[Scorer], sample: Sample) -> None:
        """Add each row's influence on one round's scores."""
        for index, (scorer, result) in enumerate(zip(scorers, self.scores[request][-1], strict=True)):
            key = request, index
            total = self.influences[key] if key in self.influences else np.zeros(len(sample.data))
            influence = influence_of(scorer, sample) if total is not None and isinstance(result, Scored) else None
            if total is not None and influence is not None:
                np.add.at(total, sample.predictions.rows, influence)
            self.influences[key] = None if influence is None else total
        sample.notes.clear()

    def compact(self) -> None:
        """Join each kind of kept rows into one part, which is much quicker to store than many."""
        for kept in (self.held_out, self.trained_on, self.explained):
            kept[:] = [Predictions.pooled(kept)] if kept else []

    def absorb(self, later: Batch) -> None:
        """Add the rounds of another batch after these."""
        for request, rounds in later.scores.items():
            self.scores.setdefault(request, []).extend(rounds)
        for request, notes in later.score_notes.items():
            self.score_notes.setdefault(request, set()).update(notes)
        self.notes += [note for note in later.notes if note not in self.notes]
        self.warnings = tallied(self.warnings + later.warnings)
        self.sizes += later.sizes
        self.held_out += later.held_out
        self.trained_on += later.trained_on
        self.explained += later.explained
        self.winners += later.winners
        self.failed_candidates = later.failed_candidates | self.failed_candidates
        self.times_scored = _summed(self.times_scored, later.times_scored)
        self.losses = _summed(self.losses, later.losses)
        self.apparent = self.apparent or later.apparent
        for key, figures in later.optimism.items():
            self.optimism[key].absorb(figures)
        self.failure = self.failure or later.failure
        for perturbation, own in later.under.items():
            self.under.setdefault(perturbation, Batch()).absorb(own)
        for key, more in later.influences.items():
            so_far = self.influences.get(key, 0.0)
            self.influences[key] = None if so_far is None or more is None else so_far + more


def _scored(scorer: Scorer, sample: Sample) -> Scored | Unscored:
    try:
        ceiling = scorer.ceiling(sample) if scorer.ceiling else None
        value = scorer(sample)
        chance = scorer.chance(sample) if scorer.chance else None
        exhibit = scorer.exhibit(sample) if scorer.exhibit else None
        basis = scorer.basis(sample) if scorer.has_basis_in_predictions else None
        return Scored(value, scorer.trials(sample), ceiling, chance, exhibit, basis)
    except GateError as error:
        return Unscored(str(error), isinstance(error, Undefined), isinstance(error, Unanswerable))


def _summed(first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        return second if first is None else first
    total: Array = first + second.astype(float)
    return total
