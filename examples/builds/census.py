"""Adds a line to the file $CENSUS for each link: the functions that the whole program defines."""

import os
from pathlib import Path

import graphpm as gp


@gp.module_pass(at="full-link-time-optimization-early")
def census(module: gp.ir.Module) -> None:
    """Mangled names are only counted."""
    names = sorted(fn.name for fn in module.functions if not fn.is_declaration)
    plain = [name for name in names if not name.startswith(("_Z", "_R"))]
    with Path(os.environ["CENSUS"]).open("a") as file:
        print(*plain, *(["and mangled names"] if plain != names else []), file=file)
