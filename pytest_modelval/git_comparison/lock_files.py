"""Reads the package versions that a lock file or a requirements file names."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import tomli
from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pytest_modelval.spec.problems import GateError, shown_path

_PYPI = "https://pypi.org/simple"
_INDEX_OPTIONS = {"-i": "--index-url", "-f": "--find-links"} | {
    name: name for name in ("--index-url", "--extra-index-url", "--find-links")
}


@dataclass(frozen=True)
class Pin:
    """One package's version, or its URL or path, and where it comes from."""

    name: str
    specifier: str = ""  # as in `==1.9.1`
    url: str = ""  # which may be a path from the file's directory
    options: tuple[str, ...] = ()  # pairs of an index option and its value, and perhaps `--no-index`


def is_lock_file(name: str) -> bool:
    """Return whether the file that git calls `name` may pin packages."""
    return _find_reader(name) is not None


def read_pins(path: str) -> list[Pin]:
    """Return the pins in the file at `path` that apply to this platform, or none if there is no such file."""
    reader = _find_reader(path.replace(os.sep, "/"))
    if reader is None or not os.path.isfile(path):
        return []
    try:
        content = Path(path).read_bytes()
        return list(reader(content.decode(json.detect_encoding(content))))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise GateError(f"the packages in {shown_path(path)} cannot be read: {error!r}") from None


def _find_reader(name: str) -> Callable[[str], Iterator[Pin]] | None:
    readers = {
        "*/uv.lock": _read_uv_lock,
        "*/pylock*.toml": _read_pylock,
        "*/poetry.lock": _read_poetry_lock,
        "*/pdm.lock": _read_poetry_lock,
        "*/pipfile.lock": _read_pipfile_lock,
        "*/pyproject.toml": _read_pyproject,
        "*/environment*.yml": _read_conda_environment,
        "*/environment*.yaml": _read_conda_environment,
        "*requirements*.txt": _read_requirements,
        "*requirements*.lock": _read_requirements,
        "*constraints*.txt": _read_requirements,
    }
    return next((reader for pattern, reader in readers.items() if fnmatch(f"/{name.lower()}", pattern)), None)


def _applies(*markers: str | None) -> bool:
    """Return whether any of `markers` holds here. One that depends on extras or groups may."""
    texts = list(filter(None, markers))
    return not texts or any(re.search("extra|dependency_groups", text) or Marker(text).evaluate() for text in texts)


def _get_index_options(index: str | None) -> tuple[str, ...]:
    """PyPI gets none, so that a mirror in the user's configuration applies."""
    if not index or index.rstrip("/") == _PYPI:
        return ()
    return ("--index-url", index) if "://" in index else ("--no-index", "--find-links", index)


def _create_pin(name: str, version: str | None, url: str | None = None, index: str | None = None) -> Pin:
    return Pin(canonicalize_name(name), f"=={version}" if version else "", url or "", _get_index_options(index))


def _format_git_url(url: str, commit: str, subdirectory: str | None) -> str:
    return f"git+{url}@{commit}" + (f"#subdirectory={subdirectory}" if subdirectory else "")


def _read_uv_lock(text: str) -> Iterator[Pin]:
    for package in tomli.loads(text).get("package", []):
        source = package.get("source", {})
        if source.keys() & {"editable", "virtual", "directory"} or not _applies(*package.get("resolution-markers", [])):
            continue
        url = source.get("url") or source.get("path")
        if git := source.get("git"):
            subdirectory = re.search(r"[?&]subdirectory=([^&#]+)", git)
            url = _format_git_url(re.split("[?#]", git)[0], git.rpartition("#")[2], subdirectory and subdirectory[1])
        yield _create_pin(package["name"], package.get("version"), url, source.get("registry"))


