"""What runs on a Dask worker. Each item goes to a lane, so that no crash or user's module reaches the worker itself."""

import os
import shutil
import threading
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from pytest_modelval.records.files import write_atomically
from pytest_modelval.records.work import SHARED_INPUT, Reply, WorkItem
from pytest_modelval.runtime.fork_server import ForkServer
from pytest_modelval.runtime.lanes import Lanes
from pytest_modelval.runtime.scratch import new_folder

_MUST_MATCH = ("pytest-modelval", "scikit-learn", "numpy", "pandas")
_POLL_SECONDS = 0.5
_IDLE_SECONDS = 10  # a run that was killed never says that it has ended


class _RemoteLane:
    """A lane and its folder, which serve one run."""

    def __init__(self, run: str) -> None:
        self.run = run
        self.root = new_folder()
        self.lanes = Lanes(ForkServer(self.root), jobs=1)
        self.expiry: threading.Timer | None = None

    def close(self) -> None:
        self.lanes.close()
        shutil.rmtree(self.root, ignore_errors=True)


_idle: list[_RemoteLane] = []
_lock = threading.Lock()


def versions() -> dict[str, str]:
    """Return the versions that must be the same on every machine."""
    return {name: version(name) for name in _MUST_MATCH}


def run_remotely(
    run: str, item: WorkItem, prepared: bytes, expected: dict[str, str]
) -> tuple[Reply, int, dict[str, bytes]]:
    """Run one item, and return its reply, the number of its fits, and the files that it wrote."""
    lane = _take_idle(run)
    if lane is None:
        if mismatch := version_mismatch(versions(), expected):  # a worker may join at any time
            return Reply(error=mismatch), 0, {}
        lane = _RemoteLane(run)
    try:
        result = _run(lane, item, prepared)
    except BaseException:
        lane.close()
        raise
    if result is None:
        lane.close()
        return Reply(error="the run was stopped"), 0, {}
    lane.expiry = threading.Timer(_IDLE_SECONDS, _expire, [lane])
    lane.expiry.daemon = True
    with _lock:
        _idle.append(lane)
        lane.expiry.start()
    return result


def release_remotely(run: str) -> None:
    """End a run's idle lanes. Busy ones end when they see that their tasks are cancelled."""
    while lane := _take_idle(run):
        lane.close()


def version_mismatch(theirs: dict[str, str], ours: dict[str, str]) -> str | None:
    """Describe the first package whose version on a worker is not ours."""
    for name in _MUST_MATCH:
        if theirs[name] != ours[name]:
            return (
                f"a Dask worker has {name} {theirs[name]}, but this is {ours[name]}\nInstall the same version on both."
            )
    return None


def _run(lane: _RemoteLane, item: WorkItem, prepared: bytes) -> tuple[Reply, int, dict[str, bytes]] | None:
    folder = Path(lane.root, os.path.basename(item.scratch))
    if not folder.exists():
        earlier = sorted((path for path in Path(lane.root).iterdir() if path.is_dir()), key=os.path.getmtime)
        for stale in earlier[:-1]:
            shutil.rmtree(stale, ignore_errors=True)
        write_atomically(str(folder / SHARED_INPUT), prepared)
    lane.lanes.try_start(replace(item, scratch=str(folder), lane=None))
    fits: list[int] = []
    while not (done := lane.lanes.finished(_POLL_SECONDS, lambda _, news: fits.append(news.started))):
        if _is_cancelled():
            return None
    outputs = {}
    for file in (folder / name for name in item.outputs):
        if file.exists():
            outputs[file.name] = file.read_bytes()
            file.unlink()
    return done[0][1], sum(fits), outputs


def _is_cancelled() -> bool:
    """The scheduler cancels the tasks of a client that has gone, but cannot stop their threads."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return task is None or task.state == "cancelled" or worker.status.name in ("closing", "closed")


def _take_idle(run: str) -> _RemoteLane | None:
    with _lock:
        lane = next((lane for lane in reversed(_idle) if lane.run == run), None)
        if lane and lane.expiry:
            _idle.remove(lane)
            lane.expiry.cancel()
        return lane


def _expire(lane: _RemoteLane) -> None:
    with _lock:
        if lane not in _idle:
            return
        _idle.remove(lane)
    lane.close()
