"""Command-line options and their ini twins."""

import os
import shlex
import sys
import time
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_modelval.git_comparison.git import Revision

RUNNER = "modelval-runner"  # its name among pytest's plugins
REVISION_FIXTURES = "modelval-revision-fixtures"  # likewise; only in the process that runs a revision's fixtures
REPORTS = ("json", "html", "markdown", "xlsx")
CACHE_MEGABYTES = 256

# By name: the value's placeholder (None for a switch), and the help.
OPTIONS: dict[str, tuple[str | None, str]] = {
    "jobs": ("N", "worker processes; all cores by default; 0 runs fits inside pytest, for --pdb and coverage"),
    "dask": ("ADDRESS", "run the fits on this Dask cluster"),
    "against": ("REF", "`baseline` is the model of this git revision, run as itself on the same splits"),
    "update": (None, "record baselines for the selected thresholds"),
    "baseline-dir": ("DIR", "keep baselines in this folder, not beside each gate file"),
    "no-cache": (None, "fit afresh"),
    "cache-size": ("N", f"the most megabytes that the cache may hold; {CACHE_MEGABYTES} by default"),
    "seed": ("N", "override every validation.seed"),
    **{kind: ("PATH", f"write the {kind} report") for kind in REPORTS},
}
PATH_OPTIONS = [f"--modelval-{name}" for name, (placeholder, _) in OPTIONS.items() if placeholder in ("PATH", "DIR")]


# The fields of a `Launch`, from before any conftest.py is loaded.
initial_state: dict[str, Any] = {}
is_restarting = False


def record_initial_state() -> None:
    """Record the state in which pytest was started, unless it is being started again."""
    if not is_restarting:
        search_path = list(map(os.path.abspath, sys.path))
        initial_state.update(
            variables=dict(os.environ), search_path=search_path, directory=os.getcwd(), start_time=time.time()
        )


def _ini_name(name: str) -> str:
    return f"modelval_{name.replace('-', '_')}"


def add_options(parser: pytest.Parser) -> None:
    """Declare each option, for the command line and for ini files."""
    group = parser.getgroup("modelval", "model gates")
    for name, (placeholder, text) in OPTIONS.items():
        form: dict[str, Any] = {"metavar": placeholder} if placeholder else {"action": "store_true"}
        group.addoption(f"--modelval-{name}", default=None, help=text, **form)
        kind: Any = {None: "bool", "N": "int"}.get(placeholder, "string")
        parser.addini(_ini_name(name), text, kind, default=None)


class Options:
    """The options' checked values. The command line wins over the ini file."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._initial_state = dict(initial_state)
        self.jobs = self._whole_number("jobs", 1024)
        self.seed = self._whole_number("seed", 2**32 - 1)
        megabytes = self._whole_number("cache-size", 10**9)
        self.cache_bytes = (CACHE_MEGABYTES if megabytes is None else megabytes) * 10**6
        self.dask: str | None = self._value("dask") or None
        self.update, self.no_cache = bool(self._value("update")), bool(self._value("no-cache"))
        self.against: str | None = self._value("against")
        if self.against == "" and config.getoption(_ini_name("against")) is None:
            self.against = None  # as in -o modelval_against=. On the command line it is a variable that was not set.
        self.baseline_folder = self._path("baseline-dir")
        self.reports = {kind: path for kind in REPORTS if (path := self._path(kind))}

    def revision(self) -> Revision | None:
        """Return the commit to compare with, if one is named."""
        if self.against is None:
            return None
        from pytest_modelval.git_comparison.git import Revision
        from pytest_modelval.spec.problems import GateError

        try:
            return Revision.find(self.against, self.places)
        except GateError as error:
            raise pytest.UsageError(f"--modelval-against: {error}") from None

    def get_launch_fields(self) -> dict[str, Any]:
        """Return the fields of the `Launch` that a revision's processes start from."""
        if overrides := getattr(self._config, "workerinput", {}).get("modelval_launch"):
            # An xdist worker has inherited the variables that the controller's conftest.py files set.
            variables = self._initial_state["variables"] | {
                os.fsdecode(name): None if value is None else os.fsdecode(value)
                for name, value in overrides["variables"]
            }
            return {
                **self._initial_state,
                **overrides,
                "variables": {name: value for name, value in variables.items() if value is not None},
            }
        from_environment = shlex.split(self._initial_state["variables"].get("PYTEST_ADDOPTS", ""))
        arguments = [*from_environment, *map(str, self._config.invocation_params.args)]
        return self._initial_state | {"pytest_arguments": arguments, "test_paths": self.places[:-1]}

    def get_launch_overrides(self) -> dict[str, Any]:
        """Return what an xdist worker needs for `get_launch_fields`. Only variables that have changed are sent."""
        fields = self.get_launch_fields()
        initial = fields["variables"]
        names = (name for name in initial.keys() | os.environ.keys() if initial.get(name) != os.environ.get(name))
        variables = [(os.fsencode(name), os.fsencode(initial[name]) if name in initial else None) for name in names]
        return {name: fields[name] for name in ("start_time", "pytest_arguments", "test_paths")} | {
            "variables": variables
        }

    @property
    def places(self) -> list[str]:
        """The files and folders in which pytest looks for tests."""
        start = self._config.invocation_params.dir
        paths = (os.path.normpath(start / argument.partition("::")[0]) for argument in self._config.args)
        return [*paths, str(self._config.rootpath)]

    def _value(self, name: str) -> Any:
        given = self._config.getoption(_ini_name(name))
        try:
            return self._config.getini(_ini_name(name)) if given is None else given
        except (TypeError, ValueError) as error:
            raise pytest.UsageError(f"{_ini_name(name)}: {error}") from None

    def _whole_number(self, name: str, most: int) -> int | None:
        value = self._value(name)
        text = "" if value is None else str(value).strip()
        if text and not (text.isdecimal() and len(text) < 20 and int(text) <= most):
            raise pytest.UsageError(f"--modelval-{name} takes a whole number from 0 to {most}, not {text!r}")
        return int(text) if text else None

    def _path(self, name: str) -> str | None:
        config = self._config
        text = self._value(name)
        from_ini = config.getoption(_ini_name(name)) is None
        ini_folder = config.inipath.parent if config.inipath else config.rootpath
        base = ini_folder if from_ini else config.invocation_params.dir
        return os.path.normpath(os.path.join(base, os.path.expanduser(text))) if text else None
