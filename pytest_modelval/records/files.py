"""Writing a file whole or not at all, and listing a folder."""

import contextlib
import glob
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator

from pytest_modelval.spec.places import in_fixed_order
from pytest_modelval.spec.problems import GateError, shown_path


def write_atomically(path: str, content: bytes | Iterable[bytes]) -> None:
    """Replace a file with some bytes, or with several runs of them, so that no reader sees a part."""
    blocks = [content] if isinstance(content, bytes) else content
    temp_path = None
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe must not be replaced
            with open(path, "wb") as stream:
                stream.writelines(blocks)
            return
        target = os.path.realpath(path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        _remove_abandoned_temp_files(target)
        temp_path = f"{target}.{os.urandom(4).hex()}.partial"
        with open(temp_path, "xb") as stream, _lock_file(temp_path):
            stream.writelines(blocks)
            stream.close()
            os.replace(temp_path, target)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        if temp_path:
            with contextlib.suppress(OSError):
                os.unlink(temp_path)


@contextlib.contextmanager
def _lock_file(path: str) -> Iterator[bool]:
    """Hold a lock that the kernel releases if this process is killed. Yield false if another process has it."""
    if sys.platform == "win32":
        yield True  # there a file that is open cannot be deleted
        return
    import fcntl

    with open(path, "rb") as stream:
        is_free = True
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # any other error means that the file system has no locks
            is_free = not isinstance(error, BlockingIOError)
        yield is_free


def _remove_abandoned_temp_files(target: str) -> None:
    """Delete what killed processes left of their writes to `target`."""
    for path in glob.iglob(f"{glob.escape(target)}.{'[0-9a-f]' * 8}.partial"):
        with contextlib.suppress(OSError), _lock_file(path) as is_free:
            if is_free:
                os.unlink(path)


def check_writable(path: str) -> None:
    """Fail now if `write_atomically` would fail later."""
    if os.path.isdir(path):
        raise GateError(f"cannot write {shown_path(path)}: it is a folder")
    if os.path.exists(path) and not os.path.isfile(path):
        return
    target = os.path.realpath(path)
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        _remove_abandoned_temp_files(target)
        tempfile.TemporaryFile(dir=os.path.dirname(target)).close()
    except OSError as error:
        raise cannot_write(path, error) from None


def cannot_write(path: str, error: OSError) -> GateError:
    """Return the error for a file that could not be written."""
    return GateError(f"cannot write {shown_path(path)}: {error.strerror or error}")


def files_within(path: str) -> list[str]:
    """Return a folder's files in a fixed order, or the path itself if it is no folder."""
    if not os.path.isdir(path):
        return [path]
    found = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return in_fixed_order(file for file in found if "__pycache__" not in file)
