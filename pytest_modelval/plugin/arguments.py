"""Undoes pytest's mistaking an option's value for a test path.

pytest chooses its root and its configuration file before it knows any plugin's options. In
`--modelval-json ../out.json` it therefore takes the report for a test path, as soon as that file exists.
"""

import os
import shlex
from collections.abc import Sequence

import pytest

from pytest_modelval.plugin import options
from pytest_modelval.plugin.options import PATH_OPTIONS
from pytest_modelval.spec.places import CONFIGURATION_FILES, nearest_folder_with


def restart_if_misled(config: pytest.Config) -> int | None:
    """Run pytest again with `--option=value` if a value has moved its root, and return that run's exit code."""
    arguments = list(config.invocation_params.args)
    from_environment = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    values = _joined(from_environment)[1] + _joined(arguments)[1]
    start = str(config.invocation_params.dir)
    tests = config.option.file_or_dir
    if config.option.inifilename or _likely_root(start, tests) == _likely_root(start, [*tests, *values]):
        return None
    plugins = list(config.invocation_params.plugins or ())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", shlex.join(_joined(from_environment)[0]))
        patch.setattr(options, "is_restarting", True)
        return pytest.main(_joined(arguments)[0], plugins)


def _joined(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The arguments with each path joined to its option, and those paths."""
    joined: list[str] = []
    values = []
    for argument in arguments:
        if joined and joined[-1] in PATH_OPTIONS:
            joined[-1] += f"={argument}"
            values.append(argument)
        else:
            joined.append(argument)
    return joined, values


def _likely_root(start: str, arguments: Sequence[str]) -> str | None:
    """The folder from which pytest's search for its configuration first finds a file, given these test paths."""
    paths = [os.path.abspath(os.path.join(start, argument.partition("::")[0])) for argument in arguments]
    try:
        common = os.path.commonpath([path for path in paths if os.path.exists(path)] or [start])
        return nearest_folder_with(CONFIGURATION_FILES, common) or os.path.commonpath([common, start])
    except ValueError:  # on different drives
        return None
