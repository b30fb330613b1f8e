"""`threads` gives each fit that many, whatever the machine has."""

from pathlib import Path

import pytest
from samples import ACCURACY, IRIS, validation

SPY = """
import os, time, threadpoolctl
from sklearn.naive_bayes import GaussianNB

class Spy(GaussianNB):
    def fit(self, x, y):
        started = time.monotonic()
        time.sleep(0.05)
        (threads,) = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        print(started, time.monotonic(), threads, file=open("fits", "a"))
        return super().fit(x, y)
"""


@pytest.mark.parametrize("jobs", [1, 4])
def test_each_fit_has_its_threads_and_no_more_run_than_fit_the_cores(project, jobs):
    project.write("spy.py", SPY)
    assert project.one(IRIS, '[model]\nestimator = "spy:Spy"\nthreads = 3', validation(folds=4), ACCURACY, jobs=jobs)
    starts, ends, threads = zip(
        *sorted(tuple(map(float, line.split())) for line in Path("fits").read_text().splitlines()), strict=True
    )
    assert set(threads) == {3}
    assert all(end <= start for end, start in zip(ends, starts[1:], strict=False))


def test_the_next_model_has_one_again(project):
    project.write("spy.py", SPY)
    models = '[models]\nwide = { estimator = "spy:Spy", threads = 2 }\nplain = { estimator = "spy:Spy" }'
    assert project.run(IRIS, models, validation(folds=2), ACCURACY, jobs=1)
    assert [line[-1] for line in Path("fits").read_text().splitlines()] == ["2", "2", "1", "1"]
