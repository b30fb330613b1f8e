"""Writes a revision's tracked files to a temporary directory."""

import glob
import os
import sys
from pathlib import Path

from pytest_modelval.git_comparison.git import GitFailure, Revision
from pytest_modelval.git_comparison.installed_copies import PROJECT_FILES
from pytest_modelval.git_comparison.launch import Launch
from pytest_modelval.git_comparison.relocation import Checkout
from pytest_modelval.spec.places import lies_in
from pytest_modelval.spec.problems import GateError

_PARENT_DIRECTORY_COUNT = 3  # so that a path such as ../data stays within the temporary directory


def create_checkout(revision: Revision, temp_directory: str, launch: Launch) -> Checkout:
    """Check `revision` out below `temp_directory`."""
    temp_directory = os.path.realpath(temp_directory)
    directory = os.path.join(temp_directory, "tree", *Path(revision.root).parts[1:][-_PARENT_DIRECTORY_COUNT - 1 :])
    try:
        files, changed_files, links = _extract(revision, directory)
        checkout = Checkout(
            revision.name,
            revision.root,
            _find_root_aliases(revision.root, launch),
            directory,
            temp_directory,
            _find_environment_directories(revision.root, launch),
            sorted(changed_files),
            [file for file in files if file.endswith((".py", *PROJECT_FILES))],
        )
        for link in links:
            _relocate_link(os.path.join(directory, link), checkout)
    except (OSError, GitFailure) as error:
        raise GateError(f"{revision.name} cannot be checked out", str(error)) from None
    return checkout


def _extract(revision: Revision, directory: str) -> tuple[list[str], set[str], list[str]]:
    """Return the files of `revision` and its submodules, those that differ in the working tree, and the links."""
    revision.check_out(directory)
    files = list(revision.entries)
    changed_files = set(revision.changed_files)
    links = list(filter(revision.is_link, files))
    for name, submodule in revision.submodules().items():
        inner_files, inner_changed_files, inner_links = _extract(submodule, os.path.join(directory, name))
        files += (f"{name}/{file}" for file in inner_files)
        changed_files |= {f"{name}/{file}" for file in inner_changed_files}
        links += (f"{name}/{file}" for file in inner_links)
    return files, changed_files, links


def _relocate_link(path: str, checkout: Checkout) -> None:
    target = os.readlink(path) if os.path.islink(path) else ""
    if os.path.isabs(target) and checkout.relocate(target) != target:
        os.unlink(path)
        os.symlink(checkout.relocate(target), path)


def _find_root_aliases(root: str, launch: Launch) -> list[str]:
    """Return the shell's spelling of `root`, if it was entered through a link."""
    shell_directory = Path(launch.variables.get("PWD", root))
    spellings = map(str, (shell_directory, *shell_directory.parents))
    return [path for path in spellings if path != root and os.path.isabs(path) and os.path.realpath(path) == root]


def _find_environment_directories(root: str, launch: Launch) -> list[str]:
    def is_inside(path: str) -> bool:
        return path != root and lies_in(path, root)

    prefixes = filter(is_inside, map(os.path.realpath, (sys.prefix, sys.base_prefix)))
    search_path = filter(is_inside, map(os.path.realpath, launch.search_path))
    site_directories = (entry for entry in search_path if glob.glob("*.dist-info", root_dir=entry))
    return sorted({*prefixes, *site_directories})