def _read_pylock(text: str) -> Iterator[Pin]:
    for package in tomli.loads(text).get("packages", []):
        if "directory" in package or not _applies(package.get("marker")):
            continue
        url = package.get("archive", {}).get("url") or package.get("archive", {}).get("path")
        if vcs := package.get("vcs"):
            url = _format_git_url(vcs.get("url") or vcs["path"], vcs["commit-id"], vcs.get("subdirectory"))
        files = [*package.get("wheels", []), *filter(None, [package.get("sdist")])]
        locations = (file.get("path") or file.get("url", "") for file in files)
        local = (location.removeprefix("file://") for location in locations if not location.startswith("http"))
        index = next((os.path.dirname(path) or "." for path in local), package.get("index"))
        yield _create_pin(package["name"], package.get("version"), url, index)


def _read_poetry_lock(text: str) -> Iterator[Pin]:
    for package in tomli.loads(text).get("package", []):
        source = package.get("source", {})
        markers = package.get("markers") or package.get("marker")
        source_type = source.get("type")
        is_directory = source_type == "directory" or "path" in package
        if is_directory or not _applies(*(markers.values() if isinstance(markers, dict) else [markers])):
            continue
        url = source["url"] if source_type in ("url", "file") else package.get("url")
        if source_type == "git":
            url = _format_git_url(source["url"], source["resolved_reference"], source.get("subdirectory"))
        elif "git" in package:
            url = _format_git_url(package["git"], package["revision"], package.get("subdirectory"))
        yield _create_pin(package["name"], package["version"], url, source["url"] if source_type == "legacy" else None)


def _read_pipfile_lock(text: str) -> Iterator[Pin]:
    content: dict[str, Any] = json.loads(text)
    indexes = {source["name"]: source["url"] for source in content.pop("_meta", {}).get("sources", [])}
    for name, entry in (item for group in content.values() for item in group.items()):
        url = _format_git_url(entry["git"], entry["ref"], entry.get("subdirectory")) if "git" in entry else None
        if (url or "version" in entry) and _applies(entry.get("markers")):
            index = indexes.get(entry.get("index"), next(iter(indexes.values()), None))
            yield _create_pin(name, entry.get("version", "").lstrip("="), url, index)


def _read_pyproject(text: str) -> Iterator[Pin]:
    project = tomli.loads(text).get("project", {})
    groups = [project.get("dependencies", []), *project.get("optional-dependencies", {}).values()]
    return _read_requirements("\n".join(line for group in groups for line in group))


def _read_conda_environment(text: str) -> Iterator[Pin]:
    """A conda package stands for the package of the same name on PyPI."""
    import yaml

    try:
        content = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    lines: list[str] = []
    for entry in (content.get("dependencies") if isinstance(content, dict) else None) or []:
        if isinstance(entry, dict):
            lines += entry.get("pip") or []
        else:  # one `=` matches a prefix of the version, and a second starts the build
            lines.append(re.sub(r"^([\w.-]+)\s*=([\w.]*\w)(\.?\*|=.*)?$", r"\1==\2.*", entry.rpartition("::")[2]))
    return (pin for pin in _read_requirements("\n".join(lines)) if pin.name != "python")


def _read_requirements(text: str) -> Iterator[Pin]:
    lines = [re.sub(r"(^|\s)#.*", "", line).strip() for line in re.sub(r"\\\r?\n", " ", text).splitlines()]
    options: list[str] = []
    for line in (line for line in lines if line.startswith("-")):
        option, *values = shlex.split(re.sub(r"^(--[\w-]+)=", r"\1 ", line).replace("\\", "/"))
        if option == "--no-index" or (option in _INDEX_OPTIONS and values):
            options += [_INDEX_OPTIONS.get(option, option), *map(os.path.expandvars, values[:1])]
    for line in lines:
        line = re.split(r"\s+--", line)[0]
        if wheel := re.fullmatch(r"(?:[^\s@]*/)?([\w.]+)-([\w.!+]+)-[^\s/]+\.whl", line):
            yield _create_pin(wheel[1], wheel[2], line)
            continue
        try:
            requirement = Requirement(line)
        except InvalidRequirement:  # an option, a directory or an empty line
            continue
        if (requirement.specifier or requirement.url) and _applies(str(requirement.marker or "")):
            yield Pin(
                canonicalize_name(requirement.name), str(requirement.specifier), requirement.url or "", tuple(options)
            )
