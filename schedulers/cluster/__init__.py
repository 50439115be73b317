"""Runs plans on a Dask cluster. Its workers need graphpm, and no shared file system.

A plan is submitted whole, as one Dask graph, and Dask's scheduler does the rest. Values stay on the
workers and go from one to another. The client hears each task's report as an event, and scatters
the inputs, so the graph itself holds no IR. A worker asks for any file of the caller's as it comes
to need it.
"""
