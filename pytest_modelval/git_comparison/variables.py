"""The environment variables of a revision's processes, and the check that none of them carries the change."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pytest_modelval.git_comparison.git import REPOSITORY_VARIABLES, Revision
from pytest_modelval.git_comparison.launch import Launch
from pytest_modelval.git_comparison.relocation import Checkout
from pytest_modelval.runtime.fork_server import ONE_THREAD
from pytest_modelval.spec.gate import SUFFIX
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.variables import EVERY_VARIABLE

TEMP_VARIABLES = ("TMPDIR", "TEMP", "TMP")
# With these, the revision's tools would change the user's repository or environment, or join the outer run.
_REMOVED_NAMES = {*REPOSITORY_VARIABLES, "UV_PROJECT_ENVIRONMENT", "UV_PROJECT", "PYTEST_ADDOPTS"}
_REMOVED_PREFIXES = ("PYTEST_XDIST_", "COV_CORE_", "COVERAGE_PROCESS_")
# These describe the machine or the test run. Libraries read them, and their names occur on all kinds of lines.
_SYSTEM_NAME = re.compile(
    r"(PATH|HOME|USER|USERNAME|LOGNAME|SHELL|SHLVL|PWD|OLDPWD|TERM|LANG|LANGUAGE|HOSTNAME|CI|COLUMNS|LINES|_|TMPDIR|TEMP|TMP"
    r"|VIRTUAL_ENV|PYTHONPATH|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|(LC|XDG|GIT|GITHUB|RUNNER|PYTEST|UV|PIP|MODELVAL_REVISION)_\w+)"
)
_DOCUMENT_SUFFIXES = (".md", ".rst", SUFFIX)  # which cannot set a variable
_SETTING_KEY = re.compile(r"""^\s*(- )?(["']?[\w.-]+["']?\s*(=|: ))?""")
_MIN_VALUE_LENGTH = 3


def build_variables(launch: Launch, checkout: Checkout, overrides: Mapping[str, str | bool]) -> dict[str, str]:
    """Return the variables that the revision starts with. `overrides` is `against.env`."""
    variables = {
        name: checkout.relocate_text(value)
        for name, value in launch.variables.items()
        if name not in _REMOVED_NAMES and not name.startswith(_REMOVED_PREFIXES)
    }
    temp_directory = os.path.join(checkout.temp_directory, "tmp")
    os.makedirs(temp_directory, exist_ok=True)
    variables |= dict.fromkeys(TEMP_VARIABLES, temp_directory)
    variables |= {name: checkout.relocate_text(value) for name, value in overrides.items() if isinstance(value, str)}
    return {name: value for name, value in variables.items() if overrides.get(name) is not False}


@contextmanager
def using_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Within this, `variables` are this process's whole environment."""

    def apply(target: Mapping[str, str]) -> None:
        for name in os.environ.keys() - target.keys():
            del os.environ[name]
        os.environ.update(target.items() - os.environ.items())

    saved = dict(os.environ)
    apply(variables)
    try:
        yield
    finally:
        apply(saved)


def find_differing_names(current: Mapping[str, str], base: Mapping[str, str], checkout: Checkout) -> list[str]:
    """Return the variables, other than the system's, whose value in `base` is not the relocated one of `current`."""
    return [
        name
        for name in sorted(current.keys() | base.keys())
        if not _SYSTEM_NAME.fullmatch(name)
        and base.get(name) != (checkout.relocate_text(current[name]) if name in current else None)
    ]


def check_variables(
    names_read: set[str],
    names_set: set[str],
    current: Mapping[str, str],
    launch: Launch,
    revision: Revision,
    gate_path: str,
) -> None:
    """Raise if the revision has read a variable whose value may be the change's.

    `names_set` are those that its fixtures or `against.env` have set, and `current` are the working tree's variables.
    """
    if EVERY_VARIABLE in names_read:
        names_read = names_read | launch.variables.keys()
    candidates = {
        name
        for name in names_read - names_set - ONE_THREAD.keys()
        if name.isidentifier() and not _SYSTEM_NAME.fullmatch(name)
    }
    if not candidates:
        return
    changed_names = set()
    for file, line in revision.changed_lines:
        names = () if file.endswith(_DOCUMENT_SUFFIXES) else candidates.intersection(re.findall(r"\w+", line))
        for name in sorted(names):
            changed_names.add(name)
            # An unset variable matters only if the revision's configuration set it.
            if name in launch.variables or (line.startswith("-") and not file.endswith(".py")):
                raise GateError(
                    f"{revision.name} reads the variable {name}, which is on a changed line of {file}",
                    _format_env_advice(name),
                )
    for name in sorted(candidates - changed_names):
        if current.get(name) != launch.variables.get(name):
            _check_variable_source(name, revision, gate_path)


def check_variable_values(names: Iterable[str], launch: Launch, revision: Revision) -> None:
    """Raise if one of `names` has a value that the change has written into a file, from which CI may export it."""
    values = {
        launch.variables[name]: name
        for name in sorted(names)
        if name in launch.variables and not _SYSTEM_NAME.fullmatch(name)
    }
    values = {
        value: name
        for value, name in values.items()
        if len(value) >= _MIN_VALUE_LENGTH and value.lower() not in ("true", "false")
    }
    lines = revision.changed_lines if values else []
    settings = [
        (file, line[0], _SETTING_KEY.sub("", line[1:]).strip(" \t\r\"',"))
        for file, line in lines
        if not file.endswith((*_DOCUMENT_SUFFIXES, ".py"))
    ]
    removed = {value for _, sign, value in settings if sign == "-"}
    for file, _, value in settings:
        if value in values and value not in removed:
            problem = f"{revision.name} reads the variable {values[value]}, whose value is on a changed line of {file}"
            raise GateError(problem, _format_env_advice(values[value]))


def _format_env_advice(name: str) -> str:
    line = f'env = {{ {name} = "..." }}'
    return f"Give its value in [against], as in {line}. `true` keeps the inherited value, and `false` unsets it."


def _check_variable_source(name: str, revision: Revision, gate_path: str) -> None:
    """Raise if the repository's code sets `name` on the working tree's side alone. Otherwise a library has."""
    problem = f"the variable {name} is set while the tests run, but not by the conftest.py files of {revision.name}"
    advice = _format_env_advice(name)
    directories = (directory for directory in Path(gate_path).parents if revision.name_of(str(directory)))
    paths = (path for directory in directories for path in directory.glob("*.env*") if path.is_file())
    for path in paths:
        if revision.name_of(str(path)) not in revision.entries and name.encode() in path.read_bytes():
            shared = json.dumps([os.path.relpath(path, os.path.dirname(gate_path)).replace(os.sep, "/")])
            raise GateError(
                problem, f"If {path.name} is the same for both revisions, add shared = {shared} to [against].", advice
            )
    if revision.search_files(name, "*.py"):
        raise GateError(problem, advice)
