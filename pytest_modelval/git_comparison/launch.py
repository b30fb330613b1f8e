"""The state in which a run was started, from which a revision's processes start too."""

import os
import sys
import time

from msgspec import Struct


class Launch(Struct, frozen=True):
    """Under pytest, this is captured before any conftest.py is loaded."""

    variables: dict[str, str]
    search_path: list[str]
    directory: str
    start_time: float
    pytest_arguments: list[str] | None = None  # None outside pytest, where neither side has fixtures
    test_paths: list[str] = []

    @classmethod
    def capture(cls) -> Launch:
        """Return the current state of this process."""
        return cls(dict(os.environ), list(map(os.path.abspath, sys.path)), os.getcwd(), time.time())
