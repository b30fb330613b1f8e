"""The bare costs that no gate on scikit-learn can go below: its import, and a fit with nothing around it."""

import timeit

from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.harness import medians, print_row, table_of, timed

IMPORT = "import gc, os; gc.disable(); import pandas, sklearn.linear_model; os._exit(0)"


def fit_seconds(rows):
    frame = table_of(rows, 20)
    x, y = frame.drop(columns="y").to_numpy().copy(order="C"), frame["y"].to_numpy()
    with threadpool_limits(1), config_context(assume_finite=True, skip_parameter_validation=True):
        return min(timeit.repeat(lambda: LogisticRegression().fit(x, y), number=100, repeat=3)) / 100


def main(names):
    print_row("Bare cost", "Time", heading=True)
    (importing,) = medians(lambda: timed(["-c", IMPORT], ".", OPENBLAS_NUM_THREADS="1"))
    print_row("Importing pandas and scikit-learn", f"{importing:.2f} s")
    for rows in (500, 2000):
        print_row(f"One logistic fit on {rows:,} × 20", f"{fit_seconds(rows) * 1000:.1f} ms")
