"""Decompresses data files, within a limit on the size that they expand to."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

from pytest_modelval.spec import limits
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.usercode.memory import get_memory_limit

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SUFFIXES = (*_OPENERS, ".zip")
_READ_ERRORS = (OSError, EOFError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, RuntimeError)
_CHUNK_BYTES = 1 << 24
_MIN_BYTES_FOR_EXTRAPOLATION = 1 << 28
_EXTRAPOLATION_TOLERANCE = 2  # the compression ratio varies along a file


class ExpansionBudget:
    """The number of bytes that the compressed files of one data set may expand to."""

    def __init__(self) -> None:
        self._used_bytes = 0

    def check(self, name: str, size: float, tolerance: float = 1) -> None:
        """Raise if `size` more bytes from the file `name` would exceed `tolerance` times the limit."""
        if self._used_bytes + size < _CHUNK_BYTES:
            return
        memory = get_memory_limit()
        limit = min(limits.DATA_BYTES, memory // limits.MEMORY_PER_EXPANDED_BYTE if memory else limits.DATA_BYTES)
        if self._used_bytes + size <= tolerance * limit:
            return
        origin = "the limit on data"
        if memory and limit < limits.DATA_BYTES:
            origin = f"1/{limits.MEMORY_PER_EXPANDED_BYTE} of the {memory / 1e9:.3g} GB of memory that a worker may use"
        subject = f"{name} and the files before it expand" if self._used_bytes else f"{name} expands"
        raise GateError(
            f"{subject} to {'about' if tolerance > 1 else 'at least'} {(self._used_bytes + size) / 1e9:.3g} GB, "
            f"which exceeds the limit of {limit / 1e9:.3g} GB",
            f"That is {origin}. Gate a sample of the data.",
        )

    def spend(self, name: str, size: int) -> None:
        """Count `size` bytes from the file `name`, or raise if they exceed the limit."""
        self.check(name, size)
        self._used_bytes += size


def read_decompressed(path: str, name: str, budget: ExpansionBudget) -> tuple[bytes, str]:
    """Return the decompressed content of `path`, and the suffix of that content. Messages call the file `name`."""
    stem, suffix = os.path.splitext(path.lower())
    try:
        with open(path, "rb") as stream:
            if suffix == ".zip":
                return _read_zip_member(stream, name, budget)
            if suffix in _OPENERS:
                return _expand(stream, _OPENERS[suffix], name, budget), os.path.splitext(stem)[1]
            return stream.read(), suffix
    except _READ_ERRORS as error:
        raise GateError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def _expand(compressed: BinaryIO, opener: Callable[..., Any], name: str, budget: ExpansionBudget) -> bytes:
    compressed_size = os.fstat(compressed.fileno()).st_size
    content = io.BytesIO()
    with opener(compressed, "rb") as stream:
        while content.write(stream.read(_CHUNK_BYTES)):
            if content.tell() >= _MIN_BYTES_FOR_EXTRAPOLATION:
                budget.check(name, content.tell() * compressed_size / compressed.tell(), _EXTRAPOLATION_TOLERANCE)
            budget.check(name, content.tell())
    budget.spend(name, content.tell())
    return content.getvalue()


def _read_zip_member(stream: BinaryIO, name: str, budget: ExpansionBudget) -> tuple[bytes, str]:
    with zipfile.ZipFile(stream) as archive:
        members = [
            entry for entry in archive.infolist() if not (entry.is_dir() or entry.filename.startswith("__MACOSX"))
        ]
        if len(members) != 1:
            raise GateError(
                f"{name} must hold one file, but holds {listing(one.filename for one in members) or 'none'}"
            )
        budget.spend(name, members[0].file_size)
        with archive.open(members[0]) as member:  # an unbounded read would expand past a false declared size
            return member.read(members[0].file_size + 1), os.path.splitext(members[0].filename.lower())[1]
