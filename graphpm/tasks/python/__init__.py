"""Runs users' Python passes, analyses and hooks."""
