"""Finds the packages that a revision locks at other versions than the working tree does."""

import os
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.lock_files import Pin, is_lock_file, read_pins
from pytest_modelval.git_comparison.package_overlay import OverlayPackage
from pytest_modelval.git_comparison.relocation import Checkout
from pytest_modelval.jobs.keys import key_of
from pytest_modelval.spec.places import lies_in

# These run the gate and carry its messages, so both sides must have the same.
_RUNNER_PACKAGES = {"coverage", "execnet", "filelock", "iniconfig", "msgspec", "pluggy", "tomli", "uv"}
_PIP_INDEX_VARIABLES = {"PIP_INDEX_URL": "--index-url", "PIP_EXTRA_INDEX_URL": "--extra-index-url"}


@dataclass(frozen=True)
class _LockedPin:
    pin: Pin
    file: str  # as git names it

    @property
    def version(self) -> str:
        """What reports show, and so without a URL's credentials."""
        return re.sub(r"(?<=://)[^/@]*@", "", self.pin.url) or self.pin.specifier.removeprefix("==")

    @property
    def is_exact(self) -> bool:
        specifier = self.pin.specifier
        return bool(self.pin.url) or (specifier.startswith("==") and not {"*", ","} & set(specifier))

    def allows(self, version: str | None) -> bool:
        return version is not None and SpecifierSet(self.pin.specifier).contains(version, prereleases=True)


def find_overlay_packages(revision: Revision, checkout: Checkout, gate_path: str) -> list[OverlayPackage]:
    """Return the packages that the revision must not take from the installed environment."""
    files = list(filter(is_lock_file, checkout.changed_files))
    # Exact pins come before ranges, and then the files that are nearest to the gate.
    files.sort(key=lambda file: (not _describes_gate(checkout, file, gate_path), -file.count("/")))
    base_pins, current_pins = (_collect_pins(root, files) for root in (checkout.directory, checkout.root))
    packages = (
        _plan_package(name, base_pins.get(name, []), current_pins.get(name, []), checkout, gate_path)
        for name in base_pins
        if not _is_runner_package(name)
    )
    added = {name: pins[0].file for name, pins in current_pins.items() if name not in base_pins}
    names = [
        name for name, file in added.items() if file in revision.entries and _describes_gate(checkout, file, gate_path)
    ]
    return [*filter(None, packages), *_find_added_packages(names, revision)]


def _find_added_packages(names: list[str], revision: Revision) -> Iterator[OverlayPackage]:
    """Yield those of the newly locked `names` that the revision cannot have had."""
    distributions = list(metadata.distributions()) if names else []
    requirements = (
        line for distribution in distributions for line in distribution.requires or () if "extra" not in line
    )
    required = {canonicalize_name(re.split(r"[^\w.-]", line)[0]) for line in requirements}
    for name in (name for name in names if name not in required and not _is_runner_package(name)):
        distribution = next(iter(metadata.distributions(name=name)), None)
        if distribution is None or distribution.entry_points.select(group="pytest11"):
            continue
        spellings = {name, name.replace("-", "_"), distribution.name}
        if not any(
            revision.search_files(spelling, ".", ":!*.py") or revision.search_files(spelling, "*setup.py")
            for spelling in spellings
        ):
            yield OverlayPackage(name, f"{name} added", _list_modules(distribution), [], "", "", is_added=True)


def _is_runner_package(name: str) -> bool:
    return name in _RUNNER_PACKAGES or name.startswith("pytest")


def _collect_pins(root: str, files: list[str]) -> dict[str, list[_LockedPin]]:
    pins = defaultdict(list)
    for file in files:
        for pin in read_pins(os.path.join(root, file)):
            pins[pin.name].append(_LockedPin(pin, file))
    return {name: [one for one in found if one.is_exact] or found for name, found in pins.items()}


def _describes_gate(checkout: Checkout, file: str, gate_path: str) -> bool:
    """Return whether `file` is in a directory above the gate, or in `requirements` there."""
    directory = os.path.dirname(file).removesuffix("requirements")
    return lies_in(os.path.realpath(gate_path), os.path.join(checkout.root, directory))


