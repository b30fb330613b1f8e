import io
import pickletools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pytest_modelval.records.portable import read_portable, write_portable

FRAME = pd.DataFrame(
    {
        "number": np.array([1.5, np.nan], np.float32),
        "count": pd.array([1, None], "Int64"),
        "text": ["a", None],
        "kind": pd.Categorical(["b", "a"], ["b", "a"], ordered=True),
        "time": pd.to_datetime(["2026-01-01", None], utc=True),
        "list": [[1, 2], []],
    }
)


@pytest.fixture
def path(tmp_path):
    with open(tmp_path / "values", "wb") as stream:
        for value in (FRAME, np.arange(6).reshape(2, 3).T, sparse.csr_matrix(np.eye(2)), np.int8(3)):
            write_portable(stream, value)
    return tmp_path / "values"


def test_values_are_restored(path):
    frame, array, matrix, scalar = read_portable(str(path))
    pd.testing.assert_frame_equal(frame, FRAME)
    assert (array.tolist(), array.flags.writeable) == ([[0, 3], [1, 4], [2, 5]], True)
    assert (matrix.toarray().tolist(), repr(scalar)) == ([[1, 0], [0, 1]], "np.int8(3)")


def test_stream_names_no_internals_of_a_library(path):
    stream = io.BytesIO(content := path.read_bytes())
    texts = set()
    while stream.tell() < len(content):
        texts |= {argument for _, argument, _ in pickletools.genops(stream) if isinstance(argument, str)}
    assert {text for text in texts if text.startswith(("numpy", "scipy", "pandas.core"))} == set()
