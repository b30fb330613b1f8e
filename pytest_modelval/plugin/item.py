"""One threshold as a pytest item."""

import os
import sys
import warnings
from typing import Any, Protocol

import pytest
from msgspec.structs import replace

from pytest_modelval.judging.judge import blank_verdict
from pytest_modelval.plugin.fixture_item import SessionFixtureItem
from pytest_modelval.plugin.options import Options
from pytest_modelval.plugin.reporter import terminal_encoding
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.records.work import ModelWarning
from pytest_modelval.report.explanation import explain
from pytest_modelval.report.text import command_line, for_terminal
from pytest_modelval.spec.gate import Check, Spec
from pytest_modelval.spec.problems import counted, listing, shown_path

_FIGURES = ("value", "std", "bound", "margin", "cached")
_PROPERTIES = (*_FIGURES, "validation", "warning")


class ThresholdMissed(AssertionError):
    """The only failure that `xfail` excuses."""


class NotJudged(Exception):
    """A threshold ended in an error."""


class VerdictGiver(Protocol):
    """What an item needs from the run that it is part of."""

    options: Options

    def verdict(self, item: ThresholdItem) -> Verdict:
        """Return an item's verdict."""

    def is_first(self, purpose: str, model: str) -> bool:
        """Whether no other item of a model has asked for this purpose."""


class ThresholdItem(SessionFixtureItem):
    """One threshold for one model."""

    def __init__(self, *, spec: Spec, check: Check, file: str, runner: VerdictGiver, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.spec = spec
        self.check = check
        self.file = file
        self._runner = runner
        self.verdict: Verdict = blank_verdict(spec, check, file)
        threshold = check.threshold
        with warnings.catch_warnings(action="ignore"):  # the file has warned of unknown marks once
            for name in ("modelval", *spec.marks, *threshold.marks):
                self.add_marker(name)
        if threshold.skip is not None:
            self.add_marker(pytest.mark.skip(reason=threshold.skip))
        if threshold.xfail is not None:
            self.add_marker(pytest.mark.xfail(reason=threshold.xfail, raises=ThresholdMissed))

    def setup(self) -> None:
        self.verdict = blank_verdict(self.spec, self.check, self.file)  # this may be a rerun
        self.user_properties[:] = [entry for entry in self.user_properties if entry[0] not in _PROPERTIES]
        super().setup()

    def runtest(self) -> None:
        runner = self._runner
        verdict = runner.verdict(self)
        if self._first_parameters:
            note = f"judged with the first parameter of {listing(self._first_parameters)}"
            verdict = replace(verdict, notes=[*verdict.notes, note])
        if verdict.evidence and verdict.outcome != "skipped":
            is_first = runner.is_first("warnings", verdict.model_id)
            if problem := _pass_on(verdict.evidence.warnings, verdict.model_id, show=is_first):
                verdict = verdict.as_error(problem)
        self.verdict = verdict = verdict.as_warned() if self.check.threshold.warn else verdict
        for name in _FIGURES:
            if getattr(verdict, name) is not None:
                self.user_properties.append((name, getattr(verdict, name)))
        if verdict.evidence and verdict.evidence.design:
            self.user_properties.append(("validation", verdict.evidence.design.description))
        if verdict.outcome == "skipped":
            raise pytest.skip.Exception(verdict.reason, _use_item_location=True)
        if verdict.is_excusable:
            raise ThresholdMissed(verdict.headline)
        if verdict.outcome == "warned":
            self._warn(verdict)
        elif verdict.outcome != "passed":
            debugged = (
                getattr(sys, "last_value", None) if self.config.option.usepdb and runner.options.jobs == 0 else None
            )
            raise NotJudged(verdict.headline).with_traceback(debugged.__traceback__ if debugged else None)

    def _warn(self, verdict: Verdict) -> None:
        """Past pytest's filters, which could hide the miss or turn the run red."""
        self.user_properties.append(("warning", verdict.headline))
        at = self.check.threshold.location
        warning = pytest.PytestWarning(for_terminal(verdict.headline, terminal_encoding()))
        warnings.showwarning(warning, pytest.PytestWarning, at.file, at.line)

    def settle(self, call: pytest.CallInfo[None], report: Any) -> Verdict:
        """Make the verdict and pytest's report agree, show the verdict to the hook, and return it."""
        self.verdict = _agreeing(self.verdict, call, report)
        self.verdict = replace(self.verdict, message=self.explained())
        try:
            self.ihook.pytest_modelval_verdict(verdict=self.verdict)
        except Exception as error:
            self.verdict = self.verdict.as_error(f"the hook pytest_modelval_verdict raised {error!r}")
            self.verdict = replace(self.verdict, message=self.explained())
            report.longrepr = self.verdict.message
        if self.verdict.outcome == "error":
            report.outcome = "failed"  # whatever xfail mark it has been given
            vars(report).pop("wasxfail", None)
        return self.verdict

    def explained(self) -> str:
        """Return the verdict's whole report, with the command that repeats it."""
        node = f"{shown_path(self.spec.file, str(self.config.invocation_params.dir))}::{self.check.name}"
        command = ["pytest", node]
        if self._runner.options.seed is not None:
            command.append(f"--modelval-seed={self._runner.options.seed}")
        return explain(self.verdict, command_line(command))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, ThresholdMissed | NotJudged):
            return for_terminal(self.explained(), terminal_encoding())
        if isinstance(excinfo.value, pytest.fail.Exception):  # another plugin's timeout
            return str(excinfo.value)
        return super().repr_failure(excinfo, "short")

    def reportinfo(self) -> tuple[str | os.PathLike[str], int, str]:
        at = self.check.threshold.location
        return self.path, at.line - 1 if at.file == self.spec.file else 0, f"[modelval] {self.check.name}"


