"""Pipelines as trees of passes, and what is known about each of LLVM's passes."""
