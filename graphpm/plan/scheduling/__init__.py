"""Schedules, which say whether a split pays, and which functions go together in it."""
