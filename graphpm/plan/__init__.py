"""Decides what is split, and how. All of it is pure, and none of it loads LLVM.

    legality.py     may this be split, and if not, why not
    scheduling/     does a split pay, and which functions go together
    split.py        the next split of a module into shards, from those two
    cut.py          the cut of a program into regions, likewise
    parts/          what each shard or region owns and imports
    steps.py        what the stage loop is to do, on a module or on a part
    task.py         a task, as a value

`strategies/` turns these decisions into tasks.
"""
