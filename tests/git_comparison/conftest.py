import subprocess

import pytest

import pytest_modelval


class Repository:
    """The project's folder as a real git repository, whose first branch is `main`."""

    def __init__(self, project):
        self.project = project
        self.git("init", "--quiet", "--initial-branch=main")
        project.write(".gitignore", "report.json\nstdout\nstderr\nrunpytest-*\n__pycache__\n.pytest_cache\nsite/\n")

    def git(self, *arguments, folder=None):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.run(
            command, cwd=folder or self.project.path, check=True, capture_output=True, text=True
        ).stdout

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=step")

    def branch(self):
        """Commit what is there to `main`, and start a change."""
        self.commit()
        self.git("switch", "--quiet", "--create", "change")

    def ignore(self, *patterns):
        self.project.write(".gitignore", (self.project.path / ".gitignore").read_text() + "\n".join(patterns) + "\n")

    def compare(self, **options):
        """Return the verdict of the only threshold of g.modelval.toml, through `run()`."""
        (verdict,) = pytest_modelval.run("g.modelval.toml", **{"against": "main", "jobs": 1} | options)
        return verdict

    def pytest(self, *arguments):
        return self.project.pytest("--modelval-against=main", *arguments)


@pytest.fixture
def repo(project):
    return Repository(project)
