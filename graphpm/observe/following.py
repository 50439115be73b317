"""Records the history of the functions that a run follows: each change, and where they end."""

from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager

from graphpm.llvm import _native
from graphpm.llvm.names import is_known_as, original
from graphpm.observe.printing import Running
from graphpm.passes import facts
from graphpm.serialization.trace import Change, Span

FAR_REACHING = facts.EDIT_CALLERS | facts.INLINERS
"""The passes that can change or delete a function while they run on another."""

_BEFORE_LOOPS = ("loop-simplify", "lcssa")  # An adaptor runs these, and they are not in the graph.
_COPY = "define available_externally "


class Follower:
    def __init__(self, names: Set[str], found: set[str]) -> None:
        """`found` gets each of the `names` that has come up."""
        self.symbols: set[str] = set()
        self._names, self._found = names, found
        self._latest: dict[str, str] = {}
        self._inlined: list[tuple[str, str]] = []  # By the pass that is running, with the callers.
        self._inliners: dict[str, tuple[str, int | None]] = {}
        """The last pass to have inlined each, and under "" the last to have inlined anything."""

    def look_at(self, module: _native.IRModule) -> None:
        """Before each stage, as passes make and rename functions."""
        self.symbols = {*self._names, *self._among(module.function_names() if self._names else ())}
        self._latest, self._inliners = {}, {}

    def _among(self, symbols: Iterable[str]) -> set[str]:
        known = [(one, name) for one in symbols for name in self._names if is_known_as(one, name)]
        self._found.update(name for _, name in known)
        return {symbol for symbol, _ in known}

    def before(self, event: _native.Event, run: Running) -> dict[str, str]:
        """Returns the text of each followed function that the pass may edit."""
        followed = sorted(self.symbols) if event.index >= 0 or run.name in _BEFORE_LOOPS else []
        everywhere = run.scope == "module" or run.name in facts.EDIT_CALLERS
        near = [name for name in followed if everywhere or name in run.functions]
        # An inliner visits every SCC, and to print a function takes time in the module's size.
        unseen = set(followed) - self._latest.keys() if run.name in facts.INLINERS else ()
        for name in {*near, *unseen}:
            self._latest[name] = event.print_definition(name)
        return {name: self._latest[name] for name in near}

    def inlined(self, callee: str, caller: str) -> None:
        self._inlined.append((callee, caller))

    def after(self, event: _native.Event, run: Running, texts: dict[str, str], span: Span) -> None:
        """`texts` are from before. A pass may edit them, and yet say that it has not."""
        for callee, caller in dict.fromkeys(self._inlined):
            step = [original(callee), original(caller), run.written, len(span.changes), event.index]
            span.details.setdefault("inlined", []).append(step)
            self._inliners[callee] = run.written, event.index
        self._inlined.clear()
        if run.name in facts.INLINERS and event.flag:
            self._inliners[""] = run.written, event.index
            gone = {n: old for n, old in self._latest.items() if old and not event.defines(n)}
            texts = gone | texts
        index = event.index if event.index >= 0 else None
        for name, old in texts.items():
            new = self._latest[name] = event.print_definition(name)
            if new != old and not _is_copy(name, old or new, span):
                span.changes.append(Change(run.written, name, old, new, index))

    def finish(self, module: _native.IRModule, span: Span) -> None:
        """An inliner leaves dead functions to its adaptor, which deletes them after its walk."""
        left = {n for n, text in self._latest.items() if text and not _is_copy(n, text, span)}
        for name in sorted(left.difference(module.function_names()) if left else ()):
            by, index = self._inliners.get(name) or self._inliners.get("", (span.category, None))
            span.changes.append(Change(by, name, self._latest[name], "", index))

    @contextmanager
    def dropping(self, module: _native.IRModule, span: Span) -> Iterator[None]:
        """Around what deletes functions and is no pass."""
        self.look_at(module)
        had = self.symbols.intersection(module.function_names() if self._names else ())
        yield
        if gone := had and had.difference(module.function_names()):
            span.details["dropped"] = sorted(gone)

    def split(self, names: Sequence[str], in_shards: Sequence[str], span: Span) -> None:
        """Notes the real name of each followed function that has another in shards."""
        pairs = zip(names, in_shards, strict=True) if self._names else ()
        renamed = {real: other for real, other in pairs if real != other}
        if followed := sorted(self._among(renamed)):
            span.details["renamed"] = {renamed[real]: real for real in followed}

    def joined(
        self, parts: Sequence[bytes], whole: bytes, renamed: Sequence[tuple[str, str]], span: Span
    ) -> None:
        """The join of object files drops the locals whose last uses other parts have removed."""
        if self._names:
            had = (one for part in parts for one in _native.object_symbols(part, defined=True))
            real, kept = dict(renamed), {*_native.object_symbols(whole, defined=True)}
            followed = self._among(one for one in had if not one.startswith(_native.DIRECT_MARK))
            if gone := sorted(one for one in followed if real.get(one, one) not in kept):
                span.details["dropped"] = gone


def _is_copy(name: str, text: str, span: Span) -> bool:
    """What a part does to its copy of another part's function is not done to the function."""
    return "shard" in span.details and (_COPY in text or original(name) != name)
