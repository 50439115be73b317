"""Takes modules through their plans, and keeps the record of that. Start at `loop.py`."""
