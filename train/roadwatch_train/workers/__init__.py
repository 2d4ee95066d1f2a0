"""Runs tasks on this machine's cores or on a Dask cluster, and keeps their results for the next run."""
