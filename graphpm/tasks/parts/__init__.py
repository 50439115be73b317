"""The tasks of a split, in the order in which IR meets them.

extract -> optimize or cgscc -> splice          shards that go back into their module
extract -> compile -> join                      shards that become object files
views -> assemble -> compile -> join            regions
"""
