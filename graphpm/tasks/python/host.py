"""Runs Python's passes and analyses when LLVM's pass manager comes to them."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from graphpm import ir
from graphpm.errors import Error, explain
from graphpm.llvm import _native
from graphpm.llvm.source import ModuleError, PassFailure
from graphpm.observe.watcher import this_task
from graphpm.passes.tree import Pass
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes import records
from graphpm.python_passes.builtins import link_builtin_bitcode
from graphpm.python_passes.catalog import AnyAnalysis, Catalog
from graphpm.python_passes.declare import CFG, Declared, PythonPass
from graphpm.python_passes.inlining import CallSite
from graphpm.python_passes.program import ProgramAnalysis, ProgramResult, pack_result, unpack_result
from graphpm.python_passes.records import Record
from graphpm.python_passes.units import unit_of
from graphpm.schedulers.callers_files import local_path
from graphpm.serialization.trace import PassRun
from graphpm.tasks.python.function_results import FunctionResults, ResultCache
from graphpm.tasks.python.lost_changes import ChangeDetector

Answer = TypeVar("Answer")

_ANALYSES_READ = "an analysis cannot edit the IR; use a pass"


class _Explained(Error):
    """Already says which pass or analysis failed, and where."""


class Host:
    """Serves one module or shard, for as long as that stays in one worker's memory."""

    def __init__(self, recipe: Recipe, module: _native.IRModule, *, audit: bool = False) -> None:
        self.states: dict[str, bytes] = {}
        """What the initializers returned, by their passes' text."""
        self.values: dict[str, bytes] = {}
        """The results of module and program analyses, by name."""
        self.looked_up: dict[tuple[str, bytes], ProgramResult] = {}
        """Those of program analyses that passes have been given."""
        self._records: list[Record] = []
        self._computed: defaultdict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._invalidated: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._seconds: defaultdict[int, defaultdict[str, float]]
        self._seconds = defaultdict(lambda: defaultdict(float))
        self._recipe, self._catalog, self.module = recipe, recipe.catalog, module
        self._audit = audit
        self._cache = ResultCache(recipe.catalog, self._note_dropped)
        self._changes = ChangeDetector()
        self._configured: dict[str, tuple[Pass, PythonPass, dict[str, Any]]] = {}
        self._failure: BaseException | None = None
        self._failed = ""  # The text of the pass.

    @contextmanager
    def serving(self) -> Iterator[Callable[[str, _native.Visit], bool | None]]:
        """Gives what the bridge calls for each Python pass."""
        with self._raising():
            yield partial(self._guard, self._run)
        self._changes.check()
        self._changes.check_unpacked()
        if self._cache:
            self._cache.end(self.module.ended_stamps())

    def read(self, action: Callable[[_native.Visit], Answer], reason: str) -> Answer:
        """Calls `action` on the whole module, outside of any pass. `reason` refuses an edit."""
        answers = []

        def visit(_: str, visit: _native.Visit) -> bool:
            answers.append(visit.read_only(reason, None, lambda: action(visit)))
            return False

        with self._raising():
            self.module.visit(partial(self._guard, visit))
        return answers[0]

    def analyze(self, analysis: AnyAnalysis) -> bytes:
        """A module or program analysis, given that `values` has those that it needs."""
        if analysis.scope == "program":
            return reduce(self._catalog, analysis, [self.map(analysis, definitions)], self.values)

        def compute(visit: _native.Visit) -> bytes:
            with in_user_code(f"analysis '{analysis.name}'"):
                return records.pack(analysis.function(visit.module, *self._given(analysis, visit)))

        self._watch(f"analysis '{analysis.name}'", analysis, may_be_sent=True)
        value = self.read(compute, _ANALYSES_READ)
        self._changes.check()
        self._changes.check_unpacked()
        return value

    def map(
        self, analysis: AnyAnalysis, choose: Callable[[ir.Module], Iterable[ir.Global]]
    ) -> bytes:
        """The values of a program analysis's maps for the chosen definitions."""
        of_variables = cast(ProgramAnalysis, analysis).steps.get("variables")

        def value(symbol: ir.Global, visit: _native.Visit) -> object:
            if not isinstance(symbol, ir.Function):
                assert of_variables
                with in_user_code(f"analysis '{analysis.name}' on variable '{symbol.name}'"):
                    return visit.map(_ANALYSES_READ, symbol, partial(of_variables, symbol))
            given = list(self._given(analysis, visit, symbol))
            with in_user_code(f"analysis '{analysis.name}' on function '{symbol.name}'"):
                return visit.map(_ANALYSES_READ, symbol, partial(analysis.function, symbol, *given))

        def compute(visit: _native.Visit) -> bytes:
            chosen = (
                one
                for one in choose(visit.module)
                if isinstance(one, ir.Function) or (of_variables and is_mapped(one))
            )
            values = {one.symbol: value(one, visit) for one in chosen}
            with in_user_code(f"analysis '{analysis.name}'"):
                return records.pack(values)

        def code() -> list[Declared]:
            second = [replace(analysis, function=of_variables)] if of_variables else []
            return [*self._catalog.runs_with(analysis), *second]

        self._changes.watch(f"analysis '{analysis.name}'", code, may_be_sent=True)
        packed = self.read(compute, _ANALYSES_READ)
        self._changes.check()
        self._changes.check_unpacked()
        return packed

    def report(self, runs: list[PassRun]) -> list[Record]:
        """Adds what has happened to Python's analyses to `runs`, and gives up the records."""
        for run in runs:
            # A module analysis has no pass of its own. What it asked for counts as its user's.
            for_analysis = len(runs) == 1 and not run.runs
            for index in list(self._computed) if for_analysis else [run.index]:
                for (asker, name), count in self._computed.pop(index, Counter()).items():
                    run.computed.setdefault(asker, {})[name] = count
                run.analysis_seconds.update(self._seconds.pop(index, {}))
            run.invalidated.update(self._invalidated[run.index])
        self._computed.clear()
        self._seconds.clear()
        self._invalidated.clear()
        emitted, self._records = self._records, []
        return emitted

    def forget(self, analysis: AnyAnalysis, culprit: int) -> None:
        """Drops a module analysis, and the function analyses that rest on it."""
        del self.values[analysis.name]
        this_task.watcher.analysis("invalidated", analysis.name, None)
        for results in self._cache.all():
            self._cache.drop(results, culprit, lambda a: analysis not in self._catalog.needs(a))

    @contextmanager
    def _raising(self) -> Iterator[None]:
        try:
            yield
        except _native.LLVMError:
            if isinstance(self._failure, Error):
                # Linking builtins fails for bad input, and not for a bad pass.
                kind = ModuleError if self._failed == link_builtin_bitcode.name else PassFailure
                raise kind(str(self._failure)) from self._failure.__cause__
            if self._failure:
                raise self._failure from None
            raise

    def _guard(
        self, action: Callable[[str, _native.Visit], bool], text: str, visit: _native.Visit
    ) -> bool | None:
        """An exception cannot pass through LLVM, so it waits here."""
        try:
            return action(text, visit)
        except BaseException as problem:
            self._failure, self._failed = problem, text
            return None

    def _run(self, text: str, visit: _native.Visit) -> bool:
        if text not in self._configured:
            item = Pass(text)
            declared = self._catalog.find(item)
            assert declared
            given = self._catalog.options(item)
            paths = {name: local_path(v) for name, v in given.items() if isinstance(v, Path)}
            self._configured[text] = item, declared, given | paths
        item, declared, options = self._configured[text]
        if item.name == "require" and declared.scope == "module":
            return False  # The analysis has been computed before the stage.
        if declared.scope == "module" and not declared.is_policy:
            self._changes.check()  # This one may be free to change what the others only read.
        self._watch(f"pass '{text}'", declared, may_be_sent=declared.scope != "module")
        if declared.is_policy:
            return self._ask(declared, text, options, visit)
        functions = visit.functions
        name = min(function.name for function in functions) if functions else ""
        with in_user_code(f"pass '{text}'" + (f" on function '{name}'" if functions else "")):
            arguments = [unit_of(declared.scope, visit), *self._given(declared, visit)]
            if declared.takes_state:
                arguments.append(self._state(declared, text))
            if self._audit:
                self._compute_claimed(declared, visit, functions)
            answer = self._call(declared, arguments, options, Record(visit.index, name, text, b""))
            if answer is False and visit.edited:
                raise Error("it edited the IR and returned False")
            changed = bool(answer) or visit.edited
            if changed:
                visit.finish(CFG in declared.preserves)
            if changed or item.name == "invalidate":
                self._invalidate(item, visit, functions)
        return changed

    def _watch(self, culprit: str, user: Declared, *, may_be_sent: bool) -> None:
        needs = partial(self._catalog.runs_with, user)
        self._changes.watch(culprit, needs, may_be_sent=may_be_sent)

    def _ask(
        self, policy: PythonPass, text: str, options: dict[str, Any], visit: _native.Visit
    ) -> bool:
        if not visit.question:
            return False
        site = CallSite(*visit.question)
        name = site.caller.name
        with in_user_code(f"inlining policy '{text}' on a call from '{name}'"):
            arguments = [site, self._state(policy, text)] if policy.takes_state else [site]
            answer = self._call(policy, arguments, options, Record(visit.index, name, text, b""))
        return site.advised if answer is None else answer

    def _call(
        self,
        declared: PythonPass,
        arguments: Iterable[object],
        options: dict[str, Any],
        blank: Record,
    ) -> bool | None:
        records.sink.take = lambda data: self._records.append(blank._replace(data=data))
        try:
            answer = declared.function(*arguments, **options)
        finally:
            records.sink.take = None
        if answer is None or isinstance(answer, bool):
            return answer
        question = "to inline" if declared.is_policy else "it changed the IR"
        raise Error(f"it returned {answer!r}, and not whether {question}")

    def _state(self, declared: PythonPass, text: str) -> object:
        if declared.name == link_builtin_bitcode.name:
            return self._recipe.libraries
        if text not in self.states:
            raise Error("it has a parameter that neither an analysis nor an initializer fills")
        return self._changes.unpack(
            f"the state from the initializer of '{text}'", self.states[text]
        )

    def _given(
        self, user: Declared, visit: _native.Visit, function: ir.Function | None = None
    ) -> Iterator[object]:
        """The results of what `user` requires."""
        asker = "" if isinstance(user, PythonPass) else user.name
        for analysis in self._catalog.requires[user]:
            if analysis.scope == "module":
                name = f"the result of the analysis '{analysis.name}'"
                yield self._changes.unpack(name, self.values[analysis.name])
            elif analysis.scope == "program":
                yield self._program_result(analysis.name)
            elif user.scope in ("function", "loop", "program"):
                yield self._result(analysis, asker, visit, function or visit.functions[0])
            else:
                yield ByFunction(partial(self._result, analysis, asker, visit))

    def _program_result(self, name: str) -> ProgramResult:
        if (key := (name, self.values[name])) not in self.looked_up:
            unpack = partial(self._changes.unpack, f"the result of the analysis '{name}'")
            self.looked_up[key] = ProgramResult(self.values[name], unpack)
        return self.looked_up[key]

    def _results(self, visit: _native.Visit, function: ir.Function) -> FunctionResults:
        stamps = visit.stamps(function)
        self._cache.end(self.module.ended_stamps())
        return self._cache.of(function, stamps)

    def _result(
        self, analysis: AnyAnalysis, asker: str, visit: _native.Visit, function: ir.Function
    ) -> object:
        results = self._results(visit, function)
        if self._audit and results.changed_by is not None:
            results.changed_by = None
            if wrong := self._first_wrong(results, visit):
                raise Error(
                    f"audit: analysis '{wrong.name}' claims to read only the CFG, but its result "
                    f"for '{function.name}' changed while the CFG did not"
                )
        if analysis not in results.values:
            this_task.watcher.analysis("computed", analysis.name, results.name)
            given = list(self._given(analysis, visit, function))
            start = time.perf_counter()
            results.values[analysis] = self._compute(analysis, visit, function, given)
            self._seconds[visit.index][analysis.name] += time.perf_counter() - start
            self._computed[visit.index][asker, analysis.name] += 1
        return results.values[analysis]

    def _compute(
        self,
        analysis: AnyAnalysis,
        visit: _native.Visit,
        function: ir.Function,
        given: Iterable[object],
    ) -> object:
        arguments = [function, *given]
        take, records.sink.take = records.sink.take, None
        try:
            with in_user_code(f"analysis '{analysis.name}' on function '{function.name}'"):
                return visit.read_only(
                    _ANALYSES_READ, function, lambda: analysis.function(*arguments)
                )
        finally:
            records.sink.take = take

    def _invalidate(self, item: Pass, visit: _native.Visit, functions: list[ir.Function]) -> None:
        if not self._cache:
            return
        self._cache.end(self.module.ended_stamps())
        for results in [self._results(visit, f) for f in functions] or self._cache.all():
            self._cache.drop(results, visit.index, lambda a: self._catalog.survives(a, item))
            if self._audit and (wrong := self._first_wrong(results, visit)):
                raise Error(
                    f"audit: it claims to preserve '{wrong.name}', but changed that analysis's "
                    f"result for '{results.function.name}'"
                )

    def _compute_claimed(
        self, declared: PythonPass, visit: _native.Visit, functions: list[ir.Function]
    ) -> None:
        """So that a false claim shows whether or not an earlier pass left the result cached."""
        for analysis in self._catalog.preserves.get(declared, ()):
            needs = (analysis, *self._catalog.needs(analysis))
            if all(one.scope == "function" for one in needs):
                for function in functions or [f for f in visit.module.functions if f.blocks]:
                    self._result(analysis, "", visit, function)

    def _first_wrong(self, results: FunctionResults, visit: _native.Visit) -> AnyAnalysis | None:
        for analysis, kept in list(results.values.items()):
            given = self._given(analysis, visit, results.function)
            if not same(kept, self._compute(analysis, visit, results.function, given)):
                return analysis
        return None

    def _note_dropped(self, culprit: int, analysis: AnyAnalysis, function: str) -> None:
        self._invalidated[culprit][analysis.name] += 1
        this_task.watcher.analysis("invalidated", analysis.name, function)


