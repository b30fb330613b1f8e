"""Parses a cell in which a program has written a list: Python, NumPy, JSON, R, PostgreSQL or Spark."""

import ast
import contextlib
import json
import re
import warnings
from functools import lru_cache
from typing import NamedTuple

_CONSTRUCTOR = re.compile(r"(?:frozenset|set|array|list)\((.*?)(?:, dtype=.*)?\)", re.DOTALL)
_BRACKETED = re.compile(r"\[(.*)\]|c?\((.*)\)|\{(.*)\}", re.DOTALL)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d*)?"
_LITERAL = rf"{_QUOTED}|{_NUMBER}|[Tt]rue|[Ff]alse"
_SCALAR = rf"np\.\w+\(({_LITERAL})\)|({_LITERAL})"  # NumPy 2 writes np.str_('a')
_WORD = r"""("(?:[^"\\]|\\.)*")|([^\s"()\[\]{}][^"()\[\]{}]*?)"""


class ListLiteral(NamedTuple):
    """The items of one cell."""

    items: tuple[object, ...]
    is_unambiguous: bool  # it could not be one class whose name has brackets, such as `(other)`


def parse_list_literal(text: str, separator: str = ",") -> ListLiteral | None:
    """Return the items of a list such as `['a', 'b']`, `('a',)` or `{a,b}`, or None if `text` is no list."""
    if call := _CONSTRUCTOR.fullmatch(text):
        text = call[1] or "[]"
    if not (bracketed := _BRACKETED.fullmatch(text)):
        return None
    body = (bracketed[1] or bracketed[2] or bracketed[3] or "").strip()
    scalar, word = _compile_item_patterns(separator)
    if (tokens := _split_items(body, scalar)) is not None:
        is_unambiguous = len(tokens) != 1 or text[0] != "(" or body.endswith(",")
        return ListLiteral(tuple(map(_decode_scalar, tokens)), is_unambiguous)
    if (tokens := _split_items(body, word)) is None:
        return None
    return ListLiteral(tuple(_decode_scalar(one) if one[0] == '"' else one for one in tokens), len(tokens) > 1)


@lru_cache
def _compile_item_patterns(separator: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return the patterns of one quoted or numeric item, and of one bare word, each with what follows it."""
    end = rf"\s*(?:,|{re.escape(separator)}|\Z)\s*"
    return re.compile(rf"(?:{_SCALAR})(?:{end}|\s+)"), re.compile(rf"(?:{_WORD}){end}")


def _split_items(body: str, item: re.Pattern[str]) -> list[str] | None:
    tokens = []
    position = 0
    while position < len(body):
        if not (match := item.match(body, position)):
            return None
        tokens.append(match[1] or match[2])
        position = match.end()
    return tokens


def _decode_scalar(token: str) -> object:
    if token[0] not in "'\"":
        return token.casefold() == "true" if token.isalpha() else float(token) if "." in token else int(token)
    if "\\" in token:
        for decode in (json.loads, ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
                return decode(token)
    return token[1:-1]
