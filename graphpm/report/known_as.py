"""What LLVM's abbreviations stand for, and its classes' names. So a search for "dominator" or for
`DominatorTreeAnalysis` finds `domtree`."""

from functools import cache

from graphpm.llvm import _native

_WORDS = {
    "aa": "alias analysis",
    "adce": "aggressive dead code elimination",
    "argpromotion": "argument promotion",
    "attrs": "attributes",
    "bdce": "bit-tracking dead code elimination",
    "cg": "call graph",
    "chr": "control height reduction",
    "callgraph": "call graph",
    "constmerge": "constant merging",
    "coro": "coroutine",
    "cse": "common subexpression elimination",
    "da": "dependence analysis",
    "dce": "dead code elimination",
    "deadargelim": "dead argument elimination",
    "domfrontier": "dominance frontier",
    "domtree": "dominator tree",
    "dse": "dead store elimination",
    "elim": "elimination",
    "freq": "frequency",
    "globaldce": "global dead code elimination",
    "globalopt": "global variable optimizer",
    "gvn": "global value numbering",
    "indvars": "induction variable simplification",
    "inferattrs": "infer attributes",
    "inline": "function inlining, the inliner",
    "instcombine": "instruction combining",
    "instsimplify": "instruction simplification",
    "ipsccp": "interprocedural sparse conditional constant propagation",
    "lcg": "lazy call graph",
    "lcssa": "loop-closed SSA",
    "licm": "loop invariant code motion",
    "loops": "loop info",
    "mem2reg": "promote memory to registers",
    "memcpyopt": "memcpy optimizer",
    "memdep": "memory dependence",
    "memoryssa": "memory SSA, MSSA",
    "mldst": "merged load and store",
    "postdomtree": "post-dominator tree",
    "prob": "probability",
    "sccp": "sparse conditional constant propagation",
    "simplifycfg": "simplify the control flow graph",
    "slp": "superword-level parallelism",
    "sroa": "scalar replacement of aggregates",
    "tailcallelim": "tail call elimination",
    "targetlibinfo": "target library info, TLI",
    "tbaa": "type-based alias analysis",
    "unroll": "unrolling",
    "vectorize": "vectorizer",
}
_NAMES = {
    "scalar-evolution": "scalar evolution, SCEV",
    "target-ir": "target transform info, TTI",
    "lazy-value-info": "lazy value info, LVI",
}


@cache
def classes() -> dict[str, str]:
    """The C++ class of each of LLVM's passes and analyses, by its name in a pipeline."""
    return {name: own for own, name in _native.pass_classes() if "<" not in own}


def known_as(name: str) -> str:
    """Empty if there is only the name itself."""
    words = name.split("-")
    spelled = " ".join(_WORDS.get(word, word) for word in words)
    meaning = _NAMES.get(name) or ("" if spelled == " ".join(words) else spelled)
    return "; ".join(filter(None, (meaning, classes().get(name))))
