"""The tasks of a split, in the order in which IR meets them.

    extract -> optimize or cgscc -> splice      shards that go back into their module
    extract -> compile -> join                  shards or regions that become object files

`work.py` has what all the parts of a split share. `shard.py` and `region.py` say how each kind of
part is opened and sealed, which is all that differs between them.
"""
