"""Prefect tasks: load, compute on Dask, publish."""
