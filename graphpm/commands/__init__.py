"""The programs: the `graphpm` command, a thin layer over the Python API, and the stand-ins."""
