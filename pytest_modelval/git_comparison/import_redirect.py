"""Makes a process import the repository's modules from a revision's checkout, however they are installed."""

import importlib.util
import os
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType

from pytest_modelval.git_comparison.events import log_error
from pytest_modelval.git_comparison.installed_copies import InstalledCopies
from pytest_modelval.git_comparison.relocation import Checkout
from pytest_modelval.spec.places import lies_in
from pytest_modelval.usercode.modules import FreshLoader, is_local

_COMPILED_SOURCE_SUFFIXES = (".pyx", ".pxd", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".rs", ".f90")


def redirect_imports(checkout: Checkout) -> None:
    """Apply the redirection to this process."""
    sys.path[:] = [checkout.relocate(entry) if entry else entry for entry in sys.path]
    for name, module in list(sys.modules.items()):  # as a .pth file may have imported
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and is_local(file) and checkout.get_name(file) and name != "__main__":
            del sys.modules[name]
    sys.meta_path.insert(0, _RedirectingFinder(checkout))


def find_changed_compiled_source(checkout: Checkout) -> str | None:
    """Return a changed file from which an extension module may be compiled."""
    return next((file for file in checkout.changed_files if file.endswith(_COMPILED_SOURCE_SUFFIXES)), None)


class _RedirectingFinder:
    """Asks the other finders, and returns the revision's file wherever they find the repository's code."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._copies = InstalledCopies(checkout)
        self._standard_library = sysconfig.get_path("stdlib")
        self._pending_names: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in self._pending_names or name.partition(".")[0] in ("pytest_modelval", *sys.builtin_module_names):
            return None
        self._pending_names.add(name)  # another finder may delegate to this one
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
            return self._redirect(name, next(filter(None, specs), None))
        finally:
            self._pending_names.discard(name)

    def _redirect(self, name: str, spec: ModuleSpec | None) -> ModuleSpec | None:
        checkout = self._checkout
        if spec is None or not (spec.has_location and spec.origin):
            source = self._copies.find_removed_source(name) if _is_top_level(name) else None
            return _create_spec(name, source) if source else spec
        is_standard = lies_in(spec.origin, self._standard_library) and "-packages" not in spec.origin
        if is_standard or lies_in(spec.origin, checkout.temp_directory):
            return spec
        if is_local(spec.origin) and checkout.get_name(spec.origin):  # found by an editable install's finder
            return _create_spec(name, self._find_counterpart(name, checkout.relocate(spec.origin)))
        if source := self._copies.find_source(name, spec.origin) if _is_top_level(name) else None:
            # What a build has generated, such as a module with the version, is only in the installed copy.
            return _create_spec(name, source, spec.submodule_search_locations or ())
        is_own_extension = isinstance(spec.loader, ExtensionFileLoader) and (
            self._is_in_checkout_package(name) or self._copies.is_installed_from_repository(spec.origin)
        )
        if is_own_extension and (source := find_changed_compiled_source(checkout)):
            raise log_error(
                f"`{name}` is compiled from the working tree's sources, and {source} has changed",
                "Build it in place with `setup` in [against], or compare this change with a baseline file.",
            )
        return spec

    def _find_counterpart(self, name: str, path: str) -> str:
        stem = path.removesuffix(".py").removesuffix(f"{os.sep}__init__")
        candidates = [path, f"{stem}.py", os.path.join(stem, "__init__.py")]  # a module may have become a package
        file = next(filter(os.path.isfile, candidates), None) or self._copies.find_removed_source(name)
        if file is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return file

    def _is_in_checkout_package(self, name: str) -> bool:
        package = sys.modules.get(name.partition(".")[0])
        return lies_in(getattr(package, "__file__", None) or os.sep, self._checkout.directory)


def _is_top_level(name: str) -> bool:
    """Return whether the module `name` has no parent, or only namespace packages above it."""
    parent = sys.modules.get(name.rpartition(".")[0])
    return getattr(parent, "__file__", None) is None


def _create_spec(name: str, file: str, extra_directories: Sequence[str] = ()) -> ModuleSpec:
    loader = FreshLoader(name, file) if file.endswith(".py") else None
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec
    if spec.submodule_search_locations:
        spec.submodule_search_locations.extend(extra_directories)
    return spec
