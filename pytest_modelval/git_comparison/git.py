"""Reads a git revision. Nothing here writes to the working tree, the index or git's own records."""

import errno
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_modelval.spec.document import from_disk
from pytest_modelval.spec.places import lies_in, nearest_folder_with, real_place, relative
from pytest_modelval.spec.problems import GateError

# Modes in a tree.
_SUBMODULE = "160000"
_LINK = "120000"
_SHA1_LENGTH = 40
# A hook sets these, for the repository that it runs in.
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# With these, git would leave files of its own beside the index, or pass over some of the revision's.
_PLAINLY = ("core.splitIndex", "core.sparseCheckout", "core.fsmonitor", "core.untrackedCache", "index.sparse")


class GitFailure(GateError):
    """git has refused, in its own words."""


def git(folder: str, *arguments: str, index: str | None = None, given: bytes = b"") -> bytes:
    """Run git in a folder, and return what it prints. `index` is a file to use in place of the repository's."""
    environment = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    environment.pop("GIT_LFS_SKIP_SMUDGE", None)  # a checkout would hold pointers in place of the files
    environment |= {
        "GIT_DEFAULT_REF_FORMAT": "files",
        "GIT_OPTIONAL_LOCKS": "0",
        **({"GIT_INDEX_FILE": index} if index else {}),
    }
    settings = [word for name in _PLAINLY for word in ("-c", f"{name}=false")]
    settings += ["-c", f"core.hooksPath={os.devnull}", "-c", "core.bigFileThreshold=1m", "-c", "core.quotePath=false"]
    command = ["git", *settings, *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=given, capture_output=True, check=False)
    except OSError as error:
        raise GateError(f"git cannot be run: {error.strerror}", "Install it, and put it on the PATH.") from None
    if done.returncode:
        raise GitFailure(f"git {arguments[0]} failed", done.stderr.decode(errors="replace").strip())
    return done.stdout


def _line(output: bytes) -> str:
    return os.fsdecode(output).rstrip("\r\n")


def _names(output: bytes) -> list[str]:
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


