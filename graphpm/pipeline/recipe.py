"""Everything from which a task builds LLVM's pass manager. It is plain data, and can travel."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from graphpm.llvm import _native
from graphpm.llvm.options import CHECKS, OF_OPT, WRITING
from graphpm.llvm.source import Source
from graphpm.llvm.target import Arrangement, PipelineSpec, PythonPassSpec, Target
from graphpm.passes import facts, registry
from graphpm.passes.points import PRE_BUILTIN_LINK
from graphpm.passes.tree import Pass, leaves, parse, unparse
from graphpm.pipeline.editing import Edit, Editor
from graphpm.pipeline.nesting import arrangement
from graphpm.python_passes.builtins import link_builtin_bitcode
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.declare import PythonPass
from graphpm.python_passes.plugins import load_native

CONTROL = ("fixpoint", "only")  # Adaptors that have the scope of what is in them.
_SCOPES = ("loop", "function", "cgscc", "module")

parsed = lru_cache(maxsize=256)(parse)
"""For a recipe's texts, which are looked at again and again."""


@dataclass(frozen=True)
class Extension:
    point: str
    text: str
    triple: str = ""  # A pattern, or the start of a triple. Empty for every target.

    def applies_to(self, triple: str) -> bool:
        return not self.triple or any(fnmatchcase(triple, self.triple + end) for end in ("", "-*"))


@dataclass(frozen=True)
class Recipe:
    text: str
    catalog: Catalog = field(default_factory=Catalog)
    extensions: tuple[Extension, ...] = ()
    offered: tuple[Extension, ...] = ()
    """Where plugins put their own passes. Naming such a pass anywhere else overrides that."""
    libraries: tuple[Source, ...] = ()
    native_plugins: tuple[Source, ...] = ()
    llvm_options: tuple[tuple[str, str], ...] = ()
    role: str = "compile"  # Or "pre-link", or "link".
    edits: tuple[Edit, ...] = ()
    tuning: tuple[str, ...] | None = None  # These two are as in optimizer.h.
    profile: tuple[str, str] = ("", "")

    @property
    def is_standard(self) -> bool:
        """Whether its text is that of lld's own pipeline."""
        return bool(re.fullmatch("lto<O.>", self.text)) and not self.edits

    @property
    def is_only_llds(self) -> bool:
        """Whether it has no pass at all that lld's own pipeline lacks."""
        return self.is_standard and not (self.python_passes or self.attached)

    def written(self) -> Iterator[Pass]:
        """Every pass that the user has named."""
        added = (*(e.text for e in self.extensions), *(e.passes for e in self.edits))
        for text in (self.text, *added):
            yield from _named_in(text)

    @cached_property
    def attached(self) -> tuple[Extension, ...]:
        named = (
            {n for item in self.written() for n in (item.name, item.text)} if self.offered else ()
        )
        return (*(own for own in self.offered if own.text not in named), *self.extensions)

    def runs(self, extension: Extension, triple: str) -> bool:
        """Whether one of the `attached` is for this target, and for this step of a build."""
        declared = extension not in self.extensions and self.catalog.find(Pass(extension.text))
        step = "link" if self.role == "link" else "compile"
        return extension.applies_to(triple) and (not declared or declared.during in ("", step))

    @property
    def python_passes(self) -> list[PythonPass]:
        """Those that are named or attached, for any target."""
        items = (*self.written(), *(Pass(extension.text) for extension in self.attached))
        return list(dict.fromkeys(filter(None, map(self.catalog.find, items))))

    @property
    def prepares_modules(self) -> bool:
        return bool(self.libraries) or any(e.point == PRE_BUILTIN_LINK for e in self.attached)

    @property
    def library_options(self) -> list[tuple[str, str]]:
        """Those of `llvm_options` that are libLLVM's or a plugin's."""
        return [option for option in self.llvm_options if option[0] not in OF_OPT]

    @property
    def opt_options(self) -> list[tuple[str, str]]:
        return [option for option in self.llvm_options if option[0] in OF_OPT]

    @property
    def verifies(self) -> bool:
        return "disable-verify" not in dict(self.llvm_options)

    @property
    def writes_for_lto(self) -> bool:
        return any(name in WRITING for name, _ in self.llvm_options)

    @property
    def whole_module_option(self) -> str | None:
        """One with which LLVM prints or counts as it goes. Then nothing is split or cached."""
        names, starts = (name for name, _ in self.llvm_options), ("print-", "debug-counter")
        return next((name for name in names if name in CHECKS or name.startswith(starts)), None)

    @property
    def codegen_hooks(self) -> list[str]:
        """The C++ plugins to call before code generation, as `llc` does. lld calls none."""
        plugins = load_native(self.native_plugins) if self.role != "link" else ()
        return [plugin.path for plugin in plugins if plugin.has_codegen_hook]

    def with_plugins_of(self, other: "Recipe") -> "Recipe":
        return replace(
            self,
            catalog=Catalog([*self.catalog.members, *other.catalog.members]),
            offered=tuple(dict.fromkeys(self.offered + other.offered)),
            native_plugins=tuple(dict.fromkeys(self.native_plugins + other.native_plugins)),
        )

    def fresh(self, **changes: object) -> "Recipe":
        """For a new run, whose workers must see the passes' variables as they are by then."""
        return replace(self, catalog=Catalog(self.catalog.members), **changes)  # type: ignore[arg-type]

    def configure(self, module: _native.IRModule) -> None:
        load_native(self.native_plugins)
        module.use_options(self.library_options)

    def load(self, module: _native.IRModule, target: Target) -> None:
        self.configure(module)
        module.load_pipeline(self.for_llvm(target), target)

    def describe(self, target: Target) -> tuple[Pass, ...]:
        return _described(self.for_llvm(target), target, tuple(self.library_options))

    def editor(self, target: Target) -> Editor:
        """With its edits applied."""
        spec, options = self._unedited(target.triple), tuple(self.library_options)
        own = _described(spec, target, options)

        def describe(text: str) -> tuple[Pass, ...]:
            return _described(spec._replace(edited=Arrangement((text,))), target, options)[
                len(own) :
            ]

        editor = Editor(own, describe)
        for edit in self.edits:
            editor.apply(edit)
        return editor

    def for_llvm(self, target: Target) -> PipelineSpec:
        return _edited(self, target) if self.edits else self._unedited(target.triple)

    def _unedited(self, triple: str) -> PipelineSpec:
        passes = parsed(self.text)
        # LLVM takes a pipeline's scope from its first pass, and knows only its own passes' scopes.
        texts = [
            adapted(passes, self.catalog)
            if passes and (self.catalog.find(passes[0]) or passes[0].name in CONTROL)
            else self.text
        ]
        placed = any(item.name == link_builtin_bitcode.name for item in self.written())
        if self.libraries and not placed and self.role != "link":
            texts.insert(0, link_builtin_bitcode.name)
        link_time = "never" if self.role == "pre-link" else ""
        if self.role == "link" and [item.name for item in passes] != ["lto"]:
            link_time = "around"
        extensions = [
            (extension.point, extension.text)
            for extension in self.attached
            if self.runs(extension, triple)
            and (extension.point, self.role) != (PRE_BUILTIN_LINK, "link")
        ]
        python = [
            PythonPassSpec(p.name, p.scope, p.required, p.is_policy)
            for p in self.catalog.passes.values()
        ]
        return PipelineSpec(
            tuple(filter(None, texts)),
            tuple(extensions),
            tuple(python),
            tuple(plugin.path for plugin in load_native(self.native_plugins)),
            link_time,
            tuning=self.tuning,
            profile=self.profile,
            opt_options=tuple(self.opt_options),
        )


