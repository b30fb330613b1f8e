"""Summaries and predictions, kept between runs in one folder and within one budget."""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import msgspec
from msgspec.structs import replace

from pytest_modelval.jobs.keys import CodeInputs, environment_digest, file_digest
from pytest_modelval.records.files import write_atomically
from pytest_modelval.records.job import Needs
from pytest_modelval.records.orders import Chunk
from pytest_modelval.records.summary import Summary
from pytest_modelval.records.work import ModelWarning
from pytest_modelval.spec.problems import GateError

_DIGEST_BYTES = hashlib.sha256().digest_size
_LENGTH_BYTES = 8
_BLOCK_BYTES = 1 << 20


class _SummaryRecord(msgspec.Struct, frozen=True):
    covers: set[str]
    code_read: CodeInputs
    summary: Summary


class _PredictionsRecord(msgspec.Struct, frozen=True):
    chunks: list[tuple[int, str]]  # the size and checksum of each, as they follow the record
    code_read: CodeInputs
    warnings: list[ModelWarning]


@dataclass(frozen=True)
class StoredPredictions:
    """Where one model's rounds lie in the cache, and what came with their fits."""

    path: str
    chunks: list[Chunk]
    code_read: CodeInputs
    warnings: list[ModelWarning]


class Cache:
    """An entry is a file: a checksum, a record's length, the record, and then any chunks of predictions."""

    def __init__(self, make_folder: Callable[[], str], most_bytes: int, reads: bool = True) -> None:
        self._make_folder = make_folder
        self.most_bytes = most_bytes
        self.reads = reads
        self.trouble: str | None = None

    @cached_property
    def _folder(self) -> str:
        folder = self._make_folder()
        _trim(folder, self.most_bytes)  # the budget may have been lowered
        return folder

    @cached_property
    def environment(self) -> str:
        """The digest of what is installed, taken once for the run."""
        return environment_digest()

    def summary(self, key: str, needs: Needs) -> Summary | None:
        """Return the summary under a key, if it covers what is needed."""
        record, _ = self._read(key, _SummaryRecord)
        if record is None or not needs.as_set() <= record.covers:
            return None
        return Summary({name: replace(model, cached=True) for name, model in record.summary.models.items()})

    def keep_summary(self, key: str, needs: Needs, summary: Summary, code_read: CodeInputs) -> None:
        """Store what a job has measured."""
        with self._writing():
            self._write(key, _SummaryRecord(needs.as_set(), code_read, summary))

    def predictions(self, key: str) -> StoredPredictions | None:
        """Return the predictions under a key. Whoever reads a chunk checks it."""
        record, start = self._read(key, _PredictionsRecord)
        if record is None:
            return None
        chunks = []
        for size, checksum in record.chunks:
            chunks.append(Chunk(start, size, checksum))
            start += size
        return StoredPredictions(os.path.join(self._folder, key), chunks, record.code_read, record.warnings)

    def keep_predictions(self, key: str, files: list[str], code_read: CodeInputs, warnings: list[ModelWarning]) -> None:
        """Store the files of all a model's rounds as one entry."""
        with self._writing():
            chunks = [(os.path.getsize(file), file_digest(file)) for file in files]
            if self.has_room_for(sum(size for size, _ in chunks)):
                self._write(key, _PredictionsRecord(chunks, code_read, warnings), _blocks_of(files))

    def has_room_for(self, size: int) -> bool:
        """Whether predictions of this size may be stored. No one model's may crowd out all else."""
        return size <= self.most_bytes // 2

    def _read[Record: (_SummaryRecord, _PredictionsRecord)](
        self, key: str, kind: type[Record]
    ) -> tuple[Record | None, int]:
        """The record, if it is intact and its code is unchanged, and where it ends."""
        try:
            path = os.path.join(self._folder, key)
            with open(path, "rb") as stream:
                checksum = stream.read(_DIGEST_BYTES)
                length = int.from_bytes(stream.read(_LENGTH_BYTES))
                body = stream.read(min(length, os.path.getsize(path)))
                end = stream.tell()
            if _checksum(key, body) != checksum:
                return None, 0
            record = msgspec.msgpack.decode(body, type=kind)
        except OSError, msgspec.DecodeError:
            return None, 0
        if not record.code_read.are_unchanged():
            return None, 0
        with contextlib.suppress(OSError):
            os.utime(path)  # entries that are in use are the last to go
        return record, end

    def _write(self, key: str, record: msgspec.Struct, chunks: Iterable[bytes] = ()) -> None:
        body = msgspec.msgpack.encode(record)
        head = [_checksum(key, body), len(body).to_bytes(_LENGTH_BYTES), body]
        write_atomically(os.path.join(self._folder, key), itertools.chain(head, chunks))

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (GateError, OSError, OverflowError, UnicodeError) as error:
            self.trouble = f"results were not cached: {error}"
        with contextlib.suppress(OSError):
            _trim(self._folder, self.most_bytes)


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()


def _blocks_of(files: list[str]) -> Iterator[bytes]:
    for file in files:
        with open(file, "rb") as stream:
            yield from iter(partial(stream.read, _BLOCK_BYTES), b"")


def _trim(folder: str, most_bytes: int) -> None:
    """Remove the least recently used entries that do not fit the budget."""
    # Another run may be trimming too, so any entry can vanish at any moment.
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        total = 0
        for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime_ns):
            total += entry.stat().st_size
            if total > most_bytes:
                os.unlink(entry.path)
