"""Reuses results: what goes into a key, the look-up, and the reasons for a miss."""
