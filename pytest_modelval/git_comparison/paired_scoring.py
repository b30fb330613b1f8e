"""Scores both sides' exported outputs on the rows that they share."""

import dataclasses
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from pytest_modelval.engine.exports import ExportedRound, score_exports
from pytest_modelval.engine.study import Study
from pytest_modelval.git_comparison.base_study import Alignment
from pytest_modelval.git_comparison.mapped_splits import RestrictedSplits
from pytest_modelval.git_comparison.messages import ExportedModel, ScorePredictions, Scores
from pytest_modelval.git_comparison.row_matching import UNMATCHED
from pytest_modelval.records.portable import read_portable
from pytest_modelval.records.predictions import Array, Outputs
from pytest_modelval.spec.problems import GateError

NO_SHARED_ROWS = "no row that is scored is on both sides"


def score_on_shared_rows(study: Study, order: ScorePredictions) -> Scores:
    """Return the scores that `order` asks for. `study` is the working tree's."""
    alignments: dict[str, Alignment] = {path: next(read_portable(path)) for path in order.alignment_paths}
    is_shared = np.logical_and.reduce([alignment.base_rows != UNMATCHED for alignment in alignments.values()])
    splits = RestrictedSplits.create(study.splits, is_shared)
    if not splits.rounds:
        raise GateError(NO_SHARED_ROWS)
    digests: dict[str, dict[str, Any]] = {name: defaultdict(hashlib.sha256) for name in order.models}
    models = {
        name: (model.table, _read_rounds(model, alignments.get(model.alignment_path or ""), splits, digests[name]))
        for name, model in order.models.items()
    }
    summary = score_exports(dataclasses.replace(study, splits=splits), order.needs, models)

    def are_identical(first: str, second: str) -> bool:
        outputs = digests[first].keys() & digests[second].keys()
        has_same_rule = order.models[first].table.cutoff == order.models[second].table.cutoff
        return (
            has_same_rule
            and bool(outputs)
            and all(digests[first][name].digest() == digests[second][name].digest() for name in outputs)
        )

    return Scores(summary, {pair for pair in itertools.permutations(order.models, 2) if are_identical(*pair)})


def _read_rounds(
    model: ExportedModel, alignment: Alignment | None, splits: RestrictedSplits, digests: dict[str, Any]
) -> Iterator[ExportedRound]:
    """Yield the outputs of `model` for the rounds and the rows of `splits`, and add them to `digests`."""
    numbers = {int(number): index for index, number in enumerate(splits.round_numbers)}
    exported: ExportedRound
    for exported in itertools.chain.from_iterable(map(read_portable, model.paths)):
        if exported.is_every_round:
            index, rows = 0, np.flatnonzero(splits.is_scored)
            numbers.clear()
        elif (
            found := numbers.pop(int(alignment.round_numbers[exported.number]) if alignment else exported.number, None)
        ) is not None:
            index, rows = found, splits[found][1]
        else:
            continue
        positions = _find_positions(alignment.base_rows[rows] if alignment else rows, exported.rows)
        outputs = _take_rows(exported.outputs, positions)
        for name, values in outputs.values.items():
            if isinstance(values, np.ndarray):
                digests[name].update(
                    repr(values.tolist()).encode() if values.dtype == object else values.astype(np.float32).tobytes()
                )
        under = {
            name: one if isinstance(one, str) else _take_rows(one, positions) for name, one in exported.under.items()
        }
        yield ExportedRound(index, rows, outputs, under, exported.is_every_round)
    if numbers:
        raise GateError(f"{len(numbers):,} of {splits.rounds:,} rounds have no predictions")


def _find_positions(rows: Array, exported_rows: Array) -> Array | None:
    """Return the position of each of `rows` in `exported_rows`, or None if they are equal."""
    if np.array_equal(rows, exported_rows):
        return None
    order = np.argsort(exported_rows, kind="stable")
    positions = order.take(np.searchsorted(exported_rows, rows, sorter=order), mode="clip")
    if not np.array_equal(exported_rows[positions], rows):
        raise GateError("the two sides have scored different rows, as when their versions of NumPy draw other samples")
    return np.asarray(positions)


def _take_rows(outputs: Outputs, positions: Array | None) -> Outputs:
    if positions is None:
        return outputs
    return dataclasses.replace(
        outputs, values={name: getattr(values, "iloc", values)[positions] for name, values in outputs.values.items()}
    )
