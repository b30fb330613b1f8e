"""A worker process: it imports what it will need, waits to be given a log and a key, and then runs items."""

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import multiprocessing
import operator
import os
import pkgutil
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection, Listener
from typing import Any

from pytest_modelval.runtime.windows import end_children_with_this_process
from pytest_modelval.runtime.workers import HANDLER
from pytest_modelval.usercode.progress import News

_SECONDS_BETWEEN_NEWS = 0.1
_PR_SET_PDEATHSIG = 1


def preload(modules: list[str]) -> None:
    """Import the engine and some libraries. That makes many objects and no garbage."""
    gc.disable()
    importlib.import_module("pytest_modelval.runtime.host")
    pkgutil.resolve_name(HANDLER)
    for module in modules:
        with contextlib.suppress(ImportError):  # reported by the item that needs it
            importlib.import_module(module)


def main(server: Connection, inherited: list[int], modules: list[str]) -> None:
    """Say when the imports are done. The server then sends more modules, or the order to start."""
    if sys.platform == "win32":
        end_children_with_this_process()
    else:
        os.setpgrp()
    _end_with_server()
    for descriptor in inherited:
        os.close(descriptor)
    preload(modules)
    server.send(None)
    while isinstance(order := server.recv(), str):
        preload([order])
    gc.freeze()
    _work(server, *order)


def _work(server: Connection, key: bytes, log: str) -> None:
    """Run items, as a worker, until the connection closes."""
    from pytest_modelval.runtime.host import Host

    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(output, 1)
    os.dup2(output, 2)
    faulthandler.enable(2)
    gc.enable()
    # An abstract socket has no path to outgrow the limit or to be left behind.
    address = f"\0modelval-{os.urandom(12).hex()}" if sys.platform == "linux" else None
    with Listener(address, authkey=key) as listener, server:
        server.send(listener.address)
        parent = listener.accept()
    if hasattr(os, "register_at_fork"):
        # A model's child process must not hold the line open after this one has died.
        os.register_at_fork(after_in_child=parent.close)
    progress = _ProgressSender(parent, f"{log}.doing")
    host = Host(progress.add, progress.note, may_exit=True)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            item, threads, surroundings = parent.recv()
            if surroundings:
                host.close()
                _adopt(*surroundings)
            reply = host.execute(item, threads)
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
            progress.finish()
            parent.send(reply)


def _end_with_server() -> None:
    """The server ends its workers, but cannot if it is killed."""
    server = multiprocessing.parent_process()
    assert server
    if sys.platform == "linux":  # there the kernel does it, even to a fit that is stuck in C
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if os.getppid() != server.pid:
            os._exit(1)
        return

    def watch() -> None:
        server.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class _ProgressSender:
    """Tells the parent of fits. A message for each would cost small fits a twentieth of their time."""

    def __init__(self, parent: Any, file: str) -> None:
        self._parent = parent
        self._file = os.open(file, os.O_WRONLY | os.O_CREAT, 0o600)
        self._untold = News()
        self._due = 0.0

    def add(self, news: News) -> None:
        self._untold = News(*map(operator.add, self._untold, news, strict=True))
        if time.monotonic() >= self._due:
            self._tell()

    def finish(self) -> None:
        self.note("")
        self._tell()

    def note(self, label: str) -> None:
        """For the parent to read if this process dies."""
        with contextlib.suppress(OSError):
            os.lseek(self._file, 0, os.SEEK_SET)
            os.write(self._file, label.encode(errors="replace")[:300].ljust(300))

    def _tell(self) -> None:
        if any(self._untold):
            self._parent.send(self._untold)
        self._untold = News()
        self._due = time.monotonic() + _SECONDS_BETWEEN_NEWS


def _adopt(environment: dict[str, str], folder: str, search_path: list[str], initializer: str) -> None:
    """Fixtures may have changed these since the server started."""
    os.environ.clear()
    os.environ.update(environment)
    with contextlib.suppress(OSError):
        os.chdir(folder)
    sys.path[:] = search_path
    importlib.invalidate_caches()
    if initializer:
        pkgutil.resolve_name(initializer)()
