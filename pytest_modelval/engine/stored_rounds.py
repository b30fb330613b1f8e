"""Writes rounds' predictions to a file and reads them back, one round at a time. Nothing here is a pickle."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from typing import BinaryIO, Self

import msgspec
import numpy as np

from pytest_modelval.data.dataset import digest
from pytest_modelval.engine.experiment import Experiment
from pytest_modelval.engine.measuring import PredictedRound
from pytest_modelval.records.orders import Chunk, StoragePlan
from pytest_modelval.records.predictions import ANSWERS, Array, Outputs
from pytest_modelval.records.summary import Winner

_LENGTH_BYTES = 8
_BLOCK_BYTES = 1 << 20


class _StoredArray(msgspec.Struct, frozen=True, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    content: bytearray

    @classmethod
    def of(cls, values: Array) -> Self:
        return cls(values.dtype.str, values.shape, bytearray(values.tobytes()))

    def restored(self) -> Array:
        return np.frombuffer(self.content, self.dtype).reshape(self.shape)


class StoredRound(msgspec.Struct, frozen=True, array_like=True):
    """One round's outputs for its held-out rows, and what its search chose."""

    number: int
    arrays: dict[str, _StoredArray]
    absent: dict[str, str]
    takes_distances: bool
    winner: Winner | None
    failed_candidates: dict[str, str]
    warned_for: frozenset[str] | None  # the outputs that were asked for, if predicting them raised a warning

    def answers(self, needed: set[str]) -> bool:
        """Whether it holds all that a fit would say, if asked for these outputs, and no other warning."""
        return needed <= self.arrays.keys() and self.warned_for in (None, needed)

    def restored(self, split: tuple[Array, Array]) -> PredictedRound:
        """Return the round as it was when it had just been predicted."""
        values = {name: array.restored() for name, array in self.arrays.items()}
        outputs = Outputs(values, self.absent, takes_distances=self.takes_distances)
        return PredictedRound(self.number, split, outputs, self.winner, self.failed_candidates)


class RoundWriter:
    """Leaves a whole file or none. A gate does not fail because its predictions could not be kept."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._stream: BinaryIO | None = None

    def __enter__(self) -> Self:
        with contextlib.suppress(OSError):
            self._stream = open(self._path, "wb")
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._stream:
                self._stream.close()
        except OSError:
            self._abandon()

    def add(self, predicted: PredictedRound, warned_for: set[str] | None) -> None:
        """Write one round, with those of its outputs that are plain arrays of numbers."""
        if self._stream is None:
            return
        outputs = predicted.outputs
        if ANSWERS in outputs.values:  # the codes alone would not tell one stray label from another
            self._abandon()
            return
        arrays = {name: _StoredArray.of(values) for name, values in outputs.values.items() if _is_plain(values)}
        stored = StoredRound(
            predicted.number,
            arrays,
            outputs.absent,
            outputs.takes_distances,
            predicted.winner,
            predicted.failed_candidates,
            None if warned_for is None else frozenset(warned_for),
        )
        try:
            body = msgspec.msgpack.encode(stored)
            self._stream.write(len(body).to_bytes(_LENGTH_BYTES) + body)
        except OSError, OverflowError, TypeError, UnicodeError:
            self._abandon()

    def _abandon(self) -> None:
        stream = self._stream
        self._stream = None
        with contextlib.suppress(OSError):
            os.unlink(self._path)
        with contextlib.suppress(OSError):
            if stream:
                stream.close()


class Unusable(Exception):
    """Stored predictions are gone or damaged."""


def read_rounds(path: str, chunk: Chunk) -> Iterator[StoredRound]:
    """Yield the rounds of one chunk of a cache entry, once its checksum has been found right."""
    try:
        with open(path, "rb") as stream:
            if _checksum(stream, chunk) != chunk.checksum:
                raise Unusable
            stream.seek(chunk.start)
            while stream.tell() < chunk.start + chunk.size:
                length = int.from_bytes(stream.read(_LENGTH_BYTES))
                yield msgspec.msgpack.decode(stream.read(length), type=StoredRound)
    except (OSError, msgspec.DecodeError) as error:
        raise Unusable from error


def storage_plan(experiment: Experiment) -> StoragePlan | None:
    """Return what identifies a model's rows and splits, or None if its predictions are not worth storing."""
    features = experiment.source.fingerprint()
    if features is None:
        return None
    study = experiment.study
    data = study.data
    task = study.task
    classes = data.classes and (data.classes.labels.tolist(), str(data.classes.labels.dtype), data.classes.positive)
    roles = [
        digest(values) for values in (data.target, data.weights, data.groups, data.instants, data.queries, study.units)
    ]
    splits = (study.splits.rounds, study.splits.fingerprint(), data.training_rows, data.is_stratified)
    numbers_a_row = sum(task.width(output, data) for output in task.stored_outputs)
    size = study.splits.rounds * len(study.splits[0][1]) * numbers_a_row * np.dtype(float).itemsize
    fingerprint = digest(task.name, features, classes, roles, splits)
    return StoragePlan(fingerprint, size, suffices=not experiment.scoring.needs_fits)


def _is_plain(values: object) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "biuf"


def _checksum(stream: BinaryIO, chunk: Chunk) -> str:
    hasher = hashlib.sha256()
    stream.seek(chunk.start)
    for done in range(0, chunk.size, _BLOCK_BYTES):
        hasher.update(stream.read(min(_BLOCK_BYTES, chunk.size - done)))
    return hasher.hexdigest()
