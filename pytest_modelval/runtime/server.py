"""The process that starts and ends the workers. Where it can fork, it imports the libraries once for all of them.

It takes pickled orders on standard input and answers on standard output. When its input closes, as it does
however the parent dies, it ends the workers and removes the scratch folder.
"""

import contextlib
import gc
import importlib
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
from typing import Any, NamedTuple

from pytest_modelval.runtime import worker


class _Spare(NamedTuple):
    process: Any
    pipe: Any


class _Server:
    def __init__(self, start_method: str, descriptors: list[int]) -> None:
        self._context: Any = multiprocessing.get_context(start_method)
        self._forks = start_method == "fork"
        self._inherited = descriptors if self._forks else []
        self._modules: list[str] = []
        self._spares: list[_Spare] = []  # spawned ahead of need, so that they import side by side
        self._workers: dict[int, Any] = {}
        if self._forks:
            worker.preload([])
        else:
            self._spares.append(self._new())

    def preload(self, module: str) -> None:
        self._modules.append(module)
        if self._forks:
            worker.preload([module])
        for spare in self._spares:
            with contextlib.suppress(OSError):  # it has died, which starting it reports
                spare.pipe.send(module)

    def ready(self, wanted: int) -> bool:
        # Workers beyond the cores would cost their imports, and add nothing.
        room = max(os.process_cpu_count() or 0, 2) - len(self._workers)
        self._spares += [self._new() for _ in range(min(wanted - len(self._spares), room))]
        self._spares.sort(key=lambda spare: not _has_spoken(spare))
        return bool(self._spares) and _has_spoken(self._spares[0])

    def start(self, key: bytes, log: str) -> tuple[int, Any]:
        process, pipe = self._spares.pop(0) if self._spares else self._new()
        with pipe:
            pipe.send((key, log))
            pipe.recv()
            return process.pid, pipe.recv()

    def cores(self) -> int:
        return int(importlib.import_module("joblib").cpu_count())  # it knows a container's quota

    def has_imported(self, modules: list[str]) -> bool:
        return not sys.modules.keys().isdisjoint(modules)

    def end(self, pid: int) -> int:
        process = self._workers.pop(pid)
        _kill(process)
        process.join()
        return int(process.exitcode)

    def end_all(self) -> None:
        for process in self._workers.values():
            _kill(process)
        for process in self._workers.values():
            process.join()

    def _new(self) -> _Spare:
        gc.freeze()  # so that what has been imported stays shared with a fork
        ours, theirs = self._context.Pipe()
        modules = [] if self._forks else self._modules
        process = self._context.Process(target=worker.main, args=(theirs, self._inherited, modules))
        process.start()
        theirs.close()
        self._workers[process.pid] = process
        return _Spare(process, ours)


def serve(scratch: str, start_method: str) -> None:
    """Answer the parent's requests until it has gone."""
    orders = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    server = None
    try:
        server = _Server(start_method, [orders.fileno(), answers.fileno()])
        while True:
            order, *arguments = pickle.load(orders)
            answer = getattr(server, order)(*arguments)
            if answer is not None:
                pickle.dump(answer, answers)
                answers.flush()
    except EOFError, ConnectionError:
        pass
    finally:
        if server:
            server.end_all()
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)  # tearing down the libraries takes longer than a small gate


def _has_spoken(spare: _Spare) -> bool:
    try:
        return bool(spare.pipe.poll())
    except OSError:  # on Windows, if it has died
        return True


def _kill(process: Any) -> None:
    with contextlib.suppress(OSError, AttributeError):
        os.killpg(process.pid, signal.SIGKILL)  # with any processes that a model has started
    process.kill()
