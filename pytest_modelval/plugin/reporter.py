"""Gathers verdicts from test reports, which also reach here from xdist workers, and writes the run's reports."""

import os
import re
import sys
from typing import TYPE_CHECKING, Any

import pytest

from pytest_modelval.plugin.options import Options

if TYPE_CHECKING:
    from pytest_modelval.records.verdict import GateChange
    from pytest_modelval.report.run import RunResults

_TONES = {
    "heading": "bold",
    "passed": "green",
    "failed": "red",
    "error": "red",
    "warned": "yellow",
    "skipped": "yellow",
    "xfailed": "yellow",
}
_OTHER_ANNOTATOR = "pytest_github_actions_annotate_failures"


class Reporter:
    """The pytest plugin that prints the summary and writes the reports."""

    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config = config
        self._options = options
        self._reports = {} if config.option.collectonly or config.option.help else options.reports
        self._revision = None if config.option.help else options.revision()
        self._records: dict[str, dict[str, Any]] = {}
        self._places = options.places
        self._run: RunResults | None = None
        self._remarks: dict[str, None] = {}
        self._shared_folder: str | None = None
        if self._reports:
            from pytest_modelval.report.formats import check_reports
            from pytest_modelval.spec.problems import GateError

            try:
                check_reports(self._reports)
            except GateError as error:
                raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Name the folder where xdist workers leave each file's verdicts for each other."""
        import tempfile

        self._shared_folder = self._shared_folder or os.path.join(
            tempfile.gettempdir(), f"modelval-{os.urandom(12).hex()}"
        )
        node.workerinput["modelval_shared"] = self._shared_folder
        node.workerinput["modelval_launch"] = self._options.get_launch_overrides()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and is_gate_file(report.nodeid):
            text = report.longreprtext.removeprefix("error: ")
            place = re.search(r"--> (.+):(\d+):\d+$", text, re.MULTILINE)
            self._record_error(
                report.nodeid, text, {"file": os.path.abspath(place[1]), "line": int(place[2])} if place else None
            )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if record := getattr(report, "modelval", None):
            self._records[report.nodeid] = record
            self._remarks |= dict.fromkeys(getattr(report, "modelval_remarks", ()))
        elif report.failed and is_gate_file(report.nodeid.partition("::")[0]):  # as when an xdist worker has died
            self._record_error(report.nodeid, report.longreprtext, None)

    def _record_error(self, node: str, text: str, location: dict[str, Any] | None) -> None:
        file, _, name = node.partition("::")
        self._records[node] = {
            "id": node,
            "file": file,
            "name": name,
            "outcome": "error",
            "reason": text,
            "message": text,
            "location": location,
        }

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not (self._records or self._reports or self._revision):
            return
        import msgspec

        from pytest_modelval.records.verdict import Verdict
        from pytest_modelval.report.formats import write_report
        from pytest_modelval.report.run import RunResults
        from pytest_modelval.spec.problems import GateError

        verdicts = msgspec.convert(list(self._records.values()), list[Verdict])
        if self._shared_folder:  # xdist reports them as they finish
            verdicts.sort(key=lambda one: (one.model_id, one.location.line if one.location else 0))
        evidence = {verdict.model_id: verdict.evidence for verdict in verdicts if verdict.evidence}
        verdicts = [msgspec.structs.replace(one, evidence=evidence.get(one.model_id)) for one in verdicts]
        revision = self._revision.title if self._revision else None
        self._run = run = RunResults(verdicts, revision, self._gate_changes(session))
        for kind, path in self._reports.items():
            try:
                write_report(kind, path, run)
                self._remarks[f"{kind} report: {path}"] = None
            except GateError as error:
                self._remarks[f"error: {error}"] = None
                session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR
        if self._on_github and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
            from pytest_modelval.report.github import append_summary

            try:
                append_summary(run, summary)
            except GateError as error:
                self._remarks[f"no step summary: {error}"] = None

    def _gate_changes(self, session: pytest.Session) -> list[GateChange]:
        from pytest_modelval.spec.problems import GateError

        if self._revision is None:
            return []
        from pytest_modelval.git_comparison.changes import gate_changes

        try:
            return gate_changes(self._revision, self._places, str(self._config.rootpath))
        except (GateError, OSError) as error:
            self._remarks[f"error: the changes to the gates could not be listed: {error}"] = None
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
            return []

    @property
    def _has_results(self) -> bool:
        return bool(self._run and (self._run.verdicts or self._run.gate_changes))

    @property
    def _on_github(self) -> bool:
        return self._has_results and os.environ.get("GITHUB_ACTIONS") == "true"

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._run is None or not (self._has_results or self._remarks):
            return
        from pytest_modelval.report.github import annotations
        from pytest_modelval.report.table import summary_lines
        from pytest_modelval.report.text import for_terminal

        terminalreporter.section("model gates")
        for line, tone in [
            *summary_lines(self._run, self._config.get_verbosity() > 0),
            *((remark, "") for remark in self._remarks),
        ]:
            terminalreporter.line(for_terminal(line, terminal_encoding()), **({_TONES[tone]: True} if tone else {}))
        if self._on_github and not self._config.pluginmanager.has_plugin(_OTHER_ANNOTATOR):
            for line in annotations(self._run, os.environ.get("GITHUB_WORKSPACE", os.curdir)):
                terminalreporter.line(line.encode(terminal_encoding(), "backslashreplace").decode(terminal_encoding()))

    def pytest_unconfigure(self) -> None:
        if self._shared_folder:
            import shutil

            shutil.rmtree(self._shared_folder, ignore_errors=True)


def is_gate_file(name: str) -> bool:
    """Tell whether a file's name is a gate's, in any letter case."""
    return name.lower().endswith(".modelval.toml")


def terminal_encoding() -> str:
    """Return the encoding of the real standard output."""
    # sys.stdout is pytest's capture while tests run.
    return getattr(sys.__stdout__, "encoding", None) or "utf-8"
