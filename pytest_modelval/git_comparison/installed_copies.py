"""Recognizes an installed copy of the repository's code, and finds its source in a revision's checkout."""

import json
import os
import re
import site
import sys
from functools import cached_property
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlparse

from pytest_modelval.git_comparison.events import log_error
from pytest_modelval.git_comparison.package_overlay import normalize_name
from pytest_modelval.git_comparison.relocation import Checkout
from pytest_modelval.spec.places import lies_in
from pytest_modelval.spec.problems import listing

PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_PROJECT_NAME = re.compile(r"""(?:^[ \t]*|setup\(\s*)name\s*=\s*["']?([\w.-]+)""", re.MULTILINE)
_INSTALL_ADVICE = "Install the project with `pip install -e`, or put its code on pytest's `pythonpath`."


class InstalledCopies:
    """A module is a copy if its files equal the repository's, or if it was installed from a project there."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._files = [os.path.join(checkout.directory, *name.split("/")) for name in checkout.source_files]
        self._project_files = [file for file in self._files if os.path.basename(file) in PROJECT_FILES]

    def find_source(self, name: str, installed_path: str) -> str | None:
        """Return the revision's file for the module `name`, or None if `installed_path` is a library's."""
        is_from_repository = self.is_installed_from_repository(installed_path) and installed_path.endswith(".py")
        namesakes = self._sources.get(name, [])
        # A build may rename a directory.
        candidates = namesakes or (self._packages if is_from_repository and _is_package(installed_path) else [])
        match_counts = {source: self._count_equal_files(installed_path, source) for source in candidates}
        best = [source for source, count in match_counts.items() if count == max(match_counts.values())]
        if len(best) == 1 and (match_counts[best[0]] or (is_from_repository and namesakes)):
            self._check_is_current(name, installed_path, best[0])
            return best[0]
        if is_from_repository or any(match_counts.values()) or (namesakes and not _has_distribution(name)):
            paths = listing((os.path.relpath(source, self._checkout.directory) for source in namesakes), 3, " or ")
            problem = f"may or may not be a copy of {paths}" if paths else "cannot be found in the repository"
            raise log_error(f"the installed `{name}` {problem}, so it may be the working tree's code", _INSTALL_ADVICE)
        return None

    def find_removed_source(self, name: str) -> str | None:
        """Return the revision's file for a project's module that the working tree has moved or removed."""
        removed = [
            source
            for source in self._sources.get(name, [])
            if not os.path.exists(self._get_current_path(source)) and self._is_at_project_root(source, name)
        ]
        return removed[0] if len(removed) == 1 else None

    def is_installed_from_repository(self, path: str) -> bool:
        """Return whether `path` belongs to the distribution of one of the repository's projects."""
        return bool(self._installed_files) and os.path.realpath(path) in self._installed_files

    def _is_at_project_root(self, source: str, name: str) -> bool:
        directory = Path(source).parents[name.count(".") + _is_package(source)]
        directory = directory.parent if directory.name == "src" else directory
        return any(os.path.dirname(file) == str(directory) for file in self._project_files)

    def _get_current_path(self, path: str) -> str:
        return os.path.join(self._checkout.root, os.path.relpath(path, self._checkout.directory))

    def _count_equal_files(self, installed_path: str, source: str) -> int:
        """Return the number of a module's installed files that equal the revision's or the working tree's."""
        count = 0
        for copy, original in _pair_files(installed_path, source):
            content = _read_normalized(copy)
            originals = map(_read_normalized, (original, self._get_current_path(original)))
            count += bool(content) and content in originals
        return count

    def _check_is_current(self, name: str, installed_path: str, source: str) -> None:
        """Raise if the copy lacks the change, which would put the revision's code on both sides."""
        start = os.path.dirname(source) if _is_package(source) else source
        for file in self._checkout.changed_files:
            original = os.path.join(self._checkout.directory, *file.split("/"))
            if not lies_in(original, start):
                continue
            copy = os.path.join(os.path.dirname(installed_path), os.path.relpath(original, os.path.dirname(source)))
            if os.path.isfile(copy) and _read_normalized(copy) != _read_normalized(self._get_current_path(original)):
                raise log_error(
                    f"the installed `{name}` does not have the working tree's {file}, so the change would not be run",
                    "Install the project again.",
                )

    @cached_property
    def _sources(self) -> dict[str, list[str]]:
        """The files that start a module or a package, by each name that they could be imported under."""
        modules = {file for file in self._files if file.endswith(".py")}
        sources: dict[str, list[str]] = {}
        for file in sorted(modules):
            stem = os.path.dirname(file) if _is_package(file) else file.removesuffix(".py")
            if os.path.join(os.path.dirname(stem), "__init__.py") not in modules:
                parts = stem.removeprefix(self._checkout.directory).split(os.sep)[1:]
                for start in range(len(parts)):
                    sources.setdefault(".".join(parts[start:]), []).append(file)
        return sources

    @cached_property
    def _packages(self) -> list[str]:
        return sorted({file for files in self._sources.values() for file in files if _is_package(file)})

    @cached_property
    def _installed_files(self) -> set[str]:
        """The modules of the distributions that have a project's name, or that were installed from its directory."""
        if not self._project_files:
            return set()
        names = {name for file in self._project_files for name in _read_project_names(file)}
        directories = {*sys.path, *site.getsitepackages()}
        records = (record for directory in directories for record in Path(directory).glob("*.dist-info"))
        return {
            os.path.realpath(str(file.locate()))
            for record in records
            if normalize_name(record.name.partition("-")[0]) in names or self._has_origin_in_repository(record)
            for file in metadata.Distribution.at(record).files or ()
            if file.suffix in (".py", ".so", ".pyd") and not file.name.startswith(("__editable__", "_editable"))
        }

    def _has_origin_in_repository(self, record: Path) -> bool:
        origin = json.loads(_read_normalized(str(record / "direct_url.json")) or "{}")
        if "dir_info" not in origin:
            return False
        path = unquote(urlparse(origin["url"]).path)
        directory = self._checkout.relocate(os.path.realpath(path.lstrip("/") if os.name == "nt" else path))
        return any(os.path.dirname(file) == directory for file in self._project_files)


def _is_package(file: str) -> bool:
    return os.path.basename(file) == "__init__.py"


def _pair_files(installed_path: str, source: str) -> list[tuple[str, str]]:
    """Return each installed file of a module or a package, with its path in the source."""
    if not (_is_package(installed_path) and _is_package(source)):
        return [(installed_path, source)]
    directory = Path(source).parent
    files = directory.rglob("*.py")
    return [(str(Path(installed_path).parent / file.relative_to(directory)), str(file)) for file in files]


def _read_normalized(path: str) -> bytes:
    """Return a file's bytes without surrounding space or carriage returns, or none if it cannot be read."""
    try:
        return Path(path).read_bytes().replace(b"\r\n", b"\n").strip()
    except OSError:
        return b""


def _has_distribution(name: str) -> bool:
    return name.partition(".")[0] in metadata.packages_distributions()


def _read_project_names(file: str) -> set[str]:
    return set(map(normalize_name, _PROJECT_NAME.findall(_read_normalized(file).decode(errors="replace"))))
