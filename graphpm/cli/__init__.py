"""The `graphpm` command: a thin layer over the Python API."""
