"""The scores of one model over a range of commits. The field names are the keys of `modelval history --json`."""

from typing import Literal

from msgspec import Struct

from pytest_modelval.records.summary import RowChanges


class CommitScore(Struct, frozen=True):
    """One commit's model on the working tree's splits."""

    commit: str
    subject: str  # the first line of its message
    # `first`, `changed` and `unchanged` describe its predictions; `passed` and `failed` are for a bisection.
    status: Literal["first", "changed", "unchanged", "passed", "failed", "error"]
    value: float | None = None
    change: float | None = None  # from the previous commit that has a score or, in a bisection, from the first
    margin: float | None = None  # the `noise` of `change`
    is_largest_drop: bool = False
    row_changes: RowChanges | None = None  # from its rows to the working tree's
    error: str | None = None


class ModelHistory(Struct, frozen=True):
    """One model's commits, oldest first. A bisection has only those that it ran."""

    id: str
    measure: str
    better: Literal["higher", "lower"]
    commit_count: int
    commits: list[CommitScore]
    bisected: str | None = None  # the threshold's name
    first_failing: list[str] = []  # several if the commits before the last of them cannot be judged