def _agreeing(verdict: Verdict, call: pytest.CallInfo[None], report: Any) -> Verdict:
    if report.skipped and hasattr(report, "wasxfail") and verdict.is_excusable:
        return verdict.as_expected_to_fail()
    if report.skipped and not hasattr(report, "wasxfail"):
        return verdict.as_skipped(str(report.longrepr[2]).removeprefix("Skipped: "))
    if report.passed or (verdict.is_red and verdict.reason):
        return verdict
    # Something other than the threshold failed: a fixture, another plugin's timeout, or a strict xfail.
    if call.excinfo:
        return verdict.as_error(call.excinfo.exconly())
    return replace(verdict, outcome="failed", reason=report.longreprtext)


def _pass_on(raised: list[ModelWarning], model: str, show: bool) -> str | None:
    """Put the workers' warnings through pytest's filters, and return the error if a filter makes one of them."""
    with warnings.catch_warnings(record=True) as passed:
        for warning in raised:
            text = f"{warning.message}\n(raised {counted(warning.count, 'time')} by {model})"
            category = _category(warning.lineage)
            try:
                warnings.warn_explicit(text, category, warning.file, warning.line, _module_of(warning.file))
            except Warning as error:
                return f"{type(error).__name__} is an error under pytest's warning filters\n{text}"
    for message in passed if show else ():
        warnings.showwarning(message.message, message.category, message.filename, message.lineno)
    return None


def _category(lineage: tuple[str, ...]) -> type[Warning]:
    """The warning's own class if it is loaded here, as it is when a filter names it, or else a namesake."""
    module, _, name = lineage[0].partition(":")
    found = getattr(sys.modules.get(module), name, None)
    if isinstance(found, type) and issubclass(found, Warning) and found.__init__ is Warning.__init__:
        return found
    base = found if isinstance(found, type) and issubclass(found, Warning) else _category(lineage[1:])
    # xdist imports a warning's class by name, so under it only classes that exist can be sent.
    if "xdist" in sys.modules and os.environ.get("PYTEST_XDIST_WORKER"):
        return base
    return type(name, (base,), {"__module__": module, "__init__": Warning.__init__, "__str__": Warning.__str__})


def _module_of(file: str) -> str:
    """For filters that name a module."""
    _, found, inside = file.replace(os.sep, "/").rpartition("-packages/")
    return (inside if found else os.path.basename(file)).removesuffix(".py").replace("/", ".")
