"""Lays out the parts of a split, shards or regions: what each owns, and what it imports."""
