"""The pytest process in a revision's checkout. It runs the gate's session fixtures, and reports what they leave."""

import argparse
import os
import pickle
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any, BinaryIO

import pytest

from pytest_modelval.git_comparison.fixture_process import FixtureRequest, ProcessState
from pytest_modelval.plugin.fixture_item import SessionFixtureItem
from pytest_modelval.plugin.options import REVISION_FIXTURES
from pytest_modelval.spec.declared import declared_metrics
from pytest_modelval.usercode import variables
from pytest_modelval.usercode.faults import fault

# The options that decide which configuration, plugins and conftest.py files are loaded.
_LOADING_OPTIONS = (
    ("-p",),
    ("-c", "--config-file"),
    ("-o", "--override-ini"),
    ("--rootdir",),
    ("--confcutdir",),
    ("--import-mode",),
)
# The revision's `addopts` must start no workers, and must not write where the outer run does.
_DISABLED_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("numprocesses", "basetemp", "xmlpath", "htmlpath")),
    **dict.fromkeys(("distload", "collectonly", "usepdb"), False),
    "dist": "no",
    "tx": [],
}


def main() -> None:
    """Answer the `FixtureRequest` on standard input, and keep the fixtures until that is closed."""
    request: FixtureRequest = pickle.load(sys.stdin.buffer)
    with open(os.dup(0), "rb") as parent_input, open(os.dup(1), "wb") as parent_output:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        arguments = [
            *_select_loading_options(request.arguments),
            "--assert=plain",
            *request.test_paths,
            request.gate_path,
        ]
        with variables.noting_variables():
            pytest.main(arguments, [_FixturePlugin(request, parent_input, parent_output)])
    sys.stdout.flush()


def _select_loading_options(arguments: list[str]) -> list[str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for names in _LOADING_OPTIONS:
        parser.add_argument(*names, action="append", dest=names[0], default=[])
    values = vars(parser.parse_known_args(arguments)[0])
    selected = [word for option, own in values.items() for value in own for word in (option, value)]
    return selected + ["--noconftest"] * ("--noconftest" in arguments)


class _GateFile(pytest.File):
    def collect(self) -> list[pytest.Item]:
        return [SessionFixtureItem.from_parent(self, name="fixtures")]


class _FixturePlugin:
    __name__ = REVISION_FIXTURES

    def __init__(self, request: FixtureRequest, parent_input: BinaryIO, parent_output: BinaryIO) -> None:
        self._request = request
        self._input = parent_input
        self._output = parent_output
        self._names_set: set[str] = set()
        self._item: pytest.Item | None = None
        sys.addaudithook(self._record_assignment)

    def _record_assignment(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.putenv", "os.unsetenv"):
            self._names_set.add(os.fsdecode(arguments[0]))

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self, parser: pytest.Parser) -> Generator[None, Any, Any]:
        """Find the values that the user gave to the options of the revision's own conftest.py."""
        known = vars(parser.parse_known_args([]))
        result = yield
        defaults, given = (vars(parser.parse_known_args(arguments)) for arguments in ([], self._request.arguments))
        self._option_values = {
            name: value for name, value in given.items() if name not in known and value != defaults.get(name, value)
        }
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        vars(config.option).update(self._option_values | _DISABLED_OPTIONS)
        config.args = [self._request.gate_path]
        return (yield)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        return _GateFile.from_parent(parent, path=file_path) if file_path == Path(self._request.gate_path) else None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, SessionFixtureItem):
            self._item = item

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if self._item is None:
            return True  # the parent reports the errors that pytest prints
        result: ProcessState | str
        try:
            result = self._set_up(self._item, session)
        except BaseException as error:  # as `pytest.skip` raises
            result = str(fault("a session fixture", error))
        pickle.dump(result, self._output)
        self._output.flush()
        self._input.read()
        return True

    def _set_up(self, item: pytest.Item, session: pytest.Session) -> ProcessState:
        def copy_variables() -> dict[str, str]:
            names_read = set(variables.names_read)
            copy = dict(os.environ)
            variables.names_read.intersection_update(names_read)
            return copy

        before_fixtures = copy_variables()
        metrics = declared_metrics(item.ihook.pytest_modelval_metrics())
        os.environ["PYTEST_CURRENT_TEST"] = f"{item.nodeid} (setup)"
        session._setupstate.setup(item)
        search_path = list(map(os.path.abspath, sys.path))
        names = frozenset(variables.names_read), frozenset(self._names_set)
        return ProcessState(copy_variables(), before_fixtures, os.getcwd(), search_path, *names, metrics)
