"""Tells a label that reads `NA` from a label that is missing, where the file shows how it marks those."""

from collections.abc import Sequence

import pandas as pd

from pytest_modelval.data.cells import MISSING, as_text, is_missing_marker, typed
from pytest_modelval.data.files import read_files
from pytest_modelval.data.table import Table, folded, is_numeric
from pytest_modelval.records.job import DataFile
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Read


class DoubtfulLabel(GateError):
    """A word in the target may be a class, or may mark a missing value."""

    def __init__(self, place: str, word: str, target: str, witness: str) -> None:
        self.word = word
        super().__init__(
            f"{place}: `{word}` in the target `{target}` may be a class, but in `{witness}` it marks a missing number",
            f'In [dataset.read], set missing = ["{word}"], or text = ["{target}"] if it is a class.',
        )


def check_missing_markers(
    tables: Sequence[Table], files: Sequence[DataFile], folder: str, options: Read, target: str
) -> None:
    """Refuse a word in a target of words if the files use that word for a missing number."""
    if folded(target) in map(folded, options.text):
        return
    suspects: dict[str, str] = {}  # where each first stands
    for table in tables:
        suspects = _marker_labels(table, target, options) | suspects
    if not suspects:
        return
    for table, file in zip(tables, files, strict=True):
        # Reading numbers has lost how their gaps were spelt.
        with_gaps = tuple(name for name in table.frame if is_numeric(table.frame[name]) and table.frame[name].hasnans)
        (as_typed,) = read_files([file], folder, options, target, with_gaps)
        for name in sorted(as_typed.untyped - {as_typed.lookup(target)}):
            words = set(as_text(as_typed, name, options).dropna().unique())
            shared = [word for word in suspects if word in words]
            if shared and not words <= set(MISSING) and _holds_numbers(as_typed, name, options):
                raise DoubtfulLabel(suspects[shared[0]], shared[0], target, name)


def _marker_labels(table: Table, target: str, options: Read) -> dict[str, str]:
    name = table.lookup(target)
    if name is None or name not in table.untyped:
        return {}
    if not any(is_missing_marker(str(word).strip()) for word in table.frame[name].dropna().unique()):
        return {}
    first_rows = pd.Series(table.frame[name]).dropna().drop_duplicates().astype(str).str.strip()
    settled = {"", "?", *options.missing}
    markers = {word: row for row, word in first_rows.items() if is_missing_marker(word) and word not in settled}
    others = first_rows[~first_rows.map(is_missing_marker).astype(bool)].str.casefold()
    if (others.str.fullmatch(r"[-+\d.,]+") | others.isin(["true", "false"])).all():
        return {}  # among numbers, it is missing beyond doubt
    return {word: table.origin.place(row) for word, row in markers.items()}


def _holds_numbers(table: Table, name: str, options: Read) -> bool:
    try:
        return is_numeric(typed(table, name, options))
    except GateError:
        return False
