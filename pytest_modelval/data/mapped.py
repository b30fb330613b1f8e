"""Large plain text files, which are looked at where they lie and never copied into memory."""

import io
import mmap
import os
from collections.abc import Iterator

import numpy as np

Text = bytes | mmap.mmap  # UTF-8 with `\n` line ends

_BYTES_WORTH_MAPPING = 1 << 22
_CHUNK = 1 << 18


def mapped_if_plain(file: str) -> mmap.mmap | None:
    """Return a large file's bytes, if they are ASCII with `\n` line ends and so need no change."""
    try:
        if os.path.getsize(file) < _BYTES_WORTH_MAPPING:
            return None
        with open(file, "rb") as stream:
            content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError, ValueError:  # the ordinary way of reading reports it
        return None
    data = np.frombuffer(content, np.uint8)
    chunks = (data[at : at + _CHUNK] for at in range(0, len(data), _CHUNK))  # which stay in the processor's cache
    # As signed numbers, the bytes beyond ASCII are negative.
    is_plain = all(chunk.view(np.int8).min() > 0 and not (chunk == ord("\r")).any() for chunk in chunks)
    return content if is_plain else None


def lines_of(content: Text, start: int = 0) -> Iterator[bytes]:
    """Yield the lines from a byte on."""
    stream = io.BytesIO(content) if isinstance(content, bytes) else content
    stream.seek(start)
    yield from iter(stream.readline, b"")
