"""The report: one HTML page that shows a graph or a run, and needs nothing else."""
