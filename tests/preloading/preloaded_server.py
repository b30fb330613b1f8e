"""Forks each test's worker server from one process that has already imported the libraries.

The server and its workers run unchanged, in the environment that they were started with. Only the imports are saved,
which take most of a small run. As a pytest plugin, this makes a pytest subprocess start its server that way.
"""

import os
import pickle
import select
import signal
import socket
import sys
import traceback

ADDRESS_VARIABLE = "PRELOADED_SERVER_ADDRESS"
# It stands in for the server's process: it lasts as long as the server, and killing it kills the server.
CLIENT = f"""
import os, pickle, socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(os.environ["{ADDRESS_VARIABLE}"])
socket.send_fds(connection, [b"."], [0, 1, 2])
connection.sendall(pickle.dumps((sys.argv, dict(os.environ), os.getcwd())))
os.closerange(0, 2)
os._exit(0 if connection.recv(1) else 1)
"""


def pytest_configure():
    from pytest_modelval.runtime import fork_server

    fork_server._BOOT = CLIENT


def serve_requests(listener):
    """Start a server for each connection, until standard input is closed."""
    from pytest_modelval.runtime import server, worker  # noqa: F401

    worker.preload(["sklearn.datasets", "sklearn.ensemble", "sklearn.pipeline", "pytest_modelval.sources.estimator"])
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            try:
                supervise_server(connection)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        connection.close()


def supervise_server(connection):
    _, descriptors, _, _ = socket.recv_fds(connection, 1, 3)
    with connection.makefile("rb") as stream:
        arguments, environment, directory = pickle.load(stream)
    alive_reader, alive_writer = os.pipe()
    if (pid := os.fork()) == 0:
        connection.close()
        os.register_at_fork(after_in_child=lambda: os.dup2(2, alive_writer))
        run_server(descriptors, arguments, environment, directory)
    for descriptor in (*descriptors, alive_writer):
        os.close(descriptor)
    if connection in select.select([connection, alive_reader], [], [])[0]:
        os.kill(pid, signal.SIGKILL)
    if os.waitpid(pid, 0)[1] == 0:
        connection.sendall(b".")


def run_server(descriptors, arguments, environment, directory):
    from pytest_modelval.runtime.server import serve

    os.setsid()
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(directory)
    sys.path[:] = arguments[3:]
    serve(*arguments[1:3])


if __name__ == "__main__":
    serve_requests(socket.socket(fileno=int(sys.argv[1])))
