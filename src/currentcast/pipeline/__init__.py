"""The stages as they meet the store. Free of Prefect, so that Dask workers start quickly."""
