"""`Pipeline`: the public face of parsing, expanding, drawing and running."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from graphpm.api.options import Options, RunArguments, check_choice
from graphpm.api.result import Module, Result
from graphpm.engine.modules import run_each
from graphpm.errors import Error
from graphpm.graph.dag import Graph
from graphpm.llvm import _native
from graphpm.llvm.options import parse_llvm_options
from graphpm.llvm.source import Source, StrPath
from graphpm.llvm.target import Target
from graphpm.observe.unused import report_never_fired
from graphpm.passes.points import point_named
from graphpm.passes.tree import Pass, parse
from graphpm.pipeline import copies, expansion, node_ids
from graphpm.pipeline.editing import MOVES, Edit
from graphpm.pipeline.recipe import Extension, Recipe, adapted, parsed
from graphpm.pipeline.text import resolve, split, text_of
from graphpm.python_passes.builtins import link_builtin_bitcode, read_library
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.control import Piece
from graphpm.python_passes.declare import Declared
from graphpm.python_passes.plugins import Plugin, load
from graphpm.tasks.job import graph_of

if TYPE_CHECKING:
    from networkx import DiGraph


class CompileArguments(RunArguments, total=False):
    """The options that choose a target. `link` does not take them, as it asks clang."""

    triple: str
    """The target triple to use in place of the module's own, as `-mtriple` gives it."""
    cpu: str
    """The target's processor, as `-mcpu` gives it."""
    features: str
    """The target's features, as `-mattr` gives them: `"+avx2,-sse4a"`."""
    relocation_model: str | None
    """Either `"static"` or `"pic"`. By default it is `"pic"` if the module has a PIC level."""
    codegen_level: int
    """The optimization level of code generation, from 0 to 3. It is 2 by default, whatever the
    pipeline is."""


Item = TypeVar("Item")


