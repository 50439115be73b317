"""Running a pipeline: `driver` plans tasks, and `whole` and `shards` are what workers do."""
