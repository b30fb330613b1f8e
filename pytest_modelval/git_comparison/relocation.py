"""Maps paths in the working tree to the same paths in a revision's checkout."""

import os
import re
from functools import cached_property

from msgspec import Struct

from pytest_modelval.spec.places import lies_in, real_place, relative

# In `postgresql://app/db`, `/app` is no path.
_PATH_START = r"(?<![\w.~-])(?<!:/)"
_PATH_END = r"(?![\w.-])"


class Checkout(Struct, frozen=True, dict=True):
    """A revision's tracked files, in a directory of their own."""

    revision: str  # as the user wrote it
    root: str  # of the working tree, with links resolved
    root_aliases: list[str]  # other spellings of `root`, through links
    directory: str  # the checkout's root
    temp_directory: str  # which contains `directory`, and all else that belongs to the revision
    environment_directories: list[str]  # inside the working tree, but installed and not built from it
    changed_files: list[str]  # tracked files that differ in the working tree, as git names them
    source_files: list[str]  # the revision's Python files and project files, likewise

    def get_name(self, path: str) -> str | None:
        """Return `path` as git names it, or None unless it is in the working tree and outside its environment."""
        real = real_place(path)
        if not lies_in(real, self.root):
            return None
        is_excluded = any(lies_in(real, other) for other in (self.temp_directory, *self.environment_directories))
        return None if is_excluded else relative(real, self.root)

    def relocate(self, path: str) -> str:
        """Return the checkout's counterpart of `path`, or `path` itself if it is not in the working tree."""
        normalized = os.path.abspath(path)
        # An untracked link may lead out of the working tree, so the spelling counts first.
        match = self._root_pattern.match(normalized)
        if match and not lies_in(normalized, self.temp_directory):
            return self.directory + normalized[match.end() :]
        name = None if lies_in(normalized, self.root) else self.get_name(normalized)
        return path if name is None else os.path.normpath(os.path.join(self.directory, name))

    def relocate_text(self, text: str) -> str:
        """Return `text` with each path into the working tree relocated: whole, in a list or in a URL."""
        return os.pathsep.join(
            map(self._relocate_item, self._root_pattern.sub(lambda _: self.directory, text).split(os.pathsep))
        )

    def _relocate_item(self, item: str) -> str:
        """Relocate a path that reaches the working tree through a link."""
        is_linked = os.path.isabs(item) and os.path.exists(item) and not lies_in(item, self.temp_directory)
        return self.relocate(item) if is_linked else item

    @cached_property
    def _root_pattern(self) -> re.Pattern[str]:
        roots = "|".join(re.escape(root).replace(r"\\", r"[\\/]") for root in (self.root, *self.root_aliases))
        inside = (path for path in (self.temp_directory, *self.environment_directories) if lies_in(path, self.root))
        kept = "".join(f"(?!{re.escape(path.removeprefix(self.root))}{_PATH_END})" for path in inside)
        return re.compile(f"{_PATH_START}(?:{roots}){_PATH_END}{kept}")
