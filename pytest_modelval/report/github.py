"""Annotations and the step summary on GitHub Actions."""

from collections.abc import Iterator
from typing import NamedTuple

from pytest_modelval.records.files import cannot_write
from pytest_modelval.report import markdown
from pytest_modelval.report.run import RunResults
from pytest_modelval.spec.places import relative
from pytest_modelval.spec.problems import Location

MOST_ANNOTATIONS = 10  # GitHub shows no more errors for one step, and no more warnings
SUMMARY_BYTES = 1024 * 1024


class _Annotation(NamedTuple):
    title: str
    text: str
    location: Location | None


def annotations(run: RunResults, workspace: str) -> list[str]:
    """Return the workflow commands that mark failures and warnings on their lines."""
    errors = [_Annotation(one.id, one.reason, one.location) for one in run.verdicts if one.is_red]
    warnings = [_Annotation(one.id, one.reason, one.location) for one in run.verdicts if one.outcome == "warned"]
    warnings += [_Annotation(one.gate, one.text, one.location) for one in run.gate_changes if one.weakens]
    return [
        *_commands("error", errors, "thresholds did not pass", workspace),
        *_commands("warning", warnings, "warnings", workspace),
    ]


def _commands(level: str, wanted: list[_Annotation], the_rest: str, workspace: str) -> Iterator[str]:
    shown = wanted if len(wanted) <= MOST_ANNOTATIONS else wanted[: MOST_ANNOTATIONS - 1]
    for title, text, location in shown:
        properties = {"title": title[-200:]}
        if location:
            file = relative(location.file, workspace)
            properties = {"file": file, "line": str(location.line), **properties}
        listed = ",".join(
            f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for name, value in properties.items()
        )
        yield f"::{level} {listed}::{_escaped(text[:4000])}"
    if len(wanted) > len(shown):
        yield f"::{level} title=Model gates::{len(wanted) - len(shown)} more {the_rest}. See the step summary."


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def append_summary(run: RunResults, path: str) -> None:
    """Add the Markdown report to the step summary."""
    try:
        with open(path, "ab") as summary:
            room = SUMMARY_BYTES - summary.tell() - 2
            if room > 1000:
                summary.write(b"\n" + markdown.render(run, room) + b"\n")
    except OSError as error:
        raise cannot_write(path, error) from None
