"""A model's history as lines for the terminal, as JSON and as a page with a plot."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from pytest_modelval.records.history import CommitScore, ModelHistory
from pytest_modelval.records.numbers import formatter
from pytest_modelval.report.plots import Scale
from pytest_modelval.report.text import columns, shortened, wrapped
from pytest_modelval.spec.problems import counted

FORMAT = 1
_SHORT_HASH_LENGTH = 7
_MAX_SUBJECT_WIDTH = 40


@dataclass(frozen=True)
class _Point:
    """One commit in the plot, in percentages of the axes."""

    score: CommitScore
    x: float
    y: float
    low: float
    high: float


def format_lines(history: ModelHistory) -> list[str]:
    """Return the terminal's table. After a bisection, the last line names its result."""
    shown = _list_shown_commits(history)
    rows = [_format_cells(history, score) for score in shown]
    header, *lines = columns([["commit", history.measure, "change", "", ""], *rows], "<>><<", flexible=4)
    output = [f"{history.id}: {counted(history.commit_count, 'commit')}", header]
    for score, line in zip(shown, lines, strict=True):
        output += [line, *(part for text in (score.error or "").splitlines() for part in wrapped(text, " " * 6))]
    return [*output, _format_conclusion(history)]


def _list_shown_commits(history: ModelHistory) -> list[CommitScore]:
    """Return the commits that have a line. Of several in a row with one error, only the first shows its text."""
    shown = []
    previous_error = None
    for score in history.commits:
        error = score.error and score.error.replace(score.commit[:_SHORT_HASH_LENGTH], "")
        if score.status != "unchanged":
            shown.append(msgspec.structs.replace(score, error=None) if error == previous_error else score)
        previous_error = error
    return shown


def _get_formatter(history: ModelHistory) -> Callable[[float], str]:
    values = [score.value for score in history.commits if score.value is not None]
    return formatter(max(values, key=abs, default=1.0), digits=4)


def _format_cells(history: ModelHistory, score: CommitScore) -> list[str]:
    write = _get_formatter(history)
    change = "" if score.change is None else "+" * (score.change > 0) + write(score.change)
    change += "" if score.margin is None else f" ± {write(score.margin)}"
    remark = {"error": "not scored", "passed": "passed", "failed": "failed"}.get(score.status, "")
    return [
        score.commit[:_SHORT_HASH_LENGTH],
        "" if score.value is None else write(score.value),
        change,
        "largest drop" if score.is_largest_drop else remark,
        score.subject,
    ]


def _format_conclusion(history: ModelHistory) -> str:
    if history.bisected is None:
        changed_count = sum(score.status == "changed" for score in history.commits)
        error_count = sum(score.status == "error" for score in history.commits)
        return (
            f"The predictions changed at {counted(changed_count, 'commit')}."
            + f" {error_count:,} could not be scored." * bool(error_count)
        )
    if not history.first_failing:
        return f"The last commit passes {history.bisected}, so there is nothing to find."
    hashes = [commit[:_SHORT_HASH_LENGTH] for commit in history.first_failing]
    if len(hashes) > 1:
        candidates = f"one of {hashes[0]} to {hashes[-1]}, of which only the last can be judged"
        return f"The first commit that fails {history.bisected} is {candidates}."
    subject = next(score.subject for score in history.commits if score.commit == history.first_failing[0])
    return f"The first commit that fails {history.bisected} is {hashes[0]}: {shortened(subject, _MAX_SUBJECT_WIDTH)}"


def render_json(histories: list[ModelHistory]) -> bytes:
    """Return the JSON report of `histories`."""
    return msgspec.json.format(msgspec.json.encode({"format": FORMAT, "histories": histories})) + b"\n"


def render_html(histories: list[ModelHistory]) -> bytes:
    """Return a self-contained page with a plot and a table for each of `histories`."""
    from pytest_modelval.report.html import create_template_environment

    sections = [
        {
            "history": history,
            "conclusion": _format_conclusion(history),
            "rows": [(score, _format_cells(history, score)) for score in _list_shown_commits(history)],
            "plot": _lay_out_plot(history),
        }
        for history in histories
    ]
    return create_template_environment().get_template("history.html").render(sections=sections).encode(errors="replace")


def _lay_out_plot(history: ModelHistory) -> dict[str, object] | None:
    scored = [
        (index, score, score.value, score.margin or 0.0)
        for index, score in enumerate(history.commits)
        if score.value is not None
    ]
    if not scored:
        return None
    y = Scale.covering([value + sign * margin for _, _, value, margin in scored for sign in (-1, 1)])
    x = Scale(-0.5, len(history.commits) - 0.5)
    points = [
        _Point(score, x(index), 100 - y(value), 100 - y(value - margin), 100 - y(value + margin))
        for index, score, value, margin in scored
    ]
    return {"points": points, "ticks": [(100 - position, label) for position, label in y.ticks]}
