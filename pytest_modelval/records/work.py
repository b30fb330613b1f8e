"""What passes between a queue and its workers, whatever the work is."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pytest_modelval.spec.secrets import masked

# The file in a job's folder that its heavy items read. A cluster is sent it once.
SHARED_INPUT = "prepared"


class WorkItem(Struct, frozen=True, eq=False):
    """One order for a worker, with what is needed to place it. It carries no arrays."""

    order: Any
    scratch: str  # the job's folder for prepared data and results
    import_folders: tuple[str, ...] = ()
    environment: str = ""  # the name of an isolated set of local workers; empty for the run's own
    traces_files: bool = False  # the reply lists the files that the user's code has read for this job
    group: str | None = None  # if one item of a job's group fails, the rest are not started
    activity: str = ""  # for the message if its worker dies
    outputs: tuple[str, ...] = ()  # the files in `scratch` that it may write
    is_heavy: bool = False  # it fits, and so may go to a cluster
    may_use_threads: bool = False
    cores: int = 1  # that it keeps busy
    timeout: float | None = None
    lane: int | None = None  # keeps items that share fitted steps on one worker
    live_folder: str | None = None  # with the objects that a Python caller has put into the gate
    runs_alone: bool = False  # it is timed, and so stays on this machine
    turns: str | None = None  # the folder in which workers take turns, if the run has such an item
    secrets: dict[str, str] = {}  # the variables that `params` name, as this machine has them


class ModelWarning(Struct, frozen=True):
    """A warning that was raised in a worker, and how often."""

    lineage: tuple[str, ...]  # `module:name` of the category and its bases
    message: str
    file: str
    line: int
    count: int = 1

    @property
    def kind(self) -> tuple[str, str]:
        """Warnings that differ only in their numbers are the same warning."""
        return self.lineage[0], re.sub(r"[\d.e+-]*\d", "", self.message[:200])


def tallied(raised: Iterable[ModelWarning]) -> list[ModelWarning]:
    """The first of each kind, with the count of all."""
    tally: dict[tuple[str, str], ModelWarning] = {}
    for warning in raised:
        first = tally.get(kind := warning.kind)
        tally[kind] = replace(first, count=first.count + warning.count) if first else warning
    return list(tally.values())


def merge_digests(known: dict[str, str], more: dict[str, str]) -> None:
    """Add digests by name. Two that differ for one name leave a digest that nothing will match."""
    for name, digest in more.items():
        known[name] = digest if known.get(name, digest) == digest else "changed"


class Reply(Struct, frozen=True):
    """A worker's answer to one item."""

    value: Any = None
    error: str | None = None
    warnings: list[ModelWarning] = []
    local_modules: dict[str, str] = {}  # the digest of each of the user's modules, as it was imported
    variables: dict[str, str] = {}  # the digest of each environment variable that was read
    printed: str = ""
    files_read: frozenset[tuple[str, str]] = frozenset()  # each path, with its `file_trace.Access`


def recorded(caught: Iterable[warnings.WarningMessage]) -> list[ModelWarning]:
    """Return caught warnings in a form that can leave the process, tallied."""
    return tallied(_as_record(warning) for warning in caught if warning.category is not ResourceWarning)


def _as_record(warning: warnings.WarningMessage) -> ModelWarning:
    kinds = (kind for kind in warning.category.__mro__ if issubclass(kind, Warning))
    lineage = tuple(f"{kind.__module__}:{kind.__name__}" for kind in kinds)
    return ModelWarning(lineage, masked(str(warning.message)).strip()[:1000], warning.filename, warning.lineno)
