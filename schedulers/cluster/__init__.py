"""The adapter to a Dask cluster. Its workers need graphpm, and no shared file system.

Results stay on the workers and go from one to another. The client hears only each task's report,
and large arguments are scattered, so the graph itself holds no IR.
"""
