"""Runs work items in lanes, in this process or on Dask. It knows nothing of models."""
