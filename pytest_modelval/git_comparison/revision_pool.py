"""The git revisions that one run compares with."""

import os
from collections.abc import Callable

from pytest_modelval.git_comparison.counterparts import Counterparts
from pytest_modelval.git_comparison.gates import EarlierGates
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.launch import Launch
from pytest_modelval.git_comparison.lock_files import is_lock_file
from pytest_modelval.git_comparison.sandbox import Sandbox
from pytest_modelval.git_comparison.shared_files import find_shared_paths
from pytest_modelval.runtime.lanes import Lanes
from pytest_modelval.runtime.queue import Progress
from pytest_modelval.spec.gate import Spec


class RevisionPool:
    """Creates each sandbox when a model first needs it, and keeps it for the gates that follow."""

    def __init__(
        self,
        launch: Launch,
        make_directory: Callable[[], str],
        get_lanes: Callable[[], Lanes],
        show: Callable[[Progress], None],
    ) -> None:
        self._launch = launch
        self._make_directory = make_directory
        self.get_lanes = get_lanes
        self.show = show
        self._counterparts: dict[Revision, Counterparts] = {}
        self._sandboxes: dict[tuple[Revision, str], Sandbox] = {}

    def get_counterparts(self, revision: Revision) -> Counterparts:
        """Return the matcher of the gates of `revision`."""
        if revision not in self._counterparts:
            self._counterparts[revision] = Counterparts(EarlierGates(revision))
        return self._counterparts[revision]

    def get_sandbox(self, revision: Revision, spec: Spec) -> Sandbox:
        """Return the sandbox of `revision` for the `[against]` table of `spec`."""
        against = spec.against
        shared_paths = find_shared_paths(spec)
        stamps = [
            (status.st_size, status.st_mtime_ns) for status in map(os.stat, shared_paths)
        ]  # a test may rewrite one
        # Which lock files apply depends on the gate's directory.
        has_nested_locks = any("/" in file and is_lock_file(file) for file in revision.changed_files)
        key = (
            revision,
            repr((shared_paths, stamps, against.setup, against.env, has_nested_locks and os.path.dirname(spec.file))),
        )
        if key not in self._sandboxes:
            self._sandboxes[key] = Sandbox(
                revision, self._launch, against, shared_paths, spec.file, self._make_directory()
            )
        return self._sandboxes[key]

    def request_exit(self) -> None:
        """Let the processes of all sandboxes end, without waiting for them."""
        for sandbox in self._sandboxes.values():
            sandbox.request_exit()

    def close(self) -> None:
        """Close all sandboxes. Later calls create new ones."""
        self._counterparts.clear()
        while self._sandboxes:
            self._sandboxes.popitem()[1].close()
