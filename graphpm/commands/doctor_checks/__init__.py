"""The checks of `graphpm doctor`. Each tries the real thing, in a process of its own, so that
a broken installation can still be examined."""
