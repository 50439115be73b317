"""The one place for what graphpm knows about LLVM's passes.

A pass that is not listed here needs the whole module, so a missing entry costs time and never
correctness. Which analyses a pass uses is not written by hand: see `usage.py`.
"""

from functools import cache
from typing import NamedTuple


class ModulePass(NamedTuple):
    """When a module pass can run on a shard, and so not hold up code generation."""

    shardwise: bool = False
    """It works on each shard in turn, given that what other shards use is pinned."""
    unless: tuple[str, ...] = ()
    """It needs the whole module if that has an intrinsic, module flag or function attribute
    whose name starts so. Otherwise a pass that is not `shardwise` does nothing at all."""


_SHARDWISE = ModulePass(shardwise=True)
_TYPE_TESTS = ("llvm.type.", "llvm.public.type.test", "llvm.icall.branch.funnel")

MODULE_PASSES = {
    "alloc-token": ModulePass(unless=("llvm.alloc.token", "sanitize_alloc_token")),
    "cg-profile": _SHARDWISE,
    "constmerge": _SHARDWISE,
    "coro-cleanup": ModulePass(unless=("llvm.coro.",)),
    "drop-type-tests": ModulePass(unless=_TYPE_TESTS),
    "elim-avail-extern": _SHARDWISE,
    "globaldce": ModulePass(shardwise=True, unless=("Virtual Function Elim",)),
    "lower-comment-string": ModulePass(),  # It is for AIX, whose modules are never split.
    "lowertypetests": ModulePass(unless=_TYPE_TESTS),
    "no-op-module": ModulePass(),
    "rel-lookup-table-converter": _SHARDWISE,
    "verify": ModulePass(),
}


def _costs(table: dict[int, str]) -> dict[str, int]:
    return {name: cost for cost, names in table.items() for name in names.split()}


# Function and loop passes that read no other function's body, print nothing, and add nothing to
# the module but declarations and private constants. The number is a rough relative cost.
# jump-table-to-switch does ask for its callees' sizes, but either answer gives correct code.
FUNCTION_PASSES = _costs(
    {
        0: """annotation-remarks ee-instrument invalidate no-op-function no-op-loop no-op-loopnest
              optimize-for-size require transform-warning verify""",
        1: """adce add-discriminators aggressive-instcombine alignment-from-assumptions
              assume-builder assume-simplify bdce break-crit-edges callsite-splitting canon-freeze
              chr consthoist coro-elide dce dfa-jump-threading div-rem-pairs
              drop-unnecessary-assumes early-cse expand-memcmp extra-simple-loop-unswitch-passes
              extra-vector-passes fix-irreducible flatten-cfg float2int guard-widening gvn-hoist
              gvn-sink infer-alignment inject-tli-mappings instnamer instsimplify irce
              jump-table-to-switch lcssa
              libcalls-shrinkwrap lnicm load-store-vectorizer loop-bound-split loop-data-prefetch
              loop-deletion loop-distribute loop-flatten loop-fusion loop-idiom
              loop-idiom-vectorize loop-instsimplify loop-interchange loop-load-elim
              loop-predication loop-reduce loop-rotate loop-simplify loop-simplifycfg loop-sink
              loop-unroll-and-jam loop-unroll-full loop-versioning loop-versioning-licm
              lower-atomic lower-constant-intrinsics lower-expect lower-invoke lower-switch mem2reg
              memcpyopt mergeicmps mergereturn mldst-motion move-auto-init nary-reassociate
              partially-inline-libcalls pgo-memop-opt reassociate redundant-dbg-inst-elim reg2mem
              scalarizer sccp separate-const-offset-from-gep simple-loop-unswitch simplifycfg sink
              slsr speculative-execution sroa tailcallelim unify-loop-exits unreachableblockelim
              vector-combine""",
        2: """constraint-elimination correlated-propagation dse indvars jump-threading licm
              loop-unroll loop-vectorize""",
        3: "instcombine slp-vectorizer",
        5: "gvn newgvn",
    }
)

# CGSCC passes that edit only their own SCC, and callers only if they see them all.
CGSCC_PASSES = _costs(
    {
        0: "coro-annotation-elide coro-split no-op-cgscc openmp-opt-cgscc",
        1: "argpromotion function-attrs",
        5: "inline",
    }
)

