"""Runs a plan with Dask: on threads, on processes or on a cluster, within a memory budget."""
