"""Reports on the whole program, after link-time optimization and before code generation.

graphpm link *.o -load-pass-plugin=examples/whole_program_report.py -o program
"""

import networkx as nx

import graphpm as gp


@gp.module_pass(
    requires=[gp.analyses.call_graph], required=True, at="full-link-time-optimization-last"
)
def whole_program_report(module: gp.ir.Module, calls: "nx.DiGraph[str]") -> None:
    """Prints the call graph, the unreachable functions and the recursion."""
    defined = calls.subgraph(name for name in calls if calls.nodes[name]["defined"])
    for name in sorted(defined):
        print(f"{name} -> {', '.join(sorted(calls[name])) or '(nothing)'}")

    roots = {
        name for name, about in defined.nodes(data=True) if name == "main" or about["address_taken"]
    }
    reached = roots.union(*(nx.descendants(defined, root) for root in roots))
    print("unreachable from main:", *sorted(set(defined) - reached))

    for group in sorted(map(sorted, nx.strongly_connected_components(defined))):
        if len(group) > 1 or defined.has_edge(group[0], group[0]):
            print("recursion:", *group)
