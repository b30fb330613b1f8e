"""Writing a file whole, and cleaning up after a writer that was killed."""

import os

import pytest

from pytest_modelval.records.files import check_writable, write_atomically


@pytest.mark.parametrize("action", [check_writable, lambda path: write_atomically(path, b"new")])
def test_temp_file_of_a_killed_writer_is_removed(tmp_path, action):
    others = ["other.json.0123abcd.partial", "report[1].json.notes.partial"]
    for name in ["report[1].json.0123abcd.partial", *others]:
        (tmp_path / name).touch()
    action(str(tmp_path / "report[1].json"))
    assert sorted(name for name in os.listdir(tmp_path) if name.endswith(".partial")) == others


def test_temp_file_of_a_running_writer_is_kept(tmp_path):
    path = tmp_path / "report.json"

    def generate_blocks():
        yield b"first "
        write_atomically(str(path), b"second writer")
        yield b"writer"

    write_atomically(str(path), generate_blocks())
    assert (os.listdir(tmp_path), path.read_bytes()) == (["report.json"], b"first writer")
