"""The `[against]` table that `modelval init` writes for data that git does not track."""

import json
import os

from pytest_modelval.git_comparison.builders import find_build_command
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.jobs.finding import data_files
from pytest_modelval.spec.problems import GateError


def format_against_table(patterns: dict[str, str]) -> list[str]:
    """Return the table's lines, or none if it is not needed. `patterns` maps each data path to its TOML string."""
    try:
        head = Revision.find("HEAD", [os.getcwd()])
    except GateError:  # no repository, or no commit yet
        return []
    shared = []
    commands = []
    for pattern, text in patterns.items():
        names = (head.name_of(file.path) for file in data_files(pattern, os.getcwd()))
        untracked = [name for name in names if name not in head.tracked_with_submodules]
        if command := find_build_command(head, untracked[0]) if untracked and untracked[0] else None:
            commands.append(command)
        elif untracked:
            shared.append(text)
    lines = (
        [f"setup = {json.dumps(commands[0], ensure_ascii=False)}  # builds a revision's own version of the data"]
        if commands
        else []
    )
    if shared:
        lines.append("# git does not track this data, so --modelval-against gives both revisions the same file.")
        lines.append('# If tracked code builds it, replace `shared` with setup = ["python", "build.py"].')
        lines.append(f"shared = [{', '.join(shared)}]")
    return ["", "[against]", *lines] if lines else []