class Pipeline:
    """A sequence of passes to run. It is an immutable value, so each edit gives a new pipeline.

    Each of `passes` is text as for `opt -passes=`, or a Python pass. `plugins` makes passes known
    by name, and each plugin is a `.py` file, a C++ plugin, the name of an installed plugin, an
    imported module or a single pass. `builtin_bitcode` names libraries from which each module gets
    the definitions that it needs. `llvm_options` are LLVM's own options, such as
    `"-inline-threshold=500"`, and they reach no other pipeline.

    `str()` gives a text that runs the same, with the pipeline's extensions and edits. A pipeline
    can be pickled, with its Python passes, and equals its copy.
    """

    __slots__ = ("_by_id", "_recipe")

    def __init__(
        self,
        *passes: Piece,
        plugins: Iterable[Plugin] = (),
        builtin_bitcode: Iterable[StrPath] = (),
        llvm_options: Iterable[str] = (),
    ) -> None:
        declared, native = load(several(plugins, "plugins"))
        libraries = tuple(map(read_library, several(builtin_bitcode, "libraries")))
        catalog = Catalog([*declared, link_builtin_bitcode])
        offered = tuple(Extension(*one) for one in catalog.offers())
        options = parse_llvm_options(several(llvm_options, "options"))
        empty = Recipe("", catalog, (), offered, libraries, tuple(native), options)
        self._recipe = _with_passes(empty, passes)
        self._by_id = _edited_by_occurrence(
            self._recipe
        )  # The names of the passes that were edited so.
        expansion.validate(self._recipe)

    @classmethod
    def from_graph(
        cls,
        graph: "DiGraph[Any] | StrPath",
        *,
        plugins: Iterable[Plugin] = (),
        builtin_bitcode: Iterable[StrPath] = (),
        llvm_options: Iterable[str] = (),
    ) -> "Pipeline":
        """The pipeline of a networkx graph that you have edited or built, or of a graph's JSON
        file.

        Only the graph's passes and its order edges count. A file holds no code, so give its plugins
        and builtin libraries again here. docs/graphs.md has the rules.
        """
        from graphpm.api.from_graph import recipe_of  # A small run does without networkx.

        given = cls(plugins=plugins, builtin_bitcode=builtin_bitcode, llvm_options=llvm_options)
        recipe = recipe_of(
            graph, given._recipe, lambda base, text: cls._of(base)._with_text(text)._recipe
        )
        return cls._of(recipe, _edited_by_occurrence(recipe))

    def extended(self, *, triple: str = "", **points: Piece | Sequence[Piece]) -> "Pipeline":
        """A pipeline that also has passes at extension points, as in
        `extended(optimizer_last=census)`.

        Each keyword names a point, with underscores for its dashes. `triple` limits these passes to
        some targets: it is the start of a triple, such as `"amdgcn"`, or a pattern, such as
        `"*-linux-*"`. docs/extension-points.md lists the points.
        """
        recipe = self._recipe
        for name, given in points.items():
            pieces = [given] if isinstance(given, Piece) else given
            texts, catalog = resolve(pieces, recipe.catalog.members)
            added = tuple(Extension(point_named(name), text, triple) for text in texts)
            recipe = replace(recipe, catalog=catalog, extensions=recipe.extensions + added)
        for name in sorted(self._by_id):  # Extensions go in first, and edits count occurrences.
            unedited = (replace(one, edits=()) for one in (self._recipe, recipe))
            if len({node_ids.names(one, _target(None)).count(name) for one in unedited}) > 1:
                raise Error(f"this would move the '{name}' that was edited by its id: extend first")
        return self._of(recipe, self._by_id)

    def inserting(
        self, *passes: Piece, before: str = "", after: str = "", occurrence: int | None = None
    ) -> "Pipeline":
        """A pipeline that has these passes `before` or `after` each pass of some name.

        The name is looked up in the expanded pipeline, so it finds the `gvn` inside `default<O2>`.
        `occurrence` picks one of the matches, counted from zero. So does a node's id from
        `graph()`, such as `"53:gvn"`, in place of the name.

        An edit by id is stored as a name and an occurrence, which is how it applies to other
        targets. An id that you take from a graph, even an edited pipeline's, keeps meaning the same
        pass whatever edits follow. One that you type as a string is looked up in the unedited
        pipeline, and then after each edit in turn, for this machine's target: the first that has a
        pass of that name at that position decides. It is an error if none has, or if an earlier
        edit has removed or replaced the pass. The numbers depend on the version of LLVM, and
        `extended` changes them, so call it before you take any ids.
        """
        if bool(before) == bool(after):
            raise Error("give either before= or after=")
        return self._edited("before" if before else "after", before or after, occurrence, passes)

    def without(self, name: str, *, occurrence: int | None = None) -> "Pipeline":
        """A pipeline that lacks each pass of that name. The name and `occurrence` are as for
        `inserting`."""
        return self._edited("replace", name, occurrence, ())

    def replacing(self, name: str, *passes: Piece, occurrence: int | None = None) -> "Pipeline":
        """A pipeline that has these passes in place of each pass of that name. The name and
        `occurrence` are as for `inserting`."""
        return self._edited("replace", name, occurrence, passes)

    def _edited(
        self, action: str, name: str, occurrence: int | None, passes: Sequence[Piece]
    ) -> "Pipeline":
        if occurrence is not None and not (hasattr(occurrence, "__index__") and occurrence >= 0):
            raise Error(f"occurrences count from zero, and {occurrence!r} is none")
        if not isinstance(name, str):
            raise Error(f"an edit takes a pass's name or its id in the graph, not {name!r}")
        texts, catalog = resolve(passes, self._recipe.catalog.members)
        edit = Edit(action, name, -1 if occurrence is None else occurrence, ",".join(texts))
        recipe = _with_edit(replace(self._recipe, catalog=catalog), edit)
        by_id = {recipe.edits[-1].name} if node_ids.is_id(name) else set()
        return self._of(recipe, self._by_id | by_id)

    def _with_text(self, text: str) -> "Pipeline":
        """Other passes, with the same plugins and extensions."""
        return self._of(_with_passes(self._recipe, [text]))

    @classmethod
    def _of(cls, recipe: Recipe, by_id: frozenset[str] = frozenset()) -> "Pipeline":
        expansion.validate(recipe)
        pipeline = cls.__new__(cls)
        pipeline._recipe, pipeline._by_id = recipe, by_id
        return pipeline

    @property
    def passes(self) -> tuple[Pass, ...]:
        """The tree of passes as it was written, in which `default<O2>` is one node."""
        return parse(self._recipe.text)

    def expand(self, triple: str | None = None) -> tuple[Pass, ...]:
        """The tree of individual passes that LLVM builds for a target, by default this machine.

        The tree describes the passes, but its text cannot rebuild them, because LLVM prints neither
        the inliner's thresholds nor several other options.
        """
        return expansion.expand(self._recipe, _target(triple))

    def graph(self, triple: str | None = None) -> Graph:
        """The pipeline's graph of passes and analyses for a target, by default this machine.

        Its edges say what may happen in a run, while those of `Result.graph` say what did.
        docs/formats.md lists the attributes of its nodes and edges.
        """
        from networkx import relabel_nodes  # A small run does without networkx.

        from graphpm.report import notebook

        recipe, target = self._recipe, _target(triple)
        graph = graph_of(recipe, target).to_networkx()
        if recipe.edits or target != _target(None):
            ids = {node: node_ids.NodeId.of(node, recipe, target) for node in graph}
            graph = relabel_nodes(graph, ids)
        return notebook.drawable(graph)

    def run(
        self, module: Module | StrPath, *, emit: str = "bc", **options: Unpack[CompileArguments]
    ) -> Result:
        """Runs the pipeline on one module, which is a `Module` or the path of a file.

        `emit` is the form of the output: `"bc"` for bitcode, `"ll"` for text, `"obj"` for an object
        file or `"asm"` for assembly. It takes the keyword options of every run, and those of the
        target.
        """
        return self.run_all([module], emit=emit, **options)[0]

    def run_all(
        self,
        modules: Iterable[Module | StrPath],
        *,
        emit: str = "bc",
        **options: Unpack[CompileArguments],
    ) -> list[Result]:
        """Runs the pipeline on each module alone, as `run` does, and gives a result for each. The
        modules share one set of workers, and the results share one trace."""
        return self._run_all(modules, emit, options)

    def _run_all(
        self,
        modules: Iterable[Module | StrPath],
        emit: str,
        options: CompileArguments,
        later: Sequence[Recipe] = (),
        *,
        in_build: bool = False,
    ) -> list[Result]:
        """`later` will run on the results, so an extension point may yet fire in those."""
        target, settings = take_target(emit, options), Options.of(options)
        job = settings.job(self._recipe.fresh(), emit, target)
        inputs = as_inputs(modules)
        with settings.start() as run:
            run.expect("optimizing", len(inputs))
            finished = run_each(run, job, inputs)
        targets = {job.optimizer_target(output.triple) for output, _ in finished}
        is_ir = emit in ("bc", "ll")
        report_never_fired([job.recipe, *later], targets, in_build=in_build, link_may_follow=is_ir)
        return [
            Result(log.module, output.data, job, output.triple, [log], run.trace)
            for output, log in finished
        ]

    def _repr_html_(self) -> str:
        from graphpm.report import notebook

        return notebook.frame(self.graph())

    def __str__(self) -> str:
        return text_of(self._recipe)

    def __repr__(self) -> str:
        if any(edit.action in MOVES for edit in self._recipe.edits):  # No method makes those.
            return f"Pipeline({str(self)!r})"
        extended = "".join(
            f".extended({one.point.replace('-', '_')}={one.text!r})"
            for one in self._recipe.attached
        )
        edits = "".join(map(_as_call, self._recipe.edits))
        return f"Pipeline({self._recipe.text!r}){extended}{edits}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and copies.are_equal(self._recipe, other._recipe)

    def __hash__(self) -> int:
        return hash(copies.outline(self._recipe))

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, (copies.pack(self._recipe), sorted(self._by_id))

    def __copy__(self) -> "Pipeline":
        return self

    def __deepcopy__(self, _: object) -> "Pipeline":
        return self


