"""Records the history of the functions that a run follows: each change, and where they end."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from typing import NamedTuple

from graphpm.llvm import _native
from graphpm.llvm.names import is_known_as
from graphpm.observe.printing import Running
from graphpm.passes import facts
from graphpm.serialization.trace import Change, Span

FAR_REACHING = facts.EDIT_CALLERS | facts.INLINERS
"""The passes that can change or delete a function while they run on another."""

_COPY = "define available_externally "


class Before(NamedTuple):
    texts: dict[str, str]
    callers: dict[str, dict[str, int]]  # Only around an inliner.


class Follower:
    def __init__(self, names: Set[str], found: set[str]) -> None:
        """`found` gets each of the `names` that has come up."""
        self.symbols: set[str] = set()
        self._names, self._found = names, found
        self._latest: dict[str, str] = {}

    def look_at(self, module: _native.IRModule) -> None:
        """Before each stage, as passes make and rename functions."""
        defined = module.function_names() if self._names else ()
        known = [(one, name) for name in self._names for one in defined if is_known_as(one, name)]
        self.symbols, self._latest = {*self._names, *(symbol for symbol, _ in known)}, {}
        self._found.update(name for _, name in known)

    def before(self, event: _native.Event, run: Running) -> Before:
        followed = sorted(self.symbols) if event.index >= 0 else []
        everywhere = run.scope == "module" or run.name in facts.EDIT_CALLERS
        near = [name for name in followed if everywhere or name in run.functions]
        inlined = [name for name in followed if run.name in facts.INLINERS and event.defines(name)]
        # An inliner visits every SCC, and to print a function takes time in the module's size.
        for name in {*near, *(set(inlined) - self._latest.keys())}:
            self._latest[name] = event.print_definition(name)
        texts = {name: self._latest[name] for name in near}
        return Before(texts, {name: event.callers(name) for name in inlined})

    def after(self, event: _native.Event, run: Running, before: Before, span: Span) -> None:
        texts = dict(before.texts)  # A pass may edit them, and yet say that it has not.
        for name, earlier in before.callers.items() if event.flag else ():
            now = event.callers(name)
            fewer = (caller for caller, count in earlier.items() if now.get(caller, 0) < count)
            callers = [caller for caller in fewer if event.defines(caller)]
            if not event.defines(name):
                texts[name] = self._latest[name]
                callers = callers or run.functions  # It came with a caller that has gone too.
            for caller in callers:
                step = [name, caller, run.written, len(span.changes)]
                span.details.setdefault("inlined", []).append(step)
        for name, old in texts.items():
            new = self._latest[name] = event.print_definition(name)
            # A shard's copy of another's function is thrown away, whatever is done to it.
            if new != old and not ("shard" in span.details and _COPY in old):
                span.changes.append(Change(run.written, name, old, new))

    def finish(self, module: _native.IRModule, span: Span) -> None:
        """An inliner leaves dead functions to its adaptor, which deletes them after its walk."""
        left = {name for name, text in self._latest.items() if text and _COPY not in text}
        for name in sorted(left.difference(module.function_names()) if left else ()):
            culprits = (
                by for callee, _, by, _ in span.details.get("inlined", ()) if callee == name
            )
            span.changes.append(Change(next(culprits, span.category), name, self._latest[name], ""))

    @contextmanager
    def dropping(self, module: _native.IRModule, span: Span) -> Iterator[None]:
        """Around what deletes functions and is no pass."""
        self.look_at(module)
        had = self.symbols.intersection(module.function_names() if self._names else ())
        yield
        if gone := had and had.difference(module.function_names()):
            span.details["dropped"] = sorted(gone)
