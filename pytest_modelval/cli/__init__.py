"""The `modelval` command."""

import argparse
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from typing import get_args

from pytest_modelval.cli.console import say
from pytest_modelval.cli.pythonpath import following_pytest
from pytest_modelval.spec.problems import GateError, MalformedGate
from pytest_modelval.spec.tables import TaskName
from pytest_modelval.spec.version import VERSION


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    options = _parser().parse_args(arguments)
    try:
        gate_folder = os.path.dirname(os.path.abspath(options.file)) if "file" in options else os.getcwd()
        with following_pytest(gate_folder):
            return int(importlib.import_module(f"{__name__}.{options.command}").main(options))
    except GateError as error:
        say(str(error) if isinstance(error, MalformedGate) else f"error: {error}", sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _whole_number(least: int, most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return whole_number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="modelval", description="Write, audit and tune model gates, and show a model's history. pytest runs them."
    )
    parser.add_argument("--version", action="version", version=f"pytest-modelval {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about)

    init = command("init", "write a working gate for a data file, with thresholds set from measured noise")
    init.add_argument("data", metavar="DATA")
    init.add_argument("--target", required=True, action="append", metavar="COLUMN", help="to predict; may be repeated")
    init.add_argument("--query", metavar="COLUMN", help="for ranking: rows that share its value are ordered together")
    init.add_argument("--time", metavar="COLUMN", help="to train on the past and score on what follows")
    init.add_argument("--series", action="append", default=[], metavar="COLUMN", help="for forecasts; may be repeated")
    init.add_argument("--season", type=_whole_number(1, 10**6), metavar="N", help="for forecasts: 7 for days of a week")
    init.add_argument("--test", metavar="NEW", help="newer rows, to score the model on and to check for drift")
    init.add_argument("--estimator", metavar="PATH", help="such as sklearn.svm.SVC; a linear model by default")
    init.add_argument("--task", choices=get_args(TaskName), metavar="NAME", help="worked out by default")
    init.add_argument("--ignore", action="append", default=[], metavar="COLUMN", help="no feature; may be repeated")
    _add_reading_options(init)
    audit = command("audit", "show how often each threshold flips across seeds, and whether it rejects bad models")
    audit.add_argument("--seeds", type=_whole_number(2, 1000), default=10, metavar="N", help="10 by default")
    audit.add_argument("--baseline-dir", metavar="DIR", help="as --modelval-baseline-dir")
    audit.add_argument("--against", metavar="REF", help="as --modelval-against")
    tune = command("tune", "search on the training rows, and save the winning parameters")
    tune.add_argument("--model", metavar="NAME", help="in a file with several models; all with a search by default")
    tune.add_argument("--case", metavar="NAME", help="in a file with cases; all by default")
    tune.add_argument("--output", metavar="PATH", help="by default `params_from`, or NAME.modelval.params.json")
    tune.add_argument("--seed", type=_whole_number(0, 2**32 - 1), metavar="N", help="override validation.seed")
    history = command("history", "score the model of each first-parent commit on the working tree's splits")
    history.add_argument("--since", metavar="REV", help="the first commit; by default the first that has the gate")
    goal = history.add_mutually_exclusive_group()
    goal.add_argument("--bisect", metavar="NAME", help="find the first commit that fails this threshold")
    goal.add_argument("--threshold", metavar="NAME", help="follow its measure; by default the first on `baseline`")
    history.add_argument("--json", metavar="PATH", help="write every commit's score")
    history.add_argument("--html", metavar="PATH", help="write a page with a plot")
    for reads_a_gate in (audit, tune, history):
        reads_a_gate.add_argument("file", metavar="FILE")
    for fits in (init, audit, tune, history):
        fits.add_argument(
            "--jobs", type=_whole_number(0, 1024), metavar="N", help="worker processes; all cores by default"
        )
    command("schema", "print the JSON Schema of gate files, for editors")
    return parser


def _add_reading_options(init: argparse.ArgumentParser) -> None:
    def sheet(text: str) -> str | int:
        is_position = text.isdecimal() and len(text) < 3  # 2024 is a name
        return int(text) if is_position else text

    group = init.add_argument_group("how to read the data, as in [dataset.read]")
    group.add_argument("--encoding", help="such as cp1252; utf-8 by default")
    group.add_argument("--sep", type=lambda text: text.replace("\\t", "\t"), help="the separator; \\t for a tab")
    group.add_argument("--decimal", choices=[".", ","], help="the decimal mark")
    group.add_argument("--thousands", metavar="MARK", help="the mark between groups of digits")
    group.add_argument("--skip-rows", type=_whole_number(0, 10**9), metavar="N", help="lines to pass over at the top")
    group.add_argument("--names", type=lambda text: text.split(","), metavar="A,B,C", help="for a file with no header")
    group.add_argument("--sheet", type=sheet, help="the worksheet's name, or its position from 1")
    group.add_argument("--quoting", action=argparse.BooleanOptionalAction, help="whether quotes enclose cells")
    group.add_argument("--missing", action="append", metavar="WORD", help="marks a missing value; may be repeated")
    group.add_argument("--lists", metavar="TEXT", help="what parts the labels in each of the target's cells")
    group.add_argument("--text", action="append", metavar="COLUMN", help="never numbers; may be repeated")
