"""Where each key and value stands in TOML text that is already known to be valid."""

import re
from bisect import bisect_right

import tomli

from pytest_modelval.spec.problems import Location

KeyPath = tuple[str | int, ...]

_GAP = re.compile(r"(?:[\s,]|#[^\n]*)*")
_ONE_LINE_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_KEY_PART = re.compile(rf"[ \t]*([\w-]+|{_ONE_LINE_STRING})[ \t]*(\.?)")
_SCALAR = re.compile(
    rf'''"""(?:[^\\]|\\.)*?"{{3,5}}|\'\'\'.*?'{{3,5}}|{_ONE_LINE_STRING}|[^,\]}}#\n]*[^\s,\]}}#]''', re.DOTALL
)


class Positions:
    """The place of each key and value in one file."""

    def __init__(self, file: str, text: str) -> None:
        self.keys: dict[KeyPath, Location] = {}
        self.values: dict[KeyPath, Location] = {}
        self._file = file
        self._text = text
        self._at = 0
        self._lines = text.split("\n")
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._read_document()

    def _read_document(self) -> None:
        table: KeyPath = ()
        array_lengths: dict[KeyPath, int] = {}
        while character := self._peek():
            if character != "[":
                self._read_pair(table)
                continue
            brackets = 2 if self._text.startswith("[[", self._at) else 1
            self._at += brackets
            table = self._read_key((), array_lengths)
            if brackets == 2:
                array_lengths[table] = array_lengths.get(table, 0) + 1
                table = (*table, array_lengths[table] - 1)
                self.keys[table] = self._span(self._line_starts[self._line_of(self._at)], self._at + 2)
            self._at += brackets

    def _peek(self) -> str:
        self._at = self._match(_GAP).end()
        return self._text[self._at : self._at + 1]

    def _read_key(self, path: KeyPath, array_lengths: dict[KeyPath, int]) -> KeyPath:
        while True:
            part = self._match(_KEY_PART)
            name = tomli.loads(f"key = {part[1]}")["key"] if part[1][0] in "\"'" else part[1]
            path = (*path, name)
            self.keys.setdefault(path, self._span(*part.span(1)))
            self._at = part.end()
            if not part[2]:
                return path
            if path in array_lengths:
                path = (*path, array_lengths[path] - 1)

    def _read_pair(self, table: KeyPath) -> None:
        path = self._read_key(table, {})
        self._at += len("=")
        self._read_value(path)

    def _read_value(self, path: KeyPath) -> None:
        opener = self._peek()
        start = self._at
        if opener in "[{":
            self._at += 1
            index = 0
            while self._peek() not in "]}":
                if opener == "{":
                    self._read_pair(path)
                else:
                    self._read_value((*path, index))
                index += 1
            self._at += 1
        else:
            self._at = self._match(_SCALAR).end()
        self.values[path] = self._span(start, self._at)
        self.keys.setdefault(path, self.values[path])

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self._text, self._at)
        assert match, "tomli has accepted this text"
        return match

    def _line_of(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) - 1

    def _span(self, start: int, end: int) -> Location:
        line = self._line_of(start)
        return Location(self._file, line + 1, start - self._line_starts[line] + 1, end - start, self._lines[line])