@lru_cache(maxsize=64)
def _edited(recipe: Recipe, target: Target) -> PipelineSpec:
    editor = recipe.editor(target)
    edited = Arrangement(tuple(editor.spares), *arrangement(editor.row))
    return recipe._unedited(target.triple)._replace(edited=edited)


@lru_cache(maxsize=256)
def _described(
    spec: PipelineSpec, target: Target, options: tuple[tuple[str, str], ...]
) -> tuple[Pass, ...]:
    def convert(node: _native.PassNode) -> Pass:
        children = tuple(map(convert, node.children))
        return Pass(node.text, children, node.scope, node.point or None, node.guard or None)

    return tuple(map(convert, _native.describe(spec, target, options)))


@lru_cache(maxsize=256)
def _named_in(text: str) -> tuple[Pass, ...]:
    return tuple(leaf.item for leaf in leaves(parsed(text)))


def adapted(passes: Sequence[Pass], catalog: Catalog) -> str:
    """The passes inside the adaptors that let them stand among module passes."""

    def scope(item: Pass) -> str:
        if declared := catalog.find(item):
            return declared.scope
        if item.name in CONTROL:
            wider = any(scope(child) in ("cgscc", "module") for child in item.children)
            return "module" if wider else "function"
        if item.name in ("require", "invalidate"):
            return registry.analyses().get(item.parameters, "module")
        return registry.ADAPTORS.get(item.name) or registry.passes().get(item.name, "module")

    widest, text = max(map(scope, passes), key=_SCOPES.index), unparse(passes)
    if widest == "loop":
        memory_ssa = any(item.name in facts.NEED_MEMORY_SSA for item in passes)
        return f"function({'loop-mssa' if memory_ssa else 'loop'}({text}))"
    return text if widest == "module" else f"{widest}({text})"
