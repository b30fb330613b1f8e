"""The keys of the cache: digests of everything that could change a result."""

import contextlib
import hashlib
import os
import sys

import msgspec
from msgspec.structs import replace

from pytest_modelval.jobs import code
from pytest_modelval.records.files import files_within
from pytest_modelval.records.job import Job, Needs
from pytest_modelval.records.work import merge_digests
from pytest_modelval.runtime.fork_server import worker_environment
from pytest_modelval.spec.gate import Spec
from pytest_modelval.spec.paths import is_uri
from pytest_modelval.spec.tables import Validation
from pytest_modelval.usercode.variables import digest_of


class CodeInputs(msgspec.Struct, frozen=True):
    """What the user's code turned out to depend on, each by its digest."""

    modules: dict[str, str] = {}  # by path
    variables: dict[str, str] = {}

    def add(self, modules: dict[str, str], variables: dict[str, str]) -> None:
        """Take in what more of the code has read."""
        merge_digests(self.modules, modules)
        merge_digests(self.variables, variables)

    def are_unchanged(self) -> bool:
        """Whether the code would read the same now."""
        environment = worker_environment()
        same_modules = all(file_digest(file) == digest for file, digest in self.modules.items())
        return same_modules and all(digest_of(name, environment) == digest for name, digest in self.variables.items())


class JobInputs:
    """The digests of the files that a job reads, taken before any of them is used."""

    def __init__(
        self, job: Job, depends_on: list[str], environment: str, aliases: dict[str, str] | None = None
    ) -> None:
        """`aliases` maps each temporary directory in the job's paths to a name that is the same in every run."""
        self._job = job
        self._environment = environment
        self._files = [file.path for file in job.files + job.test_files] + depends_on
        self._within = {path: files_within(path) for model in job.models.values() for path in model.files.values()}
        self._files += [file for files in self._within.values() for file in files]
        self._stamps = _stamps(self._files)
        self._digests = {file: file_digest(file) for file in self._files}
        # A new module beside the gate could take the place of one that was imported from elsewhere.
        neighbours = [(folder, _module_names(folder)) for folder in job.import_folders]
        search_path = list(sys.path) if job.import_folders else []
        self._own_code: tuple[object, ...] = (job.folder, neighbours, search_path)
        self._aliases = aliases or {}
        self._declared = [(file, self._digests[file]) for file in depends_on]

    def summary_key(self, loader_output: str = "") -> str:
        """Return the key of all that the job measures."""
        job = self._job
        return self._key(job, job.secrets(), self._environment, self._own_code, self._digests, loader_output)

    def predictions_key(self, name: str, fingerprint: str, loader_output: str) -> str:
        """Return the key of one model's predictions. Other models, and what is measured, have no part in it."""
        job = self._job
        model = job.models[name]
        files = [[(self._digests[file.path], file.partition) for file in part] for part in (job.files, job.test_files)]
        data = (files, loader_output, fingerprint, self._declared)
        model_files = {key: self._digest_of_all(path) for key, path in model.files.items()}
        table = replace(model, gated=True, params_from=None, **model_files)
        validation = replace(job.validation, min_slice=Validation().min_slice)
        if model.search:  # it measures as it goes, and may read any column to do so
            fitting: object = (table, validation, job.dataset)
        else:
            fitting = (
                replace(table, cutoff=None, n_parameters=None),
                replace(validation, aggregate=None, estimate=None),
            )
        own_code = None
        if name in job.own_code_models:
            own_code = (self._own_code, job.metrics if model.search else None)
        settings = (job.saved_params.get(name), job.secrets(name))
        seeding = (job.model_seed, job.sabotage, job.measures_the_model)
        return self._key(self._environment, data, fitting, settings, seeding, own_code)

    def select_code_inputs(self, code_read: CodeInputs) -> CodeInputs:
        """Return those of `code_read` that the keys do not cover."""
        return code_read

    def _digest_of_all(self, path: str) -> str:
        return key_of([(file.removeprefix(path), self._digests[file]) for file in self._within[path]])

    def _key(self, *parts: object) -> str:
        text = repr(parts)
        for directory, alias in self._aliases.items():
            text = text.replace(repr(directory)[1:-1], alias)
        return key_of(text)

    def are_unchanged(self) -> bool:
        """Whether no file has been touched since its digest was taken."""
        return self._stamps is not None and _stamps(self._files) == self._stamps


def environment_digest() -> str:
    """Return a digest of Python, this package's source, and what each installed distribution says its files are."""
    parts = [sys.version, sys.platform]
    for folder in sorted({os.path.abspath(entry) for entry in sys.path if os.path.isdir(entry or ".")}):
        with contextlib.suppress(OSError):
            installed = sorted(name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info")))
            parts += [name + file_digest(os.path.join(folder, name, "RECORD")) for name in installed]
    for folder, _, names in sorted(os.walk(os.path.dirname(os.path.dirname(__file__)))):
        parts += [file_digest(os.path.join(folder, name)) for name in sorted(names) if name.endswith(".py")]
    return key_of(parts)


def file_digest(path: str) -> str:
    """Return a digest of a file's bytes, or nothing if it cannot be read."""
    try:
        with open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return ""


def key_of(*parts: object) -> str:
    """Return one digest of some plain values."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()


def _stamps(files: list[str]) -> list[tuple[int, int, int]] | None:
    try:
        return [(status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in map(os.stat, files)]
    except OSError:
        return None


def _module_names(folder: str) -> list[str]:
    return sorted(
        name
        for name in (os.listdir(folder) if os.path.isdir(folder) else ())
        if name.endswith(".py") or os.path.isfile(f"{folder}/{name}/__init__.py")
    )


def is_cacheable(spec: Spec, job: Job, needs: Needs, runs_in_process: bool) -> bool:
    """Return whether all that determines the results of `job` can be put into a key."""
    measured = [request.measure.metric for requests in needs.requests.values() for request in requests]
    is_timed = any(spec.metrics[name].is_timing for name in measured + code.searched_metrics(spec))
    # Inside pytest, modules that it has already imported cannot be told from their source.
    own_code_is_known = spec.depends_on is not None and not runs_in_process
    is_remote = any(is_uri(path) for model in job.models.values() for path in model.files.values())
    return not (is_timed or is_remote or (job.import_folders and not own_code_is_known))
