"""Guesses which metric an unknown word means. Many metrics differ by one letter, so nearness is not enough."""

from collections.abc import Iterable
from difflib import SequenceMatcher

# Other fields' names for the same thing.
_SYNONYMS = {
    "tpr": "recall", "hitrate": "recall", "tnr": "specificity", "fpr": "fallout",
    "aucroc": "auc", "prauc": "average_precision",
    "acc": "accuracy", "f2": "fbeta(2)", "fscore": "f1", "fmeasure": "f1", "rsquared": "r2",
}  # fmt: skip
_LONG_WORD = 5


def meant_metric(word: str, known: Iterable[str]) -> str | None:
    """Return the known name that a word is a synonym or a slip of the keyboard for, if there is one."""
    word = word[:100].casefold()
    names = list(known)
    squeezed = word.replace("_", "")
    same_letters = (name for name in names if name.casefold().replace("_", "") == squeezed)
    if found := _SYNONYMS.get(squeezed) or next(same_letters, None):
        return found
    slips = [name for name in names if _is_slip(word, name.casefold())]
    return max(slips, key=lambda name: _likeness(word, name), default=None)


def _is_slip(word: str, name: str) -> bool:
    typed = word.split("_")
    meant = name.split("_")
    return len(typed) == len(meant) and all(map(_is_same_word, typed, meant, strict=True))


def _is_same_word(typed: str, meant: str) -> bool:
    """An abbreviation with another letter is another metric: mse, msle, mase."""
    if sorted(typed) == sorted(meant):
        return True
    is_abbreviation = len(meant) < _LONG_WORD or set(meant[:3]).isdisjoint("aeiouy")
    return not is_abbreviation and typed[:1] == meant[0] and _likeness(typed, meant) >= 0.75


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).ratio()
