"""Finds the files that a revision's source names by an absolute path, since C code opens them unseen."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_TEXT_SUFFIXES = (".py", ".sql", ".json", ".yaml", ".yml", ".toml", ".cfg", ".ini")
_MAX_FILE_BYTES = 500_000
_ABSOLUTE_PATH = re.compile(r"""(?:^|(?<=["'\s=])|(?<=://)|(?<=:///))~?(?:/[\w.=@+-]+)+""", re.MULTILINE)
_RELATIVE_FILE = re.compile(r"""(?<=["'}/])[\w=-][\w./=-]*\.\w+(?=["'])|(?<=: )[\w./=-]+\.\w+$""", re.MULTILINE)
_COMMENT = re.compile(r"(^|\s)#.*")


def find_mentioned_files(source_paths: Iterable[str], variable_values: Iterable[str]) -> Iterator[str]:
    """Yield the existing files that `source_paths` or `variable_values` name, whole or as a directory and a name."""
    text = _read_sources(source_paths)
    names = set(_RELATIVE_FILE.findall(text))
    for path in sorted(
        {*map(os.path.expanduser, _ABSOLUTE_PATH.findall(text)), *filter(os.path.isabs, variable_values)}
    ):
        candidates = (os.path.join(path, name) for name in sorted(names)) if os.path.isdir(path) else [path]
        yield from (file for file in candidates if os.path.isfile(file) and not file.endswith(".log"))  # an output


def find_mentioned_names(source_paths: Iterable[str], names: set[str]) -> set[str]:
    """Return those of the variable `names` that occur in `source_paths`, in any letter case."""
    words = set(re.findall(r"\w+", _read_sources(source_paths).upper()))
    return {name for name in names if name.upper() in words}


def _read_sources(paths: Iterable[str]) -> str:
    sources = (path for path in paths if path.endswith(_TEXT_SUFFIXES) and os.path.isfile(path))
    texts = (Path(path).read_text("utf-8", "replace") for path in sources if os.path.getsize(path) <= _MAX_FILE_BYTES)
    return _COMMENT.sub("", "\n".join(texts))