@dataclass(frozen=True)
class Revision:
    """One commit of the repository that holds the gates. Files are named from its root, with `/`."""

    name: str  # as the user wrote it
    root: str
    commit: str

    @classmethod
    def find(cls, name: str, places: Iterable[str]) -> Revision:
        """Return the commit that a name means, in the repository of the first place that lies in one."""
        roots = (nearest_folder_with([".git"], real_place(place)) for place in places)
        root = next(filter(None, roots), None)
        if root is None:
            raise GateError(f"there is no git repository here, so there is no `{name}` to compare with")
        git(root, "rev-parse", "--git-dir")  # it may refuse the repository itself, as one of another user's
        if name.endswith(("...", "...HEAD")):
            other = name.rpartition("...")[0]
            if merge_base := cls.find(other, [root]).merge_base:
                return cls(name, root, merge_base.commit)
            advice = "A shallow clone lacks their common history. Fetch it with git fetch --unshallow."
            raise GateError(f"git knows no merge base of `{other}` and HEAD", advice)
        try:
            commit = git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        except GitFailure:
            branch = name.removeprefix("origin/")
            raise GateError(
                f"git knows no commit `{name}`",
                "A shallow clone, as CI makes by default, has only the branch under test. Fetch the other, as in:",
                f"git fetch --depth=1 origin {branch}:refs/remotes/origin/{branch}, and compare with origin/{branch}",
            ) from None
        return cls(name, root, _line(commit))

    @property
    def title(self) -> str:
        """What reports call it."""
        short = self.commit[:7]
        return short if self.commit.startswith(self.name) else f"{self.name} ({short})"

    @cached_property
    def tree_id(self) -> str:
        return _line(git(self.root, "rev-parse", f"{self.commit}^{{tree}}"))

    @cached_property
    def entries(self) -> dict[str, tuple[str, str]]:
        """Each of its files' mode and object."""
        lines = (line.partition("\t") for line in _names(git(self.root, "ls-tree", "-r", "-z", self.commit)))
        return {file: (about.split()[0], about.split()[2]) for about, _, file in lines}

    @cached_property
    def tracked_today(self) -> set[str]:
        return set(_names(git(self.root, "ls-files", "-z")))

    def list_untracked_files(self) -> list[str]:
        """Return the files that git neither tracks nor ignores."""
        return _names(git(self.root, "ls-files", "-z", "--others", "--exclude-standard"))

    @cached_property
    def tracked_with_submodules(self) -> set[str]:
        """The working tree's tracked files, with those of its submodules."""
        return set(_names(git(self.root, "ls-files", "-z", "--recurse-submodules")))

    @cached_property
    def changed_files(self) -> set[str]:
        """The files, tracked in the revision or in the working tree, that differ between them."""
        return set(_names(self._diff("--name-only", "-z")))

    @cached_property
    def changed_lines(self) -> list[tuple[str, str]]:
        """The file and the text of each changed line, which starts with `+` or `-`. Files over 1 MB are left out."""
        options = "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix"
        lines = []
        file = ""
        is_header = False
        for line in self._diff(*options).decode(errors="replace").split("\n"):
            if line.startswith(("diff ", "@@")):
                is_header = line.startswith("diff ")
            elif is_header and line.startswith(("--- ", "+++ ")) and line[4:] != "/dev/null":
                file = line[4:].strip('"\t')
            elif not is_header and line.startswith(("+", "-")):
                lines.append((file, line))
        return lines

    def _diff(self, *options: str) -> bytes:
        with tempfile.TemporaryDirectory() as directory:
            index = os.path.join(directory, "index")  # `git diff` refreshes the one that it reads
            if os.path.exists(own_index := self._get_git_path("index")):
                shutil.copy2(own_index, index)
            common = "--no-renames", "--no-relative", "--ignore-submodules=untracked"
            return git(self.root, "diff", *common, *options, self.commit, "--", index=index)

    def _get_git_path(self, name: str) -> str:
        return os.path.join(self.root, _line(git(self.root, "rev-parse", "--git-path", name)))

    def search_files(self, text: str, *patterns: str) -> list[tuple[str, str]]:
        """Return the file and the line of each occurrence of `text` in the revision's files that match `patterns`."""
        try:
            output = git(
                self.root,
                "grep",
                "-I",
                "-F",
                "-z",
                "--no-color",
                "--no-line-number",
                "--no-column",
                "-e",
                text,
                self.commit,
                "--",
                *patterns,
            )
        except GitFailure:  # nothing matches
            return []
        matches = (line.partition("\0") for line in output.decode(errors="replace").split("\n") if line)
        return [(name.partition(":")[2], line) for name, _, line in matches]

    def is_link(self, file: str) -> bool:
        """Whether one of its files is a symbolic link."""
        return file in self.entries and self.entries[file][0] == _LINK

    def submodules(self) -> dict[str, Revision]:
        """Return the commit of each submodule that is checked out today, by its folder."""
        linked = {file: commit for file, (mode, commit) in self.entries.items() if mode == _SUBMODULE}
        present = (file for file in linked if os.path.exists(os.path.join(self.root, file, ".git")))
        return {file: Revision(self.name, self.path_of(file), linked[file]) for file in present}

    def describe_divergence(self) -> list[str]:
        """Return a note if the revision is known to have commits that HEAD lacks."""
        if self.merge_base is None or self.merge_base.commit == self.commit:
            return []
        return [
            f"{self.name} is not an ancestor of this commit, and may have improved since they diverged: "
            f"--modelval-against={self.name}... compares with their merge base"
        ]

    @cached_property
    def merge_base(self) -> Revision | None:
        """The last commit that it shares with HEAD, if the clone has that."""
        try:
            return Revision(self.name, self.root, _line(git(self.root, "merge-base", self.commit, "HEAD")))
        except GitFailure:
            return None

    def name_of(self, path: str) -> str | None:
        """Return a path as git names it, or None if it lies outside the working tree."""
        real = real_place(path)
        return relative(real, self.root) if lies_in(real, self.root) else None

    def path_of(self, file: str) -> str:
        """Return a file's place in the working tree."""
        return os.path.normpath(os.path.join(self.root, file))

    def read(self, path: str) -> bytes:
        """Return a small file as the revision has it, or as it is today if git does not track it."""
        file = self.name_of(path) or ""
        if file in self.entries:
            request = os.fsencode(f"{self.commit}:{file}\n")
            header, _, content = git(self.root, "cat-file", "--batch", "--follow-symlinks", given=request).partition(
                b"\n"
            )
            if b" blob " in header:
                return content[:-1]
        for folder, submodule in self.submodules().items():
            if file.startswith(f"{folder}/"):
                return submodule.read(path)
        if file in self.tracked_today and file not in self.entries:
            raise FileNotFoundError(errno.ENOENT, f"{self.name} has no such file")
        return from_disk(path)

    def check_out(self, directory: str) -> None:
        """Write the revision's files to `directory`, as a repository that borrows the working tree's objects."""
        os.makedirs(directory, exist_ok=True)
        object_format = "sha1" if len(self.commit) == _SHA1_LENGTH else "sha256"
        git(directory, "init", "--quiet", "--template=", f"--object-format={object_format}")
        git_directory = os.path.join(directory, ".git")
        index = os.path.join(git_directory, "index")
        # These run in the real repository, whose configuration has the filters and the remote that Git LFS needs.
        git(self.root, "read-tree", self.commit, index=index)
        git(self.root, "checkout-index", f"--prefix={directory}/", "--all", index=index)
        refs = git(
            self.root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags", "refs/heads", "refs/remotes"
        )
        records = {
            "objects/info/alternates": os.fsencode(self._get_git_path("objects")) + b"\n",
            "HEAD": f"{self.commit}\n".encode(),
            "packed-refs": refs,
        }
        for name, content in records.items():
            Path(git_directory, name).write_bytes(content)
        if os.path.exists(shallow := self._get_git_path("shallow")):
            shutil.copyfile(shallow, os.path.join(git_directory, "shallow"))

    def read_subject(self) -> str:
        """Return the first line of the commit's message."""
        return _line(git(self.root, "rev-list", "-1", "--no-commit-header", "--format=%s", self.commit, "--"))

    def list_first_parent_commits(self, since: Revision | None) -> list[tuple[Revision, str]]:
        """Return each first-parent commit after `since` up to this one, oldest first, with its subject."""
        start = [f"^{since.commit}"] if since else []
        options = "--first-parent", "--reverse", "--no-commit-header", "--format=%H %s"
        lines = git(self.root, "rev-list", *options, self.commit, *start, "--").decode(errors="replace").split("\n")
        pairs = (line.partition(" ") for line in lines if line)
        return [(Revision(commit[:7], self.root, commit), subject) for commit, _, subject in pairs]
