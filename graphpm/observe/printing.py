"""What `opt` prints about passes, in `opt`'s words."""

import difflib
from dataclasses import dataclass

from graphpm.llvm import _native
from graphpm.llvm.compat import UNPRINTED_PASSES
from graphpm.observe.debug import Debug
from graphpm.observe.gate import is_structural
from graphpm.observe.observation import Observed

_ANALYSES = {"computed": "Running analysis", "invalidated": "Invalidating analysis"}
_COLOURS = {"-": "\033[31m", "+": "\033[32m"}


@dataclass
class Running:
    """What is known of a pass when it starts. Its unit may be gone by its end."""

    title: str  # LLVM's class, or a Python pass's name.
    name: str  # As `opt` has it. Several of a pipeline's names can share one.
    written: str  # In the pipeline, if it is one of its passes.
    unit: str
    scope: str
    functions: list[str]
    shown: bool = False
    text: str | None = None  # Of the unit, if its changes are to be printed.


class Printer:
    def __init__(self, debug: Debug, seen: Observed) -> None:
        self._debug, self._seen, self._say = debug, seen, seen.text.append
        self.functions = debug.listed("filter-print-funcs")
        self._passes = {
            when: debug.listed(when) for when in ("print-before", "print-after", "filter-passes")
        }
        self._dumps = any(name.startswith("print-") for name in debug.values)
        self._changes, self._form = "print-changed" in debug, debug.get("print-changed")
        self.says_all = self._changes and not self._form.endswith("quiet")
        self.logs = "debug-pass-manager" in debug
        self.logs_analyses = self.logs and debug.get("debug-pass-manager") != "quiet"

    def __bool__(self) -> bool:
        return self._dumps or self.logs

    def start(self, module: _native.IRModule) -> None:
        if self.says_all:
            text = module.text().decode(errors="surrogateescape")
            self._say(f"*** IR Dump At Start ***\n{text}")

    def skipped(self, title: str, unit: str, reason: str) -> None:
        if self.logs:
            if reason == "optnone":
                self._say(f"Skipping pass {title} on {unit} due to optnone attribute\n")
            self._say(f"Skipping pass: {title} on {unit}\n")

    def analysis(self, kind: str, title: str, unit: str) -> None:
        if self.logs_analyses and kind == "cleared":
            self._say(f"Clearing all analysis results for: {unit}\n")
        elif self.logs_analyses:
            self._say(f"{_ANALYSES[kind]}: {title} on {unit}\n")

    def before(self, event: _native.Event, run: Running) -> None:
        if self.logs:
            self._log(event, run)
        if not self._dumps or _is_unprinted(run.title):
            return
        run.shown = event.has_any(self.functions)
        self._seen.names.update(f for f in self.functions - self._seen.names if event.has_any({f}))
        if self._is_chosen("print-before", run) and run.shown:
            self._say(f"; *** IR Dump Before {run.title} on {run.unit} ***\n{self._text(event)}")
        wanted = not self._passes["filter-passes"] or self._is_chosen("filter-passes", run)
        if self._changes and wanted and (run.shown or run.scope != "function"):
            run.text = self._text(event)

    def after(self, event: _native.Event, run: Running) -> None:
        if self._is_chosen("print-after", run) and run.shown:
            banner = f"; *** IR Dump After {run.title} on {run.unit}"
            if event.scope:
                self._say(f"{banner} ***\n{self._text(event)}")
            else:
                self._say(f"{banner} (invalidated) ***\n{self._module_text(event)}")
        if self._changes:
            self._changed(event, run)

    def _log(self, event: _native.Event, run: Running) -> None:
        is_frame = run.title.partition("<")[0].endswith(("PassManager", "PassAdaptor"))
        if is_frame and self._debug.get("debug-pass-manager") != "verbose":
            return
        size = ""
        if run.scope in ("function", "cgscc"):
            nodes = run.scope == "cgscc"
            count, noun = (len(run.functions), "node") if nodes else (event.size, "instruction")
            size = f" ({count} {noun}{'' if count == 1 else 's'})"
        self._say(f"Running pass: {run.title} on {run.unit}{size}\n")

    def _changed(self, event: _native.Event, run: Running) -> None:
        where = f"{run.title} on {event.unit}"
        if not event.scope:
            aside = f"IR Pass {run.title} invalidated"
        elif _is_unprinted(run.title):
            aside = f"IR Pass {where} ignored"
        elif run.text is None:
            aside = f"IR Dump After {where} filtered out"
        elif (text := self._text(event)) == run.text:
            aside = f"IR Dump After {where} omitted because no change"
        else:
            body = self._difference(run.text, text, run.scope) if "diff" in self._form else text
            self._say(f"*** IR {'Dump' if text else 'Deleted'} After {where} ***\n{body}")
            return
        if self.says_all:
            self._say(f"*** {aside} ***\n")

    def _difference(self, old: str, new: str, scope: str) -> str:
        """A function is shown whole, and of a module only what is near a change."""
        context, heading = (3, 2) if scope == "module" else (len(old), 3)
        lines = difflib.unified_diff(old.splitlines(), new.splitlines(), n=context, lineterm="")
        colours = _COLOURS if self._form.startswith("cdiff") else {}
        return "".join(
            f"{colours[line[0]]}{line}\033[0m\n" if line[0] in colours else f"{line}\n"
            for line in list(lines)[heading:]
        )

    def _is_chosen(self, option: str, run: Running) -> bool:
        named = self._passes[option] & {run.name, run.written}
        self._seen.names |= named
        return bool(named) or f"{option}-all" in self._debug

    def _text(self, event: _native.Event) -> str:
        if "print-module-scope" in self._debug:
            return self._module_text(event) if event.has_any(self.functions) else ""
        return event.print(self.functions)

    def _module_text(self, event: _native.Event) -> str:
        return event.print_module(set() if "print-module-scope" in self._debug else self.functions)


def _is_unprinted(title: str) -> bool:
    return is_structural(title) or title.startswith(UNPRINTED_PASSES)
