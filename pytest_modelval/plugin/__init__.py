"""The pytest plugin. A project with no gate files imports only this module, `options`, `hooks` and `reporter`."""

import contextlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import pytest


class _WithoutRewriting:
    """pytest would rewrite this package's asserts, and so compile each module again in a fresh install."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_modelval.") else None


sys.meta_path.insert(0, _WithoutRewriting)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    """Declare the plugin's own hooks."""
    from pytest_modelval.plugin import hooks

    pluginmanager.add_hookspecs(hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declare the options and their ini twins."""
    from pytest_modelval.plugin.options import add_options, record_initial_state

    record_initial_state()
    add_options(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Start pytest again if it has taken one of our paths for a place to find tests."""
    from pytest_modelval.plugin.options import PATH_OPTIONS, REVISION_FIXTURES

    is_child = hasattr(config, "workerinput") or config.pluginmanager.has_plugin(REVISION_FIXTURES)
    if is_child or not any(map(config.getoption, PATH_OPTIONS)):
        return None
    from pytest_modelval.plugin.arguments import restart_if_misled

    return restart_if_misled(config)


def pytest_configure(config: pytest.Config) -> None:
    """Register the mark and the reporter."""
    from pytest_modelval.plugin.options import REVISION_FIXTURES, Options
    from pytest_modelval.plugin.reporter import Reporter

    config.addinivalue_line("markers", "modelval: a threshold in a *.modelval.toml file")
    if config.pluginmanager.has_plugin(REVISION_FIXTURES):
        return
    options = Options(config)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(config, options), "modelval-reporter")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Collect a gate file, starting the workers at the first one."""
    from pytest_modelval.plugin.options import REVISION_FIXTURES, RUNNER
    from pytest_modelval.plugin.reporter import is_gate_file

    if not is_gate_file(file_path.name) or parent.config.pluginmanager.has_plugin(REVISION_FIXTURES):
        return None
    if not parent.config.pluginmanager.has_plugin(RUNNER):
        _start_runner(parent.config)
    from pytest_modelval.plugin.collector import GateFile

    return GateFile.at(file_path, parent)


def _start_runner(config: pytest.Config) -> None:
    from pytest_modelval.plugin.options import RUNNER, Options
    from pytest_modelval.runtime.fork_server import ForkServer
    from pytest_modelval.runtime.scratch import new_folder
    from pytest_modelval.spec.problems import GateError

    # The workers' imports take longest of all, so they start before anything else is imported here.
    options = Options(config)
    server = None
    if not (config.option.collectonly or options.jobs == 0 or hasattr(config, "workerinput")):
        with contextlib.suppress(GateError):  # the first gate tries again, and reports it
            server = ForkServer(new_folder())
    from pytest_modelval.plugin.runner import Runner

    config.pluginmanager.register(Runner(config, options, server), RUNNER)
