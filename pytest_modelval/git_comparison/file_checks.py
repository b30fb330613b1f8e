"""Refuses a comparison in which a file that git does not track could carry the change to both sides."""

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib import metadata
from urllib.parse import unquote, urlparse

import msgspec

from pytest_modelval.git_comparison.builders import find_build_command
from pytest_modelval.git_comparison.sandbox import Sandbox
from pytest_modelval.git_comparison.shared_files import NATIVE_MODEL_SUFFIXES, SAVED_MODEL
from pytest_modelval.records.files import files_within
from pytest_modelval.records.job import Job
from pytest_modelval.spec.gate import Spec
from pytest_modelval.spec.paths import is_uri
from pytest_modelval.spec.places import lies_in, relative
from pytest_modelval.spec.problems import GateError

# A path, with what it is if `shared` cannot excuse it.
FileRead = tuple[str, str | None]

_MODEL_SUFFIXES = (*NATIVE_MODEL_SUFFIXES, ".joblib", ".pkl", ".pickle", ".dill", ".skops", ".h5")
_MODEL_NAME = re.compile(rf"({'|'.join(map(re.escape, _MODEL_SUFFIXES))})(\.(gz|bz2|xz|z|zst|lz4))?$", re.IGNORECASE)
_SYSTEM_DIRECTORIES = (
    *(f"{prefix}/{name}" for prefix in ("", "/usr", "/usr/local") for name in ("bin", "etc", "lib", "lib64", "share")),
    *("/proc", "/sys", "/run", "/private/etc", "/System", "/Library", "C:\\Windows"),
)
_METADATA_DIRECTORY = re.compile(r"(^|/)(\.git|\.pytest_cache|__pycache__|[^/]+\.(egg|dist)-info)(/|$)")


def list_named_files(spec: Spec, job: Job, includes_models: bool = True) -> Iterator[FileRead]:
    """Yield the files that the gate names. `includes_models` adds its saved models and its predictions files."""
    holds_predictions = any(model.dataset_columns for model in job.models.values()) and includes_models
    yield from ((path, None) for path in spec.document.files[1:])
    yield from (
        (file.path, "a predictions file" if holds_predictions and not job.test_files else None) for file in job.files
    )
    yield from ((file.path, "a predictions file" if holds_predictions else None) for file in job.test_files)
    for name, model in job.models.items():
        if model.params_from:
            yield (
                os.path.join(spec.document.folder_of((*spec.model_path(name), "params_from")), model.params_from),
                None,
            )
        for key, path in model.files.items() if includes_models else ():
            description = SAVED_MODEL if key == "artifact" else "a predictions file"
            yield from ((file, description) for file in ([] if is_uri(path) else files_within(path)))


def list_parameter_files(job: Job, directory: str) -> Iterator[FileRead]:
    """Yield the files that strings in `params` name from `directory`. A library may open them from C."""
    for table, access in ((job.dataset.params, "load"), (list(job.models.values()), "read")):
        texts = _list_parameter_strings(msgspec.to_builtins(table), is_parameter=access == "load")
        yield from classify_reads((os.path.join(directory, text), access) for text in texts if "\0" not in text)


def _list_parameter_strings(node: object, is_parameter: bool) -> Iterator[str]:
    if isinstance(node, str) and is_parameter:
        yield node
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _list_parameter_strings(child, is_parameter or key in ("params", "fit_params"))
    elif isinstance(node, list | tuple):
        for child in node:
            yield from _list_parameter_strings(child, is_parameter)


def classify_reads(reads: Iterable[tuple[str, str]]) -> list[FileRead]:
    """Return traced `reads` as `FileRead`s. A pickle that a loader reads is data, and any other a saved model."""

    def is_model(path: str, access: str) -> bool:
        if access == "source":
            return not path.endswith((".py", ".so", ".pyd"))
        return access == "read" and bool(_MODEL_NAME.search(path))

    return [(path, SAVED_MODEL if is_model(path, access) else None) for path, access in sorted(reads)]


