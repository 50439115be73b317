"""Stand-ins for clang and lld, for builds that are not to be rewritten.

A build starts these thousands of times, mostly for work that graphpm has no part in. So the entry
points load neither LLVM nor Dask until they must.
"""
