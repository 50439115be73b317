"""What workers do to IR: read, merge, run passes, extract, splice, generate code and join."""
