"""Run pure tasks on threads or on Dask, within a memory budget, and keep their results."""