class FileChecker:
    """Checks the files that each side of one comparison reads."""

    def __init__(self, sandbox: Sandbox, gate_path: str, current_paths: list[str], base_paths: list[str]) -> None:
        """`current_paths` and `base_paths` are each side's values of the variables in which the sides differ."""
        self._sandbox = sandbox
        self._checkout = sandbox.checkout
        self._gate_directory = os.path.dirname(os.path.realpath(gate_path))
        self._current_paths = current_paths
        self._base_paths = base_paths

    def check_working_tree_reads(self, reads: Iterable[FileRead]) -> None:
        """Raise if the working tree's side reads an untracked file of which the revision has no version."""
        checkout = self._checkout
        for path, description in reads:
            real = os.path.realpath(path)
            if self._is_irrelevant(real) or self._is_tracked(real) or _is_below(real, self._current_paths):
                continue
            counterpart = checkout.relocate(path)
            is_own_version = (
                counterpart != path and os.path.isfile(counterpart) and self._find_original(counterpart) is None
            )
            is_made_by_run = self._sandbox.launch.start_time <= os.path.getmtime(real) <= time.time()
            if not (is_own_version or is_made_by_run):
                self._check_is_shared(path, description)

    def check_base_reads(self, reads: Iterable[FileRead]) -> None:
        """Raise if the revision reads a file that is neither its own nor shared."""
        for path, description in reads:
            original = self._find_original(path)
            if original is None or self._is_irrelevant(original):
                continue
            name = self._checkout.get_name(original)
            if name in self._checkout.changed_files:
                raise GateError(
                    f"{self._checkout.revision} reads the working tree's {name}, which the change has touched",
                    "Build the path from `__file__` or from the working directory.",
                )
            is_declared = _is_below(original, self._base_paths) and not _is_below(original, self._current_paths)
            if not (self._is_tracked(original) or is_declared):
                self._check_is_shared(original, description)

    def explain_base_error(self, error: str, directories: list[str]) -> None:
        """Raise a better error than `error` if it names an untracked file, from one of the checkout's `directories`."""
        checkout = self._checkout
        words = re.findall(r"[^\s'\"`,:;()\[\]]+", error.replace(checkout.directory, checkout.root))
        starts = [
            os.path.join(checkout.root, os.path.relpath(directory, checkout.directory)) for directory in directories
        ]
        paths = (os.path.normpath(os.path.join(start, word.rstrip("."))) for word in words for start in starts)
        missing = [
            path for path in paths if checkout.relocate(path) != path and not os.path.lexists(checkout.relocate(path))
        ]
        for path, description in classify_reads((path, "read") for path in missing):
            real = os.path.realpath(path)
            if not (self._is_irrelevant(real) or self._is_tracked(real)):
                self._check_is_shared(path, description)

    def _find_original(self, path: str) -> str | None:
        """Return the file outside the sandbox that `path` is, or is a copy of."""
        real = os.path.realpath(path)
        run_directory = os.path.dirname(self._checkout.temp_directory)
        return self._sandbox.shared.originals.get(real) if lies_in(real, run_directory) else real

    def _is_tracked(self, real: str) -> bool:
        return self._checkout.get_name(real) in self._sandbox.revision.tracked_with_submodules

    def _is_irrelevant(self, real: str) -> bool:
        """Return whether `real` is no file, or belongs to the interpreter, the system or an installed package."""
        checkout = self._checkout
        if not os.path.isfile(real) or lies_in(real, os.path.dirname(checkout.temp_directory)):
            return True
        if lies_in(real, checkout.root):
            name = checkout.get_name(real)
            return name is None or bool(_METADATA_DIRECTORY.search(name))
        if _is_below(real, self._package_directories):
            return True
        in_home = relative(real, os.path.realpath(os.path.expanduser("~")))
        is_configuration = in_home.startswith(".") and not in_home.startswith(("..", ".cache/", ".local/share/"))
        is_system = is_configuration or _is_below(real, _SYSTEM_DIRECTORIES)
        return (is_system and not _MODEL_NAME.search(real)) or _is_below(real, self._editable_directories)

    @cached_property
    def _package_directories(self) -> list[str]:
        overlays = (package.target_directory for package in self._sandbox.packages)
        directories = map(os.path.realpath, (sys.prefix, sys.base_prefix, *self._sandbox.launch.search_path, *overlays))
        return [directory for directory in directories if not lies_in(self._checkout.root, directory)]

    @cached_property
    def _editable_directories(self) -> list[str]:
        origins = (distribution.origin for distribution in metadata.distributions())
        urls = (origin.url for origin in origins if origin and hasattr(origin, "dir_info"))
        directories = (os.path.realpath(unquote(urlparse(url).path)) for url in urls)
        return [directory for directory in directories if not lies_in(self._checkout.root, directory)]

    def _check_is_shared(self, path: str, description: str | None) -> None:
        real = os.path.realpath(path)
        shared = self._sandbox.shared
        description = shared.withheld.get(real, description)
        if real in shared.files and description is None:
            return
        checkout = self._checkout
        path = os.path.normpath(path) if lies_in(path, checkout.root) else real
        is_inside = lies_in(path, checkout.root)
        name = relative(path, checkout.root) if is_inside else path
        command = is_inside and find_build_command(self._sandbox.revision, name)
        setup = f"setup = {json.dumps(command or ['python', 'build.py'])}"
        problem = f"git does not track {name}, so its version in {checkout.revision} is unknown"
        if self._sandbox.against.setup:
            building = "`against.setup` did not create it in the checkout."
        else:
            building = f"If tracked code builds or fetches it, add {setup} to [against]."
        if description:
            advice = "Commit it (Git LFS will do), or give the revision another file through `against.env`."
            raise GateError(problem, building, f"`shared` cannot excuse {description}.", advice)
        line = (
            f"shared = {json.dumps([relative(path, self._gate_directory) if is_inside else path], ensure_ascii=False)}"
        )
        adding = (
            "If the change adds it, run `git add`." if name in self._sandbox.revision.list_untracked_files() else ""
        )
        raise GateError(problem, building, f"If it is the same for both revisions, add {line} to [against].", adding)


def _is_below(path: str, directories: Iterable[str]) -> bool:
    return any(lies_in(path, directory) for directory in directories)