def _unpickle(packed: bytes, by_id: Iterable[str]) -> Pipeline:
    """Users' pickles have this function's name."""
    pipeline = Pipeline.__new__(Pipeline)
    pipeline._recipe, pipeline._by_id = copies.unpack(packed), frozenset(by_id)
    return pipeline


def _edited_by_occurrence(recipe: Recipe) -> frozenset[str]:
    return frozenset(edit.name for edit in recipe.edits if edit.occurrence >= 0)


def _as_call(edit: Edit) -> str:
    only = "" if edit.occurrence < 0 else f", occurrence={edit.occurrence}"
    if edit.action != "replace":
        return f".inserting({edit.text!r}, {edit.action}={edit.name!r}{only})"
    if edit.text:
        return f".replacing({edit.name!r}, {edit.text!r}{only})"
    return f".without({edit.name!r}{only})"


def take_target(emit: str, options: CompileArguments) -> Target:
    """Leaves only the options of every run in `options`."""
    target = Target(
        _normalized(options.pop("triple", "")),
        options.pop("cpu", ""),
        options.pop("features", ""),
        options.pop("relocation_model", None) or "",
        options.pop("codegen_level", 2),
    )
    check_choice("emit", emit, ("bc", "ll", "obj", "asm"))
    check_choice("the relocation model", target.relocation or "pic", ("static", "pic"))
    check_choice("the code generation level", target.level, range(4))
    return target


def _with_passes(recipe: Recipe, passes: Sequence[Piece]) -> Recipe:
    """Other passes and edits, with the same plugins and extensions."""
    texts, catalog = resolve(passes, recipe.catalog.members)
    texts, changes = split(texts, catalog.passes)
    if len(texts) > 1:
        texts = [adapted(parsed(text), catalog) for text in texts]
    added = tuple(one for one in changes if isinstance(one, Extension))
    recipe = replace(
        recipe,
        text=",".join(texts),
        catalog=catalog,
        extensions=recipe.extensions + added,
        edits=(),
    )
    for edit in (one for one in changes if isinstance(one, Edit)):
        recipe = _with_edit(recipe, edit)
    return recipe


def _with_edit(recipe: Recipe, edit: Edit) -> Recipe:
    if node_ids.is_id(edit.name):
        if edit.occurrence >= 0:
            raise Error(f"'{edit.name}' is one pass already, so it takes no occurrence")
        name, occurrence = node_ids.resolve(edit.name, recipe, _target(None))
        edit = edit._replace(name=name, occurrence=occurrence)
    return replace(recipe, edits=(*recipe.edits, edit._replace(name=f"{edit.name}")))


def several(given: Iterable[Item], what: str) -> Iterable[Item]:
    if isinstance(given, str | os.PathLike | Module | Pipeline | Declared | ModuleType):
        raise Error(f"expected a list of {what}, not just {given!r}")
    return given


def as_inputs(modules: Iterable[Module | StrPath]) -> list[Source | StrPath]:
    return [m._source if isinstance(m, Module) else m for m in several(modules, "inputs")]


def _normalized(triple: str) -> str:
    return _native.parse_triple(triple).normalized if triple else ""


def _target(triple: str | None) -> Target:
    return Target(_native.host_triple() if triple is None else _normalized(triple))
