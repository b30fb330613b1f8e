"""What differs on Windows, as far as its rules for paths and quotes can be followed elsewhere."""

import ntpath
import struct
from types import SimpleNamespace

import pytest

from pytest_modelval.report.text import command_line
from pytest_modelval.runtime import windows
from pytest_modelval.runtime.lanes import Lane
from pytest_modelval.spec import places


@pytest.fixture
def windows_paths(monkeypatch):
    monkeypatch.setattr(places, "os", SimpleNamespace(path=ntpath, sep="\\"))


def test_files_are_in_the_order_that_they_have_on_linux(windows_paths):
    assert places.in_fixed_order([r"day10\a.csv", r"day1\a.csv"]) == [r"day1\a.csv", r"day10\a.csv"]


def test_a_path_on_another_drive_stays_absolute(windows_paths):
    assert [places.relative(path, r"C:\work") for path in (r"C:\work\a\b", r"D:\a\b")] == ["a/b", "D:/a/b"]


def test_a_command_has_double_quotes():
    assert (
        command_line(["pytest", "my gates/g.toml::a&b", "--seed=1"], is_windows=True)
        == 'pytest "my gates/g.toml::a&b" --seed=1'
    )


def test_a_pipe_that_raises_belongs_to_a_dead_worker():
    def poll():
        raise BrokenPipeError

    assert Lane(None, 0, SimpleNamespace(poll=poll), "").has_died()


def test_a_jobs_limits_have_the_size_that_windows_documents():
    assert struct.calcsize(windows._LIMITS) == 144