# These only add to what they found before. Once one has walked the whole call graph, a second run
# can make do with a shard and what is known of its callees, and so not hold up code generation.
REFINING = frozenset({"function-attrs"})
# These do nothing unless the module has OpenMP, which keeps every CGSCC stage whole.
IDLE_CGSCC = frozenset({"no-op-cgscc", "openmp-opt-cgscc"})

# These never let a variable's address escape, and LLVM's own pipelines keep GlobalsAA across them.
# So what it finds before them is true after them. Of reg2mem, for one, that cannot be said.
KEEP_GLOBALS_AA = frozenset(
    """constraint-elimination function-attrs instcombine jump-threading mem2reg simplifycfg sroa
       tailcallelim""".split()
)

# These never give a function an effect that it did not have, so the attributes that are inferred
# before them still hold afterwards. ee-instrument, for one, adds calls.
KEEP_ATTRIBUTES = frozenset(
    """adce aggressive-instcombine argpromotion bdce constraint-elimination coro-annotation-elide
       coro-elide coro-split correlated-propagation dce dfa-jump-threading dse early-cse
       extra-simple-loop-unswitch-passes function-attrs gvn indvars inline instcombine instsimplify
       invalidate jump-table-to-switch jump-threading libcalls-shrinkwrap licm loop-deletion
       loop-idiom loop-instsimplify loop-rotate loop-simplifycfg loop-unroll-full memcpyopt
       mldst-motion move-auto-init openmp-opt-cgscc pgo-memop-opt reassociate require sccp
       simple-loop-unswitch simplifycfg speculative-execution sroa tailcallelim
       vector-combine""".split()
)

# What neither prints nor touches a file, so that the cache may stand in for it.
ONLY_EDIT_IR = frozenset(
    {*MODULE_PASSES, *FUNCTION_PASSES, *CGSCC_PASSES}.union(
        """default lto lto-pre-link thinlto thinlto-pre-link module cgscc devirt function loop
           loop-mssa fixpoint always-inline called-value-propagation deadargelim declare-to-assign
           globalopt inferattrs internalize ipsccp mergefunc rpo-function-attrs strip
           strip-dead-prototypes""".split()
    )
)

# What may run on a region: those, and the other passes of LLVM's standard pipelines, with or
# without the options that add to them. ThinLTO runs such passes on modules like regions too, and
# docs/regions.md has a table of those in lto<O3> that look beyond one function.
FIT_REGIONS = (ONLY_EDIT_IR - {"internalize"}).union(
    """annotation2metadata assign-guid attributor attributor-cgscc canonicalize-aliases coro-early
       cross-dso-cfi expand-variadics forceattrs globalsplit hotcoldsplit iroutliner
       lower-matrix-intrinsics memprof-context-disambiguation memprof-remove-attributes
       module-inline name-anon-globals norecurse-lto-inference openmp-opt partial-inliner
       pgo-icall-prom recompute-globalsaa simplify-type-tests wholeprogramdevirt""".split()
)

CHANGE_NOTHING = frozenset(
    {
        *("annotation-remarks", "no-op-cgscc", "no-op-function", "no-op-loop", "no-op-loopnest"),
        *("no-op-module", "print", "recompute-globalsaa", "require", "transform-warning", "verify"),
    }
)

# LLVM does not mark these as required, but no code can be generated while type tests are left.
LOWER_TYPE_TESTS = frozenset(
    {"lowertypetests", "drop-type-tests", "wholeprogramdevirt", "cross-dso-cfi"}
)
# Loop passes take this form for granted, so it is left out only where all later passes are.
LOOP_FORM = frozenset({"loop-simplify", "lcssa"})
# Instruction selection leaves markers that only this removes, and that cannot be assembled.
REMOVES_LIFETIMES = "stack-coloring"

NEED_MEMORY_SSA = frozenset({"licm", "lnicm"})
# Loop passes that cannot share an adaptor with those, as they do not keep it up to date.
DROP_MEMORY_SSA = frozenset(
    """canon-freeze loop-bound-split loop-idiom-vectorize loop-interchange loop-unroll-and-jam
       loop-unroll-full loop-versioning-licm""".split()
)
EDIT_CALLERS = frozenset({"argpromotion"})  # And so reach beyond the SCC that they run on.

