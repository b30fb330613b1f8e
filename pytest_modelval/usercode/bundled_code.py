"""Keeps the modules that an MLflow model bundles apart from other modules of the same name.

MLflow prepends a model's code directory to `sys.path`, so whichever module of a name is imported first serves all.
"""

import os
import pkgutil
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import ClassVar

from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.usercode.modules import get_module_path


class BundledCode:
    """One model's bundled modules, which are importable only inside `activate`."""

    # A caching `load` function returns one model to several gates, and adds its directory only for the first.
    _by_model_id: ClassVar[dict[int, BundledCode]] = {}

    def __init__(self) -> None:
        self._directories: list[str] = []
        self._names: set[str] = set()  # of top-level modules and packages
        self._modules: dict[str, ModuleType] = {}
        self._hidden: dict[str, ModuleType] = {}  # while it is active
        self._is_active = False

    def load[Model](self, load_model: Callable[[], Model]) -> Model:
        """Return the result of `load_model`, calling it a second time if another module shadowed a bundled one."""
        rejected: list[Model] = []
        for _ in range(2):
            outer_path, outer_modules = sys.path[:], sys.modules.copy()
            with self.activate():
                try:
                    model = load_model()
                except GateError:
                    if not self._adopt_directories(outer_path, outer_modules):
                        raise
                else:
                    is_shadowed = self._adopt_directories(outer_path, outer_modules)
                    if not (is_shadowed or any(model is other for other in rejected)):
                        break
                    rejected.append(model)
            self._modules.clear()
        else:
            raise GateError(
                f"the model bundles {listing(sorted(self._names))}, but is loaded with another module of such a name",
                "Name the model's directory or URI as `artifact`, or rename one of the modules.",
            )
        self._share_with_other_gates(model)
        return model

    def _share_with_other_gates(self, model: object) -> None:
        if (first := self._by_model_id.get(id(model))) and not self._directories:
            self._directories, self._names, self._modules = first._directories, first._names, first._modules
        elif self._directories:
            with suppress(TypeError):  # it takes no weak reference
                weakref.finalize(model, self._by_model_id.pop, id(model), None)
                self._by_model_id[id(model)] = self

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Within this, the bundled modules replace all others of the same names."""
        if self._is_active:
            yield
            return
        outer_path = sys.path[:]
        self._hidden = self._pop_modules()
        sys.modules.update(self._modules)
        sys.path[:0] = self._directories
        self._is_active = True
        try:
            yield
        finally:
            self._is_active = False
            if self._directories:
                added = [entry for entry in sys.path if entry not in (*outer_path, *self._directories)]
                sys.path[:] = added + outer_path
                self._modules.update(self._pop_modules())
                sys.modules.update(self._hidden)

    def _pop_modules(self) -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in self._names] if self._names else []
        return {name: sys.modules.pop(name) for name in names}

    def _adopt_directories(self, outer_path: list[str], outer_modules: dict[str, ModuleType]) -> bool:
        """Register the code directories added to `outer_path`, and return whether any of their modules is shadowed."""
        for entry in map(str, Counter(sys.path) - Counter(outer_path)):
            if entry not in self._directories and os.path.isfile(os.path.join(os.path.dirname(entry), "MLmodel")):
                self._directories.append(entry)
                self._names |= _list_module_names(entry) - sys.stdlib_module_names
        if not self._directories:
            return False
        self._hidden |= {name: one for name, one in outer_modules.items() if name.partition(".")[0] in self._names}
        prefixes = tuple(os.path.join(os.path.abspath(directory), "") for directory in self._directories)
        paths = (get_module_path(sys.modules[name]) for name in self._names if name in sys.modules)
        return not all(os.path.abspath(path).startswith(prefixes) for path in paths)


def _list_module_names(directory: str) -> set[str]:
    """Subdirectories count too, since they may be namespace packages."""
    if not os.path.isdir(directory):
        return set()
    subdirectories = {entry.name for entry in os.scandir(directory) if entry.is_dir()}
    return subdirectories | {module.name for module in pkgutil.iter_modules([directory])}
