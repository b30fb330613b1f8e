"""Gives a revision's process its own version of each changed package, installed by uv when it is first imported."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Sequence
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any, cast

from msgspec import Struct

from pytest_modelval.git_comparison.events import log_error, log_event
from pytest_modelval.usercode.modules import PACKAGE_FOLDER, is_local, library_directories

_INSTALL_TIMEOUT_SECONDS = 1800


class OverlayPackage(Struct, frozen=True):
    """A package whose installed version is not the revision's, or not the working tree's."""

    name: str
    description: str  # as in `scikit-learn 1.9.1 → 1.10.0`
    modules: list[str]  # of the installed distribution; empty if there is none
    install_arguments: list[str]  # for `uv pip install`
    working_directory: str  # from which uv finds its configuration
    target_directory: str
    error: str | None = None  # why it cannot be compared, if it is imported
    is_added: bool = False  # the revision does not have it


def add_overlay(packages: list[OverlayPackage], uv_variables: dict[str, str]) -> None:
    """Import `packages` from their target directories in this process. uv runs with `uv_variables`."""
    if not packages:
        return
    sys.modules.update(
        cast(Any, {module: None for package in packages if package.is_added for module in package.modules})
    )
    packages = [package for package in packages if not package.is_added]
    library_directories.extend(os.path.join(package.target_directory, "") for package in packages)
    installer = _Installer(uv_variables)
    for package in packages:
        if not sys.modules.keys().isdisjoint(package.modules):
            log_error(package.error or f"{package.name} was imported before its locked version could be installed")
    sys.meta_path.insert(0, _ChangedPackageFinder(packages, installer))
    sys.meta_path.append(_RemovedPackageFinder(packages, installer))


class _Installer:
    def __init__(self, variables: dict[str, str]) -> None:
        self._variables = variables
        self.installed: dict[str, OverlayPackage] = {}

    def install(self, package: OverlayPackage) -> None:
        """Install `package` unless it is cached, or log and raise the error."""
        if package.error:
            raise log_error(package.error)
        if not os.path.isdir(package.target_directory):
            try:
                self._run_uv(package)
            except (OSError, subprocess.TimeoutExpired) as error:
                raise log_error(f"the package cannot be installed for it: {package.description}", str(error)) from None
        self.installed[package.name] = package
        log_event("package", package.description)

    def _run_uv(self, package: OverlayPackage) -> None:
        search_path = os.pathsep.join([sysconfig.get_path("scripts"), self._variables.get("PATH", "")])
        uv = shutil.which("uv", path=search_path)
        if uv is None:
            raise FileNotFoundError('uv was not found. Install it: pip install "pytest-modelval[uv]"')
        parent = os.path.dirname(package.target_directory)
        os.makedirs(parent, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent, suffix=".partial", ignore_cleanup_errors=True) as directory:
            target = os.path.join(directory, "site-packages")
            options = ["--quiet", "--no-deps", "--compile-bytecode", "--python", sys.executable, "--target", target]
            result = subprocess.run(
                [uv, "pip", "install", *options, *package.install_arguments],
                cwd=package.working_directory,
                env=self._variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_INSTALL_TIMEOUT_SECONDS,
                check=False,
            )
            if result.returncode:
                raise OSError(result.stderr.decode(errors="replace").strip()[-2000:])
            try:
                os.rename(target, package.target_directory)
            except OSError:
                if not os.path.isdir(package.target_directory):  # otherwise another process was faster
                    raise


class _ChangedPackageFinder:
    """Comes before the other finders, for the modules of the installed distributions."""

    def __init__(self, packages: list[OverlayPackage], installer: _Installer) -> None:
        self._by_name = {package.name: package for package in packages}
        self._by_module = {module: package for package in packages for module in package.modules}
        self._installer = installer

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package = self._by_module.get(name)
        if package is None:
            return None
        self._installer.install(package)
        spec = _find_in_package(name, package)
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec

    def find_distributions(self, context: metadata.DistributionFinder.Context) -> Iterable[metadata.Distribution]:
        package = self._by_name.get(normalize_name(context.name or ""))
        if package is None or package.error or len(context.path) == 1:  # the last is the call below
            return ()
        self._installer.install(package)
        return metadata.distributions(name=context.name, path=[package.target_directory])


class _RemovedPackageFinder:
    """Comes last, for a module that only the revision's packages have."""

    def __init__(self, packages: list[OverlayPackage], installer: _Installer) -> None:
        self._removed = {package.name: package for package in packages if not package.modules and not package.error}
        self._installer = installer

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if getattr(sys.modules.get(name.rpartition(".")[0]), "__file__", None):
            return None
        if namesake := self._removed.get(normalize_name(name)):
            self._installer.install(namesake)
        installed = self._installer.installed.values()
        if spec := next(filter(None, (_find_in_package(name, package) for package in installed)), None):
            return spec
        # A module need not have its distribution's name. Libraries probe for optional modules, which costs nothing.
        for package in self._removed.values() if self._is_imported_by_revision(sys._getframe(1)) else ():
            self._installer.install(package)
            if spec := _find_in_package(name, package):
                return spec
        return None

    def _is_imported_by_revision(self, frame: FrameType | None) -> bool:
        """Return whether the importer is the user's code, the gate itself, or a package of the overlay."""
        while frame and (
            frame.f_code.co_name == "find_spec"
            or frame.f_code.co_qualname.endswith("find_spec.<locals>.<genexpr>")
            or "importlib" in frame.f_code.co_filename
        ):
            frame = frame.f_back
        file = frame.f_code.co_filename if frame else ""
        overlays = (package.target_directory for package in self._installer.installed.values())
        return (
            is_local(file)
            or file.startswith((PACKAGE_FOLDER, *overlays))
            or os.path.basename(file) in ("pkgutil.py", "pickle.py")
        )


def _find_in_package(name: str, package: OverlayPackage) -> ModuleSpec | None:
    return PathFinder.find_spec(name, [os.path.join(package.target_directory, *name.split(".")[:-1])])


def normalize_name(name: str) -> str:
    """Return a distribution's canonical name. Importing `packaging` here would preempt the revision's version."""
    return re.sub(r"[-_.]+", "-", name).lower()