class ByFunction:
    """A function analysis as a module or CGSCC pass gets it: `results[fn]`, computed on demand."""

    def __init__(self, get: Callable[[ir.Function], object]) -> None:
        self._get = get

    def __getitem__(self, function: ir.Function) -> object:
        if not isinstance(function, ir.Function):
            raise Error(f"a function analysis is looked up by a Function, not by {function!r}")
        return self._get(function)


def definitions(module: ir.Module) -> list[ir.Global]:
    return [one for one in (*module.functions, *module.variables) if not one.is_declaration]


def is_mapped(variable: ir.Global) -> bool:
    return not (variable.name.startswith("llvm.") or _native.is_string_literal(variable))


def reduce(
    catalog: Catalog, analysis: AnyAnalysis, mapped: Iterable[bytes], results: Mapping[str, bytes]
) -> bytes:
    """The result of a program analysis, from the parts' values and the other analyses' results."""
    values = {symbol: value for part in mapped for symbol, value in records.unpack(part).items()}
    others = (one.name for one in catalog.requires[analysis] if one.scope == "program")
    required = (unpack_result(results[name]) for name in others)
    with in_user_code(f"the reducer of '{analysis.name}'"):
        return pack_result(cast(ProgramAnalysis, analysis).reduce(values, required))


@contextmanager
def in_user_code(culprit: str) -> Iterator[None]:
    try:
        yield
    except _Explained:
        raise
    except (Exception, SystemExit) as problem:
        raise _Explained(f"{culprit}: {explain(problem)}") from problem


def same(old: Any, new: Any) -> bool:
    """`==`, except that objects which do not define it are compared by what they hold."""
    by_identity = not any("__eq__" in vars(kind) for kind in type(old).__mro__[:-1])
    if type(old) is type(new) and by_identity and hasattr(old, "__dict__"):
        return old is new or bool(vars(old) == vars(new))
    return bool(old == new)
