"""Hears the events of one task's passes, and hands them to whatever observes the run."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from graphpm.errors import explain
from graphpm.llvm import _native
from graphpm.llvm.source import ModuleError, PassFailure
from graphpm.observe.following import FAR_REACHING, Follower
from graphpm.observe.gate import Gate, is_structural
from graphpm.observe.instrumentation import Event, overridden
from graphpm.observe.observation import Capture, Observation, Observed
from graphpm.observe.printing import Printer, Running
from graphpm.passes import facts
from graphpm.python_passes import records
from graphpm.python_passes.units import unit_of
from graphpm.serialization.trace import Span

Hook = Callable[[_native.Event], str | None]

_REMARKS = ("pass-remarks", "pass-remarks-missed", "pass-remarks-analysis")
_ANALYSIS_METHODS = {"computed": "analysis_computed", "invalidated": "analysis_invalidated"}


class Watcher:
    def __init__(self, observation: Observation, count: int = 0) -> None:
        """`count` optional passes have had their numbers before this task."""
        self.seen = Observed(count=count)
        self.gate = Gate(observation.debug, self.seen)
        self.printer = Printer(observation.debug, self.seen)
        self.follower = Follower(observation.follow, self.seen.names)
        self.module = ""
        self._asked, self._debug = observation, observation.debug
        self._user: Any = getattr(observation.instrumentation, "value", None)
        self._methods = overridden(self._user)
        self._running: list[tuple[Running, dict[str, str]]] = []
        self._refused: tuple[int, str] | None = None  # A wrapper's depth, and the reason.
        self._capturing: int | None = None  # The depth of that pass.
        self._failure: BaseException | None = None

    @contextmanager
    def watching(
        self, module: _native.IRModule, span: Span, names: dict[int, str] | None = None
    ) -> Iterator[tuple[_native.Watch, Hook]]:
        """Around one run of the passes in `names`, or with none, of code generation."""
        self._span, self._names, self._first = span, names or {}, self.seen.count
        intrinsics = (
            module.outline().intrinsics if self.gate or "should_run" in self._methods else ()
        )
        self._has_type_tests = any(".type." in name for name in intrinsics)
        self._code = module.text() if self._asked.capture and names is None else b""
        start = time.monotonic(), time.thread_time()
        if names is not None:
            self.follower.look_at(module)
        looking = time.monotonic() - start[0], time.thread_time() - start[1]
        watch = self._watch(in_codegen=names is None)
        try:
            yield watch, self._guard
        except _native.LLVMError:
            if self._failure:
                raise self._failure from self._failure.__cause__
            raise
        finally:
            span.functions = watch.seconds
            self.seen.remarks += [watch.recorded] if watch.recorded else []
        if self._failure:
            raise self._failure
        if names is not None:
            self.follower.finish(module, span)
        if watch.hook_seconds:  # `Log.span` adds the step's whole time to these.
            span.details["watching"] = watch.hook_seconds + looking[0]
            span.seconds -= span.details["watching"]
            span.cpu_seconds = -watch.hook_cpu_seconds - looking[1]

    def analysis(self, kind: str, name: str, function: str | None) -> None:
        """One of Python's, which LLVM knows nothing of."""
        self.printer.analysis(kind, name, "[module]" if function is None else function)
        scope, functions = ("module", ()) if function is None else ("function", (function,))
        self._call(_ANALYSIS_METHODS[kind], Event(name, scope, self.module, functions))

    def _watch(self, *, in_codegen: bool) -> _native.Watch:
        debug, printer, watch = self._debug, self.printer, _native.Watch()
        of_passes = self._methods - {"finish", *_ANALYSIS_METHODS.values()}
        of_all = self.gate or of_passes or "verify-each" in debug
        watch.passes = bool(self.gate if in_codegen else of_all or printer or self._asked.follow)
        if not (of_all or printer.logs or printer.says_all or (printer and not printer.functions)):
            watch.functions = printer.functions | self.follower.symbols
            watch.everywhere = set(FAR_REACHING if self._asked.follow else ())
        watch.inlined = set() if in_codegen else self.follower.symbols
        watch.analyses = printer.logs_analyses or bool(
            self._methods & {*_ANALYSIS_METHODS.values()}
        )
        watch.detail = self._asked.detail
        watch.remarks = [debug.get(name) for name in _REMARKS]
        if "pass-remarks-output" in debug:
            watch.record_remarks = debug.get("pass-remarks-filter")
        if "pass-remarks-with-hotness" in debug:
            watch.hotness = int(debug.get("pass-remarks-hotness-threshold") or 0)
        return watch

    def _guard(self, event: _native.Event) -> str | None:
        """An exception cannot pass through LLVM, so it waits here."""
        try:
            return self._hear(event) or ""
        except BaseException as problem:
            self._failure = problem
            return None

    def _hear(self, event: _native.Event) -> str | None:
        match event.kind:
            case "ask":
                return self._ask(event)
            case "before":
                self._before(event)
            case "after":
                self._after(event)
            case "ask-codegen":
                return self._ask_codegen(event)
            case "inlined":
                self.follower.inlined(event.text, event.name)
            case "remark":
                self.seen.text.append(f"remark: {event.text}\n")
            case "cleared":
                self.printer.analysis("cleared", "", event.text)
            case kind:
                self.printer.analysis(kind, event.text, event.unit)
                if event.name:
                    public = Event(event.name, event.scope, self.module, tuple(event.functions))
                    self._call(_ANALYSIS_METHODS[kind], public)
        return None

    def _describe(self, event: _native.Event) -> Running:
        written = self._names.get(event.index, event.name)
        title = written if event.text == "PythonPass" else event.text
        unit = event.unit
        return Running(title, event.name or title, written, unit, event.scope, event.functions)

    def _ask(self, event: _native.Event) -> str:
        run, reason = self._describe(event), ""
        needed = self._has_type_tests and run.name in facts.LOWER_TYPE_TESTS
        if self._refused and not is_structural(run.name):
            reason = self._refused[1]
        elif self.gate and not is_structural(run.name):
            reason = self.gate.refusal(run.name, run.unit, run.written, needed=needed)
            if not reason and not event.flag and self._is_to_be_captured():
                self._capturing, before = len(self._running), event.print_module(set())
                self.seen.capture = Capture(
                    run.name, run.unit, run.functions, run.scope, event.index, before
                )
        if reason and event.adaptor:  # The required passes inside it must still run.
            self._refused = self._refused or (len(self._running), reason)
            return ""
        reason = "optnone" if event.flag else reason
        if not reason and not needed and self._tell("should_run", event, run) is False:
            reason = "vetoed"
        if reason:
            self.printer.skipped(run.title, run.unit, reason)
            self._tell("skipped", event, run, reason)
        return reason

    def _ask_codegen(self, event: _native.Event) -> str:
        unit = event.text
        reason = self.gate.refusal(event.name, unit, needed=event.name == facts.REMOVES_LIFETIMES)
        if not reason and self._is_to_be_captured():
            functions = [unit[len("function (") : -1]] if unit.startswith("function (") else []
            number, before = self.seen.count - self._first, self._code.decode(errors="replace")
            self.seen.capture = Capture(event.name, unit, functions, "codegen", number, before)
        return reason

    def _is_to_be_captured(self) -> bool:
        return self._asked.capture and self.seen.count == self.gate.limit

    def _before(self, event: _native.Event) -> None:
        run = self._describe(event)
        self._running.append((run, self.follower.before(event, run)))
        self.printer.before(event, run)
        self._tell("before_pass", event, run)

    def _after(self, event: _native.Event) -> None:
        run, followed = self._running.pop()
        if self._refused and self._refused[0] == len(self._running):
            self._refused = None
        if self._capturing == len(self._running) and self.seen.capture:
            self._capturing, self.seen.capture.after = None, event.print_module(set())
        self.printer.after(event, run)
        self.follower.after(event, run, followed, self._span)
        if "verify-each" in self._debug and not is_structural(run.title):
            self._verify(event, run)
        self._tell("after_pass", event, run, event.flag)

    def _verify(self, event: _native.Event, run: Running) -> None:
        if fault := event.fault():
            where = f" on function '{run.functions[0]}'" if run.functions else ""
            raise PassFailure(
                f"pass '{run.written or run.name}'{where} left invalid IR: {fault.rstrip()}"
            )

    def _tell(self, method: str, event: _native.Event, run: Running, *more: object) -> object:
        if method not in self._methods or event.index < 0:
            return None
        answers = []

        def tell(unit: object) -> bool:
            about = run.written, run.scope, self.module, tuple(run.functions)
            try:
                answers.append(self._call(method, Event(*about, unit), *more))
            except BaseException as problem:
                self._failure = problem
            return False

        if event.scope:
            reason = "instrumentation watches, and cannot edit the IR; use a pass"
            event.visit(lambda _, visit: tell(unit_of(run.scope, visit)), reason)
        else:
            tell(None)
        if self._failure:
            raise self._failure
        return answers[0]

    def _call(self, method: str, event: Event, *more: object) -> object:
        if method not in self._methods:
            return None
        usual, records.sink.take = records.sink.take, self.seen.records.append
        try:
            answer = getattr(self._user, method)(event, *more)
            if method == "should_run" and not isinstance(answer, bool):
                raise TypeError(f"it returned {answer!r}, and not whether the pass is to run")
        except (Exception, SystemExit) as problem:
            culprit = f"{type(self._user).__name__}.{method}, at '{event.name}'"
            raise ModuleError(f"{culprit}: {explain(problem)}") from problem
        finally:
            records.sink.take = usual
        return answer


class _ThisTask(threading.local):
    def __init__(self) -> None:
        self.watcher = Watcher(Observation())


this_task = _ThisTask()
