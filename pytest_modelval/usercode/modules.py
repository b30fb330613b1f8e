"""Makes the modules beside a gate file importable, from their source as it is now."""

import hashlib
import importlib
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

# The digest of each local module that this process has compiled.
imported_sources: dict[str, str] = {}
# Each is called with the path of such a module whenever it is compiled.
source_listeners: list[Callable[[str], None]] = []


# Each ends with a separator. A process that adds a directory of installed packages appends it.
library_directories = [
    os.path.join(directory, "")
    for directory in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), PACKAGE_FOLDER)
]


def is_local(file: str) -> bool:
    """Tell whether a module's file is the user's own, and not an installed library's."""
    return os.path.isabs(file) and not file.startswith(tuple(library_directories))


def note_source(file: str) -> None:
    """Have the cache depend on a file that no gate names, as it does on a module."""
    with open(file, "rb") as stream:
        _record_source(file, hashlib.file_digest(stream, "sha256").hexdigest())


def _record_source(path: str, digest: str) -> None:
    imported_sources[path] = digest
    for listener in source_listeners:
        listener(path)


class FreshLoader(SourceFileLoader):
    """Ignores bytecode, which Python would trust after an edit of the same size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        _record_source(self.path, hashlib.sha256(source).hexdigest())
        return compile(source, self.path, "exec", dont_inherit=True)


class _LocalFinder:
    """Stands last, just ahead of the standard path finder, or of an editable install's own."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target)
            if spec is None:
                continue
            if spec.origin and is_local(spec.origin) and type(spec.loader) is SourceFileLoader:
                spec.loader = FreshLoader(name, spec.origin)
            elif spec.origin and is_local(spec.origin) and os.path.isfile(spec.origin):
                note_source(spec.origin)
            return spec
        return None


@contextmanager
def importing_from(folders: tuple[str, ...]) -> Iterator[None]:
    """Within this, the folders' modules win over others of the same name. Afterwards they are forgotten."""
    if not folders:
        yield
        return
    finder = _LocalFinder()
    hidden = {name: sys.modules.pop(name) for name in _provided_by(folders)}
    search_path = sys.path[:]
    sys.path[:0] = folders
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        sys.path[:] = search_path
        for name in _provided_by(folders):
            del sys.modules[name]
        sys.modules.update(hidden)


def _provided_by(folders: tuple[str, ...]) -> list[str]:
    """The loaded local modules that the folders could provide."""
    names = {entry.removesuffix(".py") for folder in folders if os.path.isdir(folder) for entry in os.listdir(folder)}
    return [
        name
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in names and is_local(get_module_path(module))
    ]


def get_module_path(module: ModuleType) -> str:
    """Return the file of `module`, the first directory of a namespace package, or an empty string."""
    attributes = getattr(module, "__dict__", {})
    try:
        return str(attributes.get("__file__") or next(iter(attributes.get("__path__", ())), ""))
    except KeyError:  # a namespace package whose parent is gone
        return ""
