"""The tasks of `--audit`, which compare a split with the whole module."""
