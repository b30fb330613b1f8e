"""Data that a function returns."""

from samples import LOGISTIC, LOSS, loss_by_hand

LOADERS = """
import pandas as pd, scipy.sparse
from sklearn.utils import Bunch

def load(form):
    rows = pd.read_csv("data.csv")
    x, y = rows.drop(columns="y"), rows["y"]
    return {
        "frame": rows, "pair": (x, y), "arrays": (x.to_numpy(), y.tolist()), "bunch": Bunch(data=x.to_numpy(), target=y),
        "sparse": (scipy.sparse.coo_matrix(x.to_numpy()), y), "short": (x, y[1:]), "other": 3,
    }[form]
"""


def test_loaders_return_frames_arrays_bunches_and_sparse_matrices(project, frame):
    project.write("source.py", LOADERS)
    data = '[dataset]\nloader = "source:load"\nparams.form = "{}"'.format
    expected = loss_by_hand(frame, None)
    assert project.value(data("frame"), 'target = "y"', LOGISTIC, LOSS) == expected
    for form in ("pair", "arrays", "bunch", "sparse"):
        loss, overlap = project.run(data(form), LOGISTIC, LOSS, "overlap = 0.1")
        assert (loss.value, overlap.value) == (expected, 0)
    assert "but a y of shape (119,)" in project.error(data("short"), LOGISTIC, LOSS)
    assert "returned a int" in project.error(data("other"), LOGISTIC, LOSS)
    assert "the loader source:load raised KeyError" in project.error(data("unknown"), LOGISTIC, LOSS)
