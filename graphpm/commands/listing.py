"""The table that `graphpm passes` prints."""

from collections.abc import Sequence

from graphpm.passes import registry
from graphpm.passes.points import POINTS
from graphpm.python_passes import plugins
from graphpm.python_passes.builtins import link_builtin_bitcode
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.declare import PythonPass
from graphpm.python_passes.llvm_analyses import built_in

Row = tuple[str, str, str]


def listing(paths: Sequence[str]) -> str:
    declared = [*plugins.load(paths)[0], *plugins.installed(), link_builtin_bitcode, *built_in()]
    catalog = Catalog(declared)
    sections: dict[str, list[Row]] = {
        "Python passes": [_row(p) for p in catalog.members if isinstance(p, PythonPass)],
        "Python analyses": [(a.name, a.scope, a.help) for a in catalog.analyses.values()],
        "Extension points": [(name, *about) for name, about in POINTS.items()],
        **{
            f"LLVM's {kind}": [
                (name, scope, f"<{parameters}>" if parameters else "")
                for name, scope, parameters in sorted(registry.entries(kind))
            ]
            for kind in ("passes", "analyses")
        },
    }
    return "\n\n".join(
        "\n".join(
            [f"{title}:", *(f"  {n:34} {scope:9} {text}".rstrip() for n, scope, text in rows)]
        )
        for title, rows in sections.items()
    )


def _row(declared: PythonPass) -> Row:
    options = f"<{'; '.join(map(str, declared.options))}>" if declared.options else ""
    attached = f"Attached at {', '.join(declared.at)}." if declared.at else ""
    return declared.name, declared.scope, " ".join(filter(None, (declared.help, options, attached)))
