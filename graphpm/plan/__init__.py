"""Decides what runs next, and what is split. All of it is pure, and none of it loads LLVM.

Start at `planner.plan`. It is given the pipeline's graph and what is known of a module, and returns
tasks with their edges.
"""
