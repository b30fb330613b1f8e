"""Reads what a function, or a model that is only a call, has returned."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.lists import are_lists_of_tags
from pytest_modelval.records.predictions import Array, Classes, Outputs
from pytest_modelval.sources.libraries.base import Answers
from pytest_modelval.spec.problems import GateError, counted, listing
from pytest_modelval.spec.tables import Returned
from pytest_modelval.tasks.base import FEATURES, RawOutput, Task


@dataclass(frozen=True)
class AnswerReader:
    """Turns one model's answers into its task's outputs."""

    name: str
    gives: Collection[Returned | None]
    returns: Returned | None
    task: Task
    classes: Classes | None
    own_labels: Array | None  # of its columns of scores, if they are known
    coded: Array | None  # the labels behind any codes that it gives
    parts: Classes | None  # the target's labels or outputs, if it has a column for each

    def __post_init__(self) -> None:
        if self.returns and None not in self.gives:
            raise GateError(f"`returns` has no effect, since {self.name} tells what it gives", "Remove it.")
        if not self._outputs:
            given = listing(word or self.returns for word in self.gives)
            raise GateError(f"{self.name} gives {given}, but this is {self.task.name}")

    @cached_property
    def _outputs(self) -> dict[Returned | None, str]:
        known = self.task.returned
        meanings = {word: word or self.returns or next(iter(known)) for word in self.gives}
        return {word: known[meaning] for word, meaning in meanings.items() if meaning in known}

    @cached_property
    def absent(self) -> dict[str, str]:
        """The outputs that it lacks, each with the error for a metric that needs it."""
        words = {output: word for word, output in self.task.returned.items()}
        lacking = {}
        for output, method in self.task.methods.items():
            if output not in self._outputs.values() and method != FEATURES:
                may_say = None in self.gives and output in words
                advice = f'\nIf it can, have it return them, and set returns = "{words[output]}".' if may_say else ""
                lacking[output] = (
                    f"{self.name} gives no {'scores' if words.get(output) == 'ranking' else output}{advice}"
                )
        return lacking

    def read(self, answers: Answers, rows: int) -> Outputs:
        """Return the checked outputs of one call on some rows."""
        values: dict[str, Any] = {}
        notes: tuple[str, ...] = ()
        for word, output in self._outputs.items():
            answer = self._one_for_each_row(answers[word], rows)
            raw = RawOutput(
                answer, self.name, "", rows, self.classes, self.own_labels, self.coded, self.parts, beside=answers
            )
            outputs = self.task.read_returned(output, raw)
            values |= {name: np.ascontiguousarray(one) for name, one in outputs.values.items()}
            notes += outputs.notes
        return Outputs(values, self.absent, notes=notes)

    def with_features(self, outputs: Outputs, wanted: Collection[str], features: Any) -> Outputs:
        """Add those of the wanted outputs that are the features themselves."""
        own = {output: np.asarray(features) for output in wanted if self.task.methods[output] == FEATURES}
        return Outputs(outputs.values | own, outputs.absent, notes=outputs.notes)

    def _one_for_each_row(self, answer: Any, rows: int) -> Array | pd.DataFrame:
        table = _as_table(answer)
        if not table.ndim:
            what = "None" if answer is None else f"one {type(answer).__name__}"
            raise GateError(f"{self.name} returned {what} for {counted(rows, 'row')}", "Return an answer for each row.")
        if len(table) != rows:
            raise GateError(f"{self.name} returned {counted(len(table), 'answer')} for {counted(rows, 'row')}")
        return table


def _as_table(answer: Any) -> Array | pd.DataFrame:
    """A frame if its columns have names, and otherwise an array."""
    if hasattr(answer, "detach"):  # a tensor, which NumPy refuses while it has a gradient
        answer = answer.detach().cpu()
    if hasattr(answer, "to_pandas"):
        answer = answer.to_pandas()
    if isinstance(answer, Iterator | tuple):
        answer = list(answer)
    first: Any = answer[0] if isinstance(answer, list) and answer else None
    if isinstance(answer, Mapping) or isinstance(first, Mapping):
        answer = pd.DataFrame(answer)
    elif isinstance(answer, list) and (not np.ndim(first) or are_lists_of_tags(answer)):
        answer = pd.Series(answer)  # NumPy would spell a NaN among words as a word
    if not isinstance(answer, pd.DataFrame | pd.Series):
        return np.asarray(answer)
    # Rows that come back sorted or grouped still have the index that they were given.
    if not answer.index.is_monotonic_increasing and answer.index.sort_values().equals(pd.RangeIndex(len(answer))):
        answer = answer.sort_index()
    return answer if isinstance(answer, pd.DataFrame) else np.asarray(answer.infer_objects())
