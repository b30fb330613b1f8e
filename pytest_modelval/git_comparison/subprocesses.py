"""Starts and stops the processes that run a revision's `setup` and its fixtures."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Callable

from pytest_modelval.git_comparison.relocation import Checkout
from pytest_modelval.runtime.fork_server import tail_of
from pytest_modelval.spec.problems import GateError

_POLL_SECONDS = 0.2
_MAX_LOG_LINES = 20


def start_process(
    command: list[str], directory: str, variables: dict[str, str], log_path: str, uses_pipes: bool = False
) -> subprocess.Popen[bytes]:
    """Start `command` in a process group of its own. Output that goes to no pipe goes to `log_path`."""
    with open(log_path, "ab") as log:
        stdin, stdout = (subprocess.PIPE, subprocess.PIPE) if uses_pipes else (subprocess.DEVNULL, log.fileno())
        return subprocess.Popen(
            command, cwd=directory, env=variables, stdin=stdin, stdout=stdout, stderr=log, start_new_session=True
        )


def kill_process_group(process: subprocess.Popen[bytes]) -> None:
    """Kill `process` and any processes that it has started."""
    with contextlib.suppress(OSError, AttributeError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def read_log_tail(log_path: str) -> str:
    """Return the last lines of the log at `log_path`."""
    return "\n".join(tail_of(log_path).strip().splitlines()[-_MAX_LOG_LINES:])


def run_setup(command: list[str], checkout: Checkout, variables: dict[str, str], on_wait: Callable[[], None]) -> None:
    """Run `against.setup` at the root of `checkout`, calling `on_wait` every so often until it ends."""
    # Its `python` and its tools are those of the environment that runs the gate, even if that was not activated.
    variables = variables | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), variables.get("PATH", os.defpath)])
    }
    program, *arguments = map(checkout.relocate_text, command)
    if program in ("python", "python3"):
        program = sys.executable
    elif os.path.dirname(program):
        program = checkout.relocate(os.path.join(checkout.root, program))
    else:
        program = shutil.which(program, path=variables["PATH"]) or program
    log_path = os.path.join(checkout.temp_directory, "setup.log")
    problem = f"`against.setup` ({shlex.join(command)}) failed in the checkout of {checkout.revision}"
    try:
        process = start_process([program, *arguments], checkout.directory, variables, log_path)
    except OSError as error:
        advice = 'It is a program and its arguments, as in ["python", "build.py"], and runs with no shell.'
        raise GateError(f"{problem}: {error.strerror}", advice) from None
    try:
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            on_wait()
    finally:
        kill_process_group(process)
    if process.returncode:
        raise GateError(f"{problem}, with exit code {process.returncode}", read_log_tail(log_path))
