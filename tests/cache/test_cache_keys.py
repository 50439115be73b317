"""A key is derived from the work's own value, so that no field can be left out by mistake."""

from dataclasses import dataclass, field, fields, replace

from graphpm.cache.keys import derive
from graphpm.pipeline.recipe import Recipe
from graphpm.plan.parts.region_inputs import RegionInput
from graphpm.tasks.job import Job
from graphpm.tasks.parts.work import PartWork


@dataclass(frozen=True)
class Work:
    names: frozenset[str]
    inner: object = None
    note: str = field(default="", metadata={"in_key": False})


def test_every_field_counts_at_any_depth_unless_it_is_marked():
    work = Work(frozenset("abc"), Work(frozenset("d")))
    assert derive(work) == derive(replace(work, note="other", names=frozenset("cba")))
    assert derive(work) != derive(replace(work, inner=Work(frozenset("e"))))


def test_only_these_fields_are_left_out():
    """To add one, say beside it why the result cannot depend on it."""
    kinds = Job, PartWork, RegionInput
    assert [[one.name for one in fields(kind) if one.metadata] for kind in kinds] == [
        ["recipe", "schedule", "audit", "store"],
        ["recipe", "results", "missing", "audit", "cache"],
        ["place", "digest"],
    ]


def test_each_field_of_a_recipe_is_known_to_its_identity():
    """`pipeline/identity.py` must read a new one too."""
    known = (
        "text catalog extensions offered libraries native_plugins llvm_options role edits tuning"
    )
    assert [one.name for one in fields(Recipe)] == [*known.split(), "profile"]


def test_an_integer_of_any_size():
    assert derive(1 << 80) != derive(1 << 81)