# What these passes find out about the whole program. On a part of it they cannot, so graphpm finds
# it for them. Each is an analysis of scope `program` in the graph.
LIVENESS = "symbol-liveness"
READ_ONLY_VARIABLES = "read-only-variables"
INFERRED_ATTRIBUTES = "inferred-attributes"
PARAMETER_RANGES = "parameter-ranges"
PROMOTED_ARGUMENTS = "promoted-arguments"
PROGRAM_ANALYSES = {
    "globaldce": LIVENESS,
    "globalopt": READ_ONLY_VARIABLES,
    "function-attrs": INFERRED_ATTRIBUTES,
    "ipsccp": PARAMETER_RANGES,
    "argpromotion": PROMOTED_ARGUMENTS,
}

# After the last of these, no pass has a use for a copy of another module's function.
INLINERS = frozenset({"always-inline", "coro-annotation-elide", "inline", "module-inline"})

# What outlives a pass that keeps every block and edge.
CFG_ANALYSES = frozenset(
    {"block-freq", "branch-prob", "domfrontier", "domtree", "loops", "postdomtree", "regions"}
)

# Function passes never compute a module analysis, but use it if it is cached. LLVM reports no
# such use, so it cannot be observed. The keys are passes and analyses.
USES_IF_CACHED = {
    "aa": "globals-aa",
    **dict.fromkeys(
        (
            *("chr", "consthoist", "inline", "instcombine", "loop-load-elim", "loop-unroll"),
            *("loop-vectorize", "simple-loop-unswitch", "cg-profile"),
        ),
        "profile-summary",
    ),
}

# How a shard comes by a module analysis. One that is not listed keeps its stage whole.
CARRIED = frozenset({"globals-aa"})  # Computed on the whole module, and sent along.
RECOMPUTED = frozenset({"profile-summary"})  # Follows from the module flags, which shards have.


def placement(
    name: str, *, in_adaptor: bool, python: bool, fits_region: bool = False
) -> dict[str, list[str]]:
    """Where a pass may run besides the whole module, as attributes of its node in the graph.

    `runs_on` has "shard" if it does to a shard what it would do to that part of the module, and
    "region" if it may be given a region in place of the program. `unless` has the starts of the
    names of the features with which it needs the whole module after all. `fits_region` is for a
    Python pass.
    """
    if in_adaptor:
        fits_shard = python or name in FUNCTION_PASSES or name in CGSCC_PASSES
    else:
        fits_shard = name in MODULE_PASSES
    runs_on = ["shard"] * fits_shard + ["region"] * (fits_region if python else name in FIT_REGIONS)
    unless = MODULE_PASSES[name].unless if fits_shard and not in_adaptor else ()
    return {"runs_on": runs_on, "unless": list(unless)}


class PassFacts(NamedTuple):
    """All that a plan may count on about one pass."""

    name: str
    runs_on: tuple[str, ...]  # These two are from the pass's node: see `placement`.
    unless: tuple[str, ...]
    cost: int | None  # Roughly, and relative to other passes. None if it is not known.
    idle: bool  # Where it fits a shard, it does nothing at all.
    refines: bool  # It is one of REFINING.
    keeps_carried: bool  # It is one of KEEP_GLOBALS_AA.
    keeps_attributes: bool = False  # It is one of KEEP_ATTRIBUTES.
    only_always_inline: bool = False  # It touches only `alwaysinline` functions, and their callers.


@cache
def of_pass(
    name: str, runs_on: tuple[str, ...], unless: tuple[str, ...], *, in_module_stage: bool
) -> PassFacts:
    if in_module_stage:
        idle = name in MODULE_PASSES and not MODULE_PASSES[name].shardwise
        return PassFacts(
            name,
            runs_on,
            unless,
            None,
            idle,
            refines=False,
            keeps_carried=False,
            only_always_inline=name == "always-inline",
        )
    cost = FUNCTION_PASSES.get(name, CGSCC_PASSES.get(name))
    return PassFacts(
        name,
        runs_on,
        unless,
        cost,
        name in IDLE_CGSCC,
        name in REFINING,
        name in KEEP_GLOBALS_AA,
        name in KEEP_ATTRIBUTES,
    )
