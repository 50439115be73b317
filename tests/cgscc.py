"""For the tests of CGSCC stages."""

import graphpm as gp


def walks(result):
    """What each shard of a CGSCC stage was given."""
    return {s.details["shard"]: s.details for s in result.trace.spans if s.name == "import"}


def both(text, module, plugins=(), **options):
    pipeline = gp.Pipeline(text, plugins=plugins)
    split = pipeline.run(module, grain=options.pop("grain", 1), **options)
    assert len(walks(split)) > 1
    return split, pipeline.run(module, schedule="serial")


def stores(count, attachment=""):
    return "\n".join(f"store volatile i32 {n}, ptr %p{attachment}" for n in range(count))
