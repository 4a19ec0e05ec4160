"""What every layer shares: time steps, errors, array aliases, progress and Dask."""
