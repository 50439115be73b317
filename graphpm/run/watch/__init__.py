"""Observing a run: printing, remarks, bisection and users' instrumentation.

Each task has a `Watcher`, which hears LLVM's events and returns what it has `Seen` with the task's
result. In the calling process, the `Audience` puts those in a fixed order. No pass knows of either.
"""
