"""How many predictions a perturbation moves up, or down."""

from dataclasses import dataclass, replace

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer, single_classes
from pytest_modelval.measures.influence import MeanOf
from pytest_modelval.measures.parity import Pair, pair_for
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import Exhibit
from pytest_modelval.spec.problems import GateError

_SIGNS = {"rises": 1, "falls": -1}
_ROUNDING = 1e-10
_SINGLE_PRECISION_ROUNDING = 8 * float(np.finfo(np.float32).eps)
_MARGINS = "margins"  # which move as the probabilities would, in a model that has none


class Movement(Measure):
    """Neither needs a target."""

    names = tuple(_SIGNS)

    def scorers(self, question: Question) -> list[Scorer]:
        name = question.name
        pair = pair_for(name, question.task)
        kinds = frozenset({pair.fine, _MARGINS} & question.task.methods.keys())
        scorers = []
        for code in _codes(question):
            moves = _Moves(pair, name.metric, code)
            share = MeanOf(moves.has_moved)
            label = question.classes.names[code] if name.every_class else None
            scorers.append(
                Scorer(question.metric, share, kinds, None, label, code, influence=share.influence, exhibit=moves.most)
            )
        return scorers


def _codes(question: Question) -> list[int]:
    name = question.name
    if question.data.classes or question.data.target_parts:
        return single_classes(question)
    if name.names_a_part or name.average:
        raise GateError(f"{name} is about classes, but this is {question.task.name}")
    return [0]


@dataclass(frozen=True)
class _Moves:
    pair: Pair
    metric: str
    code: int

    def has_moved(self, sample: Sample) -> Array:
        return np.asarray(self._distances(sample) > 0, float)

    def most(self, sample: Sample) -> Exhibit | None:
        return self._pair_in(sample).listed(sample, self._distances(sample), f"{self.metric} most", self.code)

    def _pair_in(self, sample: Sample) -> Pair:
        pair = self.pair
        has_only_margins = pair.are_both_in(sample, _MARGINS) and not pair.are_both_in(sample, pair.fine)
        return replace(pair, fine=_MARGINS) if has_only_margins else pair

    def _distances(self, sample: Sample) -> Array:
        """How far each row has moved in this direction, or 0."""

        def compute() -> Array:
            before, after = (side[:, self.code].astype(float) for side in self._pair_in(sample).both(sample))
            distances = _SIGNS[self.metric] * (after - before)
            return np.asarray(np.where(distances > _rounding(before, after), distances, 0.0))

        return sample.unweighted(self, compute)


def _rounding(before: Array, after: Array) -> Array:
    """Boosters and networks compute in single precision, which shows in their outputs whatever type those have."""
    with np.errstate(over="ignore"):
        is_single = all((side.astype(np.float32) == side).all() for side in (before, after))
    sizes = np.maximum(np.abs(before), np.abs(after))
    return np.asarray(np.maximum(sizes, np.median(sizes)) * (_SINGLE_PRECISION_ROUNDING if is_single else _ROUNDING))
