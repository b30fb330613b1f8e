"""The untracked files that `against.shared` declares to be the same for both revisions."""

import glob
import os
import shutil
from dataclasses import dataclass, field

from pytest_modelval.git_comparison.builders import is_written_by, list_changed_write_calls
from pytest_modelval.git_comparison.dvc import find_changed_outputs
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.import_redirect import find_changed_compiled_source
from pytest_modelval.git_comparison.relocation import Checkout
from pytest_modelval.jobs.resolve import absolute
from pytest_modelval.records.files import files_within
from pytest_modelval.spec import paths
from pytest_modelval.spec.gate import Spec
from pytest_modelval.spec.places import lies_in, relative
from pytest_modelval.spec.problems import GateError

SAVED_MODEL = "a saved model"
# These are usually opened from C, so no trace would show that one is read.
NATIVE_MODEL_SUFFIXES = (".onnx", ".ubj", ".cbm", ".bst", ".pt", ".pth", ".ckpt", ".safetensors", ".keras", ".tflite")


@dataclass
class SharedFiles:
    """Files are named by their real paths in the working tree, or outside it."""

    files: set[str] = field(default_factory=set)
    originals: dict[str, str] = field(default_factory=dict)  # by the path of each copy in the checkout
    withheld: dict[str, str] = field(default_factory=dict)  # listed, but not excusable: what each file is


def find_shared_paths(spec: Spec) -> tuple[str, ...]:
    """Return the files that `against.shared` matches. A pattern that matches nothing is allowed."""
    found: set[str] = set()
    for pattern in spec.against.shared:
        at = ("against", "shared")
        directory = spec.document.folder_of(at)
        matches = glob.glob(
            paths.expand(pattern).replace("\\", "/"), root_dir=directory, recursive=True, include_hidden=True
        )
        for path in [
            absolute(spec, at, pattern),
            *(os.path.normpath(os.path.join(directory, match)) for match in matches),
        ]:
            found.update(filter(os.path.isfile, files_within(path)))
    return tuple(sorted(found))


def place_shared_files(shared_paths: tuple[str, ...], revision: Revision, checkout: Checkout) -> SharedFiles:
    """Make `shared_paths` available in `checkout`. Files of the working tree are copied, so no write can reach them."""
    shared = SharedFiles()
    changed_outputs = find_changed_outputs(checkout) if shared_paths else {}
    write_calls = list_changed_write_calls(checkout) if shared_paths else []
    compiled_source = find_changed_compiled_source(checkout)
    for path in shared_paths:
        real = os.path.realpath(path)
        name = relative(path if lies_in(path, checkout.root) else real, checkout.root)
        is_internal = ".git" in name.split("/") or "__pycache__" in name
        if is_internal or name in revision.entries or name in revision.tracked_with_submodules:
            continue
        if checkout.get_name(real) is None and lies_in(real, checkout.root):
            continue  # an installed package
        if record := next(
            (file for output, file in changed_outputs.items() if f"{name}/".startswith(f"{output}/")), None
        ):
            shared.withheld[real] = f"an output that has changed in {record}"
        elif script := next((script for script, line in write_calls if is_written_by(name, line)), None):
            shared.withheld[real] = f"a file that {script} writes, since that script has changed"
        elif name.lower().endswith(NATIVE_MODEL_SUFFIXES):
            shared.withheld[real] = SAVED_MODEL
        elif compiled_source and name.endswith((".so", ".pyd")):
            shared.withheld[real] = f"a compiled extension, since {compiled_source} has changed"
        else:
            shared.files.add(real)
            _place_file(real, os.path.realpath(os.path.join(checkout.directory, name)), checkout, shared)
    return shared


def _place_file(source: str, destination: str, checkout: Checkout, shared: SharedFiles) -> None:
    if not lies_in(destination, os.path.join(checkout.temp_directory, "tree")) or os.path.lexists(destination):
        return  # the revision can reach it only by its absolute path
    try:
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        if lies_in(source, checkout.root) or os.name == "nt":
            shutil.copy2(source, destination)
            shared.originals[destination] = source
        else:
            os.symlink(source, destination)
    except OSError as error:
        raise GateError(f"the shared file {relative(source, checkout.root)} cannot be copied: {error}") from None
