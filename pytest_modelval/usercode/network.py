"""Records whether a model that is not fitted here opens a connection."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from pytest_modelval.usercode import variables

_active_scopes: list[None] = []


@contextmanager
def tracing_connections() -> Iterator[None]:
    """Within this, a connection adds `THE_NETWORK` to the variables that were read, which disables the cache."""
    _install_audit_hook()
    _active_scopes.append(None)
    try:
        yield
    finally:
        _active_scopes.pop()


@cache
def _install_audit_hook() -> None:
    def handle_event(event: str, _: object) -> None:
        if _active_scopes and event == "socket.connect":
            variables.names_read.add(variables.THE_NETWORK)

    sys.addaudithook(handle_event)