def _plan_package(
    name: str, base: list[_LockedPin], current: list[_LockedPin], checkout: Checkout, gate_path: str
) -> OverlayPackage | None:
    base_versions, current_versions = ({one.version for one in pins} for pins in (base, current))
    replaced = [one for one in base if one.version not in current_versions]
    if not replaced:
        return None
    distribution = next(iter(metadata.distributions(name=name)), None)
    version = distribution.version if distribution else None
    added = [one for one in current if one.version not in base_versions] or current
    is_change_installed = any(one.allows(version) for one in added)
    # Another project's file applies only where the environment has its new version.
    applicable = [one for one in replaced if is_change_installed or _describes_gate(checkout, one.file, gate_path)]
    if not applicable:
        return None
    locked = applicable[0]
    error = None
    if version and added and not is_change_installed:
        error = (
            f"{added[0].file} changes {name} to {added[0].version}, but {version} is installed, so the change would "
            "not be run\nInstall the working tree's packages, as with `uv sync`."
        )
    elif (locked.allows(version) and not locked.pin.url) or (added and version is None):
        return None
    arguments = _get_install_arguments(locked, checkout)
    # A range, or a file of the repository's, may mean other code next time.
    is_reusable = locked.is_exact and checkout.directory not in repr(arguments) and "file:" not in repr(arguments)
    parent = _get_cache_directory() if is_reusable else os.path.join(checkout.temp_directory, "packages")
    platform = sys.implementation.cache_tag, sysconfig.get_config_var("SOABI"), sysconfig.get_platform()
    return OverlayPackage(
        name,
        f"{name} {locked.version} → {added[0].version if added and added[0].pin.url else version or 'removed'}",
        _list_modules(distribution) if distribution else [],
        arguments,
        os.path.dirname(os.path.join(checkout.directory, locked.file)),
        os.path.join(parent, f"{name}-{key_of(arguments, platform)[:16]}"),
        error,
    )


def _get_install_arguments(locked: _LockedPin, checkout: Checkout) -> list[str]:
    def resolve(location: str) -> list[str]:
        """A file may name paths from its own directory or from the root. Untracked wheels are the working tree's."""
        if "://" in location or location.startswith("git+"):
            return [location]
        starts = [
            os.path.join(root, directory)
            for root in (checkout.directory, checkout.root)
            for directory in (os.path.dirname(locked.file), "")
        ]
        paths = dict.fromkeys(os.path.normpath(os.path.join(start, location)) for start in starts)
        return list(filter(os.path.exists, paths)) or [os.path.join(starts[0], location)]

    pin = locked.pin
    arguments = []
    options = iter(pin.options)
    for option in options:
        if option == "--no-index":
            arguments.append(option)
        else:
            arguments += [
                f"{option}={location}" for location in resolve(next(options))[: None if option == "--find-links" else 1]
            ]
    # uv ignores pip's variables, and would look for a private package on PyPI.
    if not pin.options and not any(name.startswith(("UV_INDEX", "UV_DEFAULT_INDEX")) for name in os.environ):
        arguments += [
            f"{option}={url}"
            for name, option in _PIP_INDEX_VARIABLES.items()
            for url in os.environ.get(name, "").split()
        ]
    return [*arguments, "--", f"{pin.name} @ {resolve(pin.url)[0]}" if pin.url else pin.name + pin.specifier]


def _get_cache_directory() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return os.path.join(os.path.abspath(base), "pytest-modelval", "packages")


def _list_modules(distribution: metadata.Distribution) -> list[str]:
    """Return the outermost modules and regular packages of `distribution`."""
    lines = (distribution.read_text("RECORD") or "").splitlines()
    paths = (line.partition(",")[0] for line in lines)
    files = {tuple(path.split("/")) for path in paths if path.endswith((".py", ".so", ".pyd"))}
    modules = set((distribution.read_text("top_level.txt") or "").split() if not lines else ())
    for parts in files:
        packages = (parts[:depth] for depth in range(1, len(parts)) if (*parts[:depth], "__init__.py") in files)
        names = next(packages, (*parts[:-1], parts[-1].partition(".")[0]))
        if all(map(str.isidentifier, names)):
            modules.add(".".join(names))
    return sorted(modules)
