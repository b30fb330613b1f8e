"""The amount of memory that this process may use."""

import contextlib
import os
import sys
from pathlib import Path

_CGROUP_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def get_memory_limit() -> int | None:
    """Return the least of the physical memory, the container's limit and the process's limits, in bytes."""
    if sys.platform == "win32":
        return None
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for file in _CGROUP_LIMIT_FILES:
        with contextlib.suppress(OSError, ValueError):  # it is absent, or holds "max"
            limits.append(int(Path(file).read_text()))
    return min(limit for limit in limits if limit > 0)
