"""Runs first in each Python process of a revision: its `setup`, its fixtures, its workers and their subprocesses."""

import importlib
import os
import sys
import sysconfig
import tempfile
from functools import cache, partial
from pathlib import Path

import msgspec

from pytest_modelval.git_comparison import events
from pytest_modelval.git_comparison.import_redirect import redirect_imports
from pytest_modelval.git_comparison.package_overlay import OverlayPackage, add_overlay
from pytest_modelval.git_comparison.relocation import Checkout
from pytest_modelval.spec.places import lies_in
from pytest_modelval.usercode import file_trace
from pytest_modelval.usercode.modules import library_directories

CONFIG_VARIABLE = "MODELVAL_REVISION_CONFIG"
INITIALIZER = f"{__name__}:activate_revision"

# A Python of another environment, as `uv run` makes in the checkout, has the revision's packages already.
_SITECUSTOMIZE = """
import os, sys

if sys.prefix == {prefix!r} and {variable!r} in os.environ:
    try:
        from {module} import activate_revision

        activate_revision()
    except Exception:  # Python would continue, with the working tree's code
        import traceback

        traceback.print_exc()
        os._exit(1)
sys.path[:] = [entry for entry in sys.path if entry != {directory!r}]
this_module = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this_module
"""


class _Config(msgspec.Struct, frozen=True):
    checkout: Checkout
    packages: list[OverlayPackage]


def write_startup_files(
    checkout: Checkout, packages: list[OverlayPackage], variables: dict[str, str]
) -> dict[str, str]:
    """Return `variables` with those that make a new Python process call `activate_revision`."""
    directory = Path(checkout.temp_directory, "startup")
    directory.mkdir()
    source = _SITECUSTOMIZE.format(
        prefix=sys.prefix, variable=CONFIG_VARIABLE, module=__name__, directory=str(directory)
    )
    (directory / "sitecustomize.py").write_text(source, "utf-8")
    (directory / "config").write_bytes(msgspec.msgpack.encode(_Config(checkout, packages)))
    return variables | {
        CONFIG_VARIABLE: str(directory / "config"),
        events.LOG_VARIABLE: str(directory / "events"),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(directory), variables.get("PYTHONPATH")])),
    }


def activate_revision() -> None:
    """Make this process import the revision's code and packages, and log the other files that it reads."""
    events.set_log_path(os.environ[events.LOG_VARIABLE])
    tempfile.tempdir = os.environ.get("TMPDIR")  # a forked worker has inherited another
    _apply_config(os.environ[CONFIG_VARIABLE])


@cache
def _apply_config(path: str) -> None:
    config = msgspec.msgpack.decode(Path(path).read_bytes(), type=_Config)
    redirect_imports(config.checkout)
    add_overlay(config.packages, {name: value for name, value in os.environ.items() if name != CONFIG_VARIABLE})
    library_directories.append(os.path.join(sysconfig.get_path("scripts"), ""))  # what `dvc` reads is its own
    file_trace.add_listener(partial(_log_access, config.checkout))
    importlib.invalidate_caches()


def _log_access(checkout: Checkout, path: str, access: file_trace.Access) -> None:
    real = os.path.realpath(path)
    name = checkout.get_name(real)
    if name is not None and access == "write":
        advice = "Build the path from `__file__` or from the working directory."
        raise events.log_error(f"its code writes to {name} in the working tree", advice)
    if access != "write" and not lies_in(real, os.path.dirname(checkout.temp_directory)):
        events.log_event("read", real)
