"""How the shards of a CGSCC stage get their callees from one another.

A finished shard writes *excerpts*: small modules with the bodies that the inliner might take. A
later shard opens just those that it has a use for. native/parts/excerpts.h has the mechanism.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from graphpm.llvm import _native
from graphpm.plan.parts.layout import Walk
from graphpm.tasks.parts.optimize import Optimized

# The largest callees to import, in instructions: a shard's own, then theirs, and so on.
_IMPORT_SIZES = (600, 600, 600, 300)
_MERELY_NAMED = 100  # Such as in a table of virtual functions.
# Smaller excerpts are opened more often, and larger ones have more that is not wanted.
_EXCERPT_WEIGHT = 500
_ATTRIBUTES, _WHOLE_SHARD = 0, -1  # In place of the number of an excerpt that has bodies.


def write_excerpts(
    module: _native.IRModule, plan: Walk, sizes: Mapping[int, int], has_debug_info: bool
) -> tuple[Sequence[bytes], dict[int, int]]:
    """Returns the excerpts, and which of them has each body. The module is then of no more use."""
    if not plan.shared:
        return (), {}
    small = {function for function, size in sizes.items() if size <= _IMPORT_SIZES[0]}
    weights = dict(module.importable_bodies(plan.shared, small))
    bodies = {function: weight for function, weight in weights.items() if weight}
    # Each excerpt would repeat the debug info's compile units and types.
    groups = [[*bodies]] if has_debug_info else _grouped(bodies)
    excerpt_of = dict.fromkeys(weights, _ATTRIBUTES)
    excerpt_of |= {f: number for number, group in enumerate(groups, 1) for f in group}
    return module.write_excerpts(plan.shared, groups), excerpt_of


def _grouped(weights: Mapping[int, int]) -> list[list[int]]:
    """Keeps neighbours together. A heavy body, as one that names a large table is, goes alone."""
    groups: list[list[int]] = []
    heavy, room = list[list[int]](), 0
    for function, weight in weights.items():
        if weight > _EXCERPT_WEIGHT:
            heavy.append([function])
            continue
        if weight > room:
            groups.append([])
            room = _EXCERPT_WEIGHT
        groups[-1].append(function)
        room -= weight
    return groups + heavy


def import_callees(module: _native.IRModule, plan: Walk, inputs: Sequence[Optimized]) -> int:
    """Gives the shard the attributes of all that it names, and the bodies that it might inline.
    Returns the bytes that it has opened for that."""
    owners = {f: number for number, one in enumerate(inputs) for f in one.sizes}
    private, opened = set(plan.private), dict[tuple[int, int], tuple[int, bytes]]()
    for limit in (0,) if plan.phase == "infer" else _IMPORT_SIZES:
        wanted = defaultdict[tuple[int, int], list[int]](list)
        for missing in module.missing_bodies():
            if (owner := owners.get(function := missing.function)) is None:
                continue
            source = inputs[owner]
            excerpt = source.excerpt_of.get(function, _WHOLE_SHARD)
            largest = limit if missing.called else min(limit, _MERELY_NAMED)
            is_worth_it = source.sizes[function] <= largest or function in private
            if missing.must_be_inlined or (excerpt != _ATTRIBUTES and is_worth_it):
                wanted[owner, _WHOLE_SHARD if excerpt == _ATTRIBUTES else excerpt].append(function)
                del owners[function]
            elif missing.outdated:
                wanted.setdefault((owner, _ATTRIBUTES if source.excerpts else _WHOLE_SHARD), [])
        for key in sorted(wanted):
            opened.setdefault(key, _with_number(inputs, *key, len(opened)))
        module.import_bodies([(*opened[key], wanted[key]) for key in sorted(wanted)])
    return sum(len(bitcode) for _, bitcode in opened.values())


def _with_number(
    inputs: Sequence[Optimized], owner: int, excerpt: int, count: int
) -> tuple[int, bytes]:
    """The bridge knows what it has opened by a number. That of a whole shard is its place, as in
    `take_over`, and the excerpts follow."""
    if excerpt == _WHOLE_SHARD:
        return owner, inputs[owner].envelope.bitcode
    return len(inputs) + count, inputs[owner].excerpts[excerpt]
