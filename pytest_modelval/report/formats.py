"""The reports that go to files."""

import importlib
import os
import re
import zipfile
from collections.abc import Mapping

from pytest_modelval.records.files import cannot_write, check_writable, write_atomically
from pytest_modelval.report.run import RunResults
from pytest_modelval.spec.problems import GateError, import_extra, shown_path

_MODULES = {"json": "json_report", "html": "html", "markdown": "markdown", "xlsx": "xlsx"}
_EXTRAS = {"html": ("jinja2", "html"), "xlsx": ("xlsxwriter", "excel")}
_OPTION_PREFIX = "--modelval-"
_NEVER_A_REPORT = (".toml", ".py", ".modelval.baseline.json", ".params.json")
# How the JSON, HTML and Markdown reports begin.
_OPENING = re.compile(
    rb'\s*(\{\s*"format":\s*\d+,\s*"(assertions|histories)"|<!doctype.*<title>Model gates: |## (\S+ )?Model gates: )',
    re.DOTALL,
)


def check_reports(paths: Mapping[str, str], option_prefix: str = _OPTION_PREFIX) -> None:
    """Fail before any fitting if one of the reports, given by kind, could not be written afterwards."""
    kind_at: dict[str, str] = {}
    for kind, path in paths.items():
        if kind in _EXTRAS:
            import_extra(*_EXTRAS[kind], f"the {kind} report")
        _check_replaceable(kind, path, option_prefix)
        check_writable(path)
        other = kind_at.setdefault(os.path.realpath(path), kind)
        is_device = os.path.exists(path) and not os.path.isfile(path)
        if other != kind and not is_device:
            raise GateError(f"the {other} and {kind} reports would both be written to {shown_path(path)}")


def write_report(kind: str, path: str, run: RunResults) -> None:
    """Render one kind of report and save it."""
    write_report_file(kind, path, importlib.import_module(f"pytest_modelval.report.{_MODULES[kind]}").render(run))


def write_report_file(kind: str, path: str, content: bytes, option_prefix: str = _OPTION_PREFIX) -> None:
    """Save `content`, unless `path` holds something other than a report."""
    _check_replaceable(kind, path, option_prefix)  # the run may have put data there
    write_atomically(path, content)


def _check_replaceable(kind: str, path: str, option_prefix: str) -> None:
    """An option whose path was forgotten takes the next argument, which may be anything of the user's."""
    advice = f"Give the report a path of its own, as in {option_prefix}{kind}=PATH."
    if path.lower().endswith(_NEVER_A_REPORT):
        raise GateError(f"{shown_path(path)} is no name for the {kind} report", advice)
    try:
        is_users_file = os.path.isfile(path) and os.path.getsize(path) > 0 and not _is_report(path)
    except OSError as error:
        raise cannot_write(path, error) from None
    if is_users_file:
        raise GateError(f"the {kind} report would replace {shown_path(path)}, which is not an earlier report", advice)


def _is_report(path: str) -> bool:
    try:
        with zipfile.ZipFile(path) as workbook:
            sheets = re.findall(rb'<sheet name="([^"]*)"', workbook.read("xl/workbook.xml"))
        return sheets[:3] == [b"Thresholds", b"Tested", b"Measures"]
    except zipfile.BadZipFile, KeyError:
        with open(path, "rb") as stream:
            return bool(_OPENING.match(stream.read(1000)))
