"""Observing a run: printing, remarks, bisection and users' instrumentation.

Each task has a `Watcher`, which hears LLVM's events and returns what it has `Observed` with the
task's result. The engine's `Observers` put those in a fixed order. No pass knows of either.
"""
