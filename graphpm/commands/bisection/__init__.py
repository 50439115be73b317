"""Narrows a failure: `graphpm bisect` to one run of one pass, `graphpm reduce` to little IR."""
