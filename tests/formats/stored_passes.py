"""The functions that passes-1.txt refers to. That is a pickle, in the protocol that is text."""

import graphpm as gp


def size(fn):
    return len(fn.instructions)


def boom(fn, counted, loops, state, *, limit: int = 1):
    raise gp.Error(f"size {counted}, {len(loops)} loops, state {state}, limit {limit}")


def begin(module):
    return "begun"
